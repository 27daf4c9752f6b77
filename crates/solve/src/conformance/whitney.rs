//! Edge and face elements on the jittered mesh of tetrahedra, with its gradient and curl.

use std::collections::BTreeMap;

use sparsum_backend::conformance::reference::{Rows, to_csr};
use sparsum_backend::{priority, random_unit};
use sparsum_matrix::{Csr, Dense, Scalar};

use super::elements::{EDGES, Mesh, Point, Shape, cross, dot};

const FACES: [[usize; 3]; 4] = [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]];

/// A basis function at a point: its unknown, its value, and its curl or its divergence.
type Field = (usize, Point, Point);

#[derive(Clone, Copy, PartialEq)]
pub enum Space {
    Edges,
    /// With the gradient of each edge's bubble.
    EdgesOfFirstOrder,
    Faces,
}

pub struct Whitney {
    mesh: Mesh,
    space: Space,
    /// The number of each face, by its vertices.
    faces: BTreeMap<[usize; 3], usize>,
    /// The old number of each unknown, and its orientation.
    pub unknowns: Vec<(usize, f64)>,
}

fn combined(terms: &[(f64, Point)]) -> Point {
    std::array::from_fn(|k| terms.iter().map(|(factor, vector)| factor * vector[k]).sum())
}

impl Whitney {
    /// The unknowns are numbered and oriented by `seed`. With `has_walls`, those in the surface are fixed.
    pub fn new(cubes: [usize; 3], space: Space, has_walls: bool, seed: u32) -> Self {
        let (mesh, mut faces) = (Mesh::new(cubes, true), BTreeMap::new());
        for corners in mesh.elements.iter().flat_map(|cell| FACES.map(|face| face.map(|k| cell[k])))
        {
            let count = faces.len();
            faces.entry(corners).or_insert(count);
        }
        let mut centres = mesh.points[mesh.vertices..].to_vec();
        match space {
            Space::Edges => {}
            Space::EdgesOfFirstOrder => centres.extend_from_within(..),
            Space::Faces => {
                centres = vec![[0.0; 3]; faces.len()];
                for (corners, &face) in &faces {
                    centres[face] = combined(&corners.map(|k| (1.0 / 3.0, mesh.points[k])));
                }
            }
        }
        let is_inside =
            |point: Point| (0..3).all(|k| (1e-9..cubes[k] as f64 - 1e-9).contains(&point[k]));
        let free = (0..centres.len()).filter(|&old| !has_walls || is_inside(centres[old]));
        let mut unknowns = Vec::from_iter(free.map(|old| (old, random_unit(old, seed).signum())));
        unknowns.sort_by_key(|unknown| priority(unknown.0 as u32 ^ seed << 20));
        Self { mesh, space, faces, unknowns }
    }

    fn fields(&self, cell: &[usize], shapes: &[Shape]) -> Vec<Field> {
        let edge = |k: usize| cell[4 + k] - self.mesh.vertices;
        let of_edge = |(k, ends): (usize, [usize; 2])| {
            let [u, v] = ends.map(|end| shapes[end]);
            let curl = cross(u.gradient, v.gradient).map(|x| 2.0 * x);
            (edge(k), combined(&[(u.value, v.gradient), (-v.value, u.gradient)]), curl)
        };
        let edges = self.mesh.points.len() - self.mesh.vertices;
        let of_bubble = |k: usize| (edges + edge(k), shapes[4 + k].gradient, [0.0; 3]);
        let of_face = |corners: [usize; 3]| {
            let hat = |k: usize| shapes[corners[k % 3]];
            let terms = [0, 1, 2]
                .map(|k| (2.0 * hat(k).value, cross(hat(k + 1).gradient, hat(k + 2).gradient)));
            let divergence = 6.0 * dot(hat(0).gradient, terms[0].1);
            (self.faces[&corners.map(|k| cell[k])], combined(&terms), [divergence, 0.0, 0.0])
        };
        let lowest = EDGES.into_iter().enumerate().map(of_edge);
        match self.space {
            Space::Edges => lowest.collect(),
            Space::EdgesOfFirstOrder => lowest.chain((0..6).map(of_bubble)).collect(),
            Space::Faces => FACES.map(of_face).to_vec(),
        }
    }

    /// `material` gives the factors on the derivative and on the mass in the cell whose first corner it gets.
    pub fn assemble<T: Scalar>(&self, material: impl Fn(Point) -> [T; 2]) -> Csr<T> {
        let places = BTreeMap::from_iter(
            self.unknowns.iter().enumerate().map(|(new, &(old, s))| (old, (new, s))),
        );
        let mut rows: Rows<T> = vec![BTreeMap::new(); places.len()];
        for cell in &self.mesh.elements {
            let [stiffness, mass] = material(self.mesh.points[cell[0]].map(f64::round));
            for (weight, shapes) in self.mesh.quadrature(cell) {
                let fields = self.fields(cell, &shapes);
                let free = Vec::from_iter(
                    fields.iter().filter_map(|field| Some((*places.get(&field.0)?, field))),
                );
                for (&((i, s), v), &((j, t), u)) in
                    free.iter().flat_map(|v| free.iter().map(move |u| (v, u)))
                {
                    let term = stiffness.scaled(dot(u.2, v.2)) + mass.scaled(dot(u.1, v.1));
                    *rows[i].entry(j).or_insert(T::ZERO) += term.scaled(weight * s * t);
                }
            }
        }
        (*to_csr(rows.len(), &rows)).clone()
    }

    fn of_unknowns(&self, cols: usize, rows: &Rows<f64>) -> Csr<f64> {
        let row = |&(old, sign): &(usize, f64)| {
            rows[old].iter().map(move |(&j, value)| (j, sign * value))
        };
        Csr::from_rows(cols, self.unknowns.iter().map(row)).expect("sorted rows")
    }

    /// The gradient, and for faces the curl.
    pub fn operators(&self) -> (Csr<f64>, Option<Csr<f64>>) {
        let (mesh, mut curl) = (&self.mesh, vec![BTreeMap::new(); self.faces.len()]);
        let mut gradient = vec![BTreeMap::new(); mesh.points.len() - mesh.vertices];
        for cell in &mesh.elements {
            let edge = |ends| {
                cell[4 + EDGES.iter().position(|&own| own == ends).expect("an edge")]
                    - mesh.vertices
            };
            for [from, to] in EDGES {
                gradient[edge([from, to])] = BTreeMap::from([(cell[from], -1.0), (cell[to], 1.0)]);
            }
            for [i, j, k] in FACES {
                let sides = [(edge([i, j]), 1.0), (edge([j, k]), 1.0), (edge([i, k]), -1.0)];
                curl[self.faces[&[cell[i], cell[j], cell[k]]]] = BTreeMap::from(sides);
            }
        }
        match self.space {
            Space::Faces => (
                (*to_csr(mesh.vertices, &gradient)).clone(),
                Some(self.of_unknowns(gradient.len(), &curl)),
            ),
            _ => (self.of_unknowns(mesh.vertices, &gradient), None),
        }
    }

    pub fn coordinates(&self) -> Dense<f64> {
        Dense::from_fn(self.mesh.vertices, 3, |node, axis| self.mesh.points[node][axis])
    }
}

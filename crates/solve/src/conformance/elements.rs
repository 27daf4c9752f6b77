//! Small finite-element systems on a jittered mesh of tetrahedra.

use std::collections::BTreeMap;

use sparsum_backend::conformance::reference::Rows;
use sparsum_backend::random_unit;

pub type Point = [f64; 3];

/// A basis function at a point of quadrature.
#[derive(Clone, Copy)]
pub struct Shape {
    pub value: f64,
    pub gradient: Point,
}

pub struct Mesh {
    /// The vertices, and then the midpoints of the edges if the basis is quadratic.
    pub points: Vec<Point>,
    pub vertices: usize,
    /// Whether each function of a quadratic basis is one at its point and zero at the others.
    pub is_nodal: bool,
    /// The four vertices of each tetrahedron, and then any edges.
    pub elements: Vec<Vec<usize>>,
}

pub const EDGES: [[usize; 2]; 6] = [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]];

impl Mesh {
    /// A box of so many unit cubes, with hat functions and optionally a bubble on each edge.
    pub fn new(cubes: [usize; 3], is_quadratic: bool) -> Self {
        let steps = [1, cubes[0] + 1, (cubes[0] + 1) * (cubes[1] + 1)];
        let vertices = steps[2] * (cubes[2] + 1);
        let place = |vertex: usize, axis: usize| vertex / steps[axis] % (cubes[axis] + 1);
        let point = |vertex: usize| {
            std::array::from_fn(|axis| {
                let is_inside = (1..cubes[axis]).contains(&place(vertex, axis));
                let jitter = if is_inside { 0.2 * random_unit(vertex, axis as u32) } else { 0.0 };
                place(vertex, axis) as f64 + jitter
            })
        };
        let mut points: Vec<Point> = (0..vertices).map(point).collect();
        let (mut elements, mut edges) = (Vec::new(), BTreeMap::new());
        for first in (0..vertices).filter(|&v| (0..3).all(|axis| place(v, axis) < cubes[axis])) {
            for [i, j] in [[0, 1], [0, 2], [1, 0], [1, 2], [2, 0], [2, 1]] {
                let offsets = [0, steps[i], steps[i] + steps[j], steps.iter().sum()];
                let mut element = offsets.map(|offset| first + offset).to_vec();
                for ends in EDGES.iter().filter(|_| is_quadratic) {
                    let [u, v] = ends.map(|end| element[end]);
                    element.push(*edges.entry([u, v]).or_insert_with(|| {
                        points.push(std::array::from_fn(|k| (points[u][k] + points[v][k]) / 2.0));
                        points.len() - 1
                    }));
                }
                elements.push(element);
            }
        }
        Self { points, vertices, is_nodal: false, elements }
    }

    /// The matrix of `form(component, test function, component, trial function)`, with `size`
    /// unknowns for each function side by side. Zeros are stored.
    pub fn assemble(
        &self,
        size: usize,
        form: impl Fn(usize, Shape, usize, Shape) -> f64,
    ) -> Rows<f64> {
        let mut rows = vec![BTreeMap::new(); size * self.points.len()];
        for element in &self.elements {
            let rule = self.quadrature(element);
            for (i, j) in (0..size * element.len())
                .flat_map(|i| (0..size * element.len()).map(move |j| (i, j)))
            {
                let term = |(weight, shapes): &(f64, Vec<Shape>)| {
                    weight * form(i % size, shapes[i / size], j % size, shapes[j / size])
                };
                let unknown = |k: usize| size * element[k / size] + k % size;
                *rows[unknown(i)].entry(unknown(j)).or_default() +=
                    rule.iter().map(term).sum::<f64>();
            }
        }
        rows
    }

    /// The four-point rule, which is exact for quadratics.
    pub fn quadrature(&self, element: &[usize]) -> [(f64, Vec<Shape>); 4] {
        let side = |k: usize| -> Point {
            std::array::from_fn(|axis| {
                self.points[element[k % 3 + 1]][axis] - self.points[element[0]][axis]
            })
        };

        let determinant = dot(side(0), cross(side(1), side(2)));
        let [a, b, c] = [0, 1, 2].map(|k| cross(side(k + 1), side(k + 2)).map(|x| x / determinant));
        let gradients = [std::array::from_fn(|k| -a[k] - b[k] - c[k]), a, b, c];
        let far = (5.0 - 5f64.sqrt()) / 20.0;
        std::array::from_fn(|near| {
            let hat = |k: usize| Shape {
                value: if k == near { 1.0 - 3.0 * far } else { far },
                gradient: gradients[k],
            };
            let bubbles = EDGES.iter().map(|ends| ends.map(hat)).map(|[u, v]| Shape {
                value: u.value * v.value,
                gradient: std::array::from_fn(|k| {
                    u.value * v.gradient[k] + v.value * u.gradient[k]
                }),
            });
            let mut shapes: Vec<Shape> =
                (0..4).map(hat).chain(bubbles).take(element.len()).collect();
            for (edge, ends) in (4..shapes.len()).zip(EDGES).filter(|_| self.is_nodal) {
                let bubble = shapes[edge];
                for (k, share) in [(ends[0], -2.0), (ends[1], -2.0), (edge, 3.0)] {
                    shapes[k].value += share * bubble.value;
                    shapes[k].gradient = std::array::from_fn(|axis| {
                        shapes[k].gradient[axis] + share * bubble.gradient[axis]
                    });
                }
            }
            (determinant.abs() / 24.0, shapes)
        })
    }
}

pub fn cross(u: Point, v: Point) -> Point {
    std::array::from_fn(|k| u[(k + 1) % 3] * v[(k + 2) % 3] - u[(k + 2) % 3] * v[(k + 1) % 3])
}

pub fn dot(u: Point, v: Point) -> f64 {
    u.iter().zip(v).map(|(u, v)| u * v).sum()
}

/// Hooke's law for a Poisson's ratio of 0.3.
pub fn hooke(i: usize, v: Shape, j: usize, u: Shape) -> f64 {
    let along = if i == j { dot(u.gradient, v.gradient) } else { 0.0 };
    1.5 * v.gradient[i] * u.gradient[j] + v.gradient[j] * u.gradient[i] + along
}

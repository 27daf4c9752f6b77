//! The steps of the setup for edges and faces, against their definitions.

use sparsum_matrix::Scalar;

use super::reference::{Rows, assert_matrix, fetch, to_rows};
use super::samples::{LARGE, scattered, values};
use crate::{Backend, EntryMap, Result};

pub fn entries_and_fields<B: Backend, T: Scalar>(backend: &B) -> Result<()> {
    for a in [
        scattered::<T>(1, 1, 1),
        scattered(40, 40, 0),
        scattered(100, 300, 70),
        scattered(LARGE, 900, 3),
    ] {
        let (n, matrix) = (a.rows(), backend.upload(&a)?);
        let parts: fn(T) -> f64 = |value| 2.0 * value.re() - 3.0 * value.im();
        let maps = [
            (EntryMap::Parts([2.0, -3.0]), parts),
            (EntryMap::Sign, |value| if value.re() < 0.0 { -1.0 } else { 1.0 }),
            (EntryMap::Square, |value| value.modulus().powi(2)),
        ];
        for (map, image) in maps {
            let real = backend.map_entries::<T, f64>(&matrix, map)?;
            assert_matrix("images", backend, &real, &to_rows(&a.map(|_, _, value| image(value))))?;
            let back = backend.map_entries::<f64, T>(&real, EntryMap::Parts([1.0, 0.0]))?;
            let expected = a.map(|_, _, value| T::from_real(image(value)));
            assert_matrix("images in the first type", backend, &back, &to_rows(&expected))?;
        }

        let (table, mask) =
            ([5.0, 6.0, 0.0, 8.0], Vec::from_iter((0..a.cols()).map(|j| (j % 3) as f64)));
        for among in [None, Some(&backend.vector(&mask)?)] {
            let length = |i| a.row(i).filter(|entry| among.is_none() || entry.0 % 3 > 0).count();
            let found =
                fetch::<B, f64>(backend, &backend.rate_lengths(&matrix, among, &table)?, n)?;
            assert!(found.into_iter().eq((0..n).map(|i| table[length(i).min(3)])));
        }

        let vectors = [1, 2, 3].map(|seed| values::<f64>(n, seed));
        let [x, y, z] = vectors.each_ref().map(|own| backend.vector(own));
        let nodes = backend.map_entries::<T, f64>(&matrix, EntryMap::Sign)?;
        let row = |i: usize| {
            let share = |k: usize| vectors[k][i] / a.span(i).len() as f64;
            a.row(i).flat_map(|(j, _)| [0, 1, 2].map(|k| (3 * j + k, share(k)))).collect()
        };
        let expected: Rows<f64> = (0..n).map(row).collect();
        assert_matrix(
            "fields",
            backend,
            &backend.vector_fields(&nodes, &[x?, y?, z?])?,
            &expected,
        )?;
    }
    Ok(())
}

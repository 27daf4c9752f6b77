//! The operations of a rank's own backend.

use sparsum_matrix::{Csr, Scalar, SystemScalar};

use super::samples::{LARGE, scattered, values};
use crate::{Borders, DROPPED, NO_LABEL, Result, Splice, priority, random_unit};

const SIZES: [usize; 4] = [1, 33, 1025, LARGE];

fn assert_close<T: Scalar>(found: &[T], expected: &[T], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    let is_close = |(&a, &b): (&T, &T)| (a - b).modulus() <= tolerance * (1.0 + b.modulus());
    assert!(found.iter().zip(expected).all(is_close));
}

pub fn halos<B: Borders, T: SystemScalar>(backend: &B) -> Result<()> {
    halos_of::<B, T>(backend, 1e-12).and(halos_of::<B, T::Low>(backend, 1e-3))
}

fn halos_of<B: Borders, T: Scalar>(backend: &B, tolerance: f64) -> Result<()> {
    for n in SIZES {
        let (on_host, rows) = (values::<T>(n, 1), Vec::from_iter((0..n as u32).rev().step_by(3)));
        let (x, places) = (backend.vector(&on_host)?, backend.places(&rows)?);
        let picked = Vec::from_iter(rows.iter().map(|&row| on_host[row as usize]));
        let mut buffers = backend.halo_buffers(size_of_val(&picked[..]), false)?;
        let mut wide = backend.resized::<T>(&x, n + rows.len())?;
        backend.pack::<T>(&wide, &places, &mut buffers);
        // SAFETY: both buffers are the host's, and have that many bytes.
        backend.exchange(&mut buffers, &mut |from, to| unsafe {
            to.copy_from(from, size_of_val(&picked[..]))
        });
        backend.unpack::<T>(&buffers, &mut wide, n);
        assert_eq!(backend.to_host::<T>(&wide, n + rows.len())?, [&on_host[..], &picked].concat());
        assert_eq!(
            backend.to_host::<T>(&backend.resized::<T>(&x, n / 2)?, n / 2)?,
            on_host[..n / 2]
        );

        let (terms, dot) = (backend.vector(&picked)?, backend.number::<T>()?);
        backend.dot_at::<T>(&places, &x, &terms, &dot);
        let squares = picked.iter().map(|value| value.modulus_squared()).sum();
        assert_close(&backend.read(&[&dot])?, &[T::from_real(squares)], tolerance);
        let (mut y, mut expected) = (backend.zeros::<T>(n)?, vec![T::ZERO; n]);
        backend.add_at::<T>(&places, -0.5, Some(&x), &terms, &mut y);
        backend.add_at::<T>(&places, 1.0, None, &terms, &mut y);
        rows.iter()
            .zip(picked)
            .for_each(|(&row, v)| expected[row as usize] = v - (v * v).scaled(0.5));
        assert_close(&backend.to_host::<T>(&y, n)?, &expected, tolerance);

        backend.randomize_from::<T>(&mut y, 77, 5);
        let stretch = Vec::from_iter((77..77 + n).map(|row| T::from_real(random_unit(row, 5))));
        assert_eq!(backend.to_host::<T>(&y, n)?, stretch);
    }
    Ok(())
}

pub fn splices<B: Borders, T: SystemScalar>(backend: &B) -> Result<()> {
    for (n, longest) in SIZES.into_iter().zip([0, 30, 200, 9]) {
        let (whole, own) = (scattered::<T>(n, n + 8, longest), n + 1 - n / 4);
        let (a, kept) = (backend.upload(&whole)?, n - n / 8);
        let entries = (0..kept).flat_map(|i| whole.row(i).map(move |(j, value)| (i, j, value)));
        let beyond = entries.filter(|e| e.1 >= own).map(|e| (e.0 as u32, (e.1 - own) as u32, e.2));
        assert_eq!(backend.beyond(&a, kept, own)?, Vec::from_iter(beyond));

        let same = Vec::from_iter(own as u32..n as u32 + 8);
        let moved = Vec::from_iter(same.iter().map(|&j| if j % 3 == 0 { DROPPED } else { j + 2 }));
        let some = Vec::from_iter((0..n as u32 + 5).step_by(7));
        for (ghosts, grown) in [(&same, &[][..]), (&moved, &[]), (&same, &some), (&moved, &some)] {
            let gains = (0..grown.len())
                .map(|k| [(n + 11, T::ONE), (n + 12, T::ZERO)].into_iter().take(k % 3));
            let gains = &Csr::from_rows(n + 13, gains).expect("columns are in range");
            let row = |i: usize| {
                let mut row = if i < kept { Vec::from_iter(whole.row(i)) } else { Vec::new() };
                row.iter_mut()
                    .filter(|e| e.0 >= own)
                    .for_each(|e| e.0 = ghosts[e.0 - own] as usize);
                row.retain(|entry| entry.0 != DROPPED as usize);
                row.extend(grown.binary_search(&(i as u32)).into_iter().flat_map(|k| gains.row(k)));
                row
            };
            let found = backend.splice(&a, Splice { kept, rows: n + 5, ghosts, grown, gains })?;
            let expected =
                Csr::from_rows(n + 13, (0..n + 5).map(row)).expect("columns are in range");
            assert_eq!(*backend.download(&found)?, expected);
        }
    }
    Ok(())
}

pub fn labels<B: Borders, T: SystemScalar>(backend: &B) -> Result<()> {
    for n in SIZES {
        let label =
            |row: u32| Some(priority(row) % 6).filter(|&label| label < 5).unwrap_or(NO_LABEL);
        let (of_row, on_host) = (Vec::from_iter((0..n as u32).map(label)), values::<T>(n, 2));
        let (labels, mut x) =
            (backend.upload_labels(of_row.clone(), 5)?, backend.vector(&on_host)?);

        let mut totals = [[T::ZERO; 2]; 5];
        for (&label, &value) in of_row.iter().zip(&on_host).filter(|row| *row.0 != NO_LABEL) {
            totals[label as usize][0] += value;
            totals[label as usize][1] += T::ONE;
        }
        assert_close(
            backend.sums_by_label::<T>(&labels, &x)?.as_flattened(),
            totals.as_flattened(),
            1e-11,
        );
        let shifts = values::<T>(5, 3);
        backend.subtract_by_label(&labels, &shifts, &mut x)?;
        let shifted =
            |(&label, &v): (&u32, &T)| v - *shifts.get(label as usize).unwrap_or(&T::ZERO);
        assert_eq!(
            backend.to_host::<T>(&x, n)?,
            Vec::from_iter(of_row.iter().zip(&on_host).map(shifted))
        );

        let new = backend.relabeled(&labels, n / 2, &[NO_LABEL, 7], &[8, NO_LABEL], 9)?;
        let renamed =
            |&label: &u32| *[0, 1, 2, NO_LABEL, 7].get(label as usize).unwrap_or(&NO_LABEL);
        let expected = of_row[..n / 2].iter().map(renamed).chain([8, NO_LABEL]).rev();
        let backwards = Vec::from_iter((0..n as u32 / 2 + 2).rev());
        assert_eq!(backend.labels_at(&new, &backwards)?, Vec::from_iter(expected));
        assert_eq!(backend.label_count(&new), 9);
    }
    Ok(())
}

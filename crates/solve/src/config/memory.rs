//! The memory that a plan takes.

use super::plan::Plan;
use crate::krylov::KrylovKind;
use crate::precond::Class;
use crate::precond::amg::CoarseningKind;
use crate::precond::relax::RelaxKind;

/// The right-hand side and the solution as the caller has them, and the driver's own vectors.
const DRIVER_VECTORS: usize = 7;
/// What smoothed aggregation takes at the peak of its setup, for each row and each entry of a real
/// matrix. These, and the multiples of them for other methods, are fitted to measured peaks.
const HIERARCHY_BYTES: [f64; 2] = [50.0, 16.0];

impl Plan {
    /// An estimate from below of the bytes that setting up and iterating take on the backend.
    pub fn least_bytes<T>(&self, rows: usize, entries: usize, on_host: bool) -> u64 {
        let is_transformed = self.is_transformed();
        let has_levels = usize::from(matches!(
            self.precond.class,
            Class::Amg | Class::Schur | Class::Cpr | Class::CprDrs
        ));
        // There is a node for every three to seven edges, and the gradient is held both ways.
        let nodal_entries = usize::from(self.precond.takes_operators()) * (4 * rows + entries / 8);
        // A device also stores the matrix times the interpolation. This is what that adds to a row at the least.
        let product = if self.precond.amg.coarsening.wide_levels > 0 { 4 } else { 8 };
        let extra_entries = (usize::from(is_transformed) + has_levels) * entries
            + has_levels * usize::from(!on_host) * product * rows
            + nodal_entries;
        (extra_entries * (4 + size_of::<T>()) + self.solver.vectors() * rows * size_of::<T>())
            as u64
    }

    /// What a solve on the CPU adds to its matrix, the direct solver's factors aside.
    pub fn added_bytes<T>(&self, rows: usize, entries: usize) -> u64 {
        // A method with many cheap iterations ends up with the matrix in the solve format too.
        let is_converted = matches!(self.precond.class, Class::Relaxation | Class::Dummy);
        let matrix = 8 * rows + (4 + size_of::<T>()) * entries;
        self.likely_bytes::<T>(rows, entries) as u64 - if is_converted { 0 } else { matrix as u64 }
    }

    /// The peak of a solve on the CPU, with its matrix and without the direct solver's factors.
    pub fn likely_bytes<T>(&self, rows: usize, entries: usize) -> f64 {
        let (rows, entries, value) = (rows as f64, entries as f64, size_of::<T>() as f64);
        let matrix = 8.0 * rows + (4.0 + value) * entries;
        let (class, relax, amg) = (self.precond.class, &self.precond.relax, &self.precond.amg);
        let basis = match self.solver.kind {
            _ if class == Class::Direct => 0,
            KrylovKind::Gmres | KrylovKind::Lgmres => self.solver.restart,
            KrylovKind::Fgmres => 2 * self.solver.restart,
            _ => 0,
        };
        let vectors = (DRIVER_VECTORS + self.solver.vectors() + basis) as f64 * rows * value;
        let transformed = if self.is_transformed() { matrix } else { 0.0 };
        let incomplete = match relax.kind {
            RelaxKind::Ilut => (1.0 + relax.fill) * matrix,
            kind if kind.is_factorization() => 2.0 * matrix,
            _ => 0.0,
        };
        let hierarchies = match class {
            Class::Relaxation | Class::Dummy | Class::Direct => 0.0,
            Class::Cpr | Class::CprDrs | Class::Hiptmair => 2.5,
            Class::Ams | Class::Woodbury => 3.5,
            Class::Ads => 8.0,
            _ if amg.shift != 0.0 => 2.0,
            _ if amg.coarsening.kind == CoarseningKind::Pmis => 1.5,
            _ => 1.0,
        };
        let hierarchy = (HIERARCHY_BYTES[0] * rows + HIERARCHY_BYTES[1] * entries) * value / 8.0;
        matrix + vectors + transformed + incomplete + hierarchies * hierarchy
    }
}

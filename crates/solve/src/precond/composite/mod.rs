//! Preconditioners made of others, whose parameters are of any type that is [`Nestable`].

mod auxiliary;
mod by_parts;
mod cpr;
mod cpr_drs;
mod harmonic;
mod hiptmair;
mod mask;
mod nested;
mod part;
mod saddle;
mod schur;
mod schur_inverse;
mod schwarz;
mod split;
mod subdomains;
mod woodbury;

pub use cpr::{CprParams, build as cpr};

pub use hiptmair::{Elements, HiptmairParams, build as hiptmair};
pub use nested::{InnerParams, build as nested};
pub use part::Nestable;
pub use saddle::{count_pressure_rows, has_one_sign, is_pressure_row, pressure_rows};
pub use schur::{Adjustment, SchurApproximation, SchurForm, SchurParams, build as schur};
pub use schwarz::{SchwarzParams, build as schwarz};
pub use woodbury::{WoodburyParams, build as woodbury};

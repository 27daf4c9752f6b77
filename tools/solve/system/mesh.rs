//! Reads the operators of a mesh of edge or face elements.

use std::path::Path;

use sparsum::{Csr, Dense, Options};
use sparsum_cli::Failure;
use sparsum_io::{Stored, input_name};

use super::Named;
use crate::args::Args;

/// Empty unless a gradient is given.
pub struct Mesh {
    gradient: Option<Csr<f64>>,
    curl: Option<Csr<f64>>,
    coordinates: Option<Dense<f64>>,
}

impl Mesh {
    pub fn read(args: &Args) -> Result<Self, Failure> {
        let read = |path: &Path| match args.common.read(path, args.strict)?.matrix {
            matrix if matrix.is_complex() => Err(Named::fault(
                &input_name(path),
                "the mesh's operators and coordinates must be real",
            )),
            matrix => Ok(matrix),
        };
        let sparse = |path: &Path| {
            f64::sparse_of(read(path)?).map_err(|fault| Named::fault(&input_name(path), fault))
        };
        let coordinates = args.gradient.as_ref().and(args.coords.as_deref());
        Ok(Self {
            gradient: args.gradient.as_deref().map(sparse).transpose()?,
            curl: args.curl.as_deref().map(sparse).transpose()?,
            coordinates: coordinates.map(read).transpose()?.map(f64::dense_of),
        })
    }

    pub fn give_to<T>(self, options: &mut Options<T>) {
        (options.gradient, options.curl) = (self.gradient, self.curl);
        options.coordinates = self.coordinates.or(options.coordinates.take());
    }
}

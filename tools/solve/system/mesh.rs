//! Reads the operators of a mesh of edge or face elements.

use std::path::Path;

use sparsum::{Csr, Dense, Options, Role};
use sparsum_cli::Failure;
use sparsum_io::{Stored, input_name};

use super::Named;
use crate::solve::args::Args;

/// Empty unless a gradient is given.
pub struct Mesh {
    gradient: Option<Csr<f64>>,
    curl: Option<Csr<f64>>,
    coordinates: Option<Dense<f64>>,
}

impl Mesh {
    pub fn read(args: &Args) -> Result<Self, Failure> {
        let read =
            |path: &Path, role| match args.reading.read(&args.common, path, Some(role))?.matrix {
                matrix if matrix.is_complex() => Err(Named::fault(
                    &input_name(path),
                    "the mesh's operators and coordinates must be real",
                )),
                matrix => Ok(matrix),
            };
        let sparse = |path: &Path| {
            f64::sparse_of(read(path, Role::Matrix)?)
                .map_err(|fault| Named::fault(&input_name(path), fault))
        };
        let coordinates = args.gradient.as_ref().and(args.coords.as_deref());
        let gradient = args.gradient.as_deref().map(sparse).transpose()?;
        let nodes = Role::Coordinates(gradient.as_ref().map_or(0, Csr::cols));
        Ok(Self {
            gradient,
            curl: args.curl.as_deref().map(sparse).transpose()?,
            coordinates: coordinates.map(|path| read(path, nodes)).transpose()?.map(f64::dense_of),
        })
    }

    pub fn give_to<T>(self, options: &mut Options<T>) {
        (options.gradient, options.curl) = (self.gradient, self.curl);
        options.coordinates = self.coordinates.or(options.coordinates.take());
    }
}

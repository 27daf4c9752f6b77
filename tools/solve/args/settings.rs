//! The one parameter of dense LU, picked out of those that are on their way to the solver.

use std::io::{self, Write};

use serde_json::Value;
use sparsum::Precision;
use sparsum::{Error, Parameters};
use sparsum_cli::{Exit, Failure};

const PRECISION: &str = "dense.precision";

#[derive(Default)]
pub struct Settings {
    pub parameters: Parameters,
    pub precision: Option<Precision>,
}

pub fn list_parameters() -> Result<Exit, Failure> {
    let help = "the factors of an array file: double, or mixed on a GPU (the faster by default)";
    for (key, help) in
        sparsum_solve::describe_parameters().into_iter().chain([(PRECISION.into(), help.into())])
    {
        writeln!(io::stdout(), "{key}\n    {help}")?;
    }
    Ok(Exit::Done)
}

fn is_for_dense(key: &str) -> bool {
    key.starts_with("dense") || key == "precision"
}

impl Settings {
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        if !is_for_dense(key) {
            return self.parameters.set(key, value);
        }
        let named = [Precision::Double, Precision::Mixed].into_iter().find(|it| it.name() == value);
        let fault = match (key, named) {
            (PRECISION, Some(_)) => {
                self.precision = named;
                return Ok(());
            }
            (PRECISION, None) => format!("{key} must be double or mixed, not '{value}'"),
            _ => format!("unknown parameter '{key}'; did you mean '{PRECISION}'?"),
        };
        Err(Error::Parameter(fault))
    }

    /// The same for every parameter in a JSON object.
    pub fn set_json(&mut self, json: &Value) -> Result<(), Error> {
        Parameters::flatten(json)?.iter().try_for_each(|(key, value)| self.set(key, value))
    }
}

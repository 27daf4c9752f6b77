//! The parameters of dense LU, picked out on their way to the sparse solver.

use serde_json::Value;
use sparsum::{Error, Parameters};
use sparsum_direct::dense::{Goal, Precision};

const PRECISION: &str = "dense.precision";

#[derive(Default)]
pub struct Settings {
    pub sparse: Parameters,
    pub precision: Option<Precision>,
    pub names_sparse_method: bool,
    tolerance: Option<String>,
    max_iterations: Option<String>,
}

pub fn describe_parameter() -> (String, String) {
    let help = "the factors of an array file: double, or mixed on a GPU (the faster by default)";
    (PRECISION.into(), help.into())
}

impl Settings {
    /// Notes a parameter, and passes it on to `sparse` unless it is for dense LU alone.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        let refuse = |message| Err(Error::Parameter(message));
        match key {
            PRECISION => {
                let all = [Precision::Double, Precision::Mixed];
                self.precision = all.into_iter().find(|precision| precision.name() == value);
                let fault = || refuse(format!("{key} must be double or mixed, not '{value}'"));
                return self.precision.map_or_else(fault, |_| Ok(()));
            }
            _ if key.starts_with("dense") || key == "precision" => {
                return refuse(format!("unknown parameter '{key}'; did you mean '{PRECISION}'?"));
            }
            "solver.tol" => self.tolerance = Some(value.into()),
            "solver.maxiter" => self.max_iterations = Some(value.into()),
            _ => self.names_sparse_method = true,
        }
        self.sparse.set(key, value)
    }

    /// The same for every parameter in a JSON object.
    pub fn set_json(&mut self, json: &Value) -> Result<(), Error> {
        let Some(members) = json.as_object() else { return self.sparse.set_json(json) };
        let mut pending: Vec<_> = members.iter().map(|(key, value)| (key.clone(), value)).collect();
        while !pending.is_empty() {
            match pending.remove(0) {
                (key, Value::Object(inner)) => {
                    pending
                        .extend(inner.iter().map(|(name, value)| (format!("{key}.{name}"), value)));
                }
                (key, Value::String(text)) => self.set(&key, text)?,
                (key, other) => self.set(&key, &other.to_string())?,
            }
        }
        Ok(())
    }

    pub fn goal(&self) -> Result<Goal, Error> {
        let tolerance = self.tolerance.as_deref().unwrap_or("1e-8");
        let limit = self.max_iterations.as_deref().unwrap_or("1000");
        let fault =
            |key, range, value| Error::Parameter(format!("{key} must be {range}, not '{value}'"));
        Ok(Goal {
            tolerance: (tolerance
                .trim()
                .parse()
                .ok()
                .filter(|number| (0.0..=1.0).contains(number)))
            .ok_or_else(|| fault("solver.tol", "between 0 and 1", tolerance))?,
            max_iterations: (limit.trim().parse().ok().filter(|&number| number > 0))
                .ok_or_else(|| fault("solver.maxiter", "a positive whole number", limit))?,
        })
    }
}

//! Parameters by dotted keys, as AMGCL names them.

mod keys;

use std::collections::BTreeMap;

pub(crate) use keys::{Keys, Setting, choice};
use serde_json::Value;

use crate::driver::Plan;
use crate::{Error, Result};

/// Values for parameters, by dotted keys such as `precond.relax.type`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Parameters(BTreeMap<String, String>);

impl Parameters {
    /// Sets one parameter, replacing an earlier value.
    pub fn set(&mut self, key: &str, value: impl ToString) -> Result<()> {
        let known = every_key();
        if !known.iter().any(|seen| seen.key == key) {
            let distance = |other: &str| {
                let tail_matches = other.ends_with(&format!(".{key}"));
                (!tail_matches, strsim::damerau_levenshtein(key, other))
            };
            let nearest =
                known.iter().map(|seen| seen.key.as_str()).min_by_key(|other| distance(other));
            let nearest = nearest.unwrap_or_default();
            return Err(Error::Parameter(format!(
                "unknown parameter '{key}'; did you mean '{nearest}'?"
            )));
        }
        self.0.insert(key.into(), value.to_string());
        Ok(())
    }

    /// Sets every parameter in a JSON object, whose keys may be nested or dotted.
    pub fn set_json(&mut self, json: &Value) -> Result<()> {
        if !json.is_object() {
            return Err(Error::Parameter("parameters must be a JSON object".into()));
        }
        self.set_under("", json)
    }

    fn set_under(&mut self, key: &str, json: &Value) -> Result<()> {
        match json {
            Value::Object(members) => members.iter().try_for_each(|(name, member)| {
                self.set_under(format!("{key}.{name}").trim_start_matches('.'), member)
            }),
            Value::String(text) => self.set(key, text),
            other => self.set(key, other),
        }
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    /// Writes the values into a plan. One that the plan's methods would not use is an error.
    pub(crate) fn apply(&self, plan: &mut Plan) -> Result<()> {
        let mut keys = Keys::new(self.0.clone(), false);
        plan.visit(&mut keys);
        let unused = keys
            .given
            .keys()
            .next()
            .map(|key| format!("{key} has no meaning for the method {plan}"));
        keys.fault.or(unused).map_or(Ok(()), |fault| Err(Error::Parameter(fault)))
    }
}

fn every_key() -> Vec<keys::Seen> {
    let mut keys = Keys::new(BTreeMap::new(), true);
    Plan::default().visit(&mut keys);
    keys.seen
}

/// The key and the meaning of each parameter.
pub fn describe_parameters() -> Vec<(String, String)> {
    every_key().into_iter().map(|seen| (seen.key, seen.help)).collect()
}

/// The parameters that repeat a plan.
pub(crate) fn to_json(plan: &Plan) -> Value {
    let mut keys = Keys::default();
    plan.clone().visit(&mut keys);
    keys.into_json()
}

//! Parameters by dotted keys, as AMGCL names them.

mod foreign;
mod keys;

use std::collections::BTreeMap;

use keys::Seen;
pub(crate) use keys::{Keys, Setting, choice};
use serde_json::Value;

use crate::auto::implied_class;
use crate::driver::Plan;
use crate::precond::Class;
use crate::{Error, Result};

/// Values for parameters, by dotted keys such as `precond.relax.type`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Parameters(BTreeMap<String, String>);

impl Parameters {
    /// Sets one parameter, replacing an earlier value.
    pub fn set(&mut self, key: &str, value: impl ToString) -> Result<()> {
        let nearest = nearest(&every_key(), key);
        if nearest != key {
            return Err(Error::Parameter(foreign::refusal(key).unwrap_or_else(|| {
                format!("unknown parameter '{key}'; did you mean '{nearest}'?")
            })));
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

    /// Whether `solver.verbose` asks to see the residual at every iteration.
    pub fn is_verbose(&self) -> bool {
        self.value("solver.verbose") == Some(true)
    }

    /// Whether the preconditioner is CPR, which has a block size of its own.
    pub fn asks_for_cpr(&self) -> bool {
        matches!(implied_class(&self.under("precond.")), Some(Class::Cpr | Class::CprDrs))
    }

    /// Whether they say how to solve, and not only when to stop and what to show.
    pub(crate) fn names_method(&self) -> bool {
        let neutral = ["tol", "abstol", "maxiter", "verbose", "ns_search"];
        self.keys()
            .any(|key| !key.strip_prefix("solver.").is_some_and(|key| neutral.contains(&key)))
    }

    /// The value of a key, if it was given and is sound.
    pub(crate) fn value<S: Setting>(&self, key: &str) -> Option<S> {
        S::parse(self.get(key)?.trim()).ok()
    }

    /// The parameters that start with a prefix, without it.
    pub(crate) fn under(&self, prefix: &str) -> Self {
        let strip = |(key, value): (&String, &String)| {
            Some((key.strip_prefix(prefix)?.into(), value.clone()))
        };
        Self(self.0.iter().filter_map(strip).collect())
    }

    /// Whether one of the names is a key, or the first part of one.
    pub(crate) fn mentions(&self, names: &[&str]) -> bool {
        self.keys().any(|key| key.split('.').next().is_some_and(|first| names.contains(&first)))
    }

    /// Writes the values into a plan. Returns warnings, such as of keys that it has no use for.
    pub(crate) fn apply(&self, plan: &mut Plan) -> Result<Vec<String>> {
        let mut keys = Keys::new(self.0.clone(), false);
        plan.visit(&mut keys);
        let unused =
            keys.given.keys().map(|key| format!("{key} has no meaning for the method {plan}"));
        keys.warnings.extend(unused);
        keys.fault.map_or(Ok(keys.warnings), |fault| Err(Error::Parameter(fault)))
    }
}

fn every_key() -> Vec<Seen> {
    let mut keys = Keys::new(BTreeMap::new(), true);
    Plan::default().visit(&mut keys);
    keys.seen
}

/// The known key that is most like `key`.
fn nearest(known: &[Seen], key: &str) -> String {
    let mut candidates: Vec<String> = Vec::new();
    for seen in known {
        let prefix = seen.key.trim_end_matches('*');
        let moved = |key: &str, model| Some(format!("{prefix}{}", key.strip_prefix(model)?));
        match (seen.model, key.strip_prefix(prefix)) {
            (None, _) => candidates.push(seen.key.clone()),
            // Keys that move up the tree, as a smoother's do, are few enough to list.
            (Some(model), _) if model.len() > prefix.len() => {
                candidates.extend(known.iter().filter_map(|other| moved(&other.key, model)));
            }
            (Some(model), Some(rest)) => {
                let inner = nearest(known, &format!("{model}{rest}"));
                return moved(&inner, model).unwrap_or(inner);
            }
            (Some(_), None) => {}
        }
    }
    if candidates.iter().any(|other| other == key) {
        return key.into();
    }
    let distance = |other: &String| {
        (!other.ends_with(&format!(".{key}")), strsim::damerau_levenshtein(key, other))
    };
    candidates.into_iter().min_by_key(distance).unwrap_or_default()
}

/// The key of each parameter, and its meaning with the values that it takes.
pub fn describe_parameters() -> Vec<(String, String)> {
    let describe = |Seen { key, value, help, values, .. }| {
        let usual =
            (!value.is_null()).then(|| format!("usually {}", value.to_string().trim_matches('"')));
        let notes: Vec<String> = values.into_iter().chain(usual).collect();
        (key, if notes.is_empty() { help } else { format!("{help} [{}]", notes.join("; ")) })
    };
    every_key().into_iter().map(describe).collect()
}

/// The parameters that repeat a plan.
pub(crate) fn to_json(plan: &Plan) -> Value {
    let mut keys = Keys::default();
    plan.clone().visit(&mut keys);
    keys.into_json()
}

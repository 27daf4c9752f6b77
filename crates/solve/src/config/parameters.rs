//! Parameters by dotted keys, as AMGCL names them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;
use sparsum_backend::{Error, Result};

use super::foreign;
use super::plan::Plan;
use crate::keys::{Given, Keys, Seen, Setting};
use crate::krylov::Limits;
use crate::precond::Class;
use crate::precond::composite::SchurForm;

/// The keys of Schur pressure correction that only a file written for AMGCL is likely to have.
pub const AMGCL_SCHUR_KEYS: [&str; 5] =
    ["usolver", "psolver", "adjust_p", "simplec_dia", "approx_schur"];

/// Values for parameters, by dotted keys such as `precond.relax.type`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Parameters(BTreeMap<String, Given>);

impl Parameters {
    /// Sets one parameter, replacing an earlier value.
    pub fn set(&mut self, key: &str, value: impl ToString) -> Result<()> {
        static KEYS: LazyLock<Vec<Seen>> = LazyLock::new(every_key);
        let is_listed = KEYS.iter().any(|known| known.key == key);
        let nearest = if is_listed { key.into() } else { nearest(&KEYS, key) };
        if nearest != key {
            return Err(Error::Parameter(foreign::refusal(key).unwrap_or_else(|| {
                format!("unknown parameter '{key}'; did you mean '{nearest}'?")
            })));
        }
        self.0.insert(key.into(), Given::Text(value.to_string()));
        Ok(())
    }

    pub(crate) fn set_list(&mut self, key: &str, list: &[f64]) {
        self.0.insert(key.into(), Given::List(list.into()));
    }

    /// Sets every parameter in a JSON object, whose keys may be nested or dotted.
    pub fn set_json(&mut self, json: &Value) -> Result<()> {
        Self::flatten(json)?.iter().try_for_each(|(key, value)| self.set(key, value))
    }

    /// The dotted keys of such an object, each with its value.
    #[doc(hidden)]
    pub fn flatten(json: &Value) -> Result<Vec<(String, String)>> {
        fn under(key: &str, json: &Value) -> Vec<(String, String)> {
            match json {
                Value::Object(members) => members
                    .iter()
                    .flat_map(|(name, member)| {
                        under(format!("{key}.{name}").trim_start_matches('.'), member)
                    })
                    .collect(),
                Value::String(text) => vec![(key.into(), text.clone())],
                other => vec![(key.into(), other.to_string())],
            }
        }
        let fault = || Error::Parameter("parameters must be a JSON object".into());
        json.is_object().then(|| under("", json)).ok_or_else(fault)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        if let Given::Text(text) = self.0.get(key)? { Some(text) } else { None }
    }

    /// Whether `solver.verbose` asks to see the residual at every iteration.
    #[doc(hidden)]
    pub fn is_verbose(&self) -> bool {
        self.value("solver.verbose") == Some(true)
    }

    /// Whether the preconditioner is CPR, which has a block size of its own.
    pub(crate) fn asks_for_cpr(&self) -> bool {
        matches!(self.under("precond.").class(), Some(Class::Cpr | Class::CprDrs))
    }

    /// Whether they hold nothing that only a sparse method could honour.
    #[doc(hidden)]
    pub fn suit_dense_lu(&self) -> bool {
        self.keys().all(|key| matches!(key, "solver.tol" | "solver.maxiter" | "solver.verbose"))
    }

    /// The relative tolerance and the limit on iterations.
    #[doc(hidden)]
    pub fn limits(&self) -> Result<Limits> {
        let (mut limits, mut keys) = (Limits::default(), Keys::new(self.0.clone(), false));
        keys.group("solver", |keys| limits.visit(keys));
        keys.fault.map_or(Ok(limits), |fault| Err(Error::Parameter(fault)))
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
        let strip = |(key, value): (&String, &Given)| {
            Some((key.strip_prefix(prefix)?.into(), value.clone()))
        };
        Self(self.0.iter().filter_map(strip).collect())
    }

    /// Whether one of the names is a key, or the first part of one.
    pub(crate) fn mentions(&self, names: &[&str]) -> bool {
        self.keys().any(|key| key.split('.').next().is_some_and(|first| names.contains(&first)))
    }

    /// The first choice that has one of its keys among them.
    pub(crate) fn implied<C: Copy>(&self, choices: &[(C, &[&str])]) -> Option<C> {
        choices.iter().find(|(_, keys)| self.mentions(keys)).map(|choice| choice.0)
    }

    /// The class that a preconditioner's keys name or imply. AMGCL has a program for Schur and for
    /// CPR, so its files name no class for them.
    pub(crate) fn class(&self) -> Option<Class> {
        let choices: [(_, &[_]); 13] = [
            (Class::Schur, &["pmask", "pmask_pattern", "pmask_size", "approximation"]),
            (Class::Schur, &AMGCL_SCHUR_KEYS),
            (Class::CprDrs, &["eps_dd", "eps_ps", "weights"]),
            (Class::Cpr, &["pprecond", "sprecond", "active_rows"]),
            (Class::Hiptmair, &["eprecond", "nprecond"]),
            (Class::Woodbury, &["cprecond", "cycles"]),
            (Class::Schwarz, &["overlap", "subdomain_rows", "two_level", "coarse"]),
            (Class::Direct, &["compression", "factors"]),
            (Class::Nested, &["solver", "precond"]),
            (Class::Amg, &["coarsening", "relax", "coarse_enough", "direct_coarse", "max_levels"]),
            (Class::Amg, &["npre", "npost", "ncycle", "pre_cycles", "precision", "shift"]),
            (
                self.value::<SchurForm>("type").map_or(Class::Relaxation, |_| Class::Schur),
                &["type"],
            ),
            (Class::Cpr, &["block_size"]),
        ];
        self.value("class").or(self.implied(&choices))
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

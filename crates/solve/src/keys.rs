//! The walk over a tree of parameters, from which come parsing, printing and listing.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde_json::{Map, Value};

/// What a caller gives for a parameter.
#[derive(Debug, Clone, PartialEq)]
pub enum Given {
    Text(String),
    /// A number for each row, from a typed option.
    List(Arc<[f64]>),
}

/// A type that a parameter may have.
pub trait Setting: Sized {
    /// The value of `text`, or what was expected.
    fn parse(text: &str) -> Result<Self, String>;
    fn to_json(&self) -> Value;
    fn from_list(_: &Arc<[f64]>) -> Option<Self> {
        None
    }
    /// The values that there are, when they can be listed.
    fn choices() -> Option<String> {
        None
    }
}

macro_rules! plain_setting {
    ($($type:ty: $expected:literal),*) => {$(
        impl Setting for $type {
            fn parse(text: &str) -> Result<Self, String> {
                text.parse().or(Err($expected.into()))
            }
            fn to_json(&self) -> Value {
                self.clone().into()
            }
        }
    )*};
}

plain_setting!(f64: "a number", String: "text");

impl Setting for usize {
    fn parse(text: &str) -> Result<Self, String> {
        // Programs that write JSON often make 1000 into 1000.0 or 1e3.
        let whole =
            text.parse().ok().filter(|&number: &f64| number >= 0.0 && number.fract() == 0.0);
        text.parse().ok().or(whole.map(|number| number as Self)).ok_or("a whole number".into())
    }
    fn to_json(&self) -> Value {
        (*self).into()
    }
}

/// A number for each row.
impl Setting for Arc<[f64]> {
    fn parse(text: &str) -> Result<Self, String> {
        serde_json::from_str::<Vec<f64>>(text).map(Self::from).or(Err("a list like [0, 1]".into()))
    }
    fn to_json(&self) -> Value {
        self.to_vec().into()
    }
    fn from_list(list: &Self) -> Option<Self> {
        Some(list.clone())
    }
}

impl Setting for bool {
    fn parse(text: &str) -> Result<Self, String> {
        match text {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err("true or false".into()),
        }
    }
    fn to_json(&self) -> Value {
        (*self).into()
    }
    fn choices() -> Option<String> {
        Some("true, false".into())
    }
}

impl<S: Setting> Setting for Option<S> {
    fn parse(text: &str) -> Result<Self, String> {
        if text == "null" { Ok(None) } else { S::parse(text).map(Some) }
    }
    fn to_json(&self) -> Value {
        self.as_ref().map_or(Value::Null, S::to_json)
    }
    fn from_list(list: &Arc<[f64]>) -> Option<Self> {
        S::from_list(list).map(Some)
    }
    fn choices() -> Option<String> {
        S::choices()
    }
}

/// Defines an enum whose variants have names as parameter values.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum $name { $($variant),* }

        impl $name {
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text),* }
            }
        }

        impl $crate::keys::Setting for $name {
            fn parse(text: &str) -> std::result::Result<Self, String> {
                match text {
                    $($text => Ok(Self::$variant),)*
                    _ => Err(format!("one of {}", [$($text),*].join(", "))),
                }
            }
            fn to_json(&self) -> serde_json::Value {
                self.name().into()
            }
            fn choices() -> Option<String> {
                Some([$($text),*].join(", "))
            }
        }
    };
}
pub(crate) use choice;

/// Visits each parameter once: takes a given value for it, then notes the value that it has.
#[derive(Default)]
pub struct Keys {
    /// Values that no parameter has taken yet.
    pub given: BTreeMap<String, Given>,
    /// Whether to enter the parts that the chosen methods do not use.
    pub everything: bool,
    pub fault: Option<String>,
    pub warnings: Vec<String>,
    pub seen: Vec<Seen>,
    prefix: String,
}

#[derive(Default)]
pub struct Seen {
    /// It ends in a star where it stands for a whole tree.
    pub key: String,
    pub value: Value,
    pub help: String,
    /// The values that it may have, in words.
    pub values: Option<String>,
    /// The prefix of the keys that a whole tree repeats.
    pub model: Option<&'static str>,
}

impl Keys {
    pub fn new(given: BTreeMap<String, Given>, everything: bool) -> Self {
        Self { given, everything, ..Self::default() }
    }

    /// Visits one parameter, and tells whether it was given.
    pub fn any<S: Setting>(&mut self, name: &str, setting: &mut S, help: &str) -> bool {
        let key = format!("{}{name}", self.prefix);
        let given = self.given.remove(&key);
        match &given {
            Some(Given::Text(text)) => match S::parse(text.trim()) {
                Ok(value) => *setting = value,
                Err(expected) => self.refuse(format!("{key} must be {expected}, not '{text}'")),
            },
            Some(Given::List(list)) => *setting = S::from_list(list).expect("only lists get one"),
            None => {}
        }
        let (value, help) = (setting.to_json(), help.into());
        self.seen.push(Seen { key, value, help, values: S::choices(), model: None });
        given.is_some()
    }

    /// Visits a parameter that has a range.
    pub fn within<S: Setting + PartialOrd + Display>(
        &mut self,
        name: &str,
        setting: &mut S,
        range: RangeInclusive<S>,
        help: &str,
    ) {
        let values = format!("from {} to {}", range.start(), range.end());
        if self.any(name, setting, help) && !range.contains(setting) {
            self.require(name, false, &format!("{values}, not {setting}"));
        }
        self.seen.last_mut().expect("just visited").values = Some(values);
    }

    /// Visits a key of AMGCL's that changes nothing here, and says why if it was given.
    pub fn inert(&mut self, name: &str, why: &str) {
        let key = format!("{}{name}", self.prefix);
        if self.given.remove(&key).is_some() {
            self.warn(format!("{key} has no effect: {why}"));
        }
        self.seen.push(Seen { key, help: format!("no effect: {why}"), ..Seen::default() });
    }

    /// Notes a fault unless a parameter's value is as it must be.
    pub fn require(&mut self, name: &str, holds: bool, condition: &str) {
        if !holds {
            self.refuse(format!("{}{name} must be {condition}", self.prefix));
        }
    }

    /// Notes a fault, unless there is an earlier one.
    pub fn refuse(&mut self, fault: String) {
        self.fault.get_or_insert(fault);
    }

    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    /// Visits parameters under `prefix` that are those under `model` over again. A listing only
    /// says so, since such trees nest without end.
    pub fn like(
        &mut self,
        [prefix, model]: [&'static str; 2],
        help: &str,
        visit: impl FnOnce(&mut Self),
    ) {
        if self.everything {
            let key = format!("{}{prefix}*", self.prefix);
            let help = format!("{help}, with the keys of {model}*");
            self.seen.push(Seen { key, help, model: Some(model), ..Seen::default() });
        } else if let Some(name) = prefix.strip_suffix('.') {
            self.group(name, visit);
        } else {
            visit(self);
        }
    }

    /// Visits parameters under `name.`.
    pub fn group(&mut self, name: &str, visit: impl FnOnce(&mut Self)) {
        let len = self.prefix.len();
        self.prefix.extend([name, "."]);
        visit(self);
        self.prefix.truncate(len);
    }

    /// Visits parameters that only some methods have.
    pub fn when(&mut self, used: bool, visit: impl FnOnce(&mut Self)) {
        if used || self.everything {
            visit(self);
        }
    }

    /// Visits parameters only when all are being listed.
    pub fn in_listing(&mut self, visit: impl FnOnce(&mut Self)) {
        self.when(false, visit);
    }

    /// The values seen, nested at the dots of their keys.
    pub fn into_json(self) -> Value {
        let mut root = Value::Object(Map::new());
        for Seen { key, value, .. } in self.seen.into_iter().filter(|seen| !seen.value.is_null()) {
            *key.split('.').fold(&mut root, |node, part| &mut node[part]) = value;
        }
        root
    }
}

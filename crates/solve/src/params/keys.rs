//! The walk over a tree of parameters, from which come parsing, printing and listing.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

/// A type that a parameter may have.
pub trait Setting: Sized {
    /// The value of `text`, or what was expected.
    fn parse(text: &str) -> Result<Self, String>;
    fn to_json(&self) -> Value;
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

plain_setting!(f64: "a number", usize: "a whole number", String: "text");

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
}

impl<S: Setting> Setting for Option<S> {
    fn parse(text: &str) -> Result<Self, String> {
        if text == "null" { Ok(None) } else { S::parse(text).map(Some) }
    }
    fn to_json(&self) -> Value {
        self.as_ref().map_or(Value::Null, S::to_json)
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

        impl $crate::params::Setting for $name {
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
    pub(super) given: BTreeMap<String, String>,
    /// Whether to enter the parts that the chosen methods do not use.
    pub(super) everything: bool,
    pub(super) fault: Option<String>,
    pub(super) seen: Vec<Seen>,
    prefix: String,
}

pub(super) struct Seen {
    pub key: String,
    pub value: Value,
    pub help: String,
}

impl Keys {
    pub(super) fn new(given: BTreeMap<String, String>, everything: bool) -> Self {
        Self { given, everything, ..Self::default() }
    }

    /// Visits one parameter, and tells whether it was given.
    pub fn any<S: Setting>(&mut self, name: &str, setting: &mut S, help: &str) -> bool {
        let key = format!("{}{name}", self.prefix);
        let given = self.given.remove(&key);
        if let Some(text) = &given {
            match S::parse(text) {
                Ok(value) => *setting = value,
                Err(expected) => {
                    _ = self.fault.get_or_insert(format!("{key} must be {expected}, not '{text}'"))
                }
            }
        }
        let help = S::choices().map_or_else(|| help.into(), |choices| format!("{help}: {choices}"));
        self.seen.push(Seen { key, value: setting.to_json(), help });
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
        if self.any(name, setting, help) && !range.contains(setting) {
            let (prefix, least, most) = (&self.prefix, range.start(), range.end());
            self.fault.get_or_insert(format!(
                "{prefix}{name} must be from {least} to {most}, not {setting}"
            ));
        }
    }

    /// Notes a fault unless a parameter's value is as it must be.
    pub fn require(&mut self, name: &str, holds: bool, condition: &str) {
        if !holds {
            self.fault.get_or_insert(format!("{}{name} must be {condition}", self.prefix));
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

    /// The values seen, nested at the dots of their keys.
    pub(super) fn into_json(self) -> Value {
        let mut root = Value::Object(Map::new());
        for Seen { key, value, .. } in self.seen.into_iter().filter(|seen| !seen.value.is_null()) {
            *key.split('.').fold(&mut root, |node, part| &mut node[part]) = value;
        }
        root
    }
}

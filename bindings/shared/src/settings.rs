//! Options by name: the solver's parameters, and what the command has flags for.

use std::str::FromStr;

use sparsum::{Context, Error, Family, Options, Parameters, Precision};

const KEYS: [&str; 11] = [
    "backend",
    "device",
    "threads",
    "memory",
    "method",
    "tol",
    "max_iter",
    "block_size",
    "expects_updates",
    "linear",
    "keeps_rows",
];

/// Where to solve.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Place {
    /// On a GPU where the system repays its start-up.
    #[default]
    Auto,
    /// On the host.
    Cpu,
    /// On a GPU, or not at all.
    Cuda,
}

/// What has been set. Each field is named after its key.
#[derive(Debug, Clone, Default, PartialEq)]
#[allow(missing_docs)]
pub struct Settings {
    pub backend: Place,
    pub device: Option<usize>,
    pub threads: Option<usize>,
    /// The budget on the host, in bytes.
    pub memory: Option<u64>,
    pub method: Family,
    pub block_size: Option<usize>,
    pub expects_updates: bool,
    pub linear: bool,
    pub keeps_rows: bool,
    pub dense_precision: Option<Precision>,
    pub parameters: Parameters,
}

fn one_of<V: Copy>(key: &str, value: &str, choices: &[(&str, V)]) -> Result<V, Error> {
    choices.iter().find(|choice| choice.0 == value).map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|choice| choice.0).collect();
        Error::Parameter(format!("{key} must be one of {}, not '{value}'", names.join(", ")))
    })
}

fn count<N: FromStr + PartialOrd + From<u8>>(
    key: &str,
    value: &str,
    least: u8,
) -> Result<Option<N>, Error> {
    match value.parse() {
        Ok(count) if count >= least.into() => Ok(Some(count)),
        _ => Err(Error::Parameter(format!(
            "{key} must be a whole number from {least}, not '{value}'"
        ))),
    }
}

impl Settings {
    /// Sets one option, replacing an earlier value.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.set_beside(&[], key, value)
    }

    /// The same for an interface that has `more` keys of its own, which an error should list.
    pub fn set_beside(&mut self, more: &[&str], key: &str, value: &str) -> Result<(), Error> {
        match key {
            "backend" => self.backend = one_of(key, value, &[("auto", Place::Auto), ("cpu", Place::Cpu), ("cuda", Place::Cuda)])?,
            "device" => self.device = count(key, value, 0)?,
            "threads" => self.threads = count(key, value, 1)?,
            "memory" => self.memory = count(key, value, 1)?,
            "method" => self.method = one_of(key, value, &[("auto", Family::Auto), ("iterative", Family::Iterative), ("direct", Family::Direct)])?,
            "block_size" => self.block_size = count(key, value, 1)?,
            "expects_updates" => self.expects_updates = one_of(key, value, &[("true", true), ("false", false)])?,
            "linear" => self.linear = one_of(key, value, &[("true", true), ("false", false)])?,
            "keeps_rows" => self.keeps_rows = one_of(key, value, &[("true", true), ("false", false)])?,
            "dense.precision" => self.dense_precision = Some(one_of(key, value, &[("double", Precision::Double), ("mixed", Precision::Mixed)])?),
            "tol" => self.parameters.set("solver.tol", value)?,
            "max_iter" => self.parameters.set("solver.maxiter", value)?,
            "solver.verbose" => return Err(Error::Parameter("a library prints nothing, so it has no solver.verbose; a callback sees each iteration".into())),
            _ if key.contains('.') => self.parameters.set(key, value)?,
            _ => return Err(Error::Parameter(format!("unknown option '{key}'; it is none of {}, and no parameter such as solver.type", [&KEYS, more].concat().join(", ")))),
        }
        self.parameters.limits().map(drop)
    }

    /// A context of the backend, which opens its card when it is first needed.
    pub fn machine(&self) -> Result<Context, Error> {
        Ok(match self.backend {
            Place::Cpu if self.device.is_some() => {
                return Err(Error::Parameter(
                    "device names a GPU, so it cannot go with the backend cpu".into(),
                ));
            }
            Place::Cpu => Context::default(),
            Place::Auto => Context::default().with_automatic_backend(self.device),
            Place::Cuda => Context::default().with_gpu(self.device.unwrap_or(0)),
        })
    }

    /// Such a context with the threads and the budget. As in the tools, there are at most four threads to a core, or 32.
    pub fn limit(&self, mut context: Context) -> Context {
        if let Some(threads) = self.threads {
            let most = || {
                std::thread::available_parallelism()
                    .map_or(1, usize::from)
                    .saturating_mul(4)
                    .max(32)
            };
            context =
                context.with_threads(if threads > 32 { threads.min(most()) } else { threads });
        }
        self.memory.into_iter().fold(context, Context::with_memory_budget)
    }

    /// Those of a sparse solver that need no arrays.
    pub fn options<T>(&self) -> Result<Options<T>, Error> {
        if self.dense_precision.is_some() {
            return Err(Error::Parameter("dense.precision has a meaning only for dense LU".into()));
        }
        let mut options = Options::default();
        (options.family, options.parameters) = (self.method, self.parameters.clone());
        (options.block_size, options.smooths_blocks) = (self.block_size, self.block_size.is_some());
        (options.expects_updates, options.linear) = (self.expects_updates, self.linear);
        options.keeps_rows = self.keeps_rows;
        Ok(options)
    }
}

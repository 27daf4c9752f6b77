//! The kernels that are loaded on a card.

use std::collections::HashMap;
use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys;
use parking_lot::Mutex;
use sparsum_backend::Result;

use super::cache::Cache;
use super::context::Context;
use super::driver::{Handle, cu};
use super::nvrtc::Nvrtc;
use super::properties::Target;
use super::sources::Unit;

pub struct Modules {
    context: Arc<Context>,
    target: Target,
    loaded: HashMap<Unit, Handle<sys::CUmod_st>>,
    functions: HashMap<(Unit, &'static str), Handle<sys::CUfunc_st>>,
}

impl Modules {
    pub fn new(context: Arc<Context>, target: Target) -> Self {
        Self { context, target, loaded: HashMap::new(), functions: HashMap::new() }
    }

    /// Loads units from the cache, compiling those that are not in it.
    pub fn load(&mut self, mut units: Vec<Unit>) -> Result<()> {
        let cache = Cache::new(self.target);
        units.retain(|&unit| {
            !self.loaded.contains_key(&unit)
                && cache.load(unit).is_none_or(|code| self.load_code(unit, &code).is_err())
        });
        for (unit, code) in compile(units, self.target)? {
            self.load_code(unit, &code)?;
            cache.store(unit, &code);
        }
        Ok(())
    }

    /// Loads a unit that is not loaded yet from the compiler, whatever the cache holds.
    pub fn load_afresh(&mut self, unit: Unit) -> Result<()> {
        self.load_code(unit, &compile(vec![unit], self.target)?[0].1)
    }

    fn load_code(&mut self, unit: Unit, code: &[u8]) -> Result<()> {
        let (_current, mut module) = (self.context.enter()?, null_mut());
        // SAFETY: the code is NVRTC's whole output.
        unsafe { cu!(cuModuleLoadData(&mut module, code.as_ptr().cast())) }?;
        self.loaded.insert(unit, Handle(module));
        Ok(())
    }

    /// A kernel, which stays loaded as long as `self` lives.
    pub fn function(&mut self, unit: Unit, name: &'static str) -> Result<sys::CUfunction> {
        if let Some(function) = self.functions.get(&(unit, name)) {
            return Ok(function.0);
        }
        if !self.loaded.contains_key(&unit) {
            self.load(vec![unit])?;
        }
        let (_current, mut function) = (self.context.enter()?, null_mut());
        let text = CString::new(name).expect("a name holds no NUL");
        // SAFETY: the module is loaded, and the call fills one handle.
        unsafe { cu!(cuModuleGetFunction(&mut function, self.loaded[&unit].0, text.as_ptr())) }?;
        self.functions.insert((unit, name), Handle(function));
        Ok(function)
    }
}

/// Compiles on threads of its own, since the pool may be busy reading the matrix.
fn compile(units: Vec<Unit>, target: Target) -> Result<Vec<(Unit, Vec<u8>)>> {
    if units.is_empty() {
        return Ok(Vec::new());
    }
    let (nvrtc, threads) = (Nvrtc::find(target)?, rayon::current_num_threads().min(units.len()));
    let queue = Mutex::new(units.into_iter());
    let work = || {
        std::iter::from_fn(|| queue.lock().next())
            .map(|unit| Ok((unit, nvrtc.compile(unit, target.architecture)?.0)))
            .collect::<Vec<_>>()
    };
    std::thread::scope(|scope| {
        // What a thread that cannot be started would have compiled falls to the others.
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads).filter_map(start).collect();
        let own = work();
        let theirs = helpers.into_iter().map(|helper| helper.join().expect("it does not panic"));
        theirs.flatten().chain(own).collect()
    })
}

impl Drop for Modules {
    fn drop(&mut self) {
        for module in self.loaded.values() {
            // SAFETY: the stream that ran its kernels has finished.
            self.context.release(|| unsafe { cu!(cuModuleUnload(module.0)) });
        }
    }
}

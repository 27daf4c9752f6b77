//! The classes behind `sparsum.Solver` and its report.

use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use pyo3::prelude::*;
use sparsum::{Backend, Complex64, Context, Error, Event, Field, Operation, Start};
use sparsum_bindings::{Outcome, Settings, contain, preview_json};

use crate::arrays::{Array, Matrix, Owned};
use crate::calling::{Step, Tell, call, exception};
use crate::method::{Hints, Method, Wish};

fn parse(options: &[(String, String)]) -> PyResult<Settings> {
    let mut settings = Settings::default();
    options
        .iter()
        .try_for_each(|(key, value)| settings.set(key, value))
        .map(|()| settings)
        .map_err(exception)
}

/// The solver leaves the remedy for a lone triangle to its caller.
fn with_remedy(remark: &mut String) {
    if remark.ends_with("the other is missing") {
        remark.push_str(": pass both triangles");
    }
}

/// Tells whether `x` has a solution that is beyond doubt. If not, a solver must try, and name any fault.
#[pyfunction]
pub fn solve_small(a: Matrix, b: Array, mut x: Array, tolerance: f64) -> bool {
    fn solve<T: Field>(
        a: &Matrix,
        b: &Array,
        x: &mut Array,
        tolerance: f64,
    ) -> Result<bool, Error> {
        // SAFETY: the rows are dropped before `a` is.
        let found =
            sparsum_solve::solve_small(&*unsafe { a.rows::<T>(true) }?, b.slice()?, tolerance);
        let x = x.slice_mut()?;
        Ok(found.map(|found| x.copy_from_slice(&found)).is_some())
    }
    let solve = if a.is_complex() { solve::<Complex64> } else { solve::<f64> };
    contain(|| Context::default().run(0, || solve(&a, &b, &mut x, tolerance))) == Ok(Ok(true))
}

/// A backend that solvers share, so that its card is opened only once.
#[pyclass(frozen)]
pub struct Machine(Context);

#[pymethods]
impl Machine {
    #[new]
    fn new(options: Vec<(String, String)>) -> PyResult<Self> {
        parse(&options)?.machine().map(Self).map_err(exception)
    }
}

enum Typed {
    Real(Method<f64>),
    Complex(Method<Complex64>),
}

macro_rules! either {
    ($typed:expr, $method:ident => $work:expr) => {
        match $typed {
            Typed::Real($method) => $work,
            Typed::Complex($method) => $work,
        }
    };
}

#[pyclass]
pub struct Solver {
    /// Never locked: Python lends the whole object to one call at a time.
    method: Mutex<Option<Typed>>,
    /// The caller's arrays, where they are read in place.
    lent: Option<Matrix>,
    context: Context,
    flag: Arc<AtomicBool>,
    size: [usize; 2],
    /// The warnings that have been given.
    told: Vec<String>,
}

/// The end of a solve.
#[pyclass(frozen)]
pub struct Solved {
    outcome: Outcome,
    #[pyo3(get)]
    history: Vec<Step>,
    #[pyo3(get)]
    miss: Option<String>,
    #[pyo3(get)]
    warnings: Vec<String>,
}

#[pymethods]
impl Solved {
    fn json(&self) -> String {
        self.outcome.json().to_string()
    }
}

impl Solver {
    fn call<V: Send>(
        &mut self,
        py: Python,
        callback: Option<&Py<PyAny>>,
        work: impl FnOnce(&mut Typed, &Context, &mut Tell) -> Result<V, Error> + Send,
    ) -> PyResult<V> {
        let typed = self
            .method
            .get_mut()
            .unwrap_or_else(PoisonError::into_inner)
            .as_mut()
            .expect("it lives until it is dropped");
        call(py, (self.size[1], &self.flag), callback, |tell| work(typed, &self.context, tell))
    }
}

#[pymethods]
impl Solver {
    /// `None` for rows on a card that only the host can assemble. `wish` has the fields of [`Wish`].
    #[staticmethod]
    fn create(
        py: Python,
        machine: &Machine,
        options: Vec<(String, String)>,
        a: Matrix,
        hints: Option<Hints>,
        wish: (bool, bool, bool),
    ) -> PyResult<Option<Self>> {
        let (settings, flag, (is_fit, takes_lu, is_lent)) =
            (parse(&options)?, Arc::<AtomicBool>::default(), wish);
        let context = settings.limit(machine.0.clone()).with_interrupt(flag.clone());
        let (hints, wish) = (hints.unwrap_or_default(), Wish { is_fit, takes_lu, is_lent });
        // SAFETY: the result holds the arrays if they are lent.
        let typed = call(py, (a.3.len(), &flag), None, |_| unsafe {
            Ok(match a.is_complex() {
                true => Method::new(&a, &hints, wish, &settings, &context)?.map(Typed::Complex),
                false => Method::new(&a, &hints, wish, &settings, &context)?.map(Typed::Real),
            })
        })?;
        let entries = typed.as_ref().and_then(|typed| either!(typed, method => if let Method::Sparse(_, a, _) = method { Some(a.entries()) } else { None }));
        let size = [a.1[0], entries.unwrap_or(a.3.len())];
        Ok(typed.map(|typed| Self {
            method: Some(typed).into(),
            lent: is_lent.then_some(a),
            context,
            flag,
            size,
            told: Vec::new(),
        }))
    }

    /// Whether it is dense LU, which can only solve.
    #[getter]
    fn is_lu(&mut self) -> bool {
        self.method
            .get_mut()
            .into_iter()
            .flatten()
            .any(|typed| either!(typed, method => matches!(method, Method::Dense(..))))
    }

    /// `how` is the number of columns, whether `x` holds guesses, and `N`, `T` or `H`.
    fn solve(
        &mut self,
        py: Python,
        b: Array,
        mut x: Array,
        how: (usize, bool, char),
        callback: Option<Py<PyAny>>,
    ) -> PyResult<Solved> {
        let (columns, start) = (how.0.max(1), if how.1 { Start::Guess } else { Start::Zero });
        let operation = match how.2 {
            'T' => Operation::Transpose,
            'H' => Operation::Adjoint,
            _ => Operation::Plain,
        };
        let (size, mut history) = (self.size, Vec::new());
        let mut outcome = self.call(py, callback.as_ref(), |typed, context, tell| {
            let (since, mut begun, mut name) = (Instant::now(), (0, 0usize), String::new());
            let observer = &mut |column: usize, event: Event| {
                begun = if column == begun.0 { begun } else { (column, 0) };
                match event {
                    Event::Setup(method) => (begun.1, name) = (begun.1 + 1, method.into()),
                    Event::Resumed => begun.1 += 1,
                    Event::Iteration(count, residual) => {
                        history.push((column, begun.1.saturating_sub(1), count, residual, since.elapsed().as_secs_f64(), name.clone()));
                        return tell(&history[history.len() - 1]);
                    }
                    _ => {}
                }
                ControlFlow::Continue(())
            };
            either!(typed, method => {
                let reports = method.solve((&b, &mut x), columns, start, operation, observer)?;
                let mut remarks = method.sparse("").map(|solver| solver.warnings()).unwrap_or_default();
                let (backend, why) = method.place();
                remarks.extend(why.map(str::to_owned));
                remarks.iter_mut().for_each(with_remedy);
                Ok(Outcome { size, backend: backend.clone(), threads: context.threads(), ranks: 1, reports, remarks, more: method.more() })
            })
        })?;
        for (column, attempt, .., name) in &mut history {
            let attempts = outcome.reports.get(*column).map_or(&[][..], |report| &report.attempts);
            attempts.get(*attempt).inspect(|attempt| name.clone_from(&attempt.method));
        }
        outcome.remarks.retain(|remark| !self.told.contains(remark));
        self.told.extend_from_slice(&outcome.remarks);
        Ok(Solved { miss: outcome.miss(), warnings: outcome.warnings(), outcome, history })
    }

    fn set_tolerance(&mut self, tolerance: f64) -> PyResult<()> {
        let mut all = self.method.get_mut().into_iter().flatten();
        all.try_for_each(|typed| either!(typed, method => method.sparse("tolerance for a single solve")?.set_tolerance(tolerance))).map_err(exception)
    }

    fn update(&mut self, py: Python, a: Matrix) -> PyResult<()> {
        self.call(
            py,
            None,
            |typed, context, _| either!(typed, method => method.update(&a, context)),
        )
    }

    fn precondition(&mut self, py: Python, r: Array, mut z: Array) -> PyResult<()> {
        self.call(py, None, |typed, _, _| {
            either!(typed, method => match r {
                Array::Host(_) => method.sparse("preconditioner")?.precondition(r.slice()?, z.slice_mut()?),
                Array::Device(..) => {
                    let cuda = method.cuda()?;
                    method.sparse("preconditioner")?.precondition_on_device(&r.on_device(&cuda, 0, 1)?, &mut z.on_device(&cuda, 0, 1)?)
                }
            })
        })
    }

    /// The residual, and how it misses if it does.
    fn check(&mut self, py: Python, b: Array, x: Array) -> PyResult<(f64, Option<String>)> {
        let check = self.call(py, None, |typed, _, _| either!(typed, method => method.sparse("check")?.check(b.slice()?, x.slice()?)))?;
        Ok((check.residual, check.shortfall))
    }

    /// As JSON.
    fn preview(&mut self, py: Python) -> PyResult<String> {
        let entries = self.size[1];
        let preview = self.call(py, None, |typed, context, _| {
            context
                .run(entries, || either!(typed, method => Ok(method.sparse("preview")?.preview())))
        })?;
        Ok(preview_json(&preview).to_string())
    }

    /// The vectors, and whether they are all.
    fn null_space(&mut self, py: Python) -> PyResult<(Owned, bool)> {
        self.call(py, None, |typed, _, _| {
            either!(typed, method => method.sparse("null space")?.null_space().map(|found| (Owned::table(found.vectors), found.is_complete)))
        })
    }
}

/// The card stays open for later solvers, but its memory goes back.
impl Drop for Solver {
    fn drop(&mut self) {
        let Some(typed) = self.method.get_mut().unwrap_or_else(PoisonError::into_inner).take()
        else {
            return;
        };
        _ = contain(|| {
            let backend = either!(&typed, method => method.place().0.clone());
            drop(typed);
            if let Backend::Cuda(cuda) = backend {
                _ = cuda.release_idle_memory();
            }
        });
        // A solver for one call leaves its pages to the next.
        if self.lent.is_none() && self.size[0] >= FEWEST_ROWS_TO_TRIM {
            trim_heap();
        }
    }
}

/// A smaller solver holds too little to repay a walk through the whole heap.
const FEWEST_ROWS_TO_TRIM: usize = 1 << 14;

/// glibc keeps freed blocks of up to 32 MiB from the system, and most arrays of a setup are smaller.
fn trim_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

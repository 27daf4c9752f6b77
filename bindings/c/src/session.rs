//! What a handle holds between calls.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::ControlFlow;
use std::path::PathBuf;

use sparsum::{Complex64, Context, Dense, Error, Event, Field, Start, Status};
use sparsum_bindings::{Outcome, Place, Settings, contain};

use crate::pointers::{Arrays, Vectors, count, refusal, slice};
use crate::ranks::Ranks;
use crate::system::{Setting, System};
use crate::{
    Callback, SPARSUM_BAD_INPUT, SPARSUM_COMPLEX, SPARSUM_MACHINE, SPARSUM_MISSED, SPARSUM_OK, dump,
};

enum Typed {
    Real(System<f64>),
    Complex(System<Complex64>),
}

macro_rules! either {
    ($typed:expr, $system:ident => $work:expr) => {
        match $typed {
            Typed::Real($system) => $work,
            Typed::Complex($system) => $work,
        }
    };
}

pub struct Session {
    /// It may use the communicator and the card, and so is dropped first.
    typed: Option<Typed>,
    setting: Setting,
    /// The options as they were given, for a dump.
    words: Vec<(String, String)>,
    dump: Option<PathBuf>,
    callback: (Callback, *mut c_void),
    pub outcome: Option<Outcome>,
    /// The status and the message of a solve in this call that missed.
    miss: Option<(&'static str, String)>,
    pub status: CString,
    pub message: CString,
    report: Option<CString>,
    summary: Option<CString>,
}

impl Default for Session {
    fn default() -> Self {
        let context = Context::default().with_automatic_backend(None);
        Self {
            typed: None,
            setting: Setting {
                settings: Settings::default(),
                context,
                ranks: Ranks::default(),
                stream: std::ptr::null_mut(),
                coordinates: None,
            },
            words: Vec::new(),
            dump: std::env::var_os("SPARSUM_DUMP")
                .filter(|folder| !folder.is_empty())
                .map(PathBuf::from),
            callback: (None, std::ptr::null_mut()),
            outcome: None,
            miss: None,
            status: c"ok".into(),
            message: CString::default(),
            report: None,
            summary: None,
        }
    }
}

fn text(words: &str) -> CString {
    CString::new(words.replace('\0', " ")).expect("it has no zero")
}

/// The words of a list of options. Blanks inside double quotes part none.
fn pairs(text: &str) -> Result<Vec<(String, String)>, Error> {
    let mut is_quoted = false;
    let words = text.split(|letter: char| {
        is_quoted ^= letter == '"';
        letter.is_whitespace() && !is_quoted
    });
    let pair = |word: &str| match word.split_once('=') {
        Some((key, value)) => Ok((key.into(), value.trim_matches('"').into())),
        None => Err(Error::Parameter(format!(
            "an option is KEY=VALUE, with no blanks around the sign, and '{word}' is not"
        ))),
    };
    words.filter(|word| !word.is_empty()).map(pair).collect()
}

/// The context for some options. Ranks on one machine share its cores, and take its cards in turn.
fn context(settings: &Settings, ranks: &Ranks) -> Result<Context, Error> {
    let (mut settings, (place, sharers)) = (settings.clone(), ranks.on_node());
    if sharers > 1 {
        let own = std::thread::available_parallelism().map_or(1, usize::from);
        // SAFETY: the call has no preconditions.
        let all =
            usize::try_from(unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }).unwrap_or(own);
        settings.threads = settings.threads.or(Some(own.min(all / sharers).max(1)));
        if settings.backend == Place::Cuda && settings.device.is_none() {
            settings.device = Some(place % sparsum::Device::count().unwrap_or(1));
        }
    }
    // With a count, the threads are the handle's own, and end with it.
    let cores = || std::env::var("RAYON_NUM_THREADS").ok()?.parse().ok().filter(|&count| count > 0);
    settings.threads = settings
        .threads
        .or_else(cores)
        .or(std::thread::available_parallelism().ok().map(usize::from));
    Ok(settings.limit(settings.machine()?))
}

impl Session {
    /// Runs a call, and notes how it ended.
    pub fn call(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Error>) -> c_int {
        (self.report, self.summary) = (None, None);
        let (code, status, message) = match (contain(|| work(self)), self.miss.take()) {
            (Ok(Ok(())), None) => (SPARSUM_OK, "ok", String::new()),
            (Ok(Ok(())), Some((status, message))) => (SPARSUM_MISSED, status, message),
            (Ok(Err(error)), _) => {
                let (code, status) = match error {
                    Error::Parameter(_) => (SPARSUM_BAD_INPUT, "bad_option"),
                    Error::Singular(_) => (SPARSUM_BAD_INPUT, "singular"),
                    Error::Breakdown(_) => (SPARSUM_BAD_INPUT, "breakdown"),
                    Error::OutOfMemory(_) => (SPARSUM_MACHINE, "out_of_memory"),
                    Error::Device(_) => (SPARSUM_MACHINE, "machine"),
                    _ => (SPARSUM_BAD_INPUT, "bad_input"),
                };
                (code, status, error.to_string())
            }
            (Err(panic), _) => (SPARSUM_MACHINE, "machine", panic),
        };
        (self.status, self.message) = (text(status), text(&message));
        code
    }

    fn forget_solver(&mut self) {
        self.typed.iter_mut().for_each(|typed| either!(typed, system => system.solver = None));
    }

    pub fn set_options(&mut self, text: &str) -> Result<(), Error> {
        let (old, mut dump, mut words) =
            (&self.setting.settings, self.dump.clone(), self.words.clone());
        let mut settings = old.clone();
        for (key, value) in pairs(text)? {
            if key == "dump" {
                dump = (!value.is_empty()).then(|| value.into());
                continue;
            }
            settings.set_beside(&["dump"], &key, &value)?;
            words.retain(|word| word.0 != key);
            words.push((key, value));
        }
        settings.options::<f64>()?;
        let place = |settings: &Settings| (settings.backend, settings.device);
        if self.typed.as_ref().is_some_and(|typed| either!(typed, system => system.is_on_device))
            && place(old) != place(&settings)
        {
            return Err(Error::Parameter(
                "the backend cannot change while the matrix lies on a GPU".into(),
            ));
        }
        let tolerance = settings.parameters.limits()?.tolerance;
        let [before, after] = [old, &settings].map(|settings| {
            let mut others = settings.clone();
            others.set("tol", "0").map(|()| others)
        });
        if self.typed.is_none() || place(old) != place(&settings) {
            self.setting.context = context(&settings, &self.setting.ranks)?;
        } else if before != after {
            self.setting.context = settings.limit(self.setting.context.clone());
        }
        if before != after {
            self.forget_solver();
        }
        if let Some(typed) = &mut self.typed {
            either!(typed, system => system.solver.iter_mut().try_for_each(|solver| solver.set_tolerance(tolerance)))?;
        }
        (self.setting.settings, self.dump, self.words) = (settings, dump, words);
        Ok(())
    }

    /// # Safety
    /// As for `sparsum_set_communicator`.
    pub unsafe fn set_communicator(&mut self, communicator: c_int) -> Result<(), Error> {
        if self.typed.is_some() {
            return refusal("the communicator must be set before the matrix");
        }
        // SAFETY: the caller's promise.
        self.setting.ranks = unsafe { Ranks::join(communicator) }?;
        context(&self.setting.settings, &self.setting.ranks)
            .map(|context| self.setting.context = context)
    }

    pub fn set_stream(&mut self, stream: *mut c_void) -> Result<(), Error> {
        self.setting.stream = stream;
        Ok(())
    }

    pub fn set_callback(&mut self, callback: Callback, data: *mut c_void) -> Result<(), Error> {
        self.callback = (callback, data);
        Ok(())
    }

    /// # Safety
    /// As for `sparsum_set_matrix`.
    pub unsafe fn set_matrix(&mut self, arrays: Result<Arrays, Error>) -> Result<(), Error> {
        let (setting, arrays) = (&self.setting, &self.setting.ranks.agree(arrays)?);
        let kinds = setting.ranks.each(arrays.is(SPARSUM_COMPLEX).into());
        // SAFETY: the caller's promise.
        let mut typed = unsafe {
            match (kinds.contains(&0), kinds.contains(&1)) {
                (true, true) => {
                    return refusal("the matrix is complex on some ranks, and real on others");
                }
                (true, false) => Typed::Real(System::new(arrays, setting)?),
                (false, _) => Typed::Complex(System::new(arrays, setting)?),
            }
        };
        match (&mut typed, &mut self.typed) {
            (Typed::Real(new), Some(Typed::Real(old))) => new.succeed(old, &setting.ranks)?,
            (Typed::Complex(new), Some(Typed::Complex(old))) => new.succeed(old, &setting.ranks)?,
            _ => {}
        }
        self.typed = Some(typed);
        Ok(())
    }

    fn parts(&mut self) -> Result<(&mut Typed, &Setting), Error> {
        self.typed
            .as_mut()
            .map_or_else(|| refusal("no matrix has been set"), |typed| Ok((typed, &self.setting)))
    }

    /// # Safety
    /// As for `sparsum_set_values`.
    pub unsafe fn set_values(&mut self, values: *const c_void) -> Result<(), Error> {
        let (typed, setting) = self.parts()?;
        // SAFETY: the caller's promise.
        unsafe { either!(typed, system => system.set_values(values, setting)) }
    }

    /// # Safety
    /// As for `sparsum_set_coordinates`.
    pub unsafe fn set_coordinates(
        &mut self,
        points: i64,
        dimensions: c_int,
        coordinates: *const f64,
    ) -> Result<(), Error> {
        let copy = || {
            let (points, width) = (count(points, "points")?, dimensions as usize);
            // SAFETY: the caller's promise.
            let given =
                unsafe { slice::<f64>(coordinates.cast(), points * width, "the coordinates") }?;
            Ok(Some(Dense::from_fn(points, width, |i, j| given[i * width + j])))
        };
        let table = match dimensions {
            0 => Ok(None),
            2 | 3 => self.setting.context.run(0, copy),
            _ => refusal(format!("a point has 2 or 3 coordinates, not {dimensions}")),
        };
        let table = self.setting.ranks.agree(table)?;
        if self.setting.ranks.each((table != self.setting.coordinates).into()).contains(&1) {
            self.forget_solver();
            self.typed
                .iter_mut()
                .filter(|_| table.is_some())
                .for_each(|typed| either!(typed, system => system.near_null_space = None));
            self.setting.coordinates = table;
        }
        Ok(())
    }

    /// # Safety
    /// As for `sparsum_set_near_null_space`.
    pub unsafe fn set_near_null_space(
        &mut self,
        vectors: c_int,
        values: *const c_void,
    ) -> Result<(), Error> {
        let (typed, setting) = self.parts()?;
        either!(typed, system => {
            let (rows, cols) = (system.rows, count(vectors.into(), "vectors"));
            let table = setting.context.run(0, || {
                // SAFETY: the caller's promise.
                let (cols, given) = cols.and_then(|cols| Ok((cols, unsafe { slice(values, rows * cols, "the vectors") }?)))?;
                Ok((cols > 0).then(|| Dense::from_fn(rows, cols, |i, j| given[j * rows + i])))
            });
            let table = setting.ranks.agree(table)?;
            if setting.ranks.each((table != system.near_null_space).into()).contains(&1) {
                (system.solver, system.near_null_space) = (None, table);
            }
        });
        self.setting.coordinates.take_if(|_| vectors > 0);
        Ok(())
    }

    /// # Safety
    /// As for `sparsum_precondition`.
    pub unsafe fn precondition(&mut self, vectors: Result<Vectors, Error>) -> Result<(), Error> {
        let (typed, setting) = self.parts()?;
        // SAFETY: the caller's promise.
        unsafe { either!(typed, system => system.apply(&vectors?, setting, None).map(drop)) }
    }

    /// # Safety
    /// As for `sparsum_solve_many`.
    pub unsafe fn solve(&mut self, vectors: Result<Vectors, Error>) -> Result<(), Error> {
        self.parts()?;
        let vectors = &self.setting.ranks.agree(vectors)?;
        let mut typed = self.typed.take().expect("it has been set");
        // SAFETY: the caller's promise.
        let result =
            contain(|| unsafe { either!(&mut typed, system => self.solve_typed(system, vectors)) });
        self.typed = Some(typed);
        result.map_err(Error::Device)?
    }

    unsafe fn solve_typed<T: Field + sparsum_io::Stored>(
        &mut self,
        system: &mut System<T>,
        vectors: &Vectors,
    ) -> Result<(), Error> {
        let (setting, (callback, data)) = (&self.setting, self.callback);
        let folder = self.dump.as_deref();
        // A dump needs what the solve overwrites.
        let is_dumping = setting.ranks.each(folder.is_some().into())[0] == 1;
        let fetch = |system: &System<T>, pointer| {
            // SAFETY: the caller's promise.
            setting.ranks.agree(unsafe { system.fetch(pointer, vectors, setting) })
        };
        let guess = (is_dumping && vectors.start == Start::Guess)
            .then(|| fetch(system, vectors.x))
            .transpose()?;
        let b = is_dumping.then(|| fetch(system, vectors.b)).transpose()?;
        let mut observer = |column: usize, event: Event| match (callback, event) {
            (Some(callback), Event::Iteration(iteration, residual)) => {
                // SAFETY: the promise of `sparsum_set_callback`.
                let cancels =
                    unsafe { callback(data, column as c_int, iteration as c_int, residual) } != 0;
                if setting.ranks.each(cancels.into()).contains(&1) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            }
            _ => ControlFlow::Continue(()),
        };
        self.outcome = None;
        // SAFETY: the caller's promise.
        let reports = unsafe { system.apply(vectors, setting, Some(&mut observer)) }?;
        let (size, solver) = (system.size, system.solver(setting)?);
        let remarks =
            solver.warnings().into_iter().chain(solver.why_on_cpu().map(str::to_owned)).collect();
        let (backend, threads, ranks) =
            (solver.backend().clone(), setting.context.threads(), setting.ranks.count());
        let outcome = self.outcome.insert(Outcome {
            size,
            backend,
            threads,
            ranks,
            reports,
            remarks,
            more: Vec::new(),
        });
        let Some(mut message) = outcome.miss() else { return Ok(()) };
        let status = outcome.summary().worst().status;
        if let Some(b) = b.filter(|_| status != Status::Cancelled) {
            let case =
                dump::Case { system, setting, vectors, b, guess, words: &self.words, outcome };
            message.extend(case.write(folder).map(|words| format!(". {words}")));
        }
        self.miss = Some((status.name(), message));
        Ok(())
    }

    pub fn report(&mut self) -> &CStr {
        let json =
            || self.outcome.as_ref().map_or("{}".into(), |outcome| outcome.json().to_string());
        self.report.get_or_insert_with(|| text(&contain(json).unwrap_or_default()))
    }

    pub fn summary(&mut self) -> &CStr {
        let lines = || match (&self.outcome, &mut self.typed) {
            (Some(outcome), _) => outcome.lines(),
            (None, Some(typed)) => {
                let preview =
                    either!(typed, system => system.solver.as_mut().map(|solver| solver.preview()));
                preview
                    .map(|preview| {
                        format!("Method: {}\nReason: {}\n", preview.method, preview.reason)
                    })
                    .unwrap_or_default()
            }
            (None, None) => String::new(),
        };
        self.summary.get_or_insert_with(|| text(&contain(lines).unwrap_or_default()))
    }
}

//! `--least-squares`.

use sparsum::{Error, Event, LeastSquares, LeastSquaresOptions};
use sparsum_cli::interrupt;

use crate::solve::args::Args;
use crate::solve::sparse::Solved;
use crate::solve::system::{Stored, System};
use crate::solve::tracker::Tracker;

pub fn fastest_run<T: Stored, A>(
    args: &Args,
    system: &System<T, A>,
    build: &dyn Fn(&LeastSquaresOptions) -> Result<LeastSquares<T>, Error>,
    tracker: &mut Tracker,
    listener: &mut dyn FnMut(Event<'_>),
) -> Result<Solved<T>, Error> {
    let mut options = LeastSquaresOptions::default();
    (options.family, options.parameters) =
        (system.options.family, system.options.parameters.clone());
    let mut run = |tracker: &mut Tracker, warns: bool| {
        let mut solver = build(&options)?;
        let solve = |(column, b): (usize, &Vec<T>)| {
            tracker.begin_column(column, system.columns.len());
            solver.solve_observed(b, &mut |event| {
                listener(event);
                tracker.note(event)
            })
        };
        let (solutions, reports) =
            system.columns.iter().enumerate().map(solve).collect::<Result<_, Error>>()?;
        solver.why_on_cpu().filter(|_| warns).inspect(|why| args.common.warn(why));
        Ok::<_, Error>(Solved {
            solutions,
            reports,
            backend: solver.backend().clone(),
            null_space: None,
        })
    };
    let mut fastest = run(tracker, true)?;
    for _ in (1..args.repeat).take_while(|_| !interrupt::is_pending()) {
        tracker.repeat();
        let again = run(tracker, false)?;
        if again.seconds() < fastest.seconds() && !interrupt::is_pending() {
            fastest = again;
        }
    }
    Ok(fastest)
}

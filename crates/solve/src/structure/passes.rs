//! The order of the searches for the discrete gradient, on the host or on a device: tight stars first, then ever looser ones.

use sparsum_backend::incidence::{LOOSENING, StarPass};
use sparsum_backend::{Backend, Result};
use sparsum_matrix::Scalar;

use super::gradient::search_on_host;
use super::stars::{CLOSED, SIZES, Stars};
use crate::matrices::{gathered, own_rows, sorted_on_device, spread};
use crate::rows::RowView;

/// For one threshold. Each finds over half of the stars that are left.
const MOST_PASSES: usize = 24;

/// A column for each node on whose gradient the curl cancels, and whether the host has searched. None unless the
/// rows are edges.
pub fn recover_gradient<B: Backend, T: Scalar>(
    backend: &B,
    a: &B::Matrix<T>,
    sample: Option<Stars>,
) -> Result<Option<(B::Matrix<f64>, bool)>> {
    let whole = || backend.whole_rows(a).map(|own| gathered(backend, a, own));
    let (whole_so_far, sample) = match sample {
        Some(sample) => (None, sample),
        None => {
            let whole = whole()?;
            let Some(sample) = Stars::sample(RowView::Whole(&whole)) else { return Ok(None) };
            (Some(whole), sample)
        }
    };
    if let Some(mut stars) =
        backend.star_search(&sorted_on_device(backend, a)?, sample.edge_basis())?
    {
        stars.search(StarPass {
            limit: (2 * sample.size).min(*SIZES.end()),
            ..first_pass(sample)
        })?;
        fill_gaps(sample, &mut |pass| stars.search(pass))?;
        return Ok(Some((stars.gradient()?, false)));
    }
    let gradient = search_on_host(&*whole_so_far.map_or_else(whole, Ok)?, sample)?;
    Ok(Some((spread::<B, f64>(backend, &gradient, own_rows(a), 1)?, true)))
}

fn first_pass(sample: Stars) -> StarPass {
    StarPass {
        number: 0,
        limit: 0,
        closed: sample.closed,
        is_lenient: false,
        is_narrow: false,
        is_trial: false,
    }
}

/// Runs the passes that follow the first. Each tells whether it has found a star.
pub(super) fn fill_gaps(
    sample: Stars,
    search: &mut dyn FnMut(StarPass) -> Result<bool>,
) -> Result<()> {
    let looser = |&closed: &f64| (closed < CLOSED).then(|| CLOSED.min(LOOSENING * closed));
    let thresholds =
        std::iter::successors(Some(sample.closed), looser).map(|closed| (closed, false));
    let mut pass = StarPass { number: 1, ..first_pass(sample) };
    // The second time replaces the parts that looser searches have left. What is still missing then
    // lies beside a good conductor, whose mass leaves large steps in the soft rows.
    for (count, stage) in thresholds.clone().chain(thresholds).chain([(CLOSED, true)]).enumerate() {
        (pass.closed, pass.is_lenient, pass.is_narrow) = (stage.0, stage.1, false);
        for _ in 0..MOST_PASSES {
            pass.limit = (sample.size * (3 + 2 * pass.number) / 2).min(*SIZES.end());
            let has_found = search(pass)?;
            pass.number += 1;
            match (pass.is_narrow, has_found) {
                (false, false) => break,
                (false, true) => pass.is_narrow = true,
                (true, _) => pass.is_narrow = has_found,
            }
        }
        // Mostly, only edges on walls are left by now, and every further pass would search from them in vain.
        let loosest = StarPass {
            limit: *SIZES.end(),
            closed: CLOSED,
            is_lenient: true,
            is_narrow: false,
            is_trial: true,
            ..pass
        };
        if count == 0 && !search(loosest)? {
            break;
        }
    }
    Ok(())
}

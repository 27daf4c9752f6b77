//! Makes the failure of one rank the failure of all.

use sparsum_cli::{Exit, Failure};
use sparsum_dist::World;

/// Gives every rank the failure of the first that has one.
pub fn agree<V>(world: &World, result: Result<V, Failure>) -> Result<V, Failure> {
    const EXITS: [Exit; 4] = [Exit::Done, Exit::Missed, Exit::BadInput, Exit::Machine];
    let own = result.as_ref().err().map(|failure| (failure.exit as u8, failure.message.as_str()));
    match world.first_fault(own) {
        Some((code, message)) => Err(Failure { exit: EXITS[usize::from(code)], message }),
        None => result,
    }
}

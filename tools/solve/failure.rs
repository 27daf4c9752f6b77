//! What the library's errors mean at the command line.

use sparsum::Error;
use sparsum_cli::Failure;

/// Words of the library, and the flags that do what they ask for.
const FLAGS: [(&str, &str); 3] = [
    ("give the block size", "-b, --ub or --pb"),
    ("as its near-null space", "-N"),
    ("ask for least squares", "--least-squares"),
];

pub fn failure(error: Error) -> Failure {
    match error {
        Error::OutOfMemory(_) | Error::Device(_) => Failure::machine(error),
        _ => Failure::bad_input(with_flags(error)),
    }
}

pub fn with_flags(error: impl std::fmt::Display) -> String {
    let add =
        |message: String, (words, flags)| message.replace(words, &format!("{words} with {flags}"));
    FLAGS.into_iter().fold(error.to_string(), add)
}

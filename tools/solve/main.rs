//! The executable of `solve`. The Python package has the same module.

#[path = "mod.rs"]
mod solve;

#[global_allocator]
static ALLOCATOR: sparsum_cli::Allocator = sparsum_cli::Allocator;

fn main() -> std::process::ExitCode {
    solve::main().into()
}

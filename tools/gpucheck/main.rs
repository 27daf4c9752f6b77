//! The executable of `gpucheck`. The Python package has the same module.

#[path = "mod.rs"]
mod gpucheck;

#[global_allocator]
static ALLOCATOR: sparsum_cli::Allocator = sparsum_cli::Allocator;

fn main() -> std::process::ExitCode {
    gpucheck::main().into()
}

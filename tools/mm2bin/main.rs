//! The executable of `mm2bin`. The Python package has the same module.

#[path = "mod.rs"]
mod mm2bin;

#[global_allocator]
static ALLOCATOR: sparsum_cli::Allocator = sparsum_cli::Allocator;

fn main() -> std::process::ExitCode {
    mm2bin::main().into()
}

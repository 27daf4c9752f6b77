//! The executable of `matinfo`. The Python package has the same module.

#[path = "mod.rs"]
mod matinfo;

#[global_allocator]
static ALLOCATOR: sparsum_cli::Allocator = sparsum_cli::Allocator;

fn main() -> std::process::ExitCode {
    matinfo::main().into()
}

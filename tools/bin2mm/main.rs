//! The executable of `bin2mm`. The Python package has the same module.

#[path = "mod.rs"]
mod bin2mm;

#[global_allocator]
static ALLOCATOR: sparsum_cli::Allocator = sparsum_cli::Allocator;

fn main() -> std::process::ExitCode {
    bin2mm::main().into()
}

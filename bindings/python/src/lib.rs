//! `sparsum._native`. The package's Python half brings arrays into the types and shapes that these take.

mod arrays;
mod calling;
mod files;
mod method;
mod solver;

// The wheel's commands call these, so that it holds the solver only once.
#[path = "../../../tools/bin2mm/mod.rs"]
mod bin2mm;
#[path = "../../../tools/gpucheck/mod.rs"]
mod gpucheck;
#[path = "../../../tools/matinfo/mod.rs"]
mod matinfo;
#[path = "../../../tools/mm2bin/mod.rs"]
mod mm2bin;
#[path = "../../../tools/solve/mod.rs"]
mod solve;

use std::ffi::OsString;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

/// It serves only this library's own allocations, and is the system's until a tool asks for more.
#[global_allocator]
static ALLOCATOR: sparsum_cli::Allocator = sparsum_cli::Allocator;

/// Makes this process one of the tools, and gives its exit code.
#[pyfunction]
fn run_tool(py: Python, name: &str, arguments: Vec<OsString>) -> PyResult<u8> {
    let main = match name {
        "bin2mm" => bin2mm::main,
        "gpucheck" => gpucheck::main,
        "matinfo" => matinfo::main,
        "mm2bin" => mm2bin::main,
        "solve" => solve::main,
        _ => return Err(PyValueError::new_err(format!("there is no tool '{name}'"))),
    };
    sparsum_cli::set_arguments(arguments);
    Ok(py.detach(main))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    sparsum_gpu::set_python_path(
        module.py().import("sys")?.getattr("path")?.extract().unwrap_or_default(),
    );
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<arrays::Owned>()?;
    module.add_class::<solver::Machine>()?;
    module.add_class::<solver::Solved>()?;
    module.add_class::<solver::Solver>()?;
    module.add("MOST_SMALL_ROWS", sparsum_solve::MOST_SMALL_ROWS)?;
    module.add_function(wrap_pyfunction!(solver::solve_small, module)?)?;
    module.add_function(wrap_pyfunction!(files::read, module)?)?;
    module.add_function(wrap_pyfunction!(files::write, module)?)?;
    module.add_function(wrap_pyfunction!(run_tool, module)?)
}

"""Sparse linear systems on the CPU or the GPU, with no tuning and a checked answer.

>>> x = sparsum.solve(A, b)
>>> solver = sparsum.Solver(A, tol=1e-10)
>>> x = solver.solve(b, x0=x)

A miss raises `NotSolved`. `spsolve` and `factorized` stand in for scipy's, and `read`
and `write` know the files of many programs.
"""

from ._native import __version__

# The commands start through this package, and must not wait for numpy and scipy.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._compat import factorized, spsolve
    from ._files import read, read_system, write
    from ._report import Fields, NotSolved, Report, SparsumWarning, Step
    from ._solver import Solver, check, lstsq, solve

__all__ = [
    "Fields",
    "NotSolved",
    "Report",
    "Solver",
    "SparsumWarning",
    "Step",
    "__version__",
    "check",
    "factorized",
    "lstsq",
    "read",
    "read_system",
    "solve",
    "spsolve",
    "write",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "torch":
            return import_module(".torch", __name__)
        if name in __all__:
            for part in ("._report", "._solver", "._files", "._compat"):
                members = vars(import_module(part, __name__))
                globals().update({it: members[it] for it in __all__ if it in members})
            return globals()[name]
        raise AttributeError(f"module 'sparsum' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return __all__

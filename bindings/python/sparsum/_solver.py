"""The solver, and the functions that use one once."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, cast

import numpy as np
import scipy.sparse as sp

from . import _foreign, _host, _native, _options
from ._foreign import Home, home_of, to_host
from ._host import COMPLEX, REAL
from ._options import Keywords
from ._report import Fields, NotSolved, Report, Step, warn
from ._vectors import Vectors, balanced

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator

Callback = Callable[[Step], object]
TOLERANCE = 1e-8


class Solver:
    """Solves systems with one matrix. One setup serves every right-hand side.

    `A` is a sparse array or matrix of scipy in any format, a dense array, or the same of
    CuPy or torch. It is copied, on the card if it lies on one, and never changed. All
    arithmetic is in double precision. Threads may share a solver, and then take turns.

    Options:
        tol: the relative residual to reach; 1e-8.
        max_iter: the most iterations, over all attempts.
        method: "auto", "iterative" or "direct".
        backend, device: "auto", "cpu" or "cuda", and the number of the GPU.
        threads, memory: the most threads, and the most bytes on the host.
        coords: the place of each node or unknown, one to a row.
        near_null_space: vectors that `A` nearly annihilates, one to a column.
        block_size: the unknowns of a node.
        gradient, curl: the mesh's discrete operators, for edge and face elements.
        pressure_mask, cpr_weights: a value for each row, for Schur and CPR-DRS.
        parameters: a dictionary, dotted or nested, or a JSON file that names a method.
        expects_updates: whether `update` will be called, which makes its first call cheap.
        linear: whether `precondition` must be linear to double precision, which is slower.
        least_squares: take any shape and rank, and find the shortest best fit.
    """

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    """float64 or complex128."""
    _core: _native.Solver | None
    _report: Report | None = None
    _is_solving = False

    def __init__(self, A: Any, **options: Unpack[Keywords]) -> None:
        self._start(A, dict(options), False, False)

    def _start(
        self, a: Any, options: dict[str, Any], is_lent: bool, is_complex: bool
    ) -> None:
        """With `is_lent`, the caller's arrays are read in place."""
        self._lock = threading.RLock()
        self._home, self._is_fit = home_of(a), bool(options.get("least_squares"))
        if self._home and self._home.device is not None:
            device = self._home.device
            if options.get("backend") == "cpu" or options.get("device") not in (
                None,
                device,
            ):
                raise ValueError(
                    f"the matrix lies on GPU {device}, and is solved there"
                )
            options = {**options, "backend": "cuda", "device": device}
        self._options, self._settings = options, _options.settings(options)
        self._others: dict[str, _native.Solver] = {}
        self._arrays: list[Any] = []
        self._core = None
        if self._home and self._home.device is not None and _foreign.is_sparse(a):
            self.dtype = COMPLEX if is_complex or _foreign.is_complex(a) else REAL
            if not self._is_fit:
                self._start_on_card(a, self._home, is_lent)
        if self._core is None:
            matrix = _host.matrix(
                to_host(a) if self._home else a, is_complex=is_complex
            )
            values = cast(_host.Array, matrix[3])
            self.dtype = values.dtype
            self._core = self._create(matrix, is_lent, True)
            if matrix[2] is None and self._open.is_lu:
                self._dense = values if is_lent else values.copy()

    def _start_on_card(self, a: Any, home: Home, is_lent: bool) -> None:
        matrix, arrays = _foreign.resident(a, home, self.dtype)
        self._core = self._create(matrix, is_lent, False)
        if self._core:
            # An update is compared with the pattern.
            self._arrays = (
                arrays if is_lent else [home.copy(part) for part in arrays[:2]]
            )

    def _create(
        self, matrix: _native.Matrix, is_lent: bool, takes_lu: bool
    ) -> _native.Solver | None:
        self.shape = matrix[1]
        hints = (
            _options.hints(self._options, self.dtype == COMPLEX)
            if self._options
            else None
        )
        if hints and self._is_fit:
            raise ValueError("least squares takes no coordinates, vectors or operators")
        wish = (self._is_fit, takes_lu and not hints, is_lent)
        machine = _options.machine(self._settings)
        return _native.Solver.create(machine, self._settings, matrix, hints, wish)

    @property
    def _open(self) -> _native.Solver:
        if self._core is None:
            raise ValueError("the solver has been closed")
        if self._is_solving:
            raise RuntimeError("a callback cannot use the solver that calls it")
        return self._core

    def _able(self, trans: str = "") -> _native.Solver:
        """Dense LU only solves, so another solver is made for a transpose or for the rest."""
        if not self._open.is_lu:
            return self._open
        if trans not in self._others:
            a = {"T": self._dense.T, "H": self._dense.T.conj()}.get(trans, self._dense)
            self._others[trans] = cast(
                _native.Solver, self._create(_host.matrix(a), False, bool(trans))
            )
        return self._others[trans]

    @property
    def report(self) -> Report:
        """That of the last solve."""
        if self._report is None:
            raise AttributeError("there is no report before the first solve")
        return self._report

    def solve(
        self,
        b: Any,
        x0: Any = None,
        *,
        tol: float | None = None,
        trans: Literal["N", "T", "H"] = "N",
        callback: Callback | None = None,
    ) -> Any:
        """Solves `A x = b`, or with `trans` the same for the transpose or the adjoint.

        `b` is a vector, or a table with one to a column. `x` is a dense array of the same
        library and on the same device, and `x0` a guess of its shape. `tol` holds for this
        call only. `callback` gets a `Step` at each iteration, and cancels the solve by
        returning true. Raises `NotSolved` if the tolerance is missed.
        """
        if trans not in ("N", "T", "H"):
            raise ValueError(f"trans must be 'N', 'T' or 'H', not {trans!r}")
        if self._is_fit and (x0 is not None or tol is not None or trans != "N"):
            raise ValueError(
                "least squares takes no x0, tol or trans for a single solve"
            )
        tell = None if callback is None else lambda *line: callback(Step(*line))
        with self._lock:
            native = self._open if tol is None else self._able()
            if trans != "N" and native.is_lu:
                native, trans = self._able(trans), "N"
            vectors = self._vectors(b, x0, True)
            how = (vectors.count, x0 is not None, trans)
            if tol is not None:
                native.set_tolerance(tol)
            try:
                self._is_solving = True
                solved = native.solve(*vectors.arrays(), how, tell)
            finally:
                self._is_solving = False
                if tol is not None:
                    native.set_tolerance(self._tolerance())
                # An exception keeps this frame, and must not keep the setup with it.
                del native
            self._report = report = Report(solved)
        x = vectors.solution()
        warn(solved.warnings)
        if solved.miss is not None:
            raise NotSolved(solved.miss, x, report)
        return x

    def _vectors(
        self, b: Any, x: Any, may_stay: bool, name: str = "the guess x0"
    ) -> Vectors:
        """Errors call `x` by `name`. With `may_stay`, vectors on the matrix's card are used there."""
        card = (
            self._home
            if may_stay and self._arrays and home_of(b) == self._home
            else None
        )
        return Vectors(self.shape, self.dtype, b, x, card, name)

    def _tolerance(self) -> float:
        given = [value for key, value in self._settings if key in ("tol", "solver.tol")]
        return float(given[-1]) if given else TOLERANCE

    def update(self, A: Any) -> None:
        """Takes new values in the same pattern, and keeps what it can of the setup.

        Entries that the new matrix lacks count as zeros. After an error, the old matrix
        remains.
        """
        with self._lock:
            is_lu = self._open.is_lu
            A = A if hasattr(A, "shape") else _host.numbers(A, "the new matrix")
            shape = tuple(A.shape)
            if shape != self.shape:
                raise ValueError(
                    f"the new matrix has the shape {shape}, not {self.shape}"
                )
            if self.dtype == REAL and _foreign.is_complex(A):
                raise TypeError("the new matrix is complex, and the solver's is real")
            if self._is_fit or is_lu:
                A = _host.numbers(to_host(A), "the new matrix") if is_lu else A
                fresh = Solver.__new__(Solver)
                fresh._start(A, self._options, False, self.dtype == COMPLEX)
                vars(self).update(vars(fresh), _lock=self._lock)
            elif self._home and self._arrays:
                if home_of(A) != self._home or not _foreign.is_sparse(A):
                    raise TypeError(
                        "the new matrix must be sparse and lie where the old one did"
                    )
                matrix, arrays = _foreign.resident(A, self._home, self.dtype)
                pairs = zip(arrays[:2], self._arrays[:2], strict=True)
                if not all(
                    new.shape == old.shape and (new == old).all() for new, old in pairs
                ):
                    raise ValueError(
                        "an update must store the same entries as the old matrix"
                    )
                self._open.update(matrix)
            else:
                self._open.update(
                    _host.matrix(to_host(A), is_complex=self.dtype == COMPLEX)
                )

    def precondition(self, r: Any) -> Any:
        """Applies the preconditioner alone to a vector: `z ≈ A⁻¹ r`. Nothing judges `z`."""
        with self._lock:
            vectors = self._vectors(r, None, True)
            for column in range(vectors.count):
                self._able().precondition(*vectors.arrays(column))
        return vectors.solution()

    def aspreconditioner(self) -> LinearOperator[Any]:
        """`precondition` as the `M` of scipy's Krylov methods.

        A hierarchy is stored in single precision, so without the option `linear` it is
        linear only to about 1e-7. That is enough for scipy's methods.
        """
        from scipy.sparse.linalg import LinearOperator

        return LinearOperator(self.shape, matvec=self.precondition, dtype=self.dtype)

    def check(self, b: Any, x: Any) -> Fields:
        """Judges a solution from elsewhere as `solve` judges its own, and sets nothing up.

        The fields are `passed`, the largest `residual`, and the `advice` for a miss.
        """
        with self._lock:
            vectors = self._vectors(b, x, False, "x")
            if vectors.is_split:
                vectors = self._vectors(*balanced(to_host(b), to_host(x)), False)
            checks = [
                self._able().check(*vectors.arrays(at)) for at in range(vectors.count)
            ]
        advice = next((miss for _, miss in checks if miss is not None), "")
        residuals = np.array([residual for residual, _ in checks])
        if vectors.is_split:
            residuals = np.hypot(*residuals.reshape(2, -1)) / np.sqrt(2)
        return Fields(passed=not advice, residual=float(residuals.max()), advice=advice)

    def preview(self) -> Fields:
        """What the next solve would try first, and why, without setting it up."""
        with self._lock:
            if self._open.is_lu:
                reason, size = "an array", 2 * self._dense.nbytes
                return Fields(method="dense lu", reason=reason, memory_bytes=size)
            return Fields(json.loads(self._open.preview()))

    def null_space(self) -> _host.Array:
        """Up to 1,000 orthonormal vectors that `A` annihilates, one to a column."""
        with self._lock:
            found, is_complete = self._able().null_space()
        vectors = np.asarray(found)
        if not is_complete:
            warn([f"{vectors.shape[1]} null vectors were found, and there may be more"])
        return vectors

    def close(self) -> None:
        """Gives the memory back at once, as dropping the solver does."""
        with self._lock:
            self._core, self._others, self._arrays = None, {}, []
            vars(self).pop("_dense", None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<sparsum.Solver for a {self.shape[0]} by {self.shape[1]} matrix of {self.dtype}>"


def solve_small(a: Any, b: Any, tol: Any) -> _host.Array | None:
    """The solution of a system of a few dozen rows, if it is found at once and beyond doubt."""
    is_small = (
        type(b) is np.ndarray and b.ndim == 1 and len(b) <= _native.MOST_SMALL_ROWS
    )
    if not (is_small and sp.issparse(a) and isinstance(tol, float) and 0 < tol < 1):
        return None
    matrix = _host.matrix(a, is_complex=b.dtype.kind == "c")
    b = _host.doubles(b, "b", cast(_host.Array, matrix[3]).dtype.kind == "c")
    x = np.empty_like(b)
    return x if _native.solve_small(matrix, b, x, tol) else None


def _once(a: Any, b: Any, options: dict[str, Any]) -> Solver:
    """A solver that lives no longer than the call, and so need not copy the matrix."""
    solver = Solver.__new__(Solver)
    is_complex = _foreign.is_complex(b) if home_of(b) else np.iscomplexobj(b)
    solver._start(a, options, True, is_complex)
    return solver


def solve(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    trans: Literal["N", "T", "H"] = "N",
    callback: Callback | None = None,
    **options: Unpack[Keywords],
) -> Any:
    """Solves `A x = b` once, reading `A` where it is. See `Solver` and `Solver.solve`."""
    if x0 is None and callback is None and trans == "N" and options.keys() <= {"tol"}:
        x = solve_small(A, b, options.get("tol", TOLERANCE))
        if x is not None:
            return x
    solver = _once(A, b, dict(options))
    try:
        return solver.solve(b, x0, trans=trans, callback=callback)
    finally:
        # A traceback would keep it alive.
        solver.close()


def lstsq(
    A: Any, b: Any, *, callback: Callback | None = None, **options: Unpack[Keywords]
) -> Any:
    """The shortest `x` among those that make `‖b - A x‖` least, for any shape and rank."""
    options["least_squares"] = True
    return solve(A, b, callback=callback, **options)


def check(A: Any, b: Any, x: Any, *, tol: float | None = None) -> Fields:
    """Judges a solution from any program, on the CPU. See `Solver.check`."""
    options = {"tol": tol, "method": "iterative", "backend": "cpu"}
    with _once(to_host(A), x if np.iscomplexobj(to_host(x)) else b, options) as solver:
        return solver.check(b, x)

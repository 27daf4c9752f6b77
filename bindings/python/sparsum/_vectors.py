"""Right-hand sides and solutions, between the caller's shapes and the solver's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ._foreign import Home, home_of, is_complex, is_sparse, span, to_host
from ._host import REAL, doubles, numbers, plain

if TYPE_CHECKING:
    from ._native import Array


def balanced(b: Any, x: Any) -> tuple[Any, Any]:
    """Both, turned so that the real and the imaginary part of each `b` are equally long.

    A part that is judged by itself is then judged against the whole of `b`.
    """
    b, x = doubles(b, "b", True), doubles(x, "x", True)
    with np.errstate(all="ignore"):
        angle = np.nan_to_num(np.angle(((b / abs(b).max(0)) ** 2).sum(0)))
        turn = np.exp(1j * (np.pi / 4 - angle / 2))
        return turn * b, turn * x


class Vectors:
    """`b`, and room for `x` that holds any guess, each with one vector after another.

    They lie on `card` if that is given, and else on the host. A real matrix solves for the
    real and the imaginary part of a complex vector as for two vectors.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        dtype: np.dtype[Any],
        b: Any,
        guess: Any,
        card: Home | None,
        name: str,
    ) -> None:
        self._home, self._dtype = home_of(b), dtype
        self._card = None if card is None or is_sparse(b) else card
        b, guess = self._numbers(b, "b"), self._numbers(guess, name)
        if b.ndim not in (1, 2) or b.shape[0] != shape[0] or 0 in b.shape:
            raise ValueError(
                f"b has the shape {tuple(b.shape)}, but the matrix {shape}"
            )
        self._shape = (shape[1], *b.shape[1:])
        if guess is not None and tuple(guess.shape) != self._shape:
            raise ValueError(
                f"{name} has the shape {tuple(guess.shape)}, not {self._shape}"
            )
        self.is_split = dtype == REAL and (
            self._is_complex(b) or self._is_complex(guess)
        )
        self._b = self._in_rows(b)
        self.count: int = self._b.shape[0]
        if guess is not None:
            guess = self._in_rows(guess)
            self._x = self._card.copy(guess) if self._card else guess.copy()
        elif self._card:
            self._x = self._card.copy(self._b)
        else:
            self._x = np.empty((self.count, shape[1]), dtype)
        if self._card:
            self._card.wait()

    def _numbers(self, given: Any, what: str) -> Any:
        if given is None and what != "b":
            return None
        if self._card:
            return self._card.take(given)
        return numbers(given if type(given) is np.ndarray else to_host(given), what)

    def _is_complex(self, array: Any) -> bool:
        return array is not None and (
            is_complex(array) if self._card else array.dtype.kind == "c"
        )

    def _in_rows(self, array: Any) -> Any:
        rows = array[None] if array.ndim == 1 else array.T
        if self.is_split:
            rows = rows + 0j
            joined = self._card.join if self._card else np.concatenate
            rows = joined([rows.real, rows.imag])
        return (
            self._card.take(rows, self._dtype)
            if self._card
            else plain(rows, self._dtype)
        )

    def arrays(self, column: int | None = None) -> tuple[Array, Array]:
        """All vectors of both, or one."""
        b, x = (
            (self._b, self._x) if column is None else (self._b[column], self._x[column])
        )
        return (span(b), span(x)) if self._card else (b, x)

    def solution(self) -> Any:
        """`x` in the shape, the library and the place of `b`."""
        x = self._x
        if self.is_split:
            x = x[: self.count // 2] + 1j * x[self.count // 2 :]
        x = x[0] if len(self._shape) == 1 else x.T
        return self._home.take(x) if self._home and not self._card else x

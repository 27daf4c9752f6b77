"""What a solve tells: its report, its steps, its warnings and its miss."""

from __future__ import annotations

import json
import os
import sys
import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

from . import _native


class SparsumWarning(UserWarning):
    """A guess in reading a file, or a doubt that does not stop a solve."""


def warn(messages: Iterable[str]) -> None:
    """Blames the first caller outside this package."""
    for message in messages:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_code.co_filename.startswith(_FOLDER):
            frame, level = frame.f_back, level + 1
        warnings.warn(message, SparsumWarning, stacklevel=level)


_FOLDER = os.path.dirname(__file__) + os.sep


class Fields(dict[str, Any]):
    """A dictionary whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class Step(NamedTuple):
    """One iteration. The right-hand sides and the attempts on each count from 0."""

    column: int
    attempt: int
    iteration: int
    residual: float
    """The relative residual as the method estimates it."""
    seconds: float
    method: str
    """In a callback, it is empty where an earlier solve has set the method up."""


class Report:
    """The fields of `solve --json` as attributes, with the warnings and the history.

    With several right-hand sides, `columns` has each one's result, and the other fields
    are those of the worst, with the iterations summed.
    """

    status: str
    advice: str
    residual: float
    error_estimate: float | None
    iterations: int
    method: str
    reason: str
    parameters: Fields
    attempts: list[Fields]
    levels: list[Fields]
    columns: list[Fields]
    inertia: Fields | None
    determinant: Fields | None
    rows: int
    nonzeros: int
    backend: str
    device: str | None
    threads: int
    seconds: Fields
    warnings: list[str]

    def __init__(self, solved: _native.Solved) -> None:
        self._solved = solved

    @cached_property
    def _fields(self) -> Fields:
        return Fields(json.loads(self._solved.json(), object_hook=Fields))

    @cached_property
    def history(self) -> list[Step]:
        """The residual at every iteration."""
        return [Step(*line) for line in self._solved.history]

    def as_dict(self) -> dict[str, Any]:
        """All fields, fit for `json.dump`."""
        return dict(self._fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._fields, name)

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __dir__(self) -> list[str]:
        return [*self._fields, "as_dict", "history"]

    def __getstate__(self) -> dict[str, object]:
        return {"_fields": self._fields, "history": self.history}

    def __repr__(self) -> str:
        residual = float("nan") if self.residual is None else self.residual
        return (
            f"Report(status={self.status!r}, residual={residual:.3e}, "
            f"iterations={self.iterations}, method={self.method!r}, "
            f"backend={self.backend!r}, seconds={self.seconds.total:.3g})"
        )


class NotSolved(RuntimeError):
    """The tolerance was missed. `x` is the best iterate, and `report` tells more."""

    def __init__(self, message: str, x: Any, report: Report) -> None:
        super().__init__(message)
        self.x = x
        self.report = report

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.x, self.report)

"""Keyword arguments, as the native half takes them."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np

from . import _native
from ._foreign import to_host
from ._host import matrix, numbers, plain

if TYPE_CHECKING:
    from ._native import Array, Matrix


class Keywords(TypedDict, total=False):
    """The options of a solver; see `Solver`."""

    tol: float | None
    max_iter: int | None
    method: Literal["auto", "iterative", "direct"] | None
    backend: Literal["auto", "cpu", "cuda"] | None
    device: int | None
    threads: int | None
    memory: int | None
    block_size: int | None
    expects_updates: bool | None
    linear: bool | None
    least_squares: bool
    parameters: Mapping[str, Any] | str | os.PathLike[str] | None
    coords: Any
    near_null_space: Any
    gradient: Any
    curl: Any
    pressure_mask: Any
    cpr_weights: Any


HINTS = (
    "coords",
    "near_null_space",
    "gradient",
    "curl",
    "pressure_mask",
    "cpr_weights",
)
SIMPLE = frozenset(Keywords.__annotations__) - {*HINTS, "parameters", "least_squares"}


def text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, (np.generic, np.ndarray)):
        value = value.tolist()
    return json.dumps(value)


def flattened(
    parameters: Mapping[str, Any], prefix: str = ""
) -> Iterator[tuple[str, str]]:
    for key, value in parameters.items():
        if isinstance(value, Mapping):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, text(value)


def settings(options: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Those that are no arrays. A keyword overrides the same among `parameters`."""
    parameters = options.get("parameters")
    pairs: list[tuple[str, str]] = []
    if parameters is not None:
        if isinstance(parameters, (str, os.PathLike)):
            with open(parameters, encoding="utf-8-sig") as file:
                parameters = json.load(file)
        if not isinstance(parameters, Mapping):
            raise TypeError("parameters must be a dictionary, or a JSON file of one")
        pairs.extend(flattened(parameters))
    for key, value in options.items():
        if key not in Keywords.__annotations__ and "." not in key:
            known = ", ".join(Keywords.__annotations__)
            raise TypeError(f"unknown option '{key}'; the options are {known}")
        if value is not None and (key in SIMPLE or "." in key):
            pairs.append((key, text(value)))
    return pairs


def hints(
    options: Mapping[str, Any], is_complex: bool
) -> tuple[Matrix | Array | None, ...] | None:
    """The arrays, if there is any."""

    def convert(name: str) -> Matrix | Array | None:
        given = to_host(options.get(name))
        if given is None:
            return None
        may_be_complex = is_complex and name == "near_null_space"
        if np.iscomplexobj(given) and not may_be_complex:
            raise TypeError(f"{name} must be real")
        if name in ("gradient", "curl"):
            return matrix(given, name)
        array = numbers(given, name)
        if name == "pressure_mask":
            return plain(array != 0, np.dtype(np.uint8))
        if name == "cpr_weights":
            return plain(array, np.dtype(np.float64))
        return matrix(
            array[:, None] if array.ndim == 1 else array, name, may_be_complex
        )

    if all(options.get(name) is None for name in HINTS):
        return None
    return tuple(map(convert, HINTS))


def machine(pairs: list[tuple[str, str]]) -> _native.Machine:
    """The backend that they name, which all solvers share."""
    return opened(
        *(pair for pair in dict(pairs).items() if pair[0] in ("backend", "device"))
    )


@cache
def opened(*pairs: tuple[str, str]) -> _native.Machine:
    return _native.Machine(list(pairs))

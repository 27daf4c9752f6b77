from collections.abc import Callable
from os import PathLike
from typing import Any, TypeAlias, final

from numpy.typing import NDArray

__version__: str
MOST_SMALL_ROWS: int

# Contiguous on the host, or an address on a card with a length and an item's bytes.
Array: TypeAlias = NDArray[Any] | tuple[int, int, int]
# The layout, the shape, two arrays of indices unless it is dense, and the values.
Matrix: TypeAlias = tuple[str, tuple[int, int], tuple[Array, Array] | None, Array]
Found: TypeAlias = tuple[list[int], tuple[Owned, Owned] | None, Owned]
Line: TypeAlias = tuple[int, int, int, float, float, str]
Options: TypeAlias = list[tuple[str, str]]

@final
class Owned:
    @property
    def __array_interface__(self) -> dict[str, Any]: ...

@final
class Machine:
    def __init__(self, options: Options) -> None: ...

@final
class Solved:
    history: list[Line]
    miss: str | None
    warnings: list[str]
    def json(self) -> str: ...

@final
class Solver:
    is_lu: bool
    @staticmethod
    def create(
        machine: Machine,
        options: Options,
        a: Matrix,
        hints: tuple[Matrix | Array | None, ...] | None,
        wish: tuple[bool, bool, bool],
    ) -> Solver | None: ...
    def solve(
        self,
        b: Array,
        x: Array,
        how: tuple[int, bool, str],
        callback: Callable[[int, int, int, float, float, str], object] | None,
    ) -> Solved: ...
    def set_tolerance(self, tolerance: float) -> None: ...
    def update(self, a: Matrix) -> None: ...
    def precondition(self, r: Array, z: Array) -> None: ...
    def check(self, b: Array, x: Array) -> tuple[float, str | None]: ...
    def preview(self) -> str: ...
    def null_space(self) -> tuple[Owned, bool]: ...

def read(
    path: str | PathLike[str], strict: bool, how: list[str | None]
) -> tuple[Found, Found | None, list[str]]: ...
def write(path: str | PathLike[str], a: Matrix, format: str | None) -> None: ...
def run_tool(name: str, arguments: list[str]) -> int: ...
def solve_small(a: Matrix, b: Array, x: Array, tolerance: float) -> bool: ...

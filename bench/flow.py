"""A dam break in a box with an open top, by a projection method on a staggered grid.

Water is 1000 times as dense as air, so the pressure matrix changes wherever the
surface moves. Cells have a side of one, and gravity is one. Needs only numpy.
"""

from __future__ import annotations

from typing import Any

import numpy as np

AIR = 1e-3
COURANT = 0.4


def along(axis: int, part: slice) -> tuple[slice, ...]:
    return (slice(None),) * axis + (part,)


def ends(field: Any, axis: int) -> tuple[Any, Any]:
    """The values on either side of each face across an axis, the walls' too."""
    wide = np.pad(field, [(int(k == axis),) * 2 for k in range(3)], "edge")
    return wide[along(axis, slice(-1))], wide[along(axis, slice(1, None))]


def means(field: Any, axis: int) -> Any:
    return (field[along(axis, slice(-1))] + field[along(axis, slice(1, None))]) / 2


def conductances(water: Any) -> list[Any]:
    """One over the density on each face. Walls are closed; axis 0 points up."""
    density = (AIR + (1 - AIR) * water).astype(float)
    faces = [2 / np.add(*ends(density, axis)) for axis in range(3)]
    top = 2 * faces[0][-1]
    for axis, face in enumerate(faces):
        np.moveaxis(face, axis, 0)[[0, -1]] = 0
    faces[0][-1] = top
    return faces


class Pattern:
    """The pressure matrix's compressed rows, for a range of the cells."""

    def __init__(self, n: int, rows: range) -> None:
        self.rows, cell = slice(rows.start, rows.stop), np.array(rows, np.int32)
        strides = np.array([n * n, n, 1], np.int32)
        place = cell[:, None] // strides % n
        self.stored = np.c_[place > 0, cell >= 0, place[:, ::-1] < n - 1]
        self.columns = (cell[:, None] + np.r_[-strides, 0, strides[::-1]])[self.stored]
        self.columns = self.columns.astype(np.int32)
        self.offsets = np.r_[0, self.stored.sum(1).cumsum()].astype(np.int32)

    def values(self, water: Any) -> Any:
        faces = list(enumerate(conductances(water)))
        before = [face[along(axis, slice(-1))] for axis, face in faces]
        after = [face[along(axis, slice(1, None))] for axis, face in faces[::-1]]
        sides: list[Any] = [*before, -sum(before + after), *after]
        return -np.stack([side.ravel()[self.rows] for side in sides], 1)[self.stored]


class Flow:
    def __init__(self, n: int) -> None:
        z, y, x = np.indices((n, n, n), np.float32) + 0.5
        inside = np.minimum(0.6 * n - z, 0.5 * n - np.hypot(x, 0.7 * y))
        self.water = np.clip(0.5 + inside, 0, 1)
        self.velocity = [0 * ends(self.water, axis)[0] for axis in range(3)]

    def carried(self, field: Any, velocity: list[Any]) -> Any:
        """The field after one upwind step."""
        new = field.copy()
        for axis, speed in enumerate(velocity):
            rise = np.subtract(*ends(field, axis)[::-1]) * self.step
            new -= np.maximum(speed, 0) * rise[along(axis, slice(-1))]
            new -= np.minimum(speed, 0) * rise[along(axis, slice(1, None))]
        return new

    def predict(self) -> Any:
        """Moves on by a step without the pressure, and gives its right-hand side."""
        centred = [means(speed, axis) for axis, speed in enumerate(self.velocity)]
        fastest = float(sum(map(abs, centred), 0 * self.water).max())
        self.step = COURANT / max(fastest, 1.0)
        water = self.carried(self.water, centred).clip(0, 1)
        # Upwinding smears the surface, and this steepens it again.
        self.water = water + 0.3 * water * (1 - water) * (2 * water - 1)
        self.faces = conductances(self.water)
        for axis, speed in enumerate(self.velocity):
            there = [sum(ends(other, axis)) / 2 for other in centred]
            moved = self.carried(speed, there) - self.step * (axis == 0)
            self.velocity[axis] = moved * (self.faces[axis] > 0)
        outflow = sum(
            np.diff(u, axis=k).astype(float) for k, u in enumerate(self.velocity)
        )
        return -np.ravel(outflow) / self.step

    def correct(self, pressure: Any) -> None:
        p = pressure.reshape(self.water.shape)
        for axis, face in enumerate(self.faces):
            rise = np.diff(p, axis=axis, prepend=0, append=0)
            self.velocity[axis] -= self.step * face * rise

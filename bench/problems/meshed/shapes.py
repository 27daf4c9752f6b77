"""The bodies and the channels that are meshed."""

from typing import Any

import numpy as np
from netgen import occ

from ..common import Random
from .assembly import (
    Shape,
)


def drill(
    at: tuple[float, float, float], axis: Any, radius: float, length: float
) -> Shape:
    return occ.Cylinder(at, axis, r=radius, h=length)


def named(shape: Shape, name: str) -> Shape:
    shape.solids.name = name
    return shape


def housing(rng: Random) -> Shape:
    """A round flange with a boss, a bore and six bolt holes."""
    body = drill((0, 0, 0), occ.Z, 1, 0.3) + drill((0, 0, 0.3), occ.Z, 0.5, 0.8)
    bore = drill((0, 0, -1), occ.Z, 0.25, 3)
    bore.faces.name = "bore"
    body -= bore
    for angle in np.pi / 3 * np.arange(6) + rng.uniform(-0.1, 0.1, 6):
        bolt = drill((0.76 * np.cos(angle), 0.76 * np.sin(angle), -1), occ.Z, 0.08, 2)
        bolt.faces.name = "bolts"
        body -= bolt
    return body


def bracket_shape(rng: Random) -> Shape:
    """An angle with a web, in metres: bolted through four holes, loaded through a fifth."""
    outline = occ.WorkPlane(occ.Axes((0, 0.034, 0), n=-occ.Y, h=occ.X))
    web = (
        outline.MoveTo(0.01, 0.01).LineTo(0.07, 0.01).LineTo(0.01, 0.07).Close().Face()
    )
    body = occ.Box((0, 0, 0), (0.12, 0.06, 0.01)) + occ.Box(
        (0, 0, 0), (0.01, 0.06, 0.1)
    )
    body += web.Extrude(0.008)
    for across in (0.013, 0.047):
        for up in np.array([0.04, 0.085]) + rng.uniform(-0.003, 0.003, 2):
            hole = drill((-0.01, across, up), occ.X, 0.005, 0.03)
            hole.faces.name = "fixed"
            body -= hole
    eye = drill((0.098, 0.03, -0.01), occ.Z, 0.011, 0.03)
    eye.faces.name = "loaded"
    return body - eye


def duct(rng: Random) -> Shape:
    """A round pipe along x with a ball and a rod in the way."""
    pipe = drill((0, 0, 0), occ.X, 0.5, 3)
    pipe.faces.name = "wall"
    pipe.faces.Min(occ.X).name, pipe.faces.Max(occ.X).name = "inlet", "outlet"
    ball = occ.Sphere((0.9, rng.uniform(0.03, 0.08), 0), 0.2)
    rod = drill((1.8, -0.1, -1), occ.Z, 0.1, 2)
    ball.faces.name = rod.faces.name = "body"
    return pipe - ball - rod


def channel(rng: Random, near: float) -> Shape:
    """A plane channel with three posts, at which the mesh has the width `near`."""
    face = occ.WorkPlane().Rectangle(4, 1).Face()
    face.edges.name = "wall"
    face.edges.Min(occ.X).name, face.edges.Max(occ.X).name = "inlet", "outlet"
    for centre in np.array([(0.7, 0.48), (1.4, 0.3), (1.5, 0.7)]) + rng.normal(
        0, 0.01, (3, 2)
    ):
        post = occ.WorkPlane().Circle(*centre, 0.1).Face()
        post.edges.name, post.edges.maxh = "body", near
        face -= post
    return face


def inductor(rng: Random, near: float) -> Shape:
    """A coil round an iron core, over an aluminium plate with a hole, in a ball of air."""
    core = named(drill((0, 0, -0.03), occ.Z, 0.015, 0.08), "iron")
    coil = drill((0, 0, -0.02), occ.Z, 0.04, 0.05) - drill((0, 0, -1), occ.Z, 0.025, 2)
    hole = drill((rng.uniform(0.02, 0.03), 0.02, -1), occ.Z, 0.015, 2)
    plate = occ.Box((-0.06, -0.06, -0.05), (0.06, 0.06, -0.04)) - hole
    parts = [core, named(coil, "coil"), named(plate, "plate")]
    air = named(occ.Sphere((0, 0, 0), 0.25), "air")
    air.faces.name = "far"
    for part in parts:
        part.solids.maxh = near
        air -= part
    return occ.Glue([air, *parts])


def ground(rng: Random) -> Shape:
    """Sand, clay and rock in dipping layers, with a well through them."""
    well = drill((rng.uniform(-3, 3), 5, -1), occ.Z, 1, 40)
    well.faces.name = "well"
    block = drill((0, 0, 0), occ.Z, 40, 30)
    block.faces.name = "side"
    block.faces.Min(occ.Z).name, block.faces.Max(occ.Z).name = "base", "top"
    block -= well
    lower = occ.HalfSpace((0, 0, 11), (0.1, 0, 1))
    upper = occ.HalfSpace((0, 0, 19), (0.05, 0.08, 1))
    layers = {
        "rock": block * lower,
        "clay": block * upper - lower,
        "sand": block - upper,
    }
    return occ.Glue([named(shape, name) for name, shape in layers.items()])

#!/usr/bin/env python3
"""Write systems from unstructured meshes: meshes.py DIR [NAME[:SCALE]...]

Each NAME becomes DIR/NAME_A.bin and DIR/NAME_b.bin, and DIR/NAME_xyz.bin for a solid
whose unknowns all sit at nodes. SCALE is a rough factor on the unknowns. The seed moves
holes and sources. Fixed unknowns are removed; the order and the stored zeros are the
assembling package's. `magnet0` adds NAME_edges.bin for hypre's AMS.
Needs numpy, scipy and ngsolve; `plate` and `hex20` need scikit-fem, and `grid` pandapower.
"""

from collections.abc import Callable
from functools import partial

import ngsolve

import generating
from problems.common import Random, System
from problems.meshed import diffusion, flow, packages, solids, waves

KINDS: dict[str, Callable[[float, Random], System]] = {
    "heat": diffusion.heat,
    "p2": partial(diffusion.poisson, 2, False, 0.029),
    "p2_nodal": partial(diffusion.poisson, 2, True, 0.029),
    "p3": partial(diffusion.poisson, 3, False, 0.045),
    "layers": diffusion.layers,
    "dg_diffusion": diffusion.dg_diffusion,
    "tet4": partial(solids.bracket, 1, True, True),
    "tet4_xxyyzz": partial(solids.bracket, 1, True, False),
    "tet10": partial(solids.bracket, 2, True, True),
    "solid_p2": partial(solids.bracket, 2, False, False),
    "hex20": packages.hex20,
    "shell": solids.shell,
    "rubber": solids.rubber,
    "tied": solids.tied,
    "biot": solids.biot,
    "stokes": partial(flow.pipe_flow, 0),
    "oseen": partial(flow.pipe_flow, 100),
    "newton": flow.newton,
    "supg": flow.supg,
    "dg_upwind": flow.dg_upwind,
    "darcy": flow.darcy,
    "graddiv": flow.graddiv,
    "magnet0": partial(waves.magnet, 0, 0),
    "magnet1": partial(waves.magnet, 1, 0),
    "magnet2": partial(waves.magnet, 2, 0),
    "eddy": partial(waves.magnet, 0, 50),
    "scatter": waves.scatter,
    "plate": packages.plate,
    "grid": packages.grid,
}


def make(name: str, scale: str, rng: Random) -> System:
    with ngsolve.TaskManager():
        return KINDS[name](float(scale or 1), rng)


if __name__ == "__main__":
    generating.main(__doc__, KINDS, make)

#!/usr/bin/env python3
"""Race `solve` against its best peer on meshes: race.py BIN_DIR DIR [NAME[:SCALE]...]

meshes.py writes the missing systems under DIR, and the peers' times are kept beside them:
delete DIR/*/*.json to time them again, as any figure that you quote needs. Each solver runs
in its own process on two cores; reading is not timed, and every residual is recomputed here.

  --flags '...'   more flags for `solve`; XYZ in them stands for the kind's coordinates
  --peer PEER     instead of the best: pardiso:spd|sym|general, petsc:KSP:PC, or `direct`
                  for the faster of PARDISO and MUMPS. PETSc gets two ranks, after an untimed
                  reverse Cuthill-McKee ordering; `gamg-rigid` gets coordinates, and `ams`
                  the gradient.

Needs the packages of requirements.txt and GNU time.
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from files import read_dense, read_sparse, write_dense, write_sparse
from generating import generated
from launching import add_petsc_flag, petsc_command

Report = dict[str, Any]
CORES = 2
# Seconds. A solver that fails counts as taking all of them.
LIMIT = 120

# For each kind: PARDISO's matrix type, and the iterative peer that beats it, if one does.
PEERS = {
    "heat": ("spd", "cg:hypre-aggressive"),
    "p2": ("spd", "cg:hypre"),
    "p2_nodal": ("spd", "cg:hypre-aggressive"),
    "p3": ("spd", "cg:hypre"),
    "layers": ("spd", "cg:hypre-aggressive"),
    "dg_diffusion": ("spd", None),
    "tet4": ("spd", "cg:gamg-rigid"),
    "tet4_xxyyzz": ("spd", "cg:gamg-rigid"),
    "tet10": ("spd", "cg:gamg-rigid"),
    "solid_p2": ("spd", None),
    "shell": ("spd", None),
    "rubber": ("spd", None),
    "tied": ("sym", None),
    "biot": ("sym", None),
    "stokes": ("sym", "gmres:schur-jacobi"),
    "oseen": ("general", None),
    "newton": ("general", None),
    "supg": ("general", "gmres:ilu"),
    "dg_upwind": ("general", None),
    "darcy": ("sym", "gmres:schur-hypre"),
    "graddiv": ("spd", None),
    "magnet0": ("spd", "cg:ams"),
    "magnet1": ("spd", None),
    "eddy": ("sym", None),
    "scatter": ("sym", None),
    "plate": ("spd", None),
    "grid": ("general", None),
}
# No double-precision vector has a residual of 1e-8 on this one.
TOLERANCES = {"plate": 1e-6}


def renumbered(stem: str, solver: str, folder: str) -> str:
    """A copy in reverse Cuthill-McKee order, so that each rank's rows are one part of the mesh."""
    a, block = read_sparse(f"{stem}_A.bin"), 3 if solver.endswith("rigid") else 1
    nodes = reverse_cuthill_mckee(a[::block, ::block], symmetric_mode=True)
    rows = (block * nodes[:, None] + np.arange(block)).ravel()
    write_sparse(f"{folder}/rcm_A.bin", a[rows][:, rows].sorted_indices())
    for name in ("b", "xyz", "edges"):
        if Path(f"{stem}_{name}.bin").exists():
            values = read_dense(f"{stem}_{name}.bin").reshape(rows.size, -1)
            write_dense(f"{folder}/rcm_{name}.bin", values[rows])
    return f"{folder}/rcm"


def command(
    stem: str, solver: str, out: str, tolerance: float, petsc: Path
) -> list[str]:
    match solver.split(":"):
        case ["pardiso", kind]:
            script = str(Path(__file__).with_name("pardiso_peer.py"))
            return [
                "env",
                f"MKL_NUM_THREADS={CORES}",
                sys.executable,
                script,
                stem,
                out,
                kind,
            ]
        case ["petsc", krylov, preconditioner]:
            method = preconditioner.replace("-rigid", " --rigid").split()
            return petsc_command(
                petsc, CORES, stem, krylov, *method, "--tol", tolerance, "-o", out
            )
    tool, *flags = shlex.split(solver.replace("XYZ", shlex.quote(f"{stem}_xyz.bin")))
    files = [f"{stem}_A.bin", f"{stem}_b.bin", "-o", out]
    return [
        "env",
        f"RAYON_NUM_THREADS={CORES}",
        tool,
        *files,
        "--json",
        "--tol",
        str(tolerance),
        *flags,
    ]


def measure(stem: str, solver: str, tolerance: float, petsc: Path) -> Report:
    """The solver's report; its `time` is infinite unless the tolerance was met."""
    with tempfile.TemporaryDirectory() as folder:
        out, peak = f"{folder}/x.bin", Path(folder, "peak")
        watch = ["time", "-o", str(peak), "-f", "%M", "timeout", "-k", "2", str(LIMIT)]
        if solver.startswith("petsc:"):
            stem = renumbered(stem, solver, folder)
        words = watch + command(stem, solver, out, tolerance, petsc)
        done = subprocess.run(words, check=False, capture_output=True, text=True)
        report: Report = {"solver": solver, "time": np.inf}
        report["peak_mb"] = int(peak.read_text().split()[-1]) * 1024 // 10**6
        if done.returncode != 0:
            print(
                f"{solver}: exit {done.returncode}: {done.stderr.strip()}",
                file=sys.stderr,
            )
            return report
        report |= json.loads(done.stdout[done.stdout.index("{") :])
        a, b = read_sparse(f"{stem}_A.bin"), read_dense(f"{stem}_b.bin")
        if np.linalg.norm(b - a @ read_dense(out)) <= 2 * tolerance * np.linalg.norm(b):
            report["time"] = report["seconds"]["setup"] + report["seconds"]["solve"]
    return report


def peers_of(name: str, choice: str | None) -> list[str]:
    kind, iterative = PEERS[name]
    if choice not in (None, "direct"):
        return [str(choice)]
    if iterative and not choice:
        return [f"petsc:{iterative}"]
    mumps = [f"petsc:richardson:mumps{'-lu' * (kind == 'general')}"]
    return [
        f"pardiso:{kind}",
        *mumps * (name not in ("eddy", "scatter")),
    ]  # PETSc is real.


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("bin_dir", type=Path)
    parser.add_argument("dir", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME[:SCALE]", default=list(PEERS))
    parser.add_argument("--flags", default="")
    parser.add_argument("--peer")
    parser.add_argument("--seed", type=int, default=1)
    add_petsc_flag(parser)
    args = parser.parse_intermixed_args()
    names = [spec.partition(":")[0] for spec in args.names]
    if unknown := [name for name in names if name not in PEERS]:
        parser.error(f"unknown: {', '.join(unknown)}")
    peers = [peer for name in names for peer in peers_of(name, args.peer)]
    if not args.petsc_python and any(peer.startswith("petsc:") for peer in peers):
        parser.error("these peers need --petsc-python")
    ratios = {}
    for spec, name in zip(args.names, names):
        tolerance, theirs = TOLERANCES.get(name, 1e-8), []
        for peer in peers_of(name, args.peer):
            # GAMG needs the unknowns of a node side by side.
            same = spec.replace("tet4_xxyyzz", "tet4")
            stem = str(generated("meshes.py", args.dir, same, args.seed))
            kept = Path(f"{stem}-{peer.replace(':', '-')}.json")
            if not kept.exists():
                kept.write_text(
                    json.dumps(measure(stem, peer, tolerance, args.petsc_python))
                )
            theirs.append(json.loads(kept.read_text()))
        best = min(theirs, key=lambda report: report["time"])
        stem = str(generated("meshes.py", args.dir, spec, args.seed))
        solve = f"{shlex.quote(str(args.bin_dir / 'solve'))} {args.flags}"
        ours = measure(stem, solve, tolerance, args.petsc_python)
        ratios[spec] = min(best["time"], LIMIT) / min(ours["time"], LIMIT)
        tried = " > ".join(
            f"{a['method']} [{a['iterations']}]" for a in ours.get("attempts", [])
        )
        print(
            f"{spec:14} {ratios[spec]:5.2f}x  {ours['time']:6.2f} s {ours['peak_mb']:5} MB"
            f"  against {best['time']:6.2f} s, {best['solver']}  |  {tried}",
            flush=True,
        )
    worst, mean = (
        min(ratios, key=ratios.__getitem__),
        np.exp(np.log([*ratios.values()]).mean()),
    )
    print(f"geometric mean {mean:.2f}; least {ratios[worst]:.2f} on {worst}")


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Profile the GPU kernels of one solve with ncu: kernels.py SOLVE [SOLVE_ARGS...]

Prints, for each of the kernels that take the most time, its share of that time and
the memory bandwidth that it reaches over all its launches.
"""

from __future__ import annotations

import csv
import subprocess
import sys
import tempfile
from collections import Counter

TIME, BYTES = "gpu__time_duration.sum", "dram__bytes.sum"
SHOWN = 12


def main() -> None:
    totals: dict[str, Counter[str]] = {TIME: Counter(), BYTES: Counter()}
    with tempfile.NamedTemporaryFile("r") as log:
        command = ["ncu", "--clock-control=none", "--cache-control=none", "--csv"]
        command += [f"--metrics={TIME},{BYTES}", f"--log-file={log.name}"]
        command += [*sys.argv[1:], "--backend=cuda", "--quiet"]
        subprocess.run(command, check=True)
        for row in csv.DictReader(line for line in log if line.startswith('"')):
            value = round(float(row["Metric Value"].replace(",", "")))
            totals[row["Metric Name"]][row["Kernel Name"]] += value
    whole = totals[TIME].total()
    print(f"{whole / 1e6:.1f} ms in kernels")
    print("| kernel | share of the time | TB/s |\n|---|---|---|")
    for name, nanoseconds in totals[TIME].most_common(SHOWN):
        bandwidth = totals[BYTES][name] / nanoseconds / 1000
        print(f"| `{name}` | {nanoseconds / whole:.0%} | {bandwidth:.1f} |")


if __name__ == "__main__":
    main()

"""The five commands, as the wheel puts them on the path."""

import sys
from functools import partial

from ._native import run_tool

bin2mm = partial(run_tool, "bin2mm", sys.argv)
gpucheck = partial(run_tool, "gpucheck", sys.argv)
matinfo = partial(run_tool, "matinfo", sys.argv)
mm2bin = partial(run_tool, "mm2bin", sys.argv)
solve = partial(run_tool, "solve", sys.argv)

"""Starts the `whorl` program that the package carries. It stands apart from `whorl`, so that it imports nothing."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

HERE = Path(__file__).parent


def host_mpi() -> str | None:
    """Returns the name of the host's MPI library if a launcher has started this process.

    A wheel's own copy only lets it load without MPI. The launcher, its plugins and mpi4py all need the host's.
    """
    is_launched = any(name in os.environ for name in ("OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"))
    return (HERE / "mpi.txt").read_text() if is_launched else None


def main() -> None:
    if mpi := host_mpi():
        os.environ["LD_PRELOAD"] = f"{mpi} {os.environ.get('LD_PRELOAD', '')}"
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    program = HERE.parent / "whorl/bin/whorl"
    os.execv(program, [str(program), *sys.argv[1:]])

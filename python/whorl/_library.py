"""Loads the extension module."""

import atexit
import ctypes
import os

import whorl_command

# Global symbols come before those of the wheel's own copy of MPI.
missing_mpi = ""
if name := whorl_command.host_mpi():
    try:
        ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
    except OSError as error:
        missing_mpi = f"A launcher has started this process, but the MPI that Whorl was built for is missing: {error}."

from whorl import _core as core  # noqa: E402, as MPI must be loaded first

atexit.register(core.finish_mpi)
atexit.register(core.end_other_calls)
# A child would inherit the library's inner locks from a thread that is in a call, and never get them.
os.register_at_fork(before=core.lock.acquire, after_in_parent=core.lock.release, after_in_child=core.lock.release)
InputError = core.InputError
__version__ = core.version

__all__ = ["InputError", "__version__", "core", "missing_mpi"]

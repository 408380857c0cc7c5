"""The command line of the GPU check, which prints a table of results."""

from __future__ import annotations

import argparse
import asyncio
import contextlib
import hashlib
import json
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Sequence
from pathlib import Path

import gpu_check

from . import parts
from .job import ROOT, Host, Item
from .results import FAILED, NOT_RUN, PASSED, Json, Results
from .schedule import run_items


def current_commit() -> str:
    if (ROOT / "COMMIT").exists():  # a packed copy has no git history
        return (ROOT / "COMMIT").read_text().strip()
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    return "unknown"


def fingerprint(programs: Path) -> str:
    """Returns a hash of the programs, which tells apart two builds of one commit."""
    files = [programs / "whorl", *sorted(programs.parent.glob("lib*/libwhorl.so"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="./run gpu-check", description=gpu_check.__doc__, allow_abbrev=False)
    others = ", ".join(part for part in parts.parts() if part not in parts.USUAL)
    add = parser.add_argument
    add("names", nargs="*", metavar="PART", help=f"or an item. By default {', '.join(parts.USUAL)}; all adds {others}")
    add("--again", action="store_true", help="forget the earlier results of these parts")
    add("--seconds", type=float, default=460, help="stop after so long. Default: 460")
    add("--limit", type=float, metavar="SECONDS", help="after which a program has hung. Default: by the item")
    add("--data", type=shlex.split, default=[], help="'FILE [FLAG...]' to train on, as whorl train reads it")
    add("--periodic", default="xyz", metavar="AXES", help="of that data. Default: xyz")
    add("--python", default=sys.executable, metavar="PROGRAM", help="one that has PyTorch. Default: this one")
    add("--programs", type=Path, required=True, metavar="FOLDER", help="with whorl, whorl-les and check_variants")
    add("--out", type=Path, default=Path("gpu-check.json"), metavar="FILE", help="the log goes beside it")
    add("--commit", default=current_commit(), help="of the programs, where git cannot say")
    return parser


def describe_machine(programs: Path) -> Json:
    """Raises a ValueError if there is no GPU to check."""
    command = [str(programs / "whorl"), "doctor", "--no-trial", "--json"]
    try:
        doctor = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    except (OSError, subprocess.TimeoutExpired) as reason:
        raise ValueError(f"whorl doctor did not run: {reason}") from None
    if doctor.returncode != 0:
        raise ValueError(f"whorl doctor failed: {doctor.stderr.strip()}")
    machine: Json = json.loads(doctor.stdout)
    if not machine["gpus"]:
        raise ValueError(f"there is no GPU: {machine['why_no_gpu']}")
    if "no cuDNN" in machine["cuda"]:
        raise ValueError("cuDNN could not be loaded. Add its folder to LD_LIBRARY_PATH")
    return machine


def is_exclusive() -> bool:
    """Whether the GPU takes one process at a time. nvidia-smi numbers GPUs its own way, so any such GPU counts."""
    command = ["nvidia-smi", "--query-gpu=compute_mode", "--format=csv,noheader"]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        return "exclusive" in subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=20).lower()
    return False


async def until_interrupted(work: Awaitable[None]) -> None:
    """The programs are in sessions of their own, so a signal reaches them only by cancelling the work."""
    task = asyncio.ensure_future(work)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await task


def conclude(items: Sequence[Item], results: Results) -> int:
    identity = results.identity
    print(f"\n{identity['gpu']['name']}; {identity['libraries']}; commit {identity['commit']}\n")
    print(*(results.row(item.name) for item in items), sep="\n")
    records = [results.items.get(item.name, {}) for item in items]
    for warning in dict.fromkeys(warning for record in records for warning in record.get("warnings", [])):
        print(warning)
    counts = Counter(results.result_of(item.name) for item in items)
    left = len(items) - counts[PASSED] - counts[FAILED] - counts[NOT_RUN]
    print(f"\n{counts[PASSED]} passed, {counts[FAILED]} failed, {counts[NOT_RUN]} could not run, {left} left to do.")
    print(f"See {results.path} and {results.log_path}.", *["The same command goes on from here."] * bool(left))
    if counts[FAILED] or any(record.get("faults") for record in records):
        return 1
    return 3 if left else 0


def main() -> int:
    start = time.monotonic()
    parser = make_parser()
    options = parser.parse_intermixed_args()
    programs = options.programs.resolve()
    data = ["--data", *options.data] if options.data else []
    try:
        items = parts.choose(options.names, [*data, "--periodic", options.periodic])
        machine = describe_machine(programs)
    except ValueError as reason:
        parser.error(str(reason))

    gpu = machine["gpus"][0]
    identity = {"commit": options.commit, "programs": fingerprint(programs), "gpu": gpu, "libraries": machine["cuda"]}
    results = Results(options.out, identity)
    for item in items:
        item.limit = options.limit or item.limit
        if options.again:
            results.items.pop(item.name, None)
    with tempfile.TemporaryDirectory(prefix="gpu-check-") as scratch:
        host = Host(programs, gpu, Path(scratch), options.python, data, options.periodic, is_exclusive())
        asyncio.run(until_interrupted(run_items(items, host, results, start + options.seconds)))
    results.save()
    return conclude(items, results)


if __name__ == "__main__":
    sys.exit(main())

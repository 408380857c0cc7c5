"""Runs all that needs a real GPU, carries on past failures, prints one table and saves it as JSON.

Each part ends within eight minutes and can be run alone. It adds to the results of earlier parts for the same commit.
Only Python's standard library is needed; the peer parts need PyTorch too.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree as ET

from count_tests import outcome

ROOT = Path(__file__).resolve().parent.parent
PART_SECONDS = 450

# The shape, and one small enough to rehearse on the emulator.
PRESETS = {
    "ai4hpc": ("89,3,248,192", "2,3,16,16"),
    "aeflow": ("1,3,128,128,128", "1,1,8,8,8"),
    "ai4hpc-3d": ("8,3,96,96,96", "1,3,8,8,8"),
}

Json = dict[str, Any]


class NotRunError(Exception):
    pass


class FailedError(Exception):
    pass


class Part:
    """Runs programs until its time is up, and keeps a row for each check."""

    def __init__(self, programs: Path, emulated: bool = False) -> None:
        self.programs = programs
        self.emulated = emulated
        self.deadline = time.monotonic() + PART_SECONDS
        self.rows: list[Json] = []

    def run(self, command: Sequence[str | Path], environment: dict[str, str] | None = None) -> str:
        if shutil.which(command[0]) is None:
            raise NotRunError(f"there is no {command[0]}")
        if time.monotonic() >= self.deadline:
            raise NotRunError("the part's time is up")
        print("$", *command, file=sys.stderr, flush=True)
        settings = {"WHORL_TEST_SOURCE": str(ROOT), **os.environ, **(environment or {})}
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdout=pipe, stderr=pipe, text=True, env=settings, start_new_session=True
        ) as process:
            try:
                output, log = process.communicate(timeout=self.deadline - time.monotonic())
            except subprocess.TimeoutExpired:
                process.terminate()  # lets mpiexec end its ranks
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(5)
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise FailedError("it ran out of time") from None
        if process.returncode != 0:
            print(output[-4000:], log[-4000:], sep="\n", file=sys.stderr)
            last_words = (log.strip() or output.strip()).rpartition("\n")[2]
            raise FailedError(f"exit status {process.returncode}: {last_words[:100]}")
        print(
            *(line + "\n" for line in log.splitlines() if line.startswith("Warning")), sep="", end="", file=sys.stderr
        )
        return output

    def check(self, name: str, work: Callable[[Json], str]) -> None:
        row: Json = {"check": name}
        try:
            row.update(detail=work(row), result="passed")
        except NotRunError as reason:
            row.update(detail=str(reason), result="not run")
        except (FailedError, OSError, ValueError, KeyError, ET.ParseError) as reason:
            row.update(detail=str(reason), result="FAILED")
        self.rows.append(row)

    def whorl(self, *words: str) -> Json:
        result: Json = json.loads(self.run([self.programs / "whorl", *words, "--json"]))
        return result

    def bench(self, kind: str, preset: str) -> Json:
        return self.whorl(
            "bench", kind, "--model", preset, "--shape", PRESETS[preset][self.emulated], "--device", "cuda"
        )


def shared_environment() -> dict[str, str]:
    lines = (ROOT / "tests/support/environment.txt").read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if line[:1].isupper())


def run_tests(part: Part, name: str, row: Json, cases: str = "*", before: Sequence[str] = (), ranks: int = 0) -> str:
    program = part.programs / f"{name}_test"
    if not program.exists():
        raise NotRunError(f"there is no {program}")
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        rank = [str(program), f"--gtest_filter={cases}"]
        command = [*before, *rank, f"--gtest_output=xml:{report}"]
        environment = {**shared_environment(), "XDG_CACHE_HOME": folder}
        if ranks:
            command = ["mpiexec", "-n", "1", *command, *[":", "-n", "1", *rank] * (ranks - 1)]
            first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
            environment.update(CUDA_VISIBLE_DEVICES=first_gpu, WHORL_EMULATOR_GPUS="1")
        try:
            part.run(command, environment)
        finally:
            for case in ET.parse(report).iter("testcase") if report.exists() else ():
                if case.get("classname") == "GpuVariants":
                    row["variants"] = {entry.get("name"): entry.get("value") for entry in case.iter("property")}
        counts = Counter(outcome(case) for case in ET.parse(report).iter("testcase"))
    if not counts["passed"]:
        raise FailedError("no test ran")
    return f"{counts['passed']} passed, {counts['skipped']} skipped"


def tests(part: Part) -> None:
    """Side by side, since they mostly wait for the CPU's references and cuDNN's plans."""
    names = ("training", "nn", "io", "core", "codec", "program", "capi")
    checks = {name: partial(run_tests, part, name) for name in names}
    checks["kernels"] = partial(run_tests, part, "kernels", cases="-CpuVariants.*")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(part.check, checks, checks.values()))


def ranks(part: Part) -> None:
    for name in ("dist", "training", "spreading"):
        part.check(f"{name}, two ranks on one GPU", partial(run_tests, part, name, ranks=2))


def sanitizer(tool: str, part: Part) -> None:
    def work(row: Json) -> str:
        if part.emulated:
            raise NotRunError("it needs a real GPU")
        # Only Whorl's own kernels: cuDNN's would take most of the time.
        before = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=whorl"]
        return run_tests(part, "kernels", {}, cases="GpuVariants.*", before=before)

    part.check(tool, work)


def kernels(part: Part) -> None:
    def work(preset: str, row: Json) -> str:
        report = row["report"] = part.bench("kernels", preset)
        if part.emulated:
            return f"{report['launches']} launches, not timed"
        large = [kernel for kernel in report["kernels"] if kernel["flops"] == 0 and kernel["bytes"] > 1e8]
        if not large:
            return f"{report['seconds'] * 1e3:.2f} ms"
        share = sum(k["bytes"] for k in large) / sum(k["seconds"] for k in large) / report["copy_bytes_per_second"]
        return f"{report['seconds'] * 1e3:.2f} ms; large memory-bound kernels at {share:.0%} of a copy's bandwidth"

    for preset in PRESETS:
        part.check(preset, partial(work, preset))


def peer(preset: str, part: Part) -> None:
    def work(row: Json) -> str:
        ours = part.bench("step", preset)
        if not part.emulated:
            row["whorl"] = ours
        if importlib.util.find_spec("torch") is None:
            raise NotRunError("this Python has no PyTorch")
        flags = [
            "--shape",
            PRESETS[preset][part.emulated],
            *["--device", "cuda", "--bf16", "--compile"] * (not part.emulated),
        ]
        theirs = json.loads(part.run([sys.executable, ROOT / "bench/time_step.py", preset, *flags]))
        if part.emulated:
            return "both ran; emulated times mean nothing"
        row["pytorch"] = theirs
        speed, memory = theirs["step_ms"] / ours["step_ms"], ours["peak_bytes"] / theirs["peak_bytes"]
        return f"{ours['step_ms']:.2f} ms: {speed:.2f}x PyTorch's speed in {memory:.2f}x its memory"

    part.check(f"{preset} beside PyTorch", work)


PARTS: dict[str, Callable[[Part], None]] = {
    "tests": tests,
    "kernels": kernels,
    **{f"peer-{preset}": partial(peer, preset) for preset in PRESETS},
    "ranks": ranks,
    "memcheck": partial(sanitizer, "memcheck"),
    "racecheck": partial(sanitizer, "racecheck"),
}


def current_commit() -> str:
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL).strip()
    return "unknown"


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run gpu-check", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default all, in this order: {', '.join(PARTS)}")
    parser.add_argument("--programs", type=Path, required=True, help="a folder with whorl and the test programs")
    parser.add_argument("--out", type=Path, default=Path("build/gpu-check.json"))
    parser.add_argument("--commit", default=current_commit(), help="of the programs, where git cannot say")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}. Choose from {', '.join(PARTS)}")

    programs = options.programs.resolve()
    try:
        machine = Part(programs).whorl("doctor", "--no-trial")
    except (NotRunError, FailedError) as reason:
        parser.error(f"whorl doctor did not run: {reason}")
    if not machine["gpus"]:
        parser.error(f"there is no GPU: {machine['why_no_gpu']}")
    gpu = machine["gpus"][0]
    results: Json = {"format_version": 1, "commit": options.commit, "gpu": gpu, "libraries": machine["cuda"]}
    earlier = json.loads(options.out.read_text()) if options.out.exists() else {}
    results["parts"] = earlier["parts"] if results.items() <= earlier.items() else {}

    options.out.parent.mkdir(parents=True, exist_ok=True)
    for name in options.parts or PARTS:
        part = Part(programs, gpu["emulated"])
        PARTS[name](part)
        results["parts"][name] = part.rows
        unfinished = options.out.with_suffix(".part")
        unfinished.write_text(json.dumps(results, indent=1) + "\n")
        unfinished.replace(options.out)

    print(f"\n{gpu['name']}; {machine['cuda']}; commit {options.commit}; saved in {options.out}\n")
    for name, rows in results["parts"].items():
        for row in rows:
            print(f"{name:<16}{row['check']:<33}{row['result']:<9}{row['detail']}")
    return 1 if any(row["result"] == "FAILED" for rows in results["parts"].values() for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())

"""What streaming costs a solver, and how well a cae learns from two live solvers. Prints two tables.

    python3 bench/online.py

Every solver and trainer has one thread. The cost is measured with a trainer at work beside the solver, so it needs two
quiet cores. The cae from files gets the same snapshots and steps, and both are measured on a third flow.
"""

from __future__ import annotations

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import program

MODEL = ["--fields", "u,v,w", "--periodic", "xyz", "--ratio", 16, "--threads", 1, "--no-report"]


@contextmanager
def running(*words: object) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()
            process.communicate()


def address_of(trainer: subprocess.Popen[str]) -> str:
    assert trainer.stdout is not None
    return trainer.stdout.readline().strip()


def log_of(process: subprocess.Popen[str]) -> str:
    log = process.communicate()[1]
    if process.returncode != 0:
        raise SystemExit(log)
    return log


def measure_cost(whorl: Path, solver: Path, folder: Path, size: int, repeats: int) -> None:
    flow = ["--size", size, "--spin-up", 0, "--threads", 1]
    snapshots, interval = 12, 0.5
    per_step: dict[str, list[float]] = {"alone": [], "file": [], "stream": []}
    shares = []
    training = ["--online", "--first-samples", 2, "--steps", 10**8, "--out", folder / f"busy{size}"]
    with running(whorl, "train", *MODEL, *training) as trainer:
        stream = ["--stream", address_of(trainer)]
        program.run(solver, *flow, *stream, "--snapshots", 2)
        many = ["--snapshots", snapshots + 1, "--interval", interval]
        file = ["--out", folder / "flow.h5", "--overwrite"]
        ways = {
            "alone": ["--size", size, "--threads", 1, "--spin-up", snapshots * interval, "--snapshots", 1, *file],
            "file": [*flow, *many, *file],
            "stream": [*flow, *many, *stream],
        }
        for _ in range(repeats):
            for way, words in ways.items():
                start = time.perf_counter()
                log = program.run(solver, *words).stderr
                seconds = time.perf_counter() - start
                per_step[way].append(seconds / int(re.findall(r"step (\d+)", log)[-1]))
                shares += [float(sending) / seconds for sending in re.findall(r"Sent .* in ([\d.]+) s", log)]
    alone, file_step, stream_step = (min(times) for times in per_step.values())
    share = statistics.median(shares)
    print(f"| {size}³ | {share:.2%} | {1e3 * alone:.2f} ms | {stream_step / alone:.3f} | {file_step / alone:.3f} |")


def compare_learning(whorl: Path, solver: Path, folder: Path, steps: int) -> None:
    snapshots = 100
    flow = [solver, "--size", 32, "--spin-up", 5, "--threads", 1]
    training = [whorl, "train", *MODEL, "--steps", steps, "--batch", 1, "--augment", "roll"]
    pace = ["--reuse", max(1, steps / (2 * snapshots) * 1.1), "--patience", 5]
    with running(*training, "--online", *pace, "--out", folder / "online") as trainer:
        stream = ["--snapshots", snapshots, "--stream", address_of(trainer)]
        with running(*flow, *stream, "--seed", 1) as first, running(*flow, *stream, "--seed", 2) as second:
            log_of(first)
            log_of(second)
        account = re.findall(r"Stream: +(\d.*)", log_of(trainer))[0]

    for seed, count in [(1, snapshots), (2, snapshots), (3, 20)]:
        program.run(solver, *flow[1:], "--snapshots", count, "--seed", seed, "--out", folder / f"{seed}.h5")
    files = [folder / "1.h5", folder / "2.h5"]
    program.run(whorl, *training[1:], "--data", *files, "--validation", 0.01, "--out", folder / "files")
    program.run(whorl, "train", *MODEL, "--data", *files, "--steps", 0, "--out", folder / "untrained")
    print(f"\n{account}\n\n| Trained | VRMSE on a third flow |\n|---|---|")
    for run in ["online", "files", "untrained"]:
        error = json.loads(program.run(whorl, "eval", folder / run, "--data", folder / "3.h5", "--json").stdout)
        print(f"| {run} | {error['vrmse']:.4f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", default=[32, 64], nargs="*", type=int, help="for the cost; default: 32 64")
    parser.add_argument("--repeats", default=3, type=int, help="default: 3")
    parser.add_argument("--steps", default=2000, type=int, help="0 leaves out the learning; default: 2000")
    program.add_program_flag(parser)
    args = parser.parse_args()
    solver = args.program.with_name("whorl-les")
    with tempfile.TemporaryDirectory() as folder:
        print("| Grid | Time in sending | A step, uncoupled | Streaming, over that | To a file, over that |")
        print("|---|---|---|---|---|")
        for size in args.sizes:
            measure_cost(args.program, solver, Path(folder), size, args.repeats)
        if args.steps > 0:
            compare_learning(args.program, solver, Path(folder), args.steps)


if __name__ == "__main__":
    main()

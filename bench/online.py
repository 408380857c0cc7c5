"""What streaming costs a solver, and how well a cae learns from two live solvers. Prints two tables.

    python3 bench/online.py

Every solver and trainer has one thread. The cost is measured with a trainer at work beside the solver, so it needs two
quiet cores. Its last two columns are over the uncoupled step. The cae from files gets the same snapshots and steps, and
both are measured on a third flow.
"""

from __future__ import annotations

import argparse
import itertools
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

FIELDS = ["--fields", "u,v,w", "--periodic", "xyz", "--threads", 1, "--no-report"]
TRAINERS = {"cae": [], "slow": ["--model", "unet", "--width", 48, "--crop", 32, "--batch", 1]}
INTERVAL = 0.5


@contextmanager
def running(*words: object) -> Iterator[subprocess.Popen[str]]:
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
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


def account_in(log: str) -> str:
    return str(re.findall(r"Stream: +(\d.*)", log)[0])


def measure_cost(whorl: Path, solver: Path, folder: Path, size: int, pace: str, args: argparse.Namespace) -> None:
    snapshots = max(4, round(args.snapshots * (32 / size) ** 4))  # so that each grid takes about as long
    room = 8 * 3 * 4 * size**3 / 2**20
    training = ["--online", "--first-samples", 2, "--reservoir", room, "--steps", 10**8, *TRAINERS[pace]]
    flow = ["--size", size, "--threads", 1]
    many = ["--spin-up", 0, "--snapshots", snapshots + 1, "--interval", INTERVAL]
    file = ["--out", folder / "flow.h5", "--overwrite"]
    per_step: dict[str, list[float]] = {"alone": [], "stream": [], "file": []}
    shares = []
    with running(whorl, "train", *FIELDS, *training, "--network-only", "--out", folder / f"{pace}{size}") as trainer:
        stream = ["--stream", address_of(trainer)]
        program.run(solver, *flow, *stream, "--spin-up", 0, "--snapshots", 2)
        ways = {
            "alone": ["--spin-up", snapshots * INTERVAL, "--snapshots", 1, *file],
            "stream": [*many, *stream],
            "file": [*many, *file],
        }
        for _ in range(args.repeats):
            for way, words in ways.items():
                start = time.perf_counter()
                log = program.run(solver, *flow, *words).stderr
                seconds = time.perf_counter() - start
                per_step[way].append(seconds / int(re.findall(r"step (\d+)", log)[-1]))
                shares += [float(sending) / seconds for sending in re.findall(r"Sent .* in ([\d.]+) s", log)]
        trainer.terminate()
        came, lost = re.findall(r"\d+", account_in(log_of(trainer)))[:2]
    alone, streaming, writing = (min(times) for times in per_step.values())
    print(
        f"| {size}³ | {pace} | {lost} of {came} | {statistics.median(shares):.2%} | {1e3 * alone:.2f} ms "
        f"| {streaming / alone:.3f} | {writing / alone:.3f} |",
        flush=True,
    )


def compare_learning(whorl: Path, solver: Path, folder: Path, snapshots: int, steps: int) -> None:
    flow = [solver, "--size", 32, "--spin-up", 5, "--threads", 1]
    training = [whorl, "train", *FIELDS, "--network-only", "--steps", steps, "--batch", 1, "--augment", "roll"]
    pace = ["--reuse", max(1, steps / (2 * snapshots) * 1.1), "--patience", 5]
    with running(*training, "--online", *pace, "--out", folder / "online") as trainer:
        stream = ["--snapshots", snapshots, "--stream", address_of(trainer)]
        with running(*flow, *stream, "--seed", 1) as first, running(*flow, *stream, "--seed", 2) as second:
            log_of(first)
            log_of(second)
        account = account_in(log_of(trainer))

    for seed, count in [(1, snapshots), (2, snapshots), (3, 20)]:
        program.run(solver, *flow[1:], "--snapshots", count, "--seed", seed, "--out", folder / f"{seed}.h5")
    files = [folder / "1.h5", folder / "2.h5"]
    program.run(whorl, *training[1:], "--data", *files, "--validation", 0.01, "--out", folder / "files")
    program.run(
        whorl, "train", *FIELDS, "--network-only", "--data", *files, "--steps", 0, "--out", folder / "untrained"
    )
    print(f"\n{account}\n\n| Trained | VRMSE on a third flow |\n|---|---|")
    for run in ["online", "files", "untrained"]:
        error = json.loads(program.run(whorl, "eval", folder / run, "--data", folder / "3.h5", "--json").stdout)
        print(f"| {run} | {error['vrmse']:.4f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", default=[32, 64], nargs="*", type=int, help="for the cost; default: 32 64")
    parser.add_argument("--repeats", default=3, type=int, help="default: 3")
    parser.add_argument("--snapshots", default=100, type=int, help="of each 32³ run; default: 100")
    parser.add_argument("--steps", default=2000, type=int, help="0 leaves out the learning; default: 2000")
    program.add_program_flag(parser)
    args = parser.parse_args()
    solver = args.program.with_name("whorl-les")
    with tempfile.TemporaryDirectory() as folder:
        print("| Grid | Trainer | Lost unseen | Time in sending | A step, uncoupled | Streaming | To a file |")
        print("|---|---|---|---|---|---|---|")
        for size, pace in itertools.product(args.sizes, TRAINERS):
            measure_cost(args.program, solver, Path(folder), size, pace, args)
        if args.steps > 0:
            compare_learning(args.program, solver, Path(folder), args.snapshots, args.steps)


if __name__ == "__main__":
    main()

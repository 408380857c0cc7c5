"""variance-sgd beside SGD with momentum and Adam: steps to a fixed held-out error.

    python3 bench/optimizers.py data/jet --steps 2000 --batch 4 --fields u,v --axes tyx

The folder holds train.h5, and test.h5 unless --validation is given. Other flags go to `whorl train`. Rates are
constant, and tuned with a seed of their own. The error to reach is the least that SGD reaches in half of --steps
with that seed.
"""

from __future__ import annotations

import argparse
import functools
import json
import math
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import program

# Each optimiser, with the learning rate from which its search starts.
OPTIMIZERS = {
    "sgd": 0.16,
    "variance-sgd": 0.32,
    "variance-sgd --micro-batch 1": 0.32,
    "adam": 0.002,
}
TUNING_SEED = 0
SEEDS = [1, 2, 3]

Curve = list[tuple[int, float]]


@dataclass(frozen=True)
class Study:
    program: Path
    flags: tuple[object, ...]

    def metrics(self, *words: object) -> list[dict[str, Any]]:
        """Trains, and returns the run's metrics, which are empty if it diverges."""
        with tempfile.TemporaryDirectory() as run:
            if not program.trains(self.program, *self.flags, *words, "--out", run):
                return []
            return [json.loads(line) for line in Path(run, "metrics.jsonl").read_text().splitlines()]

    def curve(self, optimizer: str, rate: float, seed: int) -> Curve:
        """The held-out r.m.s. error, in standard deviations, by step."""
        lines = self.metrics("--optimizer", *optimizer.split(), "--lr", rate, "--seed", seed)
        return [(line["step"], math.sqrt(line["val_loss"])) for line in lines if "val_loss" in line]


def steps_to(target: float, curve: Curve) -> float:
    """Returns the step at which the curve reaches `target`, interpolated between two measurements."""
    before = (0, math.inf)
    for step, error in curve:
        if error <= target:
            return step - (step - before[0]) * (target - error) / (before[1] - error)
        before = (step, error)
    return math.inf


def least_error(curve: Curve, steps: float = math.inf) -> float:
    return min((error for step, error in curve if step <= steps), default=math.inf)


def best_rate(rate: float, badness: Callable[[float], tuple[float, ...]]) -> float:
    """Doubles or halves the learning rate until neither change is an improvement."""
    for _ in range(12):
        better = min([rate, rate / 2, rate * 2], key=badness)
        if better == rate and badness(rate)[-1] < math.inf:
            break
        rate = rate / 2 if better == rate else better
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", default=2000, type=int, help="default: 2000")
    program.add_program_flag(parser)
    args, flags = parser.parse_known_args()
    shared = ("--data", args.folder / "train.h5", "--no-report", "--loss", "mse", "--schedule", "constant", *flags)
    held_out = () if "--validation" in flags else ("--val-data", args.folder / "test.h5")
    curve = functools.cache(Study(args.program, (*shared, *held_out, "--steps", args.steps)).curve)

    def halfway(rate: float) -> tuple[float]:
        return (least_error(curve("sgd", rate, TUNING_SEED), args.steps / 2),)

    (target,) = halfway(best_rate(OPTIMIZERS["sgd"], halfway))

    def badness(optimizer: str, rate: float) -> tuple[float, float]:
        tuning = curve(optimizer, rate, TUNING_SEED)
        return steps_to(target, tuning), least_error(tuning)

    print(f"| `--optimizer` | Rate | Steps to {target:.4f}, by seed | Least error, mean |\n|---|--:|--:|--:|")
    for optimizer, first in OPTIMIZERS.items():
        rate = best_rate(first, functools.partial(badness, optimizer))
        curves = [curve(optimizer, rate, seed) for seed in SEEDS]
        steps = ", ".join(f"{steps_to(target, one):.0f}".replace("inf", "never") for one in curves)
        print(f"| `{optimizer}` | {rate:g} | {steps} | {statistics.mean(map(least_error, curves)):.4f} |", flush=True)


if __name__ == "__main__":
    main()

"""Trains a real model with `whorl train`, with and without a student's kernels."""

from __future__ import annotations

import json
import math
import struct
from collections import Counter
from pathlib import Path

from . import process
from .catalog import Training
from .checks import sealed_environment
from .results import Result
from .submission import Submission

STEPS = 4
TOLERANCES = {"fp32": 1e-3, "bf16": 3e-2}
RECIPE = (
    f"--axes ncyx --model ai4hpc --device cuda --steps {STEPS} --batch 2 --validation 0 --log-every 1 --profile "
    "--optimizer sgd --lr 0.02 --schedule constant --warmup 0"
)


class TrainingError(Exception):
    pass


def write_waves(path: Path) -> None:
    """Two samples of three channels, as NumPy would save them."""
    shape = (2, 3, 8, 12)
    header = str({"descr": "<f4", "fortran_order": False, "shape": shape}).ljust(117) + "\n"
    values = [math.sin(0.5 * (i % 12) + 0.7 * (i // 12)) + 0.3 * math.cos(1.3 * i) for i in range(math.prod(shape))]
    path.write_bytes(b"\x93NUMPY\1\0" + struct.pack(f"<H118s{len(values)}f", len(header), header.encode(), *values))


def train(submission: Submission, run: Path, precision: str, variants: list[str], limits: process.Limits) -> None:
    write_waves(submission.folder / "waves.npy")
    command = [submission.kit.program("whorl"), "train", "--data", "waves.npy", "--out", run.name, *RECIPE.split()]
    command += ["--precision", precision, *(["--variant", *variants] if variants else [])]
    environment = sealed_environment(submission, submission.library if variants else None)
    ending = process.run(command, submission.folder, environment, limits)
    if ending.status != 0 or not (run / "model.safetensors").exists():
        why = "It failed." if ending.status > 0 else ending.explain()
        shown = ["  " + line for line in ending.output.splitlines()[-6:]]
        raise TrainingError(
            "\n".join([f"In `whorl train`, with {'your' if variants else 'its own'} rows: {why}", *shown])
        )


def losses_of(run: Path) -> list[float]:
    rows = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [math.nan if row["loss"] is None else row["loss"] for row in rows if "loss" in row]


def calls_in(run: Path) -> Counter[tuple[str, str]]:
    """By kernel and variant, as the run's own profile has them."""
    events = json.loads((run / "profile.trace.json").read_text())["traceEvents"]
    return Counter((event["name"], event["args"]["variant"]) for event in events if event.get("cat") == "kernel")


def check_training(submission: Submission, check: Training, limits: process.Limits) -> Result:
    theirs, mine = submission.folder / f"whorl-{check.precision}", submission.folder / check.key
    try:
        if not (theirs / "model.safetensors").exists():
            train(submission, theirs, check.precision, [], limits)
        train(submission, mine, check.precision, ["=".join(row) for row in check.rows], limits)
    except TrainingError as error:
        return Result(check, 0, str(error))

    calls = calls_in(mine)
    for kernel, variant in check.rows:
        if not calls[kernel, variant]:
            return Result(check, 0, f"Training never ran your row of {kernel}. Does it support the model's shapes?")
    losses, expected = losses_of(mine), losses_of(theirs)
    for step in range(STEPS):
        if not math.isclose(losses[step], expected[step], rel_tol=TOLERANCES[check.precision]):
            found = f"At step {step + 1} the loss is {losses[step]:.6g}"
            return Result(check, 0, f"{found}, but {expected[step]:.6g} with Whorl's own kernels.")
    ran = " and ".join(f"your {kernel} {calls[kernel, variant]} times" for kernel, variant in check.rows)
    fell = f"The loss went from {losses[0]:.5g} to {losses[-1]:.5g}; with Whorl's kernels, to {expected[-1]:.5g}."
    return Result(check, 1, f"In {STEPS} steps of the ai4hpc model, `whorl train` ran {ran}. {fell}")

"""Compares `whorl train` on the GPU, tuned and captured as a graph, with the same run on the CPU."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence

from .job import FailedError, Host, Job, run_concurrently, sharing_the_gpu

# The largest relative difference between any step's loss and the CPU's.
TOLERANCES = {"fp32": 0.01, "bf16": 0.05, "auto": 0.05}
# This run's model starts with an error so small that bf16 would add a tenth to it, so `auto` must change to fp32.
SMOOTH = "cae-smooth"


def flags_of(run: str, periodic: str) -> list[str]:
    return {
        "cae": ["--model", "cae"],
        "cae-periodic": ["--model", "cae", "--periodic", periodic],
        "unet": ["--model", "unet", "--task", "next-step"],
        SMOOTH: ["--model", "cae", "--ratio", "2", "--augment", "none", "--lr", "1e-5"],
    }[run]


def tolerances_of(run: str, host: Host) -> dict[str, float]:
    """Returns the tolerance of each precision in which the GPU trains."""
    if run == SMOOTH:
        return {"auto": TOLERANCES["fp32"]}
    return TOLERANCES if host.has_bfloat16 else {"fp32": TOLERANCES["fp32"]}


async def data_flags(run: str, job: Job) -> Sequence[object]:
    host = job.host
    if run == SMOOTH:
        flow, flags = host.scratch / "smooth.h5", ["--size", 16, "--viscosity", 0.3]
    elif host.data:
        return host.data
    else:
        flow, flags = host.scratch / "flow.h5", ["--size", 8 if host.emulated else 32]
    if not flow.exists():
        await job.run([host.programs / "whorl-les", "--out", flow, *flags, "--snapshots", 20, "--spin-up", 2])
    return ["--data", flow]


def largest_difference(losses: Sequence[float], expected: Sequence[float]) -> float:
    if len(losses) != len(expected) or not all(map(math.isfinite, losses)):
        return math.inf
    return max(abs(ours - theirs) / theirs for ours, theirs in zip(losses, expected))


async def check(run: str, job: Job) -> str:
    host = job.host
    steps = 4 if host.emulated else 60
    # Adam's first steps follow the gradient's sign, so at the full rate they would magnify any rounding.
    flags = [*await data_flags(run, job), *flags_of(run, host.periodic), "--steps", steps, "--warmup", steps // 2]
    flags += [
        "--batch",
        2,
        "--log-every",
        1,
        "--no-report",
        "--network-only",
        "--overwrite",
        "--threads",
        max(1, host.cores // 2),
    ]
    tolerances = tolerances_of(run, host)
    losses = job.record["losses"] = {}
    rounded_steps = job.record["steps_in_bf16"] = {}

    async def train(device: str, precision: str) -> None:
        name = f"{device} {precision}"
        out = host.scratch / f"{run}-{device}-{precision}"
        command = [host.programs / "whorl", "train", *flags, "--device", device, "--precision", precision, "--out", out]
        try:
            await job.run(command, host.tuning(f"{run}-{device}"))
        except FailedError as reason:
            raise FailedError(f"on {name}, {reason}") from None
        lines = [*map(json.loads, (out / "metrics.jsonl").read_text().splitlines())]
        rounded_steps[name] = sum("loss" in line and line.get("precision") == "bf16" for line in lines)
        if precision == "auto" and host.has_bfloat16 and not any("rounding" in line for line in lines):
            job.note("faults", "auto never measured the rounding of bf16")
        losses[name] = [float(line[key]) for line in lines for key in ("loss", "val_loss") if key in line]

    async def train_on_gpu() -> None:
        await sharing_the_gpu(host, (train("cuda", precision) for precision in tolerances if precision != "auto"))
        if "auto" in tolerances:
            await train("cuda", "auto")  # last, since it would otherwise tune both precisions again

    await run_concurrently([train("cpu", "fp32"), train_on_gpu()])
    if run == SMOOTH and rounded_steps["cuda auto"] > 0:
        job.note("faults", "auto did not change to fp32 at the first step")

    differences = []
    for precision, tolerance in tolerances.items():
        difference = largest_difference(losses[f"cuda {precision}"], losses["cpu fp32"])
        differences.append(f"{difference:.1e} in {precision}")
        if difference > tolerance:
            job.note("faults", f"{precision} may differ from the CPU by {tolerance:g} at most")
    return f"the losses differ from the CPU's by up to {', '.join(differences)}"

"""Times each model's step beside PyTorch's, and each kernel and variant in it. Emulated times are discarded."""

from __future__ import annotations

import json

from .job import ROOT, FailedError, Host, Job, NotRunError
from .results import Json

# Each model's batch shape, and a shape that is small enough for the emulator.
SHAPES = {
    "cae": ((8, 3, 96, 96, 96), (1, 3, 8, 8, 8)),
    "unet": ((8, 3, 96, 96, 96), (1, 3, 4, 4, 8)),
    "ai4hpc": ((89, 3, 248, 192), (2, 3, 16, 16)),
    "aeflow": ((1, 3, 128, 128, 128), (1, 1, 8, 8, 8)),
    "ai4hpc-3d": ((8, 3, 96, 96, 96), (1, 3, 8, 8, 8)),
}
# A GPU with less memory takes a quarter of each batch.
AMPLE_BYTES = 30 << 30


def workload(host: Host, model: str, periodic: bool) -> list[str]:
    samples, *sizes = SHAPES[model][host.emulated]
    if host.gpu["memory_bytes"] < AMPLE_BYTES and not host.emulated:
        samples = max(1, samples // 4)
    return ["--shape", ",".join(map(str, [samples, *sizes])), *["--periodic", "xyz"] * periodic]


def keep_tuner_times(job: Job, log: str) -> None:
    """Records each variant's seconds for each call in the tuner's log, or why the variant has no time."""
    for line in log.splitlines():
        call, variant, outcome = line.split("\t", 2)
        trials = job.record.setdefault("trials", {}).setdefault(call, {})
        try:
            seconds = float(outcome)
            trials[variant] = "agrees" if job.host.emulated else seconds
        except ValueError:
            trials[variant] = outcome


async def bench(job: Job, command: list[str], model: str, periodic: bool = False) -> Json:
    host = job.host
    log = host.scratch / f"{job.item.name}.tsv"
    flags = ["--model", model, *workload(host, model, periodic), "--device", "cuda"]
    flags += ["--precision", "bf16" if host.has_bfloat16 else "fp32"]
    try:
        return await job.whorl(
            "bench", *command, *flags, environment={**host.tuning(model), "WHORL_TUNE_LOG": str(log)}
        )
    finally:
        if log.exists():
            keep_tuner_times(job, log.read_text())


async def beside_pytorch(model: str, job: Job, periodic: bool = False, compiled: bool = False) -> str:
    host, record = job.host, job.record
    timings = ["--steps", "1"] * host.emulated
    if "whorl" not in record:
        record["whorl"] = await bench(job, ["step", *timings], model, periodic)
        if host.emulated:
            del record["whorl"]["step_ms"]
        job.results.save()
    ours = record["whorl"]
    alone = "Whorl ran" if host.emulated else f"{ours['step_ms']:.2f} ms"

    flags = [*workload(host, model, periodic), *timings, *["--stages", json.dumps(ours["stages"])] * (model == "cae")]
    if not host.emulated:
        flags += ["--device", "cuda", *["--bf16"] * host.has_bfloat16, *["--compile"] * compiled]
    try:
        theirs = json.loads(await job.run([host.python, "-B", ROOT / "bench/time_step.py", model, *flags]))
    except FailedError as reason:
        if "No module named 'torch'" in str(reason):
            raise NotRunError(f"{alone}, but {host.python} has no PyTorch") from None
        raise FailedError(f"{alone}, but in PyTorch {reason}") from None
    if host.emulated:
        return "both ran; emulated times mean nothing"
    record["pytorch"] = theirs
    speed, memory = theirs["step_ms"] / ours["step_ms"], ours["peak_bytes"] / theirs["peak_bytes"]
    peer = f"PyTorch {'with' if compiled else 'without'} torch.compile"
    return f"{alone}: {speed:.2f}x the speed of {peer}, in {memory:.2f}x its memory"


async def kernels(model: str, job: Job) -> str:
    report = job.record["report"] = await bench(job, ["kernels", "--every-variant"], model)
    if job.host.emulated:
        return f"{report['launches']} launches, not timed"
    total = f"{report['launches']} launches in {report['seconds'] * 1e3:.2f} ms"
    large = [kernel for kernel in report["kernels"] if kernel["flops"] == 0 and kernel["bytes"] > 1e8]
    if not large:
        return total
    share = sum(k["bytes"] for k in large) / sum(k["seconds"] for k in large) / report["copy_bytes_per_second"]
    return f"{total}; large memory-bound kernels at {share:.0%} of a copy's bandwidth"

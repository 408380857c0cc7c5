"""What compare.py measures. A shared machine's speed drifts, so the two sides of a ratio take turns."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, median
from typing import Any, NamedTuple

Json = dict[str, Any]


class Machine(NamedTuple):
    programs: Path
    device: str
    threads: int
    rounds: int

    def run(self, *command: object) -> str:
        environment = {**os.environ, "OMP_NUM_THREADS": str(self.threads), "MKL_NUM_THREADS": str(self.threads)}
        words = [str(word) for word in command]
        done = subprocess.run(words, capture_output=True, text=True, env=environment, check=False)
        if done.returncode != 0:
            raise SystemExit(f"{' '.join(words)} failed:\n{done.stderr}")
        return done.stdout

    def whorl(self, *arguments: object) -> str:
        precision = "bf16" if self.device == "cuda" else "fp32"
        return self.run(
            self.programs / "whorl",
            *arguments,
            "--device",
            self.device,
            "--precision",
            precision,
            "--threads",
            self.threads,
        )

    def whorl_step(self, model: str, shape: str, *flags: object) -> Json:
        step: Json = json.loads(self.whorl("bench", "step", "--model", model, "--shape", shape, "--json", *flags))
        return step

    def pytorch_step(self, like: Json) -> Json:
        flags = [like["model"], "--shape", ",".join(map(str, like["shape"])), "--device", self.device]
        flags += ["--stages", json.dumps(like["stages"])]
        flags += ["--bf16", "--compile"] * (self.device == "cuda")
        step: Json = json.loads(self.run(sys.executable, Path(__file__).with_name("time_step.py"), *flags))
        return step


def medians(steps: list[Json]) -> Json:
    figures = {key: median(step[key] for step in steps) for key in ("step_ms", "peak_bytes")}
    return {**figures, "rounds_ms": [step["step_ms"] for step in steps]}


def beside_pytorch(machine: Machine, model: str, shape: str) -> Json:
    ours, theirs = [], []
    for _ in range(machine.rounds):
        ours.append(machine.whorl_step(model, shape))
        theirs.append(machine.pytorch_step(like=ours[-1]))
    whorl, pytorch = medians(ours), {**medians(theirs), "version": theirs[0]["torch"]}
    return {
        "model": model,
        "shape": shape,
        "whorl": whorl,
        "pytorch": pytorch,
        "speed_ratio": pytorch["step_ms"] / whorl["step_ms"],
        "memory_ratio": whorl["peak_bytes"] / pytorch["peak_bytes"],
    }


def with_one_thread(machine: Machine, model: str, shape: str) -> Json:
    """The control is a one-thread process on each core at once: what the machine allows with nothing shared."""
    alone = machine._replace(threads=1)

    def step_ms(side: Machine) -> float:
        return float(side.whorl_step(model, shape, "--steps", 3)["step_ms"])

    def side_by_side_ms() -> float:
        with ThreadPoolExecutor(machine.threads) as pool:
            return mean(pool.map(step_ms, [alone] * machine.threads)) / machine.threads

    rounds = [[step_ms(alone), step_ms(machine), side_by_side_ms()] for _ in range(3 * machine.rounds)]
    one, every, apart = map(median, zip(*rounds))
    ratios = {"ratio": one / every, "control_ratio": one / apart}
    return {"model": model, "shape": shape, "one_ms": one, "all_ms": every, "rounds_ms": rounds, **ratios}


def training_ms(machine: Machine, file: Path, model: str, batch: int, edge: int, steps: int) -> float:
    """The mean step after the first few, with reading, shuffling, normalising and logging."""
    run = file.with_name("run")
    flags = f"--model {model} --batch {batch} --crop {edge},{edge},{edge} --steps {steps} --validation 0 --log-every 10"
    machine.whorl("train", "--data", file, "--out", run, "--overwrite", "--no-report", *flags.split())
    _, first, *_, last = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return float(1e3 * (last["seconds"] - first["seconds"]) / (last["step"] - first["step"]))


def on_a_file(machine: Machine) -> list[Json]:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "flow.h5")
        machine.run(machine.programs / "whorl-les", "--out", file, "--size", 48, "--snapshots", 8)
        for model, batch, edge, steps in [("ai4hpc-3d", 2, 48, 40), ("aeflow", 1, 32, 30), ("cae", 4, 48, 100)]:
            shape = f"{batch},3,{edge},{edge},{edge}"
            rounds = [
                [training_ms(machine, file, model, batch, edge, steps), machine.whorl_step(model, shape)["step_ms"]]
                for _ in range(3 * machine.rounds)
            ]
            train, bench = map(median, zip(*rounds))
            results.append(
                {
                    "model": model,
                    "shape": shape,
                    "train_ms": train,
                    "bench_ms": bench,
                    "rounds_ms": rounds,
                    "ratio": train / bench,
                }
            )
    return results


def kernels(machine: Machine) -> Json:
    program = machine.programs / "whorl-kernel-bench"
    # Google Benchmark wants a unit after the time from version 1.8 on, and refuses one before.
    unit = "s" if "<float>s" in machine.run(program, "--help") else ""
    flags = [f"--benchmark_min_time=0.05{unit}", "--benchmark_format=json"]
    report: Json = json.loads(machine.run(program, *flags, *["--cuda", "--bf16"] * (machine.device == "cuda")))
    return report

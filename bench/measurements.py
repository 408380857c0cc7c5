"""compare.py's measurements. A shared machine's speed drifts, so the two sides of a ratio are timed alternately."""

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


class RefusedError(SystemExit):
    """A program ended with status 2, as for a flag that this machine cannot follow."""


class Step(NamedTuple):
    model: str
    shape: str
    periodic: str = ""

    def flags(self) -> list[str]:
        return ["--shape", self.shape, *["--periodic", self.periodic] * bool(self.periodic)]


class Machine(NamedTuple):
    programs: Path
    device: str
    threads: int
    rounds: int
    precision: str

    def run(self, *command: object) -> str:
        environment = {**os.environ, "OMP_NUM_THREADS": str(self.threads), "MKL_NUM_THREADS": str(self.threads)}
        words = [str(word) for word in command]
        done = subprocess.run(words, capture_output=True, text=True, env=environment, check=False)
        if done.returncode != 0:
            raise (RefusedError if done.returncode == 2 else SystemExit)(f"{' '.join(words)} failed:\n{done.stderr}")
        return done.stdout

    def whorl(self, *arguments: object) -> str:
        flags = ["--device", self.device, "--precision", self.precision, "--threads", self.threads]
        return self.run(self.programs / "whorl", *arguments, *flags)

    def whorl_step(self, step: Step, *flags: object) -> Json:
        result: Json = json.loads(self.whorl("bench", "step", "--model", step.model, *step.flags(), "--json", *flags))
        return result

    def pytorch_step(self, step: Step, like: Json) -> Json:
        """`like` is Whorl's result, which has the model's sizes."""
        flags = [step.model, *step.flags(), "--device", self.device]
        flags += [
            word
            for key in ("stages", "layers", "options")
            if like.get(key)
            for word in (f"--{key}", json.dumps(like[key]))
        ]
        flags += ["--bf16"] * (self.precision == "bf16") + ["--compile"] * (self.device == "cuda")
        result: Json = json.loads(self.run(sys.executable, Path(__file__).with_name("time_step.py"), *flags))
        return result

    def has_bf16(self) -> bool:
        try:
            self._replace(precision="bf16").whorl_step(Step("cae", "1,1,16,16"), "--steps", 1)
        except RefusedError:
            return False
        return True


def medians(steps: list[Json]) -> Json:
    figures = {key: median(step[key] for step in steps) for key in ("step_ms", "peak_bytes")}
    return {**figures, "rounds_ms": [step["step_ms"] for step in steps]}


def beside_pytorch(machine: Machine, step: Step, precisions: list[str]) -> list[Json]:
    """Returns a result per precision, against PyTorch both in that precision and in its own fastest."""
    ours: dict[str, list[Json]] = {precision: [] for precision in precisions}
    theirs: dict[str, list[Json]] = {precision: [] for precision in precisions}
    for _ in range(machine.rounds):
        for precision in precisions:
            side = machine._replace(precision=precision)
            ours[precision].append(side.whorl_step(step))
            theirs[precision].append(side.pytorch_step(step, like=ours[precision][-1]))

    best_ms = min(medians(rounds)["step_ms"] for rounds in theirs.values())
    results = []
    for precision in precisions:
        whorl, pytorch = medians(ours[precision]), medians(theirs[precision])
        results.append(
            {
                **step._asdict(),
                "precision": precision,
                "whorl": whorl,
                "pytorch": {**pytorch, "version": theirs[precision][0]["torch"]},
                "speed_ratio": pytorch["step_ms"] / whorl["step_ms"],
                "speed_ratio_to_best": best_ms / whorl["step_ms"],
                "memory_ratio": whorl["peak_bytes"] / pytorch["peak_bytes"],
            }
        )
    return results


def with_one_thread(machine: Machine, step: Step) -> Json:
    """Compares all threads with one. The control, a one-thread process on every core, shows the best scaling."""
    alone = machine._replace(threads=1)

    def step_ms(side: Machine) -> float:
        return float(side.whorl_step(step, "--steps", 3)["step_ms"])

    def side_by_side_ms() -> float:
        with ThreadPoolExecutor(machine.threads) as pool:
            return mean(pool.map(step_ms, [alone] * machine.threads)) / machine.threads

    rounds = [[step_ms(alone), step_ms(machine), side_by_side_ms()] for _ in range(3 * machine.rounds)]
    one, every, apart = map(median, zip(*rounds))
    ratios = {"ratio": one / every, "control_ratio": one / apart}
    return {**step._asdict(), "one_ms": one, "all_ms": every, "rounds_ms": rounds, **ratios}


def training_ms(machine: Machine, file: Path, model: str, batch: int, edge: int, steps: int) -> float:
    """The mean step after the first few, with reading, shuffling, normalising and logging."""
    run = file.with_name("run")
    flags = f"--model {model} --batch {batch} --crop {edge},{edge},{edge} --steps {steps} --validation 0 --log-every 10"
    machine.whorl("train", "--data", file, "--out", run, "--overwrite", "--no-report", "--network-only", *flags.split())
    _, first, *_, last = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return float(1e3 * (last["seconds"] - first["seconds"]) / (last["step"] - first["step"]))


def on_a_file(machine: Machine) -> list[Json]:
    results = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "flow.h5")
        machine.run(machine.programs / "whorl-les", "--out", file, "--size", 48, "--snapshots", 8)
        for model, batch, edge, steps in [("ai4hpc-3d", 2, 48, 40), ("aeflow", 1, 32, 30), ("cae", 4, 48, 100)]:
            shape = f"{batch},3,{edge},{edge},{edge}"
            step = Step(model, shape)
            rounds = [
                [training_ms(machine, file, model, batch, edge, steps), machine.whorl_step(step)["step_ms"]]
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

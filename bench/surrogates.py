"""The surrogates on held-out data. Prints a row of a table for each run.

    python bench/surrogates.py data/jet data/wake

The first folder has train.h5 and test.h5, and the second re60.nc to re140.nc, from apps/examples/wake.py.
It also simulates two flows with `whorl-les`. The regression's targets are each plane's mean square vorticity,
and its largest vorticity.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import program
from rollouts import shedding_errors, turbulence_errors, vrmse

MODELS = ["unet", "fno", "convnext", "vit"]
TRAINED_REYNOLDS = [60, 80, 120, 140]
WAKE_STEPS, LES_STEPS = 150, 500


@dataclass
class Bench:
    whorl: Path
    folder: Path
    jet: Path
    wake: Path

    def __post_init__(self) -> None:
        for seed, part in enumerate(["train", "test"], 1):
            shutil.copyfile(self.jet / f"{part}.h5", self.folder / f"jet-{part}.h5")
            with h5py.File(self.folder / f"jet-{part}.h5", "a") as file:
                vorticity = np.gradient(file["v"][...], axis=2) - np.gradient(file["u"][...], axis=1)
                file["enstrophy"] = (vorticity**2).mean((1, 2))
                file["peak"] = np.abs(vorticity).max((1, 2))
            flags = ["--size", 32, "--interval", 0.1, "--snapshots", LES_STEPS + 1, "--seed", seed]
            program.run(self.whorl.with_name("whorl-les"), *flags, "--out", self.folder / f"les-{part}.h5")

    def train(self, data: str, seconds: float, flags: str, out: str = "run") -> None:
        files, reading = {
            "wake": ([self.wake / f"re{value}.nc" for value in TRAINED_REYNOLDS], "--fields p,u,v --mask-invalid"),
            "les": ([self.folder / "les-train.h5"], "--periodic xyz --symmetric xyz"),
            "jet": ([self.folder / "jet-train.h5"], "--fields u,v --axes tyx"),
        }[data]
        words = [*reading.split(), *flags.split(), "--time-budget", seconds, "--no-report", "--overwrite"]
        program.run(self.whorl, "train", "--data", *files, *words, "--out", self.folder / out)

    def evaluate(self, data: str) -> Any:
        test = self.folder / f"{data}-test.h5"
        return json.loads(program.run(self.whorl, "eval", self.folder / "run", "--data", test, "--json").stdout)

    def predict(self, test: Path, steps: int, every: int = 1) -> None:
        words = ["--rollout", steps, "--every", every, "--overwrite", "--out", self.folder / "rollout.h5"]
        program.run(self.whorl, "predict", self.folder / "run", "--data", test, *words)

    def rollout(self, test: Path, steps: int, judge: Callable[[np.ndarray, np.ndarray], str]) -> str:
        try:
            self.predict(test, steps)
        except SystemExit as failure:
            if found := re.search(r"blows up: .*?at step (\d+)", str(failure)):
                return f"blows up at step {found[1]}"
            raise
        fields = ["--fields", "p,u,v", "--mask-invalid"] if test.suffix == ".nc" else []
        program.run(self.whorl, "convert", "--data", test, *fields, "--overwrite", "--out", self.folder / "truth.h5")
        with h5py.File(self.folder / "rollout.h5") as predicted, h5py.File(self.folder / "truth.h5") as truth:
            return judge(predicted["fields"][...], truth["fields"][1 : steps + 1])

    def judge_wake(self) -> str:
        def judge(predicted: np.ndarray, truth: np.ndarray) -> str:
            errors, (frequency, amplitude) = vrmse(predicted, truth), shedding_errors(predicted, truth)
            return f"VRMSE {errors.mean():.3f} (last {errors[-1]:.3f}), f {frequency:+.2%}, amplitude {amplitude:+.1%}"

        return self.rollout(self.wake / "re100.nc", WAKE_STEPS, judge)

    def judge_les(self) -> str:
        def judge(predicted: np.ndarray, truth: np.ndarray) -> str:
            energy, shells = turbulence_errors(predicted[-100::5], truth[::10])
            first, worst = vrmse(predicted[:50], truth[:50]), max(shells, key=abs)
            return f"VRMSE {first[0]:.3f}, after 50 steps {first[-1]:.2f}, energy {energy:+.0%}, shell {worst:+.0%}"

        return self.rollout(self.folder / "les-test.h5", LES_STEPS, judge)

    def judge_jet(self) -> str:
        found = self.evaluate("jet")
        return f"{found['vrmse'] / found['persistence']['vrmse']:.3f} of persistence's error"

    def step_times(self) -> str:
        """Returns the time that `predict` takes for each further step on the wake, and with each frame written."""

        def seconds(steps: int, every: int) -> float:
            start = time.perf_counter()
            self.predict(self.wake / "re100.nc", steps, every)
            return time.perf_counter() - start

        alone, written, setup = (min(seconds(*call) for _ in range(5)) for call in [(1000, 1000), (1000, 1), (1, 1)])
        return f"{alone - setup:.3f} ms | {written - setup:.3f} ms"


WAKE = "--task next-step --parameters Re"
LES = "--task next-step --divergence-free --nudge-spectrum 0.1"
JET = "--task next-step --history 4"


def wake(bench: Bench) -> None:
    bench.train("wake", 300, WAKE)
    print(f"| wake | {bench.judge_wake()} | {bench.step_times()} |", flush=True)


def latent(bench: Bench) -> None:
    bench.train("wake", 150, "--latent-size 12", out="coder")
    bench.train("wake", 150, f"{WAKE} --latent-of {bench.folder / 'coder'}")
    print(f"| wake, in a latent | {bench.judge_wake()} | {bench.step_times()} |", flush=True)


def les(bench: Bench) -> None:
    bench.train("les", 300, LES)
    print(f"| les | {bench.judge_les()} |", flush=True)


def models(bench: Bench) -> None:
    for model in MODELS:
        cells = []
        for data, flags in {"wake": WAKE, "les": LES, "jet": JET}.items():
            bench.train(data, 60, f"{flags} --model {model}")
            cells.append(getattr(bench, f"judge_{data}")())
        print(f"| `{model}` | {' | '.join(cells)} |", flush=True)


def tasks(bench: Bench) -> None:
    for data, task, baseline in [
        ("jet", "defilter", "filtered"),
        ("les", "defilter", "filtered"),
        ("jet", "regress --targets enstrophy", "mean"),
        ("jet", "regress --targets peak", "mean"),
    ]:
        bench.train(data, 60, f"--task {task}")
        found = bench.evaluate(data)
        print(f"| {data} | `{task}` | {found['vrmse']:.3f} | {baseline} {found[baseline]['vrmse']:.3f} |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in [wake, latent, les, models, tasks]}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jet", type=Path)
    parser.add_argument("wake", type=Path)
    parser.add_argument("--only", nargs="+", default=list(parts), choices=parts, help="leave the other parts out")
    program.add_program_flag(parser)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(args.program, Path(folder), args.jet, args.wake)
        for name in args.only:
            parts[name](bench)


if __name__ == "__main__":
    main()

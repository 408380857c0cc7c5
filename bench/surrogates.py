"""Each surrogate task after a minute of training, beside its baselines on held-out data. Prints a table.

    python bench/surrogates.py data/jet

It also simulates two flows with `whorl-les`. The regression's target is each plane's mean square vorticity.
"""

from __future__ import annotations

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import h5py
import numpy as np
import program

BASELINES = ["persistence", "mean_field", "filtered", "mean"]
JET = ["--fields", "u,v", "--axes", "tyx"]
LES = ["--periodic", "xyz", "--symmetric", "xyz"]
CASES = [
    ("jet", JET, "next-step --history 4"),
    ("les", LES, "next-step --history 2"),
    ("les", LES, "next-step --history 2 --unroll 4"),
    ("jet", JET, "defilter"),
    ("les", LES, "defilter"),
    ("jet", JET, "regress --targets enstrophy"),
]


def copy_with_enstrophy(source: Path, copy: Path) -> None:
    shutil.copyfile(source, copy)
    with h5py.File(copy, "a") as file:
        vorticity = np.gradient(file["v"][...], axis=2) - np.gradient(file["u"][...], axis=1)
        file["enstrophy"] = (vorticity**2).mean((1, 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jet", type=Path, help="a folder with train.h5 and test.h5")
    parser.add_argument("--seconds", default="60", help="of each training; default: 60")
    parser.add_argument("--only", default="", metavar="TASK", help="leave the other tasks out")
    program.add_program_flag(parser)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for seed, part, snapshots in [(1, "train", 160), (2, "test", 60)]:
            copy_with_enstrophy(args.jet / f"{part}.h5", folder / f"jet-{part}.h5")
            flags = ["--size", 32, "--interval", 0.1, "--snapshots", snapshots, "--seed", seed]
            program.run(args.program.with_name("whorl-les"), *flags, "--out", folder / f"les-{part}.h5")

        print("| Data | `--task` | Model | Baselines |\n|---|---|--:|---|")
        for data, reading, task in (case for case in CASES if case[2].startswith(args.only)):
            run = folder / "run"
            words = [*reading, "--task", *task.split(), "--time-budget", args.seconds, "--no-report", "--overwrite"]
            program.run(args.program, "train", "--data", folder / f"{data}-train.h5", *words, "--out", run)
            rollout = ["--rollout", 50] if task.startswith("next-step") else []
            done = program.run(args.program, "eval", run, "--data", folder / f"{data}-test.h5", *rollout, "--json")
            found = json.loads(done.stdout)
            others = ", ".join(f"{key} {found[key]['vrmse']:.3f}" for key in BASELINES if key in found)
            print(f"| {data} | `{task}` | {found['vrmse']:.3f} | {others} |", flush=True)
            for lead in [10, 50] if rollout else []:
                model, *rest = (found["rollout"][key][lead - 1] for key in ["model", *BASELINES[:2]])
                others = ", ".join(f"{key} {error:.3f}" for key, error in zip(BASELINES, rest, strict=False))
                print(f"| | after {lead} steps | {'overflows' if model is None else f'{model:.3f}'} | {others} |")


if __name__ == "__main__":
    main()

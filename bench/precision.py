"""Held-out error after training in each precision. Prints a table.

    python bench/precision.py data/jet --program build/emulated/bin/whorl

The folder holds train.h5 and test.h5, with planes of u and v. fp32 trains on the CPU, and the others on a GPU, for
which an emulated one will do.
"""

from __future__ import annotations

import argparse
import json
import re
import tempfile
from pathlib import Path

import h5py
import numpy as np
import program

DEVICES = {"fp32": "cpu", "bf16": "cuda", "auto": "cuda"}


def write_waves(folder: Path, noise: float) -> Path:
    """Planes of 16 x 16, each a random sum of four Fourier modes. A model can fit them more finely than bf16 rounds."""
    y, x = np.indices((16, 16)) * np.pi / 8
    modes = np.stack([np.sin(x), np.cos(y), np.sin(x + y), np.cos(2 * x - y)]) / np.sqrt(2)
    random = np.random.default_rng(0)
    folder.mkdir()
    for name, count in {"train.h5": 80, "test.h5": 20}.items():
        with h5py.File(folder / name, "w") as file:
            waves = np.tensordot(random.normal(size=(count, 4)), modes, 1)
            file["u"] = waves + noise * random.normal(size=waves.shape)
    return folder


def row(whorl: Path, data: Path, flags: str, run: Path) -> str:
    errors = []
    for precision, device in DEVICES.items():
        words = [*flags.split(), "--steps", 300, "--precision", precision, "--device", device, "--no-report"]
        words += ["--network-only", "--out", run, "--overwrite"]
        log = program.run(whorl, "train", "--data", data / "train.h5", *words).stderr
        evaluation = program.run(whorl, "eval", run, "--data", data / "test.h5", "--device", "cpu", "--json")
        errors.append(f"{json.loads(evaluation.stdout)['vrmse']:.4f}")
    change = re.search(r"From step (\d+) on, training is in fp32", log)  # `auto` trained last
    return " | ".join([*errors, change[1] if change else "Never"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jet", type=Path)
    program.add_program_flag(parser)
    args = parser.parse_args()
    waves, jet = "--fields u --axes nyx --ratio 4 --batch 4 --periodic xy", "--fields u,v --axes tyx --batch 2"
    with tempfile.TemporaryDirectory() as folder:
        print("| Data | `fp32` | `bf16` | `auto` | `auto` is in fp32 from step |\n|---|--:|--:|--:|--:|")
        for name, data, flags in [
            ("Waves at 4:1", write_waves(Path(folder, "clean"), 0), waves),
            ("The same with 0.3% noise", write_waves(Path(folder, "noisy"), 0.003), waves),
            ("jet at 4:1", args.jet, f"{jet} --ratio 4"),
            ("jet at 16:1", args.jet, f"{jet} --ratio 16"),
        ]:
            print(f"| {name} | {row(args.program, data, flags, Path(folder, 'run'))} |", flush=True)


if __name__ == "__main__":
    main()

"""Times a step of each example of a user's own model beside its PyTorch twin, in turn, on the CPU.

python bench/examples.py build/release/bin
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import h5py
import numpy as np
import torch
from twins import TWINS

STEPS = 40


def whorls_seconds(programs: Path, example: str, folder: Path) -> float:
    """By its log, which includes reading the batches."""
    out = tempfile.mkdtemp(dir=folder)
    words = ["flow.h5", out, str(STEPS)]
    if example in ("vae", "transformer"):
        flags = f"--steps {STEPS} --batch 8 --optimizer sgd --momentum 0 --device cpu --precision fp32 --log-every 10"
        words = ["train", "--data", "flow.h5", "--model", example, *flags.split(), "--no-report", "--out", out]
    subprocess.run([programs.resolve() / example, *words], cwd=folder, check=True, capture_output=True)
    lines = map(json.loads, (Path(out) / "metrics.jsonl").read_text().splitlines())
    seconds: dict[int, float] = {line["step"]: line["seconds"] for line in lines}
    return (seconds[STEPS] - seconds[10]) / (STEPS - 10)


def pytorchs_seconds(example: str, fields: torch.Tensor, layout: torch.memory_format) -> float:
    model, step = TWINS[example](fields.shape, *((64, 2, 16) if example == "transformer" else ()))
    for weights in model.parameters():
        if weights.dim() == 4:
            weights.data = weights.data.contiguous(memory_format=layout)
    inputs = fields.contiguous(memory_format=layout), torch.full((8,), 100.0), torch.randn(8, 2)
    times = []
    for _ in range(12):
        start = time.perf_counter()
        step(*inputs)
        times.append(time.perf_counter() - start)
    return median(times[3:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path)
    parser.add_argument("--shape", default=[2, 64, 128], type=int, nargs=3, help="channels, height and width")
    parser.add_argument("--rounds", default=3, type=int)
    args = parser.parse_args()
    fields = np.random.default_rng(0).normal(size=(8, *args.shape)).astype("f4")
    print("| Example | Whorl (ms) | PyTorch (ms) | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        with h5py.File(Path(name) / "flow.h5", "w") as file:
            file["fields"], file["Re"] = fields, np.full(8, 100.0)
            file["fields"].attrs["axes"] = "ncyx"
        for example in TWINS:
            ours, theirs = [], []
            for _ in range(args.rounds):
                ours.append(whorls_seconds(args.programs, example, Path(name)))
                layouts = (torch.contiguous_format, torch.channels_last)
                theirs.append(min(pytorchs_seconds(example, torch.tensor(fields), layout) for layout in layouts))
            whorl, pytorch = median(ours), median(theirs)
            print(f"| `{example}` | {1e3 * whorl:.1f} | {1e3 * pytorch:.1f} | {pytorch / whorl:.1f}x |", flush=True)


if __name__ == "__main__":
    main()

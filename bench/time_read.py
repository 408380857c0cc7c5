"""Times a PyTorch DataLoader at its best worker count. The flags are those of `whorl bench read`.

    python time_read.py --data flow.h5 --fields u,v,w --axes tzyx --batch 8 --crop 32,32,32

Each batch is shuffled, cropped, stacked and normalised, as Whorl's are. Each worker keeps its files open, and starting
the workers is not timed. Files are read by their usual library: netCDF4 for .nc, zarr for .zarr, a NumPy memory map for
raw ones, and otherwise h5py.
"""

from __future__ import annotations

import argparse
import json
import os
import random
import time
from pathlib import Path
from typing import Any

import h5py
import netCDF4
import numpy as np
import torch
import zarr
from torch.utils.data import DataLoader, Dataset, RandomSampler


def open_arrays(path: Path, args: argparse.Namespace) -> list[Any]:
    if args.raw_shape:
        return [np.memmap(path, args.raw_type, "r", shape=tuple(args.raw_shape))]
    if path.suffix == ".nc":
        file = netCDF4.Dataset(path)
        file.set_auto_mask(False)  # which is faster, although Whorl does look for fill values
    else:
        file = zarr.open_group(path, mode="r") if path.suffix == ".zarr" else h5py.File(path)
    return [file[name] for name in args.fields.split(",")]


class Samples(Dataset):
    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.crop = args, args.crop
        self.axis = min(args.axes.find(letter) for letter in "tn" if letter in args.axes)
        self.samples: list[tuple[Path, int]] = []
        self.files: dict[Path, list[Any]] = {}
        for path in args.data:
            self.samples += [(path, index) for index in range(open_arrays(path, args)[0].shape[self.axis])]

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, number: int) -> torch.Tensor:
        path, index = self.samples[number]
        if path not in self.files:
            self.files[path] = open_arrays(path, self.args)
        arrays = self.files[path]
        sizes = [size for axis, size in enumerate(arrays[0].shape) if axis != self.axis]
        starts = [(random.randint(0, size - edge), edge) for size, edge in zip(sizes, self.crop or sizes)]
        box: list[slice | int] = [slice(start, start + edge) for start, edge in starts]
        box.insert(self.axis, index)
        return torch.from_numpy(np.stack([array[tuple(box)] for array in arrays], dtype="f4")).sub_(0.5).div_(2)


def samples_per_second(args: argparse.Namespace, workers: int) -> float:
    data = Samples(args)
    sampler = RandomSampler(data, num_samples=len(data) * args.epochs)
    loader = DataLoader(data, args.batch, sampler=sampler, num_workers=workers, persistent_workers=workers > 0)
    next(iter(loader))
    samples, start = 0, time.perf_counter()
    for batch in loader:
        samples += len(batch)
        if time.perf_counter() - start > args.seconds:
            break
    return samples / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, type=Path, nargs="+")
    parser.add_argument("--fields", required=True)
    parser.add_argument("--axes", required=True, help="with one sample axis")
    parser.add_argument("--batch", required=True, type=int)
    for flag in ("--crop", "--raw-shape"):
        parser.add_argument(flag, type=lambda text: [int(n) for n in text.split(",")])
    parser.add_argument("--raw-type", default="<f4")
    parser.add_argument("--epochs", default=1, type=int)
    parser.add_argument("--seconds", default=5, type=float)
    parser.add_argument("--threads", default=len(os.sched_getaffinity(0)), type=int)
    args = parser.parse_args()
    counts = sorted({0, args.threads // 2, args.threads, 2 * args.threads})
    rates = {workers: samples_per_second(args, workers) for workers in counts}
    best = max(rates, key=rates.__getitem__)
    print(json.dumps({"samples_per_second": rates[best], "workers": best, "by_workers": rates}))


if __name__ == "__main__":
    main()

"""compare.py's measurements of the reader. Their files take about 3 GB in the temporary folder."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import h5py
import netCDF4
import numpy as np
import zarr
from measurements import Json, Machine

GZIP = {"compression": "gzip", "shuffle": True}


def write_flow(path: Path, shape: tuple[int, ...], **storage: Any) -> Path:
    """Correlated noise at full precision, which compresses as little as turbulence does."""
    frame = np.random.default_rng(0).normal(size=shape[-3:]).cumsum(-1).astype("f4")
    with h5py.File(path, "w") as file:
        for name in "uvw":
            array = file.create_dataset(name, shape, "f4", **storage)
            depth = array.chunks[0] if array.chunks else 1
            if len(shape) == 3:
                array[...] = frame
                continue
            for t in range(0, shape[0], depth):
                array[t : t + depth] = frame * (1 + np.arange(t, t + depth)[:, None, None, None] / 7)
    return path


def beside_a_data_loader(machine: Machine, name: str, files: list[Path], flags: str) -> Json:
    fields = "u" if "--raw-shape" in flags else "u,v,w"
    common = ["--data", *files, "--fields", fields, "--seconds", 2, "--threads", machine.threads, *flags.split()]
    ours, theirs = [], []
    for _ in range(machine.rounds):
        ours.append(json.loads(machine.run(machine.programs / "whorl", "bench", "read", "--json", *common)))
        theirs.append(json.loads(machine.run(sys.executable, Path(__file__).with_name("time_read.py"), *common)))
    whorl, pytorch = (median(run["samples_per_second"] for run in side) for side in (ours, theirs))
    rate = median(run["bytes_per_second"] for run in ours)
    return {
        "name": name,
        "flags": flags,
        "whorl": whorl,
        "pytorch": pytorch,
        "bytes_per_second": rate,
        "ratio": whorl / pytorch,
        "rounds": [ours, theirs],
    }


def write_copy(source: Path, path: Path, **storage: Any) -> Path:
    """Copies the fields of an HDF5 file into a NetCDF file or a Zarr store, or its u into a raw file."""
    with h5py.File(source) as fields:
        if path.suffix == ".bin":
            fields["u"][...].astype(storage["dtype"]).tofile(path)
        elif path.suffix == ".zarr":
            store = zarr.open_group(path, mode="w", zarr_format=storage.pop("version"))
            for name in "uvw":
                store.create_array(name, data=fields[name][...], **storage)
        else:
            with netCDF4.Dataset(path, "w", format=storage.pop("kind")) as file:
                for letter, size in zip("tzyx", (None, *fields["u"].shape[1:])):
                    file.createDimension(letter, size)
                for name in "uvw":
                    file.createVariable(name, "f4", tuple("tzyx"), **storage)
                for name in "uvw":
                    file[name][:] = fields[name][...]
    return path


def formats(machine: Machine, source: Path) -> list[Json]:
    """Each format beside its usual Python reader, in whole volumes and in crops."""
    chunks, raw = (1, 32, 32, 32), " --raw-shape 160,64,64,64 --raw-type "
    blosc = {"id": "blosc", "cname": "lz4"}
    copies: list[tuple[str, str, Json, str]] = [
        ("Raw, float32", "u.bin", {"dtype": "<f4"}, raw + "f4"),
        ("Raw, big-endian float64", "u.bin", {"dtype": ">f8"}, raw + ">f8"),
        ("Classic NetCDF", "flow.nc", {"kind": "NETCDF3_64BIT_OFFSET"}, ""),
        ("NetCDF-4, unfiltered chunks", "flow.nc", {"kind": "NETCDF4"}, ""),
        ("Zarr 2, Blosc", "flow.zarr", {"version": 2, "chunks": chunks, "compressors": blosc}, ""),
        ("Zarr 3, zstd", "flow.zarr", {"version": 3, "chunks": chunks}, ""),
        ("Zarr 3, zstd in shards", "flow.zarr", {"version": 3, "chunks": chunks, "shards": (8, 64, 64, 64)}, ""),
    ]
    results = []
    for name, file, storage, flags in copies:
        path = write_copy(source, source.with_name(file), **storage)
        os.sync()
        whole, crops = (
            beside_a_data_loader(machine, name, [path], f"--axes tzyx --batch 8 --epochs 999{flags}{crop}")
            for crop in ("", " --crop 32,32,32")
        )
        results.append({"name": name, "whole": whole, "crops": crops})
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return results


def beside_plain_read(machine: Machine, name: str, file: Path, *flags: str) -> Json:
    command = [machine.programs / "whorl", "bench", "read", "--json", "--data", file, "--axes", "tzyx", "--batch", 8]
    runs = [json.loads(machine.run(*command, "--threads", machine.threads, *flags)) for _ in range(3 * machine.rounds)]
    whorl, plain = (median(run[key] for run in runs) for key in ("bytes_per_second", "plain_read_bytes_per_second"))
    return {"name": name, "whorl": whorl, "plain": plain, "ratio": whorl / plain}


def time_and_memory(*command: object) -> Json:
    """Allows at most 256 open files. Peak memory is read from /proc, as rusage would include the parent's."""
    words = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "sh", *map(str, command)]
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
                peak = 1024 * int(found[1])
            time.sleep(0.002)
    if child.returncode != 0:
        raise SystemExit(f"{' '.join(words[4:])} failed")
    return {"seconds": time.perf_counter() - start, "peak_bytes": peak}


def train(machine: Machine, data: Path, flags: str, run: Path) -> Json:
    common = ["--out", run, "--overwrite", "--device", "cpu", "--network-only"]
    return time_and_memory(machine.programs / "whorl", "train", "--data", data, *common, *flags.split())


def growth(machine: Machine, folder: Path) -> list[Json]:
    results = []
    flags = "--axes tzyx --batch 4 --crop 32 --steps 300"
    for frames in (64, 640):
        for name, storage in [("contiguous", {}), ("LZF", {"compression": "lzf", "chunks": (1, 32, 32, 32)})]:
            file = write_flow(folder / "sized.h5", (frames, 64, 64, 64), **storage)
            results.append(
                {
                    "name": f"{frames * 3 * 64**3 * 4 / 1e6:,.0f} MB, {name}, 300 steps",
                    **train(machine, file, flags, folder / "run"),
                }
            )
    (folder / "sized.h5").unlink()

    one = write_flow(folder / "one.h5", (16, 16, 16)).read_bytes()
    for count in (1_000, 10_000):
        (folder / "many").mkdir(exist_ok=True)
        for number in range(count):
            (folder / f"many/t{number}.h5").write_bytes(one)
            with h5py.File(folder / f"many/t{number}.h5", "r+") as snapshot:
                snapshot.attrs["time"] = 0.5 * number
        measured = train(machine, folder / "many", "--axes zyx --steps 1", folder / f"run-{count}")
        results.append({"name": f"{count:,} files, 1 step", **measured})
    measured = train(machine, folder / "many", "--axes zyx --steps 1", folder / "run-10000")
    results.append({"name": "The same again, with the index", **measured})

    for count in (300, 3_000):
        with netCDF4.Dataset(folder / "wide.nc", "w") as wide:
            for letter in "tyx":
                wide.createDimension(letter, 16)
            for number in range(count):
                name = "".join("abcdefghij"[int(digit)] for digit in str(number))
                wide.createVariable(name, "f4", tuple("tyx"))[...] = np.arange(16)
        measured = time_and_memory(machine.programs / "whorl", "inspect", "--data", folder / "wide.nc")
        results.append({"name": f"`inspect` of {count:,} NetCDF variables", **measured})
    return results


def reader(machine: Machine) -> Json:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Each file is several times the cache, so that chunks are decoded anew in each epoch.
        plain = write_flow(folder / "plain.h5", (160, 64, 64, 64))
        packed = write_flow(folder / "gzip.h5", (160, 64, 64, 64), chunks=(1, 32, 32, 32), **GZIP)
        spanning = write_flow(folder / "spanning.h5", (160, 64, 64, 64), chunks=(10, 16, 16, 32), **GZIP)
        boxes = [write_flow(folder / f"box{depth}.h5", (depth, 98, 192)) for depth in (250, 500, 750)]
        os.sync()  # or the system would write them out beside the timings
        cases = [
            ("gzip, whole volumes", [packed], "--axes tzyx --batch 8 --epochs 9"),
            ("gzip, random crops", [packed], "--axes tzyx --batch 8 --epochs 99 --crop 32,32,32"),
            ("gzip, chunks over 10 times", [spanning], "--axes tzyx --batch 8 --epochs 9"),
            ("contiguous, random crops", [plain], "--axes tzyx --batch 8 --epochs 999 --crop 32,32,32"),
            ("`znx` planes of boxes", boxes, "--axes znx --batch 16 --epochs 99 --crop 250,192"),
        ]
        results = {
            "loader": [beside_a_data_loader(machine, *case) for case in cases],
            "formats": formats(machine, plain),
            "plain": [
                beside_plain_read(machine, "From the system's cache", plain, "--epochs", "4"),
                beside_plain_read(machine, "From the disk", plain, "--cold"),
            ],
        }
        for file in (plain, packed, spanning, *boxes):
            file.unlink()
        return {**results, "growth": growth(machine, folder)}

"""Ratio and speed of `encode --max-error` beside ZFP and SZ3, on one thread. Prints a table.

    python3 bench/compression.py run data/jet/test.h5 --fields u,v --axes tyx

The peers get each channel as one array, time included, in memory. Whorl's time is that of the whole command, with its
files, less that of `whorl --version`; its ratio counts the whole file but not the model. ZFP keeps well within the
tolerance it is given, so it gets the largest with which it meets the bound.
"""

from __future__ import annotations

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, Callable, NamedTuple

import h5py
import numpy as np
import program
import pysz
import zfpy

Array = Any


class Result(NamedTuple):
    size: int
    encode_seconds: float
    decode_seconds: float
    restored: Array


def timed(work: Callable[[], Any], rounds: int = 5) -> tuple[Any, float]:
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return result, median(times)


def largest_error(restored: Array, fields: Array) -> float:
    return float(np.abs(restored.astype("f8") - fields).max())


def by_channel(fields: Array, compress: Callable[[Array], Any], restore: Callable[[Any, Array], Array]) -> Result:
    channels = [np.ascontiguousarray(fields[:, c].squeeze()) for c in range(fields.shape[1])]
    streams, encoding = timed(lambda: [compress(channel) for channel in channels])
    restored, decoding = timed(lambda: [restore(stream, channel) for stream, channel in zip(streams, channels)])
    joined = np.stack([channel.reshape(fields[:, 0].shape) for channel in restored], 1)
    return Result(sum(map(len, streams)), encoding, decoding, joined)


def with_zfp(fields: Array, bound: float) -> Result:
    tolerance = 64 * bound
    while True:
        compress = partial(zfpy.compress_numpy, tolerance=tolerance)
        result = by_channel(fields, compress, lambda stream, _: zfpy.decompress_numpy(stream))
        if largest_error(result.restored, fields) <= bound or tolerance <= bound:
            return result
        tolerance /= 2


def with_sz3(fields: Array, bound: float) -> Result:
    def compress(channel: Array) -> Any:
        settings = pysz.szConfig()
        settings.errorBoundMode = pysz.szErrorBoundMode.ABS
        settings.absErrorBound = bound
        return pysz.sz.compress(channel, settings)[0]

    return by_channel(fields, compress, lambda stream, like: pysz.sz.decompress(stream, like.dtype, like.shape)[0])


def read(path: Path) -> Array:
    with h5py.File(path) as file:
        return file["fields"][...]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--bounds", nargs="+", type=float, default=[0.25, 0.062, 0.01, 0.001])
    program.add_program_flag(parser)
    args, flags = parser.parse_known_args()
    whorl = partial(program.run, args.program)

    titles = [f"{title}: Whorl | ZFP | SZ3" for title in ("Ratio", "Encode, MB/s", "Decode, MB/s")]
    print("| Bound |", " | ".join(titles), "| Latent |")
    print("|---:" * 10 + "|---|")
    with tempfile.TemporaryDirectory() as scratch:
        plain, coded, back = (Path(scratch, name) for name in ("plain.h5", "coded.h5", "back.h5"))
        whorl("convert", "--data", args.data, *flags, "--out", plain)
        fields = read(plain)
        _, start_up = timed(partial(whorl, "--version"))
        for bound in args.bounds:
            common = ["--threads", 1, "--device", "cpu", "--overwrite"]
            encode = ["encode", args.run, "--data", args.data, *flags, "--max-error", bound, "--no-embed-model"]
            done, encoding = timed(partial(whorl, *encode, "--out", coded, *common))
            _, decoding = timed(partial(whorl, "decode", args.run, coded, "--out", back, *common))
            ours = Result(coded.stat().st_size, encoding - start_up, decoding - start_up, read(back))
            results = [ours, with_zfp(fields, bound), with_sz3(fields, bound)]
            if largest_error(ours.restored, fields) > bound:
                raise SystemExit(f"Whorl broke the bound of {bound}.")
            cells = [f"{fields.nbytes / result.size:.1f}" for result in results]
            cells += [f"{fields.nbytes / result.encode_seconds / 1e6:.3g}" for result in results]
            cells += [f"{fields.nbytes / result.decode_seconds / 1e6:.3g}" for result in results]
            print(
                f"| {bound} |",
                " | ".join(cells),
                "| left out |" if "left out" in done.stderr else "| used |",
                flush=True,
            )
    model_bytes = (args.run / "model.safetensors").stat().st_size
    print(f"\nThe model takes {model_bytes / 1e3:.0f} kB, and the fields {fields.nbytes / 1e3:.0f} kB.")


if __name__ == "__main__":
    main()

"""What the Python package costs beside the library. It needs the package and xarray to be installed.

    python bench/python_package.py

It times `model.encode` beside `whorl_encode`, and one frame of an archive of 1 GB of fields beside all of it.
"""

from __future__ import annotations

import ctypes
import functools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray

import whorl


class CArray(ctypes.Structure):
    """whorl_array"""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int),
        ("axes", ctypes.c_char_p),
        ("shape", ctypes.c_int64 * 6),
        ("order", ctypes.c_int),
        ("strides", ctypes.c_int64 * 6),
    )

    @classmethod
    def of(cls, array: np.ndarray) -> CArray:
        return cls(array.ctypes.data, array.itemsize, b"nc" + b"zyx"[5 - array.ndim :], (*array.shape,))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def smooth_fields(*shape: int) -> np.ndarray:
    return np.random.default_rng(1).standard_normal(shape, np.float32).cumsum(-1).cumsum(-2)


def encoding(folder: Path) -> None:
    library = ctypes.CDLL(str(next(Path(whorl.__file__).parent.glob("lib/libwhorl.so*"))))
    for shape in [(1, 2, 60, 114), (64, 2, 60, 114), (8, 3, 48, 48, 48)]:
        fields = smooth_fields(*shape)
        model = whorl.train(
            data=fields, steps=0, network_only=True, no_report=True, overwrite=True, out=folder / "run", quiet=True
        )
        latent, handle = model.encode(fields), ctypes.c_void_p()
        library.whorl_load(bytes(model.path), b"cpu", None, 0, ctypes.byref(handle))
        in_c = functools.partial(library.whorl_encode, handle, *(ctypes.byref(CArray.of(a)) for a in (fields, latent)))
        if in_c() != 0:
            raise SystemExit("whorl_encode failed.")
        pairs = [(seconds(functools.partial(model.encode, fields)), seconds(in_c)) for _ in range(101)]
        ours, theirs = map(statistics.median, zip(*pairs))
        print(f"| {shape} | {1e3 * ours:.2f} ms | {1e3 * theirs:.2f} ms | {ours / theirs:.2f} |")


def indexing(folder: Path) -> None:
    whorl.encode(data=smooth_fields(1024, 1, 512, 512), max_relative_error=1e-3, out=folder / "archive.h5", quiet=True)
    (field,) = xarray.open_dataset(folder / "archive.h5", engine="whorl", cache=False).data_vars.values()
    one = statistics.median(seconds(field[frame].load) for frame in range(100, 1000, 200))
    whole = seconds(field.load)
    print(f"One frame takes {one:.3f} s and all {whole:.1f} s, which is {one / whole:.2%}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        encoding(Path(name))
        indexing(Path(name))

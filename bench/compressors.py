"""Runs SZ3, SPERR and ZFP at their best. Bytes are the coded streams alone, and speeds are for one pass in memory."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import process_time
from typing import Any

import h5py
import hdf5plugin
import numpy as np
from pysz import sz, szAlgorithm, szConfig, szErrorBoundMode

PYSZ = ["INTERP_LORENZO", "INTERP", "LORENZO_REG"]


@dataclass(frozen=True)
class Result:
    bytes: int
    ratio: float
    max_error: float
    vrmse: float
    encode_mb_s: float
    decode_mb_s: float


def round_trip(coder: str, array: np.ndarray, tolerance: float) -> tuple[np.ndarray, int, float, float]:
    """Gives the decoded values, the bytes, and the CPU seconds to encode and to decode."""
    if coder in PYSZ:
        config = szConfig()
        config.errorBoundMode, config.absErrorBound = szErrorBoundMode.ABS, tolerance
        config.cmprAlgo = getattr(szAlgorithm, coder)
        start, (stream, _), middle = process_time(), sz.compress(array, config), process_time()
        return sz.decompress(stream, np.float32, array.shape)[0], stream.size, middle - start, process_time() - middle
    setting: dict[str, Any] = {"absolute": tolerance}
    if coder == "sperr-psnr":  # here the tolerance is a root mean square error
        setting = {"peak_signal_to_noise_ratio": max(20 * np.log10(float(np.ptp(array)) / tolerance), 1)}
    if coder == "zfp":
        plugin: Any = hdf5plugin.Zfp(accuracy=tolerance)
    else:
        plugin = hdf5plugin.SZ3(**setting) if coder == "sz3" else hdf5plugin.Sperr(**setting, swap=True)
    with h5py.File(io.BytesIO(), "w", rdcc_nbytes=0) as file:  # no cache, so every access runs the filter
        data = file.create_dataset("a", array.shape, "f4", chunks=array.shape, compression=plugin)
        start, _, middle = process_time(), data.write_direct(array), process_time()
        return data[()], data.id.get_storage_size(), middle - start, process_time() - middle


def measure(samples: np.ndarray, coder: str, stacked: bool, tolerances: np.ndarray) -> Result:
    """Codes each field as one array, or each field of each sample alone. Tolerances are (N, C)."""
    decoded, totals = np.empty(samples.shape), np.zeros(3)
    for part in [np.s_[:, c] for c in range(samples.shape[1])] if stacked else np.ndindex(samples.shape[:2]):
        decoded[part], *costs = round_trip(coder, samples[part].copy(), float(tolerances[part].mean()))
        totals += costs
    error, space, raw = decoded - samples, tuple(range(2, samples.ndim)), samples.nbytes
    vrmse = float(np.sqrt((error**2).mean(space) / samples.var(space, "f8")).mean())
    size, encode, decode = totals.tolist()
    return Result(int(size), raw / size, float(abs(error).max()), vrmse, raw / 1e6 / encode, raw / 1e6 / decode)


def best(samples: np.ndarray, peers: dict[str, list[str]], run: Callable[[str, bool], Result]) -> dict[str, Result]:
    if samples.dtype != np.float32 or samples.ndim not in (4, 5) or not np.isfinite(samples).all():
        raise ValueError("samples must be finite float32 of shape (N, C, y, x) or (N, C, z, y, x)")
    stackings = [False, True] if samples.ndim == 4 else [False]
    return {peer: min((run(c, s) for c in peers[peer] for s in stackings), key=lambda r: r.bytes) for peer in peers}


def bounded(samples: np.ndarray, bounds: Sequence[float]) -> dict[str, Result]:
    """Each peer's fewest bytes with an absolute error bound for each field."""
    tolerances = np.broadcast_to(bounds, samples.shape[:2])
    return best(
        samples,
        {"SZ3": ["sz3", *PYSZ], "SPERR": ["sperr"]},
        lambda coder, stacked: measure(samples, coder, stacked, tolerances),
    )


def at_vrmse(samples: np.ndarray, target: float, *, with_zfp: bool = False) -> dict[str, Result]:
    """Each peer's fewest bytes at or under the target. SZ3's PSNR mode only picks a bound, so it is left out."""
    spread = samples.std(tuple(range(2, samples.ndim)), "f8")
    if not spread.all():
        raise ValueError("a field of one sample is constant, so it has no VRMSE")

    def bisect(coder: str, stacked: bool) -> Result:
        power, trials = 0.0, []
        for halving in range(10):
            trials.append(measure(samples, coder, stacked, spread * target * 2**power))
            power += (4 if trials[-1].vrmse <= target else -4) / 2**halving
        return min((trial for trial in trials if trial.vrmse <= target), key=lambda r: r.bytes)

    peers = {"SZ3": ["sz3", *PYSZ], "SPERR": ["sperr", "sperr-psnr"]}
    return best(samples, peers | ({"ZFP": ["zfp"]} if with_zfp else {}), bisect)

"""Takes arrays from NumPy and DLPack, and copies one only if the library cannot read it in place."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from whorl._library import InputError, core

CUDA_DEVICES = {2, 13}  # DLPack's numbers for device memory and managed memory


def is_on_gpu(array: Any) -> bool:
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in CUDA_DEVICES


def without_gradient(array: Any) -> Any:
    """A PyTorch tensor cannot be exported with its graph, and NumPy lacks its narrow types."""
    if not hasattr(array, "detach"):
        return array
    return array.detach().float() if array.is_floating_point() and array.element_size() < 4 else array.detach()


def as_numpy(array: Any) -> np.ndarray:
    """Returns an array of real numbers in the host's memory. Masked cells become NaN."""
    if is_on_gpu(array):
        raise InputError("This array is on a GPU. Only a model's encode, decode and predict take it there.")
    array = without_gradient(array)
    if np.ma.is_masked(array):
        array = array.astype(np.result_type(array, np.float32)).filled(np.nan)
    try:
        values = np.from_dlpack(array) if hasattr(array, "__dlpack__") and not hasattr(array, "__array__") else array
        values = np.asarray(values)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"This {type(array).__name__} cannot be read as an array: {error}") from error
    if values.dtype.kind not in "biuf" and not np.can_cast(values.dtype, np.float32):
        raise InputError(f"The array must hold real numbers, not {values.dtype}.")
    return values


def lies_apart(values: np.ndarray) -> bool:
    """Whether each axis steps forwards, past all that the faster axes span."""
    span = values.itemsize
    for stride, length in sorted(pair for pair in zip(values.strides, values.shape, strict=True) if pair[1] > 1):
        if stride < span:
            return False
        span += stride * (length - 1)
    return all(stride % values.itemsize == 0 for stride in values.strides)


def readable(array: Any) -> Any:
    """Returns the array in a form that a model reads."""
    if is_on_gpu(array):
        return without_gradient(array)
    values = as_numpy(array)
    kind = np.dtype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)
    is_ready = values.dtype == kind and values.flags.aligned and lies_apart(values)
    return values if is_ready else np.array(values, kind, order="C")


def shape_of(array: Any) -> tuple[int, ...]:
    return tuple(core.shape_of(array))


def like(given: Any, result: Any) -> Any:
    """Returns a result on a GPU as an array of the library that the input came from."""
    if hasattr(given, "__array_namespace__") and is_on_gpu(given):
        return given.__array_namespace__().from_dlpack(result)
    library = sys.modules.get(type(given).__module__.partition(".")[0]) if is_on_gpu(given) else None
    return library.from_dlpack(result) if library and hasattr(library, "from_dlpack") else result

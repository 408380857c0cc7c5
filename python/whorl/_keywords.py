"""Turns keywords into the words that the library parses, and arrays into files that it reads."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from whorl._arrays import as_numpy
from whorl._library import InputError

DATA_KEYWORDS = ["data", "val_data"]


def word_for(name: str, value: Any) -> str:
    if isinstance(value, (bool, np.bool_)):
        return str(bool(value)).lower()
    if isinstance(value, (str, bytes, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, (float, np.floating)):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, (int, np.integer)):
        return str(value)
    raise InputError(f"`{name}` cannot be a {type(value).__name__}.")


def as_range(part: Any) -> str:
    if not isinstance(part, slice):
        return "..." if part is Ellipsis else str(part)
    ends = [part.start, part.stop, *[part.step] * (part.step is not None)]
    return ":".join("" if end is None else str(end) for end in ends)


def words_for(name: str, value: Any) -> list[str]:
    if name in {"slice", "samples"} and isinstance(value, (slice, tuple)):
        return [",".join(map(as_range, value if isinstance(value, tuple) else [value]))]
    if isinstance(value, Mapping):
        return [f"{key}={word_for(name, item)}" for key, item in value.items()]
    is_list = isinstance(value, Iterable) and not isinstance(value, (str, bytes)) and getattr(value, "ndim", 1) > 0
    return [word_for(name, item) for item in (value if is_list else [value[()] if hasattr(value, "ndim") else value])]


def is_in_memory(data: Any) -> bool:
    return any(hasattr(data, member) for member in ("__array__", "__dlpack__", "to_netcdf"))


def is_array(data: Any) -> bool:
    return is_in_memory(data) and not hasattr(data, "to_netcdf")


def write_to_file(data: Any, folder: Path) -> Path:
    if is_array(data):
        np.save(folder / "fields.npy", as_numpy(data))
        return folder / "fields.npy"
    try:
        dataset = data if hasattr(data, "data_vars") else data.to_dataset(name=data.name or "fields")
        # An encoding could pack the values, or describe their shape in another file. Times keep their units.
        units = {
            name: {key: own.encoding[key] for key in ("units", "calendar") if key in own.encoding}
            for name, own in dataset.variables.items()
        }
        dataset.drop_encoding().to_netcdf(folder / "data.nc", engine="h5netcdf", encoding=units)
    except (TypeError, ValueError) as error:
        raise InputError(f"This {type(data).__name__} cannot be stored as NetCDF: {error}") from error
    return folder / "data.nc"


@contextmanager
def as_words(
    options: Mapping[str, Any], on_root: Callable[[Callable[[], str]], str] = lambda make: make()
) -> Iterator[dict[str, list[str]]]:
    """Gives the words of each option that is not None. Arrays become temporary files, which `on_root` makes once."""
    given = {name: value for name, value in options.items() if value is not None}
    # The output's folder is likelier than /tmp to have room, and to be seen by all ranks.
    place = Path(word_for("out", given["out"])).expanduser().absolute().parent if "out" in given else None
    if len({is_array(given[name]) for name in DATA_KEYWORDS if name in given}) > 1:
        raise InputError("`data` and `val_data` must both be arrays, or neither, since an array names no fields.")
    with ExitStack() as stack:
        for name in [name for name in DATA_KEYWORDS if is_in_memory(given.get(name))]:

            def store(data: Any = given[name]) -> str:
                folder = tempfile.mkdtemp(prefix=".whorl-", dir=place if place and place.is_dir() else None)
                stack.callback(shutil.rmtree, folder, ignore_errors=True)
                return str(write_to_file(data, Path(folder)))

            if is_array(given[name]) and "axes" not in given:
                if not 3 <= (rank := as_numpy(given[name]).ndim) <= 5:
                    raise InputError(f"`{name}` has {rank} axes. Give (N, C, space...), or name them with `axes`.")
                given["axes"] = "tc" + "zyx"[5 - rank :]
            if is_array(given[name]):
                given.setdefault("fields", "fields")
            given[name] = on_root(store)
        yield {name: words_for(name, value) for name, value in given.items()}

"""The variables of an archive, which are decoded as they are indexed."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from whorl._library import InputError, core

SPACE_LETTERS = "zyx"


def stamp_of(path: str) -> tuple[int, ...]:
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. For a folder of archives, give open_mfdataset a glob.")
    status = Path(path).stat()
    return status.st_size, status.st_mtime_ns


@functools.lru_cache(maxsize=4)
def _opened(path: str, run: str, stamp: tuple[int, ...]) -> core.Archive:
    """Each process keeps a few archives open, with their latest blocks."""
    return core.open_archive(path, run)


@dataclass(frozen=True)
class ArchiveFile:
    """It holds only names, so that it can be sent to another process."""

    path: str
    run: str
    stamp: tuple[int, ...]

    def open(self) -> core.Archive:
        if stamp_of(self.path) != self.stamp:
            raise InputError(f"{self.path} has changed since it was opened. Open it again.")
        return _opened(self.path, self.run, self.stamp)


@dataclass(frozen=True)
class Field:
    """Where a variable's values lie among an archive's samples, cells and channels."""

    archive: ArchiveFile
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    letters: str  # the axes of the archive's selection, such as "tcyx"
    places: tuple[int, ...]  # for each of the variable's axes, its index in `letters`, or -1
    counts: tuple[int, ...]  # the length of each letter that counts samples
    first_sample: int
    first_channel: int
    as_stored: bool

    def read(self, key: tuple[Any, ...]) -> np.ndarray:
        """Takes an integer, a slice or a rising array of indices for each axis."""
        chosen = [np.arange(length)[part] for length, part in zip(self.shape, key, strict=True)]
        # A variable that lacks an axis was repeated along it.
        indices = [
            np.atleast_1d(chosen[self.places.index(i)] if i in self.places else 0) for i in range(len(self.letters))
        ]
        samples, space, components = (
            [i for i, letter in enumerate(self.letters) if letter in kind] for kind in ("nt", SPACE_LETTERS, "c")
        )
        lengths = [self.shape[self.places.index(i)] if i in self.places else 1 for i in components]

        def numbered(axes: list[int], sizes: list[int], first: int) -> list[int]:
            numbers = np.ravel_multi_index(np.ix_(*(indices[i] for i in axes)), sizes) if axes else 0
            return list((first + np.ravel(numbers)).tolist())

        order = samples + space + components
        values = np.empty([len(indices[i]) for i in order], self.dtype)
        if values.size > 0:
            self.archive.open().read(
                numbered(samples, [self.counts[i] for i in samples], self.first_sample),
                [[0]] * (3 - len(space)) + [indices[i].tolist() for i in space],
                numbered(components, lengths, self.first_channel),
                self.as_stored,
                values.view(np.uint8),
            )
        own = [order.index(place) for place in self.places if place >= 0]
        values = values.transpose(*own, *(axis for axis in range(len(order)) if axis not in own))
        return values.reshape([len(part) for part in chosen if np.ndim(part) > 0])

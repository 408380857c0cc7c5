"""The samples of some files, for a loop or a DataLoader of your own."""

from __future__ import annotations

import operator
import os
import warnings
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from whorl._keywords import as_words
from whorl._library import core

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from whorl import options as keywords


class Samples:
    """Reads each sample when it is asked for, as (C, space...) in float32 and in physical units.

    Attributes:
        channels: The channels' names.
    """

    def __init__(self, options: Mapping[str, Any]) -> None:
        stack = ExitStack()
        self._words = stack.enter_context(as_words(options))
        # A forked worker must leave a temporary file to its parent.
        owner = os.getpid()
        weakref.finalize(self, lambda: stack.close() if os.getpid() == owner else None)
        self._words["data"] = [str(Path(path).expanduser().absolute()) for path in self._words.get("data", [])]
        self._samples = core.open_samples(self._words)
        self.channels = self._samples.channels()

    def __reduce__(self) -> tuple[Any, ...]:
        return Samples, (self._words,)

    def __len__(self) -> int:
        return len(self._samples)

    def __getitem__(self, index: int | slice) -> np.ndarray:
        if isinstance(index, slice):
            chosen = range(len(self))[index]
            return np.stack([self[sample] for sample in chosen]) if chosen else self[0][None][:0]
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There is no sample {index} among {len(self)}.")
        sample = operator.index(index) % len(self)
        values = np.empty([len(self.channels), *self._samples.size_of(sample)], np.float32)
        self._samples.read(sample, values)
        return values

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[sample] for sample in range(len(self)))

    @property
    def times(self) -> np.ndarray:
        """The time of each sample. It is empty if the files have no times."""
        return np.array(self._samples.times())


def read(data: Any, **options: Unpack[keywords.Read]) -> Samples:
    """Opens files, folders or globs as the commands do, with keywords such as `fields`, `axes` and `slice`.

    The result has `len()`, `[i]` and `[a:b]`, so a DataLoader takes it. With `mask_invalid`, invalid values are NaN.
    """
    samples = Samples({"data": data, **options})
    for note in samples._samples.notes():
        warnings.warn(note, stacklevel=2)
    return samples

"""Trains autoencoders and surrogates on flow fields, applies them to arrays, and compresses fields.

    model = whorl.train(data="flow.h5", fields=["u", "v"], axes="tyx", ratio=16, steps=200, out="run")
    latent = model.encode(fields)

The commands are functions, and their flags are keywords.
`xarray.open_dataset(archive, engine="whorl")` opens an archive.
"""

from whorl._commands import Report, convert, decode, encode, evaluate, inspect, predict, report
from whorl._library import InputError, __version__
from whorl._model import Model, load, train
from whorl._samples import Samples, read

__all__ = [
    "InputError",
    "Model",
    "Report",
    "Samples",
    "__version__",
    "convert",
    "decode",
    "encode",
    "evaluate",
    "inspect",
    "load",
    "predict",
    "read",
    "report",
    "train",
]

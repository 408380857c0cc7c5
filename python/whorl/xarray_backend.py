"""`xarray.open_dataset(archive, engine="whorl")`."""

from __future__ import annotations

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from whorl._archive import SPACE_LETTERS, ArchiveFile, Field, stamp_of
from whorl._commands import PathLike
from whorl._keywords import word_for
from whorl._library import InputError

Description = dict[str, Any]
UNNAMED = "phony_dim"  # how h5netcdf calls an axis without a dimension scale


class LazyField(BackendArray):
    def __init__(self, field: Field) -> None:
        self.field, self.shape, self.dtype = field, field.shape, field.dtype

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self.field.read)


def lazy_variable(field: Field, dims: list[str], about: Description, like: xarray.Variable | None = None) -> Any:
    """Its preferred chunks are the archive's blocks, so that Dask decodes each of those once."""
    space = [i for i, letter in enumerate(field.letters) if letter in SPACE_LETTERS]
    chunks = dict(zip(space, about["block"][-len(space) :], strict=True))
    counting = [i for i, letter in enumerate(field.letters) if letter in "nt" and field.counts[i] > 1]
    if len(counting) == 1:
        starts = np.clip(np.array(about["group_starts"]) - field.first_sample, 0, field.counts[counting[0]])
        chunks[counting[0]] = tuple(np.diff(np.unique(starts)).tolist())
    preferred = {dim: chunks[place] for dim, place in zip(dims, field.places, strict=True) if place in chunks}
    return xarray.Variable(
        dims,
        indexing.LazilyIndexedArray(LazyField(field)),
        like.attrs if like is not None else {},
        {"preferred_chunks": preferred},
    )


def channels_of(archive: ArchiveFile, about: Description) -> xarray.Dataset:
    """Returns a variable for each channel, in physical units, along all of the archive's samples."""
    letters, times = about["space_axes"], np.array(about["times"])
    first = "t" if len(times) > 0 and (np.diff(times) > 0).all() else "sample"
    shape = (about["samples"], *about["field"][-len(letters) :])
    variables = {}
    for channel, name in enumerate(about["channels"]):
        places = tuple(range(len(shape)))
        field = Field(archive, shape, np.dtype(about["physical_type"]), "n" + letters, places, shape, 0, channel, False)
        variables[name] = lazy_variable(field, [first, *letters], about)
    coordinates = {
        axis: (axis, at) for axis, at in zip(letters, about["coordinates"][-len(letters) :], strict=True) if at
    }
    return xarray.Dataset(variables, coordinates | ({"t": (first, times)} if len(times) > 0 else {}))


def with_letters(name: str, variable: xarray.Variable, lengths: dict[str, int]) -> xarray.Variable:
    """Puts a variable without dimension scales on the fields' axes, if its name or its shape says which."""
    if not all(str(dim).startswith(UNNAMED) for dim in variable.dims):
        return variable
    space = [letter for letter in lengths if letter in SPACE_LETTERS]
    unique = {length: letter for letter, length in lengths.items() if list(lengths.values()).count(length) == 1}
    by_length = [unique.get(length, "") for length in variable.shape]
    for letters in [[name]] if name in lengths else [list(lengths), space, by_length]:
        if len(set(letters)) == variable.ndim and variable.shape == tuple(map(lengths.get, letters)):
            return xarray.Variable(letters, variable.data, variable.attrs)
    return variable


def remove_unreadable(file: h5py.File) -> None:
    """Removes the members that NetCDF has no form for. h5netcdf stops at them, in whichever group they are."""
    paths: list[str] = []
    file.visit_links(paths.append)
    for path in paths:
        member = None if isinstance(file.get(path, getlink=True), h5py.ExternalLink) else file.get(path)
        if member is None or (isinstance(member, h5py.Dataset) and member.shape is None):
            del file[path]


def fields_by_name(skeleton: io.BytesIO, group: str, fields: list[Any]) -> dict[str, Any]:
    """Finds a group's fields, also behind links, and makes the skeleton fit for h5netcdf."""
    with h5py.File(skeleton, "r+") as file:
        remove_unreadable(file)
        if not isinstance(members := file.get(group), h5py.Group):
            raise InputError(f"The archive has no group {group}.")
        of_object = {file[field[0]].id: field for field in fields}
        return {name: of_object[member.id] for name, member in members.items() if member.id in of_object}


def source_of(archive: ArchiveFile, about: Description, source: int, group: str | None) -> xarray.Dataset | None:
    """Returns a group of a source file, before the CF conventions are applied. Some sources have no such form."""
    skeleton = io.BytesIO(archive.open().skeleton(source))
    if b"\x89HDF" not in skeleton.getvalue():
        return None
    fields = fields_by_name(skeleton, group or "/", about["sources"][source][1])
    if not all(is_whole for *_, is_whole in fields.values()) or not (fields or group):
        return None
    try:
        stored = xarray.open_dataset(skeleton, engine="h5netcdf", group=group, decode_cf=False, phony_dims="sort")
    except ValueError:  # as for dimension scales on only some axes
        return None
    with stored:
        lazy: dict[str, xarray.Variable] = {}
        lengths: dict[str, int] = {}
        letters = about["axes"]
        scalars = {name for name, variable in stored.variables.items() if variable.ndim == 0}
        for name, (_, shape, places, counts, sample, channel, dtype, _) in fields.items():
            field = Field(
                archive, tuple(shape), np.dtype(dtype), letters, tuple(places), tuple(counts), sample, channel, True
            )
            dims = list(map(str, stored.variables[name].dims))
            for axis, place in enumerate(places):
                letter = letters[place]
                is_free = letters.count(letter) == 1 and letter not in scalars
                if (
                    dims[axis].startswith(UNNAMED)
                    and place >= 0
                    and is_free
                    and lengths.get(letter, shape[axis]) == shape[axis]
                ):
                    dims[axis], lengths[letter] = letter, shape[axis]
            lazy[name] = lazy_variable(field, dims, about, stored.variables[name])
        variables = {
            name: lazy[name] if name in lazy else with_letters(str(name), variable.load(), lengths)
            for name, variable in stored.variables.items()
        }
        return xarray.Dataset(variables, attrs=stored.attrs)


class WhorlBackend(BackendEntrypoint):
    """Opens an archive of `whorl encode`, and decodes only the blocks that are indexed.

    `run` names the run of an archive that has no copy of its model. `source` names one of several encoded files, and
    `group` a group in it.
    """

    description = "Opens Whorl's archives of flow fields"

    def open_dataset(
        self,
        filename_or_obj: Any,
        *,
        drop_variables: str | Iterable[str] | None = None,
        mask_and_scale: bool = True,
        decode_times: Any = True,
        decode_timedelta: Any = None,
        decode_coords: Any = True,
        concat_characters: bool = True,
        use_cftime: bool | None = None,
        group: str | None = None,
        source: str | None = None,
        run: PathLike | None = None,
    ) -> xarray.Dataset:
        def absolute(name: str, path: Any) -> str:
            return str(Path(word_for(name, path)).expanduser().absolute())

        path = absolute("filename_or_obj", filename_or_obj)
        archive = ArchiveFile(path, "" if run is None else absolute("run", run), stamp_of(path))
        about = archive.open().describe()
        names = [name for name, _ in about["sources"]]
        if source is not None and source not in names:
            raise InputError(f"{path} holds no file {source}. Among its files are: {', '.join(names[:5])}.")
        dataset = None
        if source is not None or len(names) == 1:
            dataset = source_of(archive, about, names.index(source) if source else 0, group)
        if dataset is None and (group is not None or (source is not None and len(names) > 1)):
            raise InputError(
                f"{path} has no fields there that can stand alone. Check `source` and `group`, or give neither."
            )
        return xarray.decode_cf(
            channels_of(archive, about) if dataset is None else dataset,
            drop_variables=drop_variables,
            mask_and_scale=mask_and_scale,
            decode_times=decode_times,
            decode_timedelta=decode_timedelta,
            decode_coords=decode_coords,
            concat_characters=concat_characters,
            use_cftime=use_cftime,
        )

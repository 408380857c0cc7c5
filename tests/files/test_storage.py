"""Types, filters and links; and what must not be misread."""

import h5py
import numpy as np
import pytest

PLANES = ("--fields", "u", "--axes", "tyx")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"chunks": (2, 3, 4)},
        {"chunks": (2, 3, 4), "compression": "gzip", "shuffle": True, "fletcher32": True},
        {"chunks": (5, 7, 9), "compression": "lzf"},
        {"chunks": (1, 7, 8), "compression": "szip"},
    ],
    ids=str,
)
def test_types_and_filters(whorl, options):
    values = np.abs(20 * whorl.noise(5, 7, 9))
    types = ["<f2", ">f2", ">f4", "<f8", ">f8", "i1", ">i2", "<u2", ">u4", "<i8", ">u8", "?"]
    types += ["longdouble"] * (options.get("compression") != "szip")
    with whorl.file("flow.bin", userblock_size=512) as file:
        for i, dtype in enumerate(types):
            file.create_dataset(f"f{i}", data=values.astype(dtype), **({} if dtype == "?" else options))
    expected = np.stack([values.astype(dtype)[1:, ::3, 2:].astype("f4") for dtype in types], 1)
    whorl.reads(
        expected,
        "flow.bin",
        "--fields",
        ",".join(f"f{i}" for i in range(len(types))),
        "--axes",
        "tyx",
        "--slice",
        "1:,::3,2:",
    )


def readable_arrays(file):
    found = {}

    def note(path, link):
        data = file.get(path)
        if data is not None and data.attrs.get("NAME", b"").startswith(b"This is a netCDF dimension but not"):
            return
        if isinstance(data, h5py.Dataset) and data.shape and "MATLAB_empty" not in data.attrs and "quad" not in path:
            found["/" + path] = data

    file.visititems_links(note)
    return found


def test_files_of_other_writers(whorl, shared):
    compared = 0
    for path in sorted(shared.glob("formats/*/*")):
        if path.suffix == ".txt" or "lz4" in path.name:
            continue
        with h5py.File(path) as file:
            # Arrays of one shape go through together.
            by_shape = {}
            for name, data in readable_arrays(file).items():
                is_unwritten = data.id.get_storage_size() == 0 and not data.is_virtual
                values = np.full(data.shape, np.nan) if is_unwritten else data[...]
                by_shape.setdefault(data.shape, {})[name] = np.where(np.isfinite(values), values, np.nan).astype("f4")
        for shape, arrays in by_shape.items():
            expected = np.stack(list(arrays.values()), -2).reshape(-1, len(arrays), shape[-1])
            flags = ["--fields", ",".join(arrays), "--axes", "n" * (len(shape) - 1) + "x"]
            whorl.reads(expected, path, *flags, *["--mask-invalid"] * bool(np.isnan(expected).any()))
            compared += len(arrays)
    assert compared > 70


def test_a_missing_filter_is_named(whorl):
    with whorl.file("flow.h5") as file:
        data = file.create_dataset("u", (2, 3, 4), "f4", chunks=(2, 3, 4), compression=32123, allow_unknown_filter=True)
        data.id.write_direct_chunk((0, 0, 0), b"packed")
    whorl.refuses(["/u in flow.h5", "filter 32123", "HDF5_PLUGIN_PATH"], "flow.h5", *PLANES)


@pytest.mark.parametrize(
    ("name", "contents", "phrases"),
    [
        ("a.hdf", b"\x0e\x03\x13\x01" + bytes(99), ["HDF4", "h4toh5"]),
        ("a.mat", b"MATLAB 5.0 MAT-file" + bytes(999), ["older than version 7.3", "-v7.3"]),
        ("a.h5", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", ["Git LFS pointer", "git lfs pull"]),
        ("a.npy", b"PK\x03\x04" + bytes(99), [".npz", "unzip"]),
    ],
    ids=["hdf4", "matlab", "lfs", "npz"],
)
def test_other_kinds_are_named_even_in_a_folder(whorl, name, contents, phrases):
    whorl.write("data/0.h5", {"u": np.ones((1, 1, 1))})
    (whorl.folder / "data" / name).write_bytes(contents)
    whorl.refuses([f"data/{name}", *phrases], "data", *PLANES)


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}, {"scaleoffset": 0}], ids=str)
@pytest.mark.parametrize("version", ["earliest", "v110"])
def test_unwritten_chunks(whorl, options, version):
    expected = np.ones((3, 1, 4, 4))
    expected[2, :, 2:] = np.nan
    with whorl.file("flow.h5", libver=(version, "v110")) as file:
        data = file.create_dataset("u", (3, 4, 4), "i4", chunks=(1, 2, 4), **options)
        data[:2], data[2, :2] = 1, 1
        file.create_dataset("never", (3, 4, 4), "f4")
    whorl.refuses(["/u in flow.h5", "index [2, 2, 0]", "never written"], "flow.h5", *PLANES)
    whorl.refuses(["/never in flow.h5", "index [0, 0, 0]"], "flow.h5", "--fields", "never", "--axes", "tyx")
    whorl.reads(expected[:2], "flow.h5", *PLANES, "--slice", ":2")
    whorl.reads(expected, "flow.h5", *PLANES, "--mask-invalid")


def test_hdf5s_own_fill_value_counts_only_if_it_is_far_out(whorl):
    with whorl.file("flow.h5") as file:
        for name, fill in [("u", -9999), ("v", -1)]:
            file.create_dataset(name, (2, 1, 2), "f4", fillvalue=fill)[0] = 5
    whorl.refuses(["fill value -9999 at index [1, 0, 0]"], "flow.h5", *PLANES)
    whorl.reads([[[[5, 5]]], [[[-1, -1]]]], "flow.h5", "--fields", "v", "--axes", "tyx")


def test_virtual_data_sets_with_holes_strides_and_cycles(whorl):
    planes = whorl.noise(2, 3, 4)
    for i, plane in enumerate(planes):
        whorl.write(f"{i}.h5", {"plane": plane})
    with whorl.file("flow.h5") as file:
        stacked, woven, cycle = (h5py.VirtualLayout(shape, "f4") for shape in [(3, 3, 4), (6, 4), (4,)])
        for i in range(2):
            stacked[i] = woven[i::2] = h5py.VirtualSource(f"{i}.h5", "plane", (3, 4))
        cycle[:] = h5py.VirtualSource(".", "cycle", (4,))
        for name, layout in [("u", stacked), ("woven", woven), ("cycle", cycle)]:
            file.create_virtual_dataset(name, layout)
    whorl.reads(planes[:, None, 1:, ::2], "flow.h5", *PLANES, "--slice", ":2,1:,::2")
    whorl.refuses(["/u in flow.h5", "index [2, 0, 0]", "no source"], "flow.h5", *PLANES)
    whorl.reads(planes.transpose(1, 0, 2).reshape(6, 1, 4), "flow.h5", "--fields", "woven", "--axes", "tx")
    whorl.refuses(["lead back to it"], "flow.h5", "--fields", "cycle", "--axes", "x")
    whorl.write("1.h5", {"other": planes[1]})
    whorl.refuses(["1.h5 has no array of numbers at /plane"], "flow.h5", *PLANES, "--slice", ":2")
    (whorl.folder / "1.h5").unlink()
    whorl.refuses(["source 1.h5 is missing"], "flow.h5", "--fields", "woven", "--axes", "tx")


def test_limits_are_met_before_anything_is_read(whorl):
    with whorl.file("vast.h5") as file:
        file.create_dataset("u", (2**14,) * 3, "f4", chunks=(1, 1, 1))
        file.create_dataset("v", (2**20,) * 3, "f4", chunks=(1, 1, 1))
    for axes, phrase in [("zyx", "1 TiB"), ("ccx", "65536 channels")]:
        whorl.refuses([phrase, "limit"], "vast.h5", "--fields", "u", "--axes", axes, "--mask-invalid")
    whorl.refuses(["2^50 values"], "vast.h5", "--fields", "v", "--axes", "tyx")
    (whorl.folder / "u.npy").write_bytes(b"\x93NUMPY\x02\x00\xff\xff\xff\xff")
    whorl.refuses(["header of 4294967295 bytes", "limit"], "u.npy")

"""`decode --out FOLDER/` gives back the files that went in, as h5py, netCDF4, xarray and NumPy read them."""

import shutil

import h5py
import netCDF4
import numpy as np
import pytest
import xarray

EXACT = ("--max-error", "0")


def round_trip(whorl, run, *flags, archive="archive.h5", ranks=1):
    """Encodes the folder `in`, and restores it as `out`. Returns what encode said."""
    log = whorl.run("encode", run, "--data", "in", *flags, "--out", archive, ranks=ranks).stderr
    whorl.run("decode", archive, "--out", "out/", ranks=ranks)
    return log


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def plain(value, file):
    """A value as lists and bytes, with each reference as what it points to."""
    if isinstance(value, h5py.RegionReference):
        return value and (file[value].name, file[value][value].tobytes())
    if isinstance(value, h5py.Reference):
        return file[value].name if value else None
    if isinstance(value, (np.ndarray, np.void)) and value.dtype.names:
        return {name: plain(value[name], file) for name in value.dtype.names}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return value.shape, [plain(item, file) for item in value.flat]
    return (value.shape, value.tobytes()) if isinstance(value, (np.ndarray, np.generic)) else value


def facts_of(path, unread=()):
    """All that h5py can see, in the order in which it sees it. The values of the data sets in `unread` are left out."""
    facts, seen = [], {}

    def add(item):
        if seen.setdefault(item, item.name) != item.name:
            facts.append((item.name, "is", seen[item]))
            return
        for name in item.attrs:
            type_id = item.attrs.get_id(name).get_type()
            facts.append((item.name, name, type_id.dtype, type_id.get_class(), plain(item.attrs[name], file)))
        if isinstance(item, h5py.Datatype):
            facts.append((item.name, item.dtype))
        if isinstance(item, h5py.Dataset):
            keys = ["dtype", "shape", "maxshape", "chunks", "compression", "compression_opts", "shuffle", "fletcher32"]
            facts.append((item.name, item.id.get_type().committed(), *(getattr(item, key) for key in keys)))
            facts.append((item.name, item.dtype.kind in "fiu" and plain(item.fillvalue, file)))
            facts.append((item.name, item.name.lstrip("/") in unread or plain(item[()], file)))
        for name in item if isinstance(item, h5py.Group) else ():
            link = item.get(name, getlink=True)
            if isinstance(link, h5py.SoftLink) or item.get(name) is None:
                facts.append((item.name, name, repr(link)))
            else:
                add(item[name])

    with h5py.File(path) as file:
        add(file["/"])
        return [*facts, path.read_bytes()[: file.userblock_size]]


def assert_same_files(whorl, unread=()):
    names = names_in(whorl.folder / "in")
    assert names_in(whorl.folder / "out") == names
    for name in names:
        assert facts_of(whorl.folder / "out" / name, unread) == facts_of(whorl.folder / "in" / name, unread)


@pytest.mark.parametrize("options", [{"userblock_size": 512}, {"libver": ("v110", "v110"), "track_order": True}])
def test_everything_in_an_hdf5_file_comes_back(whorl, runs, options):
    with whorl.file("in/deep/flow.mat", **options) as file:
        flow = file.create_group("zeta/flow", track_order=True)
        u = flow.create_dataset(
            "u", data=whorl.noise(5, 9, 12, dtype=">f8"), chunks=(4, 4, 5), maxshape=(None, 9, 12), compression="lzf"
        )
        v = flow.create_dataset(
            "v", data=whorl.noise(5, 9, 12, dtype="f2"), compression=7, shuffle=True, fletcher32=True, fillvalue=3
        )
        flow["b"], flow["a"], file["empty"], file["none"] = 1.5, "tëxt", np.zeros((0, 3)), h5py.Empty("f4")
        file["time"] = np.arange(5) / 4
        file["time"].make_scale("time")
        u.dims[0].attach_scale(file["time"])
        u.dims[1].label = "y"
        file["pair"] = np.dtype([("to", h5py.ref_dtype), ("name", h5py.string_dtype()), ("size", ">i2", 2)])
        table = file.create_dataset("table", (2,), dtype=file["pair"])
        table[0] = (v.ref, "v", [1, 2])
        file.create_dataset("ragged", (2,), dtype=h5py.vlen_dtype("i4"))[1] = [1, 2, 3]
        file.create_dataset("flags", data=[True, False], compression="lzf")
        file.create_dataset("rounded", data=whorl.noise(40), scaleoffset=2)
        file["ünïcode"], file["soft"], file["lost"] = flow["b"], h5py.SoftLink("/zeta/flow/a"), h5py.SoftLink("/no")
        flow["back"] = file["zeta"]
        file["pair"].attrs["note"] = np.bytes_("fixed")
        u.attrs.update(z=1, names=["a", "bb"], other=v.ref, part=file["time"].regionref[1:3], nothing=h5py.Empty("i1"))
        file.attrs.update({f"key{20 - i}": np.complex64(i) for i in range(12)})
        file.attrs.create("row", table[:1], dtype=file["pair"])
        if "libver" in options:
            file.attrs["long"] = np.arange(20_000)
    if "userblock_size" in options:
        with (whorl.folder / "in/deep/flow.mat").open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file")
    assert "Warning" not in round_trip(whorl, runs(2, 2), "--fields", "u,v", "--axes", "tyx", *EXACT)
    assert_same_files(whorl)


def weather(whorl):
    fields = {name: whorl.noise(6, 10, 12, dtype="f8") for name in "uvp"}
    for values in fields.values():
        values[:, 2:4, 3:7] = np.nan
    fields["v"][3, 8] = np.nan
    return xarray.Dataset(
        {
            **{name: (("time", "lat", "lon"), values, {"units": "m s-1"}) for name, values in fields.items()},
            "lift": ("time", whorl.noise(6), {"long_name": "Auftrieb für alle"}),
            "station": ("site", ["Bonn", "Jülich"]),
            "gauge": (("site", "lat"), whorl.noise(2, 10)),
            "Re": 3900.0,
        },
        coords={
            "time": xarray.date_range("2020-01-01", periods=6, freq="6h"),
            "lat": np.linspace(60, 40, 10),
            "lon": np.arange(12, dtype="f4"),
            "area": (("lat", "lon"), whorl.noise(10, 12)),
        },
        attrs={"title": "Storm", "members": [1, 2], "authors": ["A", "B"]},
    )


PACKED = {"dtype": "i2", "scale_factor": 0.001, "add_offset": 1.0, "_FillValue": -32767}
ENCODING = {"u": PACKED, "v": {"dtype": "f4", "_FillValue": -9999.0, "zlib": True, "chunksizes": (6, 3, 4)}}


def header_of(path):
    with netCDF4.Dataset(path) as file:
        variables = [
            (str(variable), variable.filters(), variable.chunking(), np.ma.getmaskarray(variable[...]).tolist())
            for variable in file.variables.values()
        ]
        return str(file), [str(dimension) for dimension in file.dimensions.values()], variables


@pytest.mark.parametrize(("writer", "bound"), [("netcdf4", []), ("h5netcdf", ["--max-error", "0.01"])])
def test_netcdf_is_identical_apart_from_the_values_of_its_fields(whorl, runs, writer, bound):
    source, restored = whorl.folder / "in/storm.nc", whorl.folder / "out/storm.nc"
    source.parent.mkdir()
    weather(whorl).to_netcdf(source, engine=writer, encoding=ENCODING, unlimited_dims=["time"])
    log = round_trip(whorl, runs(2, 2), "--fields", "u,v", "--axes", "tyx", "--mask-invalid", *bound)
    assert "carry along unchanged: /p in in/storm.nc" in log
    assert header_of(restored) == header_of(source)
    for reader in ["netcdf4", "h5netcdf"]:
        before, after = (xarray.load_dataset(path, engine=reader) for path in (source, restored))
        for name in "uv":
            np.testing.assert_allclose(after[name], before[name], rtol=0, atol=0.01 if bound else 100)
            after[name].values = before[name].values
        xarray.testing.assert_identical(after, before)
    assert_same_files(whorl, unread=["u", "v"])
    netCDF4.Dataset(restored, "a").close()


def test_a_slice_cuts_coordinates_and_series_with_the_fields(whorl, runs):
    (whorl.folder / "in").mkdir()
    weather(whorl).to_netcdf(whorl.folder / "in/storm.nc", encoding=ENCODING)
    round_trip(whorl, runs(2, 2), "--fields", "u,v", "--axes", "tyx", "--mask-invalid", "--slice", "1::2,2:,:8", *EXACT)
    part = xarray.load_dataset(whorl.folder / "in/storm.nc").isel(
        time=slice(1, None, 2), lat=slice(2, 10), lon=slice(8)
    )
    xarray.testing.assert_identical(xarray.load_dataset(whorl.folder / "out/storm.nc"), part)


def test_without_dimension_scales_a_slice_goes_by_names_and_lengths(whorl, runs):
    arrays = {"u": (6, 8, 8), "x": (8,), "y": (8,), "lift": (6, 2), "solid": (8, 8), "profile": (8,), "other": (3,)}
    arrays = {name: whorl.noise(*shape) for name, shape in arrays.items()}
    whorl.write("in/flow.h5", arrays)
    log = round_trip(whorl, runs(), "--fields", "u", "--axes", "tyx", "--slice", "2:,::2,:7", *EXACT)
    assert "stay whole: /profile in" in log
    parts = {"u": np.s_[2:, ::2, :7], "x": np.s_[:7], "y": np.s_[::2], "lift": np.s_[2:], "solid": np.s_[::2, :7]}
    with whorl.file("out/flow.h5", "r") as file:
        for name, values in arrays.items():
            np.testing.assert_array_equal(file[name], values[parts.get(name, ())], strict=True)


@pytest.mark.parametrize(("bound", "ranks"), [(3, 1), (0, 2)])
def test_the_bound_holds_in_the_type_of_each_file(whorl, runs, bound, ranks):
    waves = np.sin(np.arange(3 * 8 * 9) / 9).reshape(3, 8, 9) + 0.05 * whorl.noise(3, 8, 9, dtype="f8")
    sizes = {"f2": 900, ">f4": 1e3, "f8": 1e3, "i1": 100, "u1": 100, ">i2": 3e3, "u4": 1e6, "i8": 1e6, ">u8": 1e6}
    means = {">f4": 1e7, "f8": 1e13, "u1": 128, "u4": 4 * 10**9, "i8": -(2**61), ">u8": 2**63}
    fields = {}
    for i, (dtype, size) in enumerate(sizes.items()):
        step = size * waves if "f" in dtype else (size * waves).astype(int).astype(object)
        fields[f"{i}.h5"] = (step + means.get(dtype, 0)).astype(dtype)
        whorl.write(f"in/{i}.h5", {"u": fields[f"{i}.h5"]})
    round_trip(whorl, runs(), "--fields", "u", "--axes", "tyx", "--max-error", bound, ranks=ranks)
    for name, values in fields.items():
        with whorl.file(f"out/{name}", "r") as file:
            assert file["u"].dtype == values.dtype
            error = np.abs(file["u"][...].astype(object) - values.astype(object)).max()
        assert bound / 2 <= error <= bound


@pytest.mark.parametrize("archive", ["archive.h5", "archives/"])
def test_npy_files_that_were_joined_come_back_byte_for_byte(whorl, runs, archive):
    for time in range(3):
        for name, order, dtype in [("u", "F", ">f8"), ("v", "C", "i2")]:
            (whorl.folder / "in" / name).mkdir(parents=True, exist_ok=True)
            values = np.asarray(100 * whorl.noise(9, 7, 4), dtype, order=order)
            np.save(whorl.folder / f"in/{name}/{name}_{time}.npy", values)
    round_trip(whorl, runs(2, 2), "--fields", "u,v", "--axes", "yxt", *EXACT, archive=archive)
    names = names_in(whorl.folder / "in")
    assert names_in(whorl.folder / "out") == names
    for name in names:
        assert (whorl.folder / "out" / name).read_bytes() == (whorl.folder / "in" / name).read_bytes()


def test_a_sliced_npy_file_has_its_new_shape(whorl, runs):
    (whorl.folder / "in").mkdir()
    np.save(whorl.folder / "in/u.npy", flow := whorl.noise(100, 9, 12) > 0)
    round_trip(whorl, runs(), "--fields", "u", "--axes", "tyx", "--slice", "95:,:,3:", *EXACT)
    np.testing.assert_array_equal(np.load(whorl.folder / "out/u.npy"), flow[95:, :, 3:], strict=True)


def test_components_and_a_field_that_is_constant_in_time_keep_their_shapes(whorl, runs):
    shapes = {"velocity": (2, 3, 20, 9, 2), "particles": (2, 3, 20, 9), "force": (2, 20, 9, 2), "t": (2, 3)}
    whorl.write("in/flow.h5", {name: whorl.noise(*shape) for name, shape in shapes.items()})
    round_trip(whorl, runs(2, 5), "--fields", "velocity,particles,force", "--axes", "ntyxc", "--tile", 8, *EXACT)
    assert_same_files(whorl)


def test_a_data_set_for_each_time_may_be_joined_with_a_file_for_each(whorl, runs):
    whorl.write("in/v.h5", {f"v_{time}": whorl.noise(4, 5, 6) for time in range(3)})
    for time in range(3):
        whorl.write(f"in/u_{time}.h5", {"u": whorl.noise(4, 5, 6), "time": time / 8})
    round_trip(whorl, runs(3, 2), "--fields", "u,v_*", "--axes", "zyx", *EXACT, archive="archives/")
    assert_same_files(whorl)


def test_latents_keep_each_kind_of_invalid_value_and_unwritten_chunks(whorl, runs):
    u = whorl.noise(4, 300, 260)
    u[:, 140:160, 100:200], u[1, 0, :9], u[2, 299, 259] = -999, np.nan, np.inf
    with whorl.file("in/flow.h5") as file:
        file.create_dataset("u", u.shape, "f4", chunks=(1, 150, 260))[:3] = u[:3]
        file["u"].attrs["_FillValue"] = np.float32(-999)
    round_trip(whorl, runs(), "--fields", "u", "--axes", "tyx", "--mask-invalid")
    invalid = ~np.isfinite(u) | (u == -999)
    with whorl.file("out/flow.h5", "r") as file:
        assert file["u"].id.get_num_chunks() == 6
        np.testing.assert_array_equal(file["u"][:3][invalid[:3]], u[:3][invalid[:3]])
        assert np.abs(file["u"][:3][~invalid[:3]]).max() < 100
    invalid[3] = True
    whorl.run("decode", "archive.h5", "--samples", "1:", "--tile", 100, "--out", "fields.h5")
    with whorl.file("fields.h5", "r") as file:
        np.testing.assert_array_equal(np.isnan(file["fields"][:, 0]), invalid[1:])


def test_what_is_left_out_is_named_first_and_is_absent_rather_than_empty(whorl, runs):
    big = np.zeros((3, 300, 300), "f4")
    axes = ("time", "y", "x")
    (whorl.folder / "in").mkdir()
    flow = xarray.Dataset({"u": (axes, big), "p": (axes, big), "probe": ("fast", np.arange(2e5))}, {"x": range(300)})
    flow.to_netcdf(whorl.folder / "in/flow.nc")
    (whorl.folder / "in/notes.txt").write_text("Re = 100")
    flags = ["--fields", "u", "--axes", "tyx", "--slice", ":,:,:", *EXACT]
    done = whorl.run("encode", runs(), "--data", "in", *flags, "--out", "archive.h5", "--json")
    assert done.stderr.index("/p in in/flow.nc") < done.stderr.index("in/notes.txt") < done.stderr.index("Encoded")
    assert '"/p in in/flow.nc",\n    "in/notes.txt"' in done.stdout
    whorl.run("decode", "archive.h5", "--out", "out")
    for reader in ["netcdf4", "h5netcdf"]:
        restored = xarray.load_dataset(whorl.folder / "out/flow.nc", engine=reader)
        xarray.testing.assert_identical(restored, flow.drop_vars("p"))


def test_virtual_data_sets_and_external_links_need_no_other_file(whorl, runs):
    u, v, x = whorl.noise(4, 8, 9), whorl.noise(4, 8, 9), np.arange(9.0)
    whorl.write("parts/a.h5", {"u": u[:2], "v": v, "grid/x": x})
    whorl.write("parts/b.h5", {"u": u[2:]})
    layout = h5py.VirtualLayout(u.shape, "f4")
    layout[:2], layout[2:] = (h5py.VirtualSource(f"../parts/{name}.h5", "u", (2, 8, 9)) for name in "ab")
    with whorl.file("in/flow.h5") as file:
        file.create_virtual_dataset("u", layout).attrs["units"] = "m/s"
        file["v"], file["grid"] = (h5py.ExternalLink("../parts/a.h5", path) for path in ["v", "grid"])
        file["gone"] = h5py.ExternalLink("gone.h5", "/")
    assert "parts/b.h5" in round_trip(whorl, runs(2, 2), "--fields", "/u,/v", "--axes", "tyx", *EXACT)
    shutil.rmtree(whorl.folder / "parts")
    with whorl.file("out/flow.h5", "r") as file:
        for name, values in {"u": u, "v": v, "grid/x": x}.items():
            np.testing.assert_array_equal(file[name], values, strict=True)
        assert file["u"].attrs["units"] == "m/s"
        assert file.get("gone", getlink=True).filename == "gone.h5"


def test_a_flexi_state_comes_back_as_its_fields(whorl, runs, shared):
    state = next(path for path in (shared / "flexi").glob("*.h5") if "mesh" not in path.name.lower())
    flags = ["--data", state, "--fields", "u,v,w", "--axes", "zyx"]
    assert "/DG_Solution" in whorl.run("encode", runs(3, 3), *flags, "--max-error", 0.1, "--out", "archive.h5").stderr
    whorl.run("decode", "archive.h5", "--out", "out")
    np.testing.assert_allclose(whorl.converted("out")[0], whorl.converted(state)[0], rtol=0, atol=0.10001)
    with h5py.File(state) as before, whorl.file(f"out/{state.name}", "r") as after:
        assert list(after.attrs) == list(before.attrs)


def test_many_files_in_one_archive_cost_little_each(whorl, runs):
    mesh = whorl.noise(500, dtype="f8")
    for i in range(60):
        whorl.write(f"in/{i // 20}/{i}.h5", {"u": np.zeros((8, 8), "f4"), "mesh": mesh, "time": i / 10})
    flags = ["--data", "in", "--fields", "u", "--axes", "yx", *EXACT]
    assert whorl.json("encode", runs(), *flags, "--out", "archive.h5")["metadata_bytes"] < mesh.nbytes + 60 * 120
    whorl.run("decode", "archive.h5", "--out", "out", before=["prlimit", "--nofile=50"])
    assert_same_files(whorl)


@pytest.mark.parametrize("archive", ["archive.h5", "archives/"])
def test_restoring_again_skips_what_is_there_and_replaces_nothing_unasked(whorl, runs, archive):
    for name in "abc":
        whorl.write(f"in/{name}.h5", {"u": whorl.noise(2, 8, 8)})
    round_trip(whorl, runs(), "--fields", "u", "--axes", "tyx", *EXACT, archive=archive, ranks=2)
    out = whorl.folder / "out"
    shutil.copyfile(out / "a.h5", whorl.folder / "copy")  # A copy has no extended attributes.
    (whorl.folder / "copy").replace(out / "a.h5")
    (out / "b.h5").unlink()
    assert "Wrote 1 file into out, and skipped 2" in whorl.run("decode", archive, "--out", "out").stderr
    assert_same_files(whorl)

    (out / "a.h5").unlink()
    with whorl.file("out/c.h5", "a") as file:
        file["u"][0, 0, 0] = 7
    edited = (out / "c.h5").read_bytes()
    assert "out/c.h5 exists" in whorl.run("decode", archive, "--out", "out", status=2).stderr
    assert names_in(out) == ["b.h5", "c.h5"]
    assert (out / "c.h5").read_bytes() == edited
    whorl.run("decode", archive, "--out", "out", "--overwrite")
    assert_same_files(whorl)


def test_a_file_that_does_not_fit_on_the_disk_leaves_nothing(whorl, runs):
    whorl.write("in/flow.h5", {"u": whorl.noise(1, 8, 8)}, chunks=(1, 400, 400), maxshape=(None,) * 3)
    whorl.run("encode", runs(), "--data", "in", "--fields", "u", "--axes", "tyx", "--out", "archive.h5")
    limit = ["bash", "-c", 'trap "" XFSZ; ulimit -f 200; exec "$@"', "-"]
    assert "File too large" in whorl.run("decode", "archive.h5", "--out", "out", before=limit, status=1).stderr
    assert names_in(whorl.folder / "out") == []

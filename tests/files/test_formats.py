"""Raw binary files, classic NetCDF and Zarr, as NumPy, Fortran, netCDF4, zarr and xarray write them."""

import json
import shutil
import struct
import subprocess
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray
import zarr
from zarr import codecs

pytestmark = pytest.mark.filterwarnings("ignore:.*Zarr (format|V)")


def record(payload, marker="<i"):
    length = struct.pack(marker, len(payload))
    return length + payload + length


def restored(whorl, run, *flags):
    """Encodes without loss, restores into `out`, and returns what decode said."""
    whorl.run("encode", run, "--data", *flags, "--max-error", 0, "--out", "archive.h5", "--overwrite")
    return whorl.run("decode", "archive.h5", "--out", "out/", "--overwrite").stderr


@pytest.mark.parametrize("seed", range(12))
def test_random_raw_files_are_read_and_restored(whorl, runs, seed):
    random = np.random.default_rng(seed)
    dtype = np.dtype(random.choice(list("<>")) + random.choice(["f2", "f4", "f8", "i2", "u4", "i8"]))
    order, header = "CF"[seed % 2], random.bytes(random.choice([0, 7, 64]))
    u = random.uniform(1, 99, (3, 8, 10)).astype(dtype)
    stored = u.tobytes(order)
    if seed % 3:
        marker, length = dtype.str[0] + random.choice(list("iq")), len(stored) // random.choice([1, 3, 30])
        times = record(bytes(range(8)), marker) * (seed % 3 - 1)
        stored = b"".join(times + record(stored[at : at + length], marker) for at in range(0, len(stored), length))
    (whorl.folder / "u.bin").write_bytes(header + stored)
    flags = ["u.bin", "--axes", "tyx", "--raw-shape", "3,8,10", "--raw-type", dtype.str, "--raw-order", order]
    flags += ["--raw-offset", len(header)]
    whorl.run("convert", "--data", *flags, "--slice", "1:,::3,2:", "--out", "part.h5")
    with whorl.file("part.h5", "r") as file:
        np.testing.assert_allclose(file["fields"][:, 0], u[1:, ::3, 2:].astype("f8"), rtol=1e-7)
    restored(whorl, runs(), *flags)
    assert (whorl.folder / "out/u.bin").read_bytes() == header + stored


def test_what_gfortran_writes_with_subrecords(whorl):
    (whorl.folder / "w.f90").write_text(
        "real(8) :: u(5, 4); integer :: i\nu = reshape([(i, i = 1, 20)], [5, 4])\n"
        "open(1, file='flow.dat', form='unformatted'); write(1) 5, 4; write(1) u; write(1) -u\nend\n"
    )
    subprocess.run("gfortran -fmax-subrecord-length=63 w.f90 && ./a.out", shell=True, cwd=whorl.folder, check=True)
    u = np.arange(1, 21).reshape(4, 5)
    whorl.reads([[u, -u]], "flow.dat", "--raw-shape", "2,4,5", "--raw-type", "float64", "--axes", "cyx")
    whorl.refuses(["Fortran records", "takes 160 bytes"], "flow.dat", "--raw-shape", "2,4,5", "--axes", "cyx")


def test_a_record_may_start_with_a_time_and_zeros_are_no_records(whorl, runs):
    u, flags = whorl.noise(8, 8), ["--axes", "yx", "--raw-shape", "8,8"]
    stored = record(b"time" + u.tobytes())
    (whorl.folder / "u.bin").write_bytes(stored)
    whorl.reads([[u]], "u.bin", *flags, "--raw-offset", 8)
    restored(whorl, runs(), "u.bin", *flags, "--raw-offset", 8)
    assert (whorl.folder / "out/u.bin").read_bytes() == stored
    (whorl.folder / "rest.bin").write_bytes(bytes(256))
    whorl.reads([[0 * u]], "rest.bin", *flags)


def test_a_zarr_fill_value_still_marks_missing_data_when_restored(whorl, runs):
    u = zarr.open_group(whorl.folder / "flow.zarr").create_array(
        "u", shape=(2, 8, 8), chunks=(1, 4, 8), dtype="f4", fill_value=-9999
    )
    u[:, :4] = whorl.noise(2, 4, 8)
    restored(whorl, runs(), "flow.zarr", "--axes", "tyx", "--mask-invalid")
    with netCDF4.Dataset(whorl.folder / "out/flow.zarr.nc") as file:
        np.testing.assert_array_equal(file["u"][:].mask, u[:] == -9999)


def test_a_raw_layout_that_does_not_fit_is_refused(whorl):
    values = whorl.noise(4, 6)
    values.tofile(whorl.folder / "u.bin")
    (whorl.folder / "big.bin").write_bytes(record(values.astype(">f4").tobytes(), ">i"))
    whorl.refuses(["--raw-shape"], "u.bin")
    for flags, words in [
        (["--raw-shape", "4,7"], ["has 96 bytes", "takes 112", "truncated"]),
        (["--raw-shape", "4,5"], ["has 96 bytes", "takes 80"]),
        (["--raw-shape", "4,6", "--raw-type", "c8"], ["--raw-type must be"]),
        (["--raw-type", "f4"], ["need --raw-shape"]),
    ]:
        whorl.refuses(words, "u.bin", "--axes", "yx", *flags)
    whorl.refuses(["big-endian Fortran record markers"], "big.bin", "--axes", "yx", "--raw-shape", "4,6")


def test_a_folder_of_raw_snapshots_trains_and_its_run_remembers_the_layout(whorl):
    flow = whorl.noise(12, 2, 8, 8, dtype=">f8")
    (whorl.folder / "data").mkdir()
    for t, c in np.ndindex(12, 2):
        flow[t, c].tofile(whorl.folder / f"data/u{'xy'[c]}{t:03}.bin")
    for name in ("README", "ux001.xdmf", "restart.bin"):
        (whorl.folder / "data" / name).write_text("no field")
    flags = ["data", "--raw-shape", "8,8", "--raw-type", ">f8", "--axes", "yx", "--fields", "ux,uy"]
    whorl.reads(flow, *flags)
    log = whorl.run("train", "--data", *flags, "--task", "next-step", "--steps", 1, "--out", "run", ranks=2).stderr
    assert "in 1 trajectory" in log
    assert whorl.json("eval", "run", "--data", "data")["samples"] == 11
    (whorl.folder / "data/uy011.bin").write_bytes(bytes(100))
    whorl.refuses(["uy011.bin has 100 bytes"], *flags)


def weather(whorl):
    attributes = {"units": "m/s", "limits": [0.5, 2.5]}
    return xarray.Dataset(
        {
            "u": (("time", "lat", "lon"), np.where(whorl.noise(5, 8, 9) > 2, np.nan, whorl.noise(5, 8, 9)), attributes),
            "v": (("time", "lat", "lon"), whorl.noise(5, 8, 9, dtype="f8").round(2)),
            "lift": ("time", np.arange(5, dtype="i2")),
            "Re": 100.0,
            "is_land": ("lon", np.arange(9) > 4),
            "station": ("place", ["Köln", "Bø"]),
        },
        {
            "time": np.datetime64("1996-01-05", "ns") + np.arange(5) * np.timedelta64(6, "h"),
            "lat": np.linspace(60, 20, 8),
            "lon": np.arange(9.0),
        },
        {"title": "A storm", "version": 3},
    )


PACKED = {"v": {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -999}}


@pytest.mark.parametrize("kind", ["records", "fixed", "zarr 2", "zarr 3"])
def test_what_xarray_writes_is_read_and_restored_as_netcdf_4(whorl, runs, kind):
    if kind.startswith("zarr"):
        name = "flow.zarr"
        weather(whorl).to_zarr(whorl.folder / name, zarr_format=int(kind[-1]), encoding=PACKED)
    else:
        name = "flow.nc"
        unlimited = ["time"] * (kind == "records")
        weather(whorl).to_netcdf(whorl.folder / name, format="NETCDF3_64BIT", unlimited_dims=unlimited, encoding=PACKED)
    before = xarray.load_dataset(whorl.folder / name)
    whorl.reads(np.stack([before.u, before.v], 1), name, "--mask-invalid", channels=["u", "v"])
    with whorl.file("converted.h5", "r") as file:
        assert (list(file["y"]), list(file["t"][:, 0])) == (list(before.lat), [0, 6, 12, 18, 24])

    flags = [name, "--fields", "u,v", "--axes", "tyx", "--mask-invalid"]
    assert "restored as NetCDF-4" in restored(whorl, runs(channels=2), *flags)
    path = whorl.folder / "out" / name.replace(".zarr", ".zarr.nc")
    for engine in ("netcdf4", "h5netcdf"):
        xarray.testing.assert_identical(xarray.load_dataset(path, engine=engine), before)
    restored(whorl, runs(channels=2), *flags, "--slice", "1:4,::2")
    xarray.testing.assert_identical(xarray.load_dataset(path), before.isel(time=slice(1, 4), lat=slice(0, 8, 2)))


def test_a_truncated_classic_file_is_not_read_as_zeros(whorl):
    with netCDF4.Dataset(whorl.folder / "flow.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", None)
        file.createDimension("x", 3)
        file.createVariable("u", "i2", ("time", "x"))[:] = np.arange(12).reshape(4, 3)  # its records have no padding
    whorl.reads(np.arange(12).reshape(4, 1, 3), "flow.nc")
    contents = (whorl.folder / "flow.nc").read_bytes()
    for length, words in [(len(contents) - 4, "is truncated"), (30, "damaged or truncated")]:
        (whorl.folder / "flow.nc").write_bytes(contents[:length])
        whorl.refuses(["flow.nc", words], "flow.nc")


def add_random_array(group, name, shape, random):
    dtype = np.dtype(random.choice(["f2", "f4", "f8", "i1", "u2", "i4", "i8", "?"]))
    chunks = tuple(int(random.integers(1, size + 2)) for size in shape)
    fill = random.choice([0, 1, np.nan] if dtype.kind == "f" else [0, 1])
    options = {"chunk_key_encoding": {"name": "v2", "separator": random.choice(list("./"))}}
    if group.metadata.zarr_format == 2:
        dtype = dtype.newbyteorder(random.choice(list("<>")))
        compressor = random.choice(["blosc", "zstd", "zlib", "gzip", None])
        options |= {"compressors": compressor and {"id": compressor}, "order": str(random.choice(list("CF")))}
    else:
        options["chunk_key_encoding"]["name"] = random.choice(["default", "v2"])
        steps = [codecs.BloscCodec(cname="zstd"), codecs.ZstdCodec(checksum=True), codecs.GzipCodec(), None]
        options["compressors"] = [step for step in (steps[random.integers(4)], codecs.Crc32cCodec()) if step]
        options["filters"] = [codecs.TransposeCodec(order=random.permutation(len(shape)).tolist())]
        options["serializer"] = codecs.BytesCodec(endian=random.choice(["little", "big"]))
        if random.random() < 0.6:
            place = random.choice(["start", "end"])
            options["shards"] = {"shape": tuple(2 * size for size in chunks), "index_location": place}
    array = group.create_array(name, shape=shape, dtype=dtype, chunks=chunks, fill_value=dtype.type(fill), **options)
    array[1:] = random.uniform(0, 99, shape)[1:].astype(dtype)
    return array[...]


@pytest.mark.parametrize("seed", range(6))
def test_random_zarr_stores(whorl, seed):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(4, 8, 3).tolist())
    group = zarr.open_group(whorl.folder / "store", mode="w", zarr_format=2 + seed % 2).create_group("run")
    names = list("abcdefghijkl")
    expected = np.stack([add_random_array(group, name, shape, random).astype("f4") for name in names], 1)
    flags = ["store/", "--axes", "tyx", "--mask-invalid"]
    whorl.reads(expected, *flags, channels=names)
    whorl.reads(expected[::2, :, 1:, ::3], *flags, "--slice", "::2,1:,::3")
    whorl.reads(expected[:, 3:4], "store/run/d", *flags[1:], channels=["d"])


def test_a_damaged_or_unknown_zarr_array_is_named(whorl):
    group = zarr.open_group(whorl.folder / "flow.zarr", mode="w")
    group.create_array("u", data=whorl.noise(4, 6), chunks=(1, 6), shards=(2, 6), dimension_names=["y", "x"])
    shard, metadata = whorl.folder / "flow.zarr/u/c/1/0", whorl.folder / "flow.zarr/u/zarr.json"
    contents = shard.read_bytes()
    for damaged in (contents[:-1], b"", b"\0" * 9 + contents[9:]):
        shard.write_bytes(damaged)
        whorl.refuses(["flow.zarr/u/c/1/0 is damaged"], "flow.zarr")
    shard.unlink()
    shard.symlink_to("not fetched")
    whorl.refuses(["flow.zarr/u/c/1/0 does not exist"], "flow.zarr")
    shard.unlink()
    text = metadata.read_text()
    metadata.write_text(text.replace('"zstd"', '"numcodecs.zfpy"'))
    whorl.refuses(["/u in flow.zarr", "codec zfpy"], "flow.zarr")
    metadata.write_text(text[:99])
    whorl.refuses(["Zarr metadata in flow.zarr/u"], "flow.zarr")


def test_stores_in_a_folder_are_trained_on_archived_and_watched(whorl):
    flow = weather(whorl)[["v", "lift"]]
    for number in range(2):
        flow.assign(v=flow.v + number).to_zarr(whorl.folder / f"data/run{number}.zarr")
    train = ["train", "--data", "data", "--crop", 4, "--ratio", 2, "--out", "run", "--no-report", "--steps"]
    whorl.run(*train, 1, ranks=2)
    regress = ["--task", "regress", "--targets", "lift", "--steps", 0, "--no-report"]
    whorl.run("train", "--data", "data", *regress, "--out", "lift")
    encode = ["encode", "run", "--data", "data", "--max-error", 0, "--out", "archives/"]
    assert whorl.json(*encode)["left_out"] == []
    assert whorl.json(*encode)["files_skipped"] == 2
    whorl.run("decode", "archives", "--out", "out/")
    np.testing.assert_array_equal(xarray.load_dataset(whorl.folder / "out/run1.zarr.nc").v, flow.v + 1)
    zarr.open_array(whorl.folder / "data/run0.zarr/v")[0, 0, 0] = 7
    assert "other data" in whorl.run(*train, 2, status=2).stderr


def test_the_stored_archives_of_these_formats_open(whorl):
    shutil.copytree(Path(__file__).with_name("version_2_formats"), whorl.folder, dirs_exist_ok=True)
    u = np.arange(128.0).reshape(2, 8, 8)
    for name in ("raw", "classic", "zarr"):
        whorl.run("decode", f"{name}.h5", "--out", "out/")
    assert (whorl.folder / "out/u.bin").read_bytes() == (whorl.folder / "u.bin").read_bytes()
    for name in ("flow.nc", "flow.zarr.nc"):
        np.testing.assert_array_equal(xarray.load_dataset(whorl.folder / "out" / name).u, u)
    assert json.loads(whorl.run("eval", "model.safetensors", "--data", "u.bin", "--json").stdout)["samples"] == 2

"""Archives in xarray, beside the files that `decode` restores."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from conftest import SOURCE, python, stored

RANDOM = np.random.default_rng(2026)


def write_netcdf(name, first_day=0):
    """With a packed field, a mask, a calendar, and a variable that is not a field."""
    u = RANDOM.normal(size=(9, 20, 24)).cumsum(2)
    u[:, 3:5, 4] = np.nan
    dims = ("time", "y", "x")
    days = np.datetime64("2026-01-01", "ns") + np.arange(first_day, first_day + 9) * np.timedelta64(1, "D")
    dataset = xarray.Dataset(
        {"u": (dims, u, {"units": "m/s"}), "p": (dims, 1e5 + u), "lift": ("time", u[:, 0, 0])},
        {"time": days, "y": np.arange(20.0) ** 2, "x": np.arange(24) / 3},
        {"title": "A flow"},
    )
    Path(name).parent.mkdir(exist_ok=True)
    packing = {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -9999}
    dataset.to_netcdf(name, encoding={"u": packing}, unlimited_dims=["time"])


@pytest.mark.parametrize("kind", ["bounded", "mean", "latents"])
def test_an_archive_equals_its_restored_file_under_any_index(whorl, kind):
    write_netcdf("flow.nc")
    data = {"data": "flow.nc", "fields": "u,p", "mask_invalid": True}
    if kind == "latents":
        whorl.train(**data, ratio=2, steps=5, no_report=True, out="run")
    error = {"bounded": {"max_error": 0.05, "tile": 8}, "mean": {"target_vrmse": 0.01}, "latents": {"run": "run"}}
    whorl.encode(**data, **error[kind], out="archive.h5")
    whorl.decode("archive.h5", out="restored/")
    for options in [{"decode_cf": False}, {"chunks": {}}, {}]:
        expected = xarray.load_dataset("restored/flow.nc", **options)
        flow = pickle.loads(pickle.dumps(xarray.open_dataset("archive.h5", engine="whorl", **options)))
        xarray.testing.assert_identical(flow.compute(), expected)
        assert flow["u"].dtype == expected["u"].dtype
    flow = xarray.open_dataset("archive.h5", engine="whorl", cache=False)
    choices = [3, -1, slice(None), slice(2, 7, 2), slice(None, None, -3), slice(4, 4), [5, 0, 5, 8]]
    for picks in RANDOM.integers(len(choices), size=(40, 3)):
        index = {dim: choices[pick] for dim, pick in zip(flow["u"].dims, picks)}
        xarray.testing.assert_identical(flow.isel(index), expected.isel(index))


def test_plain_hdf5_gets_its_axes_and_coordinates(whorl, flow):
    velocity = flow.transpose(3, 0, 2, 1)
    with h5py.File("flow.h5", "a") as file:
        file["case/velocity"] = velocity
        file.update(same=file["u"], linked=h5py.SoftLink("/v"), lost=h5py.SoftLink("/none"), empty=h5py.Empty("f4"))
        del file["y"], file["x"]
        file.update(x=np.arange(16), y=np.arange(16), mesh=np.ones((12, 16)))
    whorl.encode(data="flow.h5", fields="u,v", axes="tyx", max_error=0, out="plain.h5")
    found = xarray.open_dataset("plain.h5", engine="whorl", drop_variables="Re")
    axes = {name: "".join(found[name].dims) for name in ["v", "force", "mesh", "drag"]}
    assert (axes, "Re" in found) == ({"v": "tyx", "force": "tyx", "mesh": "yx", "drag": "t"}, False)
    assert "x" not in found["y"].dims, "its 16 faces are not the 16 cells along x"
    for name, channel in {"v": 1, "linked": 1, "same": 0}.items():
        np.testing.assert_array_equal(found[name].sel(t=1), flow[2, channel])
    whorl.encode(data="flow.h5", fields="velocity", axes="xtyc", max_error=0, out="group.h5")
    found = xarray.open_dataset("group.h5", engine="whorl", group="case")["velocity"]
    np.testing.assert_array_equal(found[2:9:3, 5, :, 1:], velocity[2:9:3, 5, :, 1:])
    with pytest.raises(whorl.InputError, match="no group"):
        xarray.open_dataset("group.h5", engine="whorl", group="other")


def test_an_archive_of_many_files_is_a_stack_or_one_of_them(whorl):
    for part in range(2):
        write_netcdf(f"parts/{part}.nc", 9 * part)
    whorl.encode(data="parts", fields="u,p", mask_invalid=True, max_error=0.05, out="archive.h5")
    whorl.decode("archive.h5", out="all.h5")
    whorl.decode("archive.h5", out="restored/")
    stack = xarray.open_dataset("archive.h5", engine="whorl")
    np.testing.assert_array_equal(stack.to_dataarray().transpose("t", ...), stored("all.h5"))
    second = xarray.open_dataset("archive.h5", engine="whorl", source="1.nc")
    xarray.testing.assert_identical(second, xarray.load_dataset("restored/1.nc"))


@pytest.mark.parametrize("archive", sorted(SOURCE.glob("tests/files/version_3/*.h5")), ids=lambda path: path.name)
def test_stored_archives_open(whorl, archive):
    whorl.decode(archive, out="restored/")
    (restored,) = (path for path in Path("restored").iterdir() if path.suffix != ".json")
    expected = xarray.load_dataset(restored, engine="h5netcdf", phony_dims="sort")
    np.testing.assert_array_equal(xarray.open_dataset(archive, engine="whorl")["u"], expected["u"])


def test_only_the_indexed_blocks_are_decoded_and_damage_is_an_error(whorl):
    fields = RANDOM.normal(size=(2, 1, 64, 64)).astype("f4")
    whorl.encode(data=fields, max_error=0.01, tile=32, out="archive.h5")
    with h5py.File("archive.h5") as file:
        first = file["coded"][:32].tobytes()
    whole = Path("archive.h5").read_bytes()
    Path("damaged.h5").write_bytes(whole.replace(first, first[:-1] + bytes([first[-1] ^ 1])))
    (found,) = xarray.open_dataset("damaged.h5", engine="whorl").data_vars.values()
    np.testing.assert_allclose(found[:, :, 32:], fields[:, 0, :, 32:], atol=0.01)
    with pytest.raises(whorl.InputError, match="damaged"):
        found[0, 0, 0].load()
    Path("damaged.h5").write_bytes(whole + b" ")
    with pytest.raises(whorl.InputError, match="has changed"):
        found[1].load()


def test_a_cluster_of_two_workers_averages_a_folder_of_archives(whorl):
    for part in range(3):
        write_netcdf(f"parts/{part}.nc", 9 * part)
    whorl.encode(data="parts", fields="u,p", mask_invalid=True, max_error=0.05, tile=12, out="archives/")
    whorl.decode("archives", out="restored/")
    script = """
import xarray
from distributed import Client, LocalCluster
cluster = LocalCluster(n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None)
with cluster, Client(cluster):
    flow = xarray.open_mfdataset("archives/*.h5", engine="whorl", chunks={}, parallel=True)
    assert flow["u"].data.npartitions == 3 * 4
    flow.mean("time").compute().to_netcdf("mean.nc")
"""
    python(script)
    with xarray.open_mfdataset("restored/*.nc") as restored:
        xarray.testing.assert_allclose(xarray.load_dataset("mean.nc"), restored.load().mean("time"), rtol=1e-12)

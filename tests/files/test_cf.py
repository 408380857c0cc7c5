"""The CF conventions, in NetCDF-4 and classic files. netCDF4-python's values and masks are the oracle."""

import warnings

import h5py
import netCDF4
import numpy as np
import pytest

TYPES = {
    "NETCDF3_CLASSIC": "i1 i2 i4 f4 f8",
    "NETCDF3_64BIT_OFFSET": "i1 i2 i4 f4 f8",
    "NETCDF3_64BIT_DATA": "i1 u1 i2 u2 i4 u4 i8 u8 f4 f8",
    "NETCDF4_CLASSIC": "i1 i2 i4 f4 f8",
    "NETCDF4": "i1 u1 i2 u2 i4 u4 i8 u8 f4 f8",
}


def add_random_variable(file, name, random):
    """Values near 50, with some of every kind that an attribute or a default may mark as missing."""
    dtype = np.dtype(random.choice(TYPES[file.data_model].split()))
    shape = [len(file.dimensions[axis]) for axis in ("time", "j", "i")]
    stored = random.integers(30, 70, shape).astype(dtype)
    markers = np.array([netCDF4.default_fillvals[dtype.str[1:]], 99, 98, 97], dtype)
    if dtype.kind != "u":
        markers[2] = -98
    stored.flat[random.choice(stored.size, 4, replace=False)] = markers
    storage = {"zlib": True} if "4" in file.data_model[:7] and random.random() < 0.5 else {}
    fill = random.choice(np.array([None, False, markers[1]], object))
    variable = file.createVariable(name, dtype, ("time", "j", "i"), fill_value=fill, **storage)
    variable.set_auto_maskandscale(False)
    real = random.choice([np.float32, np.float64])
    choices = {
        "missing_value": markers[2 : random.integers(3, 5)],
        "valid_min": dtype.type(33),
        "valid_max": dtype.type(66),
        "valid_range": np.array([35, 98], dtype),
        "scale_factor": real(random.choice([0.25, -2])),
        "add_offset": real(273.5),
        "_Unsigned": "true" if dtype.kind == "i" and dtype.itemsize < 8 else "false",
    }
    attributes = {key: value for key, value in choices.items() if random.random() < 0.35}
    variable.setncatts(attributes)
    variable[...] = stored


@pytest.mark.parametrize("seed", range(10))
def test_random_files_have_the_oracles_values_masks_and_coordinates(whorl, seed):
    random = np.random.default_rng(seed)
    lines = {name: np.cumsum(random.uniform(1, 2, random.integers(3, 6))) for name in ("time", "j", "i")}
    lines["j"] *= random.choice([-1, 1])
    names = [f"var{letter}" for letter in "abcdefghijklmnop"]
    with netCDF4.Dataset(whorl.folder / "flow.nc", "w", format=list(TYPES)[seed % 5]) as file:
        marks = {"time": {}, "j": {"units": "degrees_north"}, "i": {"standard_name": "projection_x_coordinate"}}
        for name, line in lines.items():
            file.createDimension(name, None if name == "time" and seed % 3 else len(line))
            file.createVariable(name, "f8", name).setncatts(marks[name])
            file[name][:] = line
        for name in names:
            add_random_variable(file, name, random)
    whorl.run("convert", "--data", "flow.nc", "--mask-invalid", "--out", "out.h5")
    with netCDF4.Dataset(whorl.folder / "flow.nc") as file, whorl.file("out.h5", "r") as out:
        assert out.attrs["channels"].split(",") == names
        for channel, name in enumerate(names):
            expected = file[name][...].astype("f8").filled(np.nan)
            np.testing.assert_allclose(out["fields"][:, channel], expected, rtol=1e-6, err_msg=str(file[name]))
        for letter, name in {"t": "time", "y": "j", "x": "i"}.items():
            np.testing.assert_array_equal(out[letter][...].ravel(), lines[name])


def write(whorl, variables, kind="NETCDF4", **sizes):
    """Each variable is its dimensions, its values and its attributes."""
    with netCDF4.Dataset(whorl.folder / "flow.nc", "w", format=kind) as file, warnings.catch_warnings(action="ignore"):
        for name, size in sizes.items():
            file.createDimension(name, size)
        for path, (dimensions, values, attributes) in variables.items():
            variable = file.createVariable(path, np.asarray(values).dtype, dimensions.split())
            variable[...] = values
            variable.setncatts(attributes)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_variables_that_describe_others_are_no_channels(whorl, kind):
    u = whorl.noise(3, 4)
    named = {"coordinates": "nav_a nav_b", "cell_measures": "area: cell", "ancillary_variables": "quality"}
    others = {name: ("y x", u + 1, {}) for name in ("nav_a", "nav_b", "cell", "quality")}
    others["x"] = ("x", np.arange(4.0), {"bounds": "edges"})
    others["edges"] = ("x two", np.ones((4, 2)), {})
    write(whorl, {"u": ("y x", u, named), **others}, kind, y=3, x=4, two=2)
    whorl.reads(u[None, None], "flow.nc", channels=["u"])
    whorl.reads(u[None, None] + 1, "flow.nc", "--fields", "cell")


def test_a_coordinate_is_that_of_the_fields_own_dimension(whorl):
    centres, faces, depths = np.arange(4) + 0.5, np.arange(4.0) ** 2, np.array([5.0, 20, 80])
    variables = {
        "x": ("x", centres, {}),
        "xu": ("xu", faces, {}),
        "sigma": ("k", depths, {"positive": "down"}),
        "ocean/u": ("k xu", whorl.noise(3, 4), {"coordinates": "sigma"}),
    }
    write(whorl, variables, k=3, x=4, xu=4)
    whorl.converted("flow.nc")
    with whorl.file("converted.h5", "r") as file:
        assert (file["fields"].attrs["axes"], list(file["x"]), list(file["z"])) == ("nczx", list(faces), list(depths))


def test_the_dimensions_of_roms_are_known(whorl):
    temp = whorl.noise(2, 3, 4, 5)
    with netCDF4.Dataset(whorl.folder / "his.nc", "w") as file:
        for name, size in zip(("ocean_time", "s_rho", "eta_rho", "xi_rho"), temp.shape):
            file.createDimension(name, size)
        file.createVariable("temp", "f4", tuple(file.dimensions))[:] = temp
    whorl.reads(temp[:, None], "his.nc")


def test_a_curved_grid_gives_no_positions(whorl):
    y, x = np.mgrid[:4.0, :5.0]
    write(
        whorl,
        {"u": ("y x", x, {"coordinates": "lat lon"}), "lat": ("y x", y + x / 9, {}), "lon": ("y x", x, {})},
        y=4,
        x=5,
    )
    whorl.converted("flow.nc")
    with whorl.file("converted.h5", "r") as file:
        assert (set(file), list(file["x"])) == ({"fields", "x"}, list(x[0]))


def test_a_range_in_physical_units_and_attributes_of_other_types(whorl):
    packed, wide = np.array([[-300, -200, 0, 200, 201]], "i2"), np.array([[1e20, -9999, 1, 2, 3]])
    packing = {"scale_factor": 0.01, "add_offset": 10.0, "valid_range": np.array([8, 12], "f4")}
    variables = {"a": ("y x", packed, packing), "b": ("y x", wide, {"missing_value": np.array([1e20, -9999], "f4")})}
    write(whorl, variables | {"c": ("y x", wide.astype("f4"), {"missing_value": "1e20"})}, y=1, x=5)
    nan = np.nan
    whorl.reads(
        [[[[nan, 8, 10, 12, nan]], [[nan, nan, 1, 2, 3]], [[nan, -9999, 1, 2, 3]]]], "flow.nc", "--mask-invalid"
    )
    whorl.refuses(["-300, which is outside its valid range", "[0, 0]", "--mask-invalid"], "flow.nc")


@pytest.mark.parametrize("storage", [{}, {"chunks": (1, 2)}, {"compression": "gzip"}], ids=str)
def test_unsigned_values_are_read_and_restored(whorl, runs, storage):
    counts = np.resize(np.array([0, 1, 40000, 65535], "u2"), (8, 8))
    with whorl.file("flow.h5") as file:
        file.create_dataset("u", data=counts.view("i2"), **storage).attrs.update(
            _Unsigned="TRUE", _FillValue=np.int16(-1)
        )
    flags = ["flow.h5", "--axes", "yx", "--mask-invalid"]
    whorl.reads(np.where(counts == 65535, np.nan, counts)[None, None], *flags)
    whorl.run("encode", runs(), "--data", *flags, "--max-error", 0, "--out", "archive.h5")
    whorl.run("decode", "archive.h5", "--out", "out/")
    with whorl.file("out/flow.h5", "r") as file:
        np.testing.assert_array_equal(file["u"], counts.view("i2"), strict=True)


@pytest.mark.parametrize("scale", ["large", [1.0, 2.0]], ids=str)
def test_a_packing_that_makes_no_sense_is_refused(whorl, scale):
    with h5py.File(whorl.folder / "flow.h5", "w") as file:
        file.create_dataset("u", data=np.ones(3)).attrs["scale_factor"] = scale
    whorl.refuses(["/u in flow.h5", "scale_factor is not one number"], "flow.h5", "--axes", "x")

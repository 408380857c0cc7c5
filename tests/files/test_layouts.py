"""The layouts of the field's data sets and writers, as h5py and NumPy write them."""

import h5py
import numpy as np
import pytest


def samples(*fields, space):
    """(N, C, space...) from arrays of (samples..., space..., components)."""
    joined = np.concatenate(fields, -1)
    return np.moveaxis(joined.reshape(-1, *joined.shape[-1 - space :]), -1, 1)


def test_boundary_layer(whorl):
    boxes = [whorl.noise(3, 6, 5, 4) for _ in range(2)]
    whorl.write("Width1000/a/boxes/t2.hdf5", {f"flow/{name}": box for name, box in zip("uvw", boxes[0])})
    whorl.write("Width1000/a/boxes/t10.hdf5", {f"other/deeper/{name}": box for name, box in zip("uvw", boxes[1])})
    planes = np.concatenate([box[:, :, :4].transpose(2, 0, 1, 3) for box in boxes])
    whorl.reads(planes, "Width1000", "--axes", "znx", "--slice", ":,0:4,:", channels=["u", "v", "w"])


@pytest.mark.parametrize("space", [(4,), (4, 4), (4, 4, 4)])
def test_compressible_pdebench(whorl, space):
    fields = {name: whorl.noise(2, 4, *space) for name in ("Vx", "density", "pressure")}
    coordinates = {f"{axis}-coordinate": np.arange(4.0) for axis in "xyz"[: len(space)]}
    whorl.write("2D_CFD.hdf5", {**fields, **coordinates, "t-coordinate": np.arange(5.0)})
    whorl.reads(
        samples(*(field[..., None] for field in fields.values()), space=len(space)),
        "2D_CFD.hdf5",
        channels=list(fields),
    )


def test_incompressible_pdebench(whorl):
    velocity, particles, force = whorl.noise(2, 3, 9, 8, 2).round(), whorl.noise(2, 3, 9, 8, 1), whorl.noise(2, 9, 8, 2)
    arrays = {"velocity": velocity, "particles": particles, "force": force, "t": np.zeros((2, 3))}
    whorl.write("ns_incom.h5", arrays, compression="lzf", shuffle=True)
    whorl.reads(
        samples(particles, velocity, space=2), "ns_incom.h5", channels=["particles[0]", "velocity[0]", "velocity[1]"]
    )
    repeated = np.broadcast_to(force[:, None], velocity.shape)
    whorl.reads(samples(velocity, repeated, space=2), "ns_incom.h5", "--fields", "velocity,force")


def test_the_well(whorl):
    density, velocity, stress = whorl.noise(2, 3, 3, 3), whorl.noise(2, 3, 3, 3, 2), whorl.noise(2, 3, 3, 3, 2, 2)
    depth = whorl.noise(3, 1)
    with whorl.file("well.hdf5") as file:
        file.attrs["n_spatial_dims"] = 2
        file["dimensions/x"] = file["dimensions/y"] = file["dimensions/time"] = np.arange(3.0)
        file["boundary_conditions/x_periodic/mask"] = np.ones(3, bool)
        file["scalars/Reynolds"] = np.ones((2, 3))
        for path, values in [
            ("t0_fields/density", density),
            ("t1_fields/velocity", velocity),
            ("t2_fields/stress", stress),
        ]:
            file[path] = values
            file[path].attrs.update(sample_varying=True, time_varying=True, dim_varying=[True, True])
        file["t0_fields/depth"] = depth
        file["t0_fields/depth"].attrs.update(sample_varying=False, time_varying=False, dim_varying=[True, False])
    whorl.reads(samples(density[..., None], velocity, stress.reshape(2, 3, 3, 3, 4), space=2), "well.hdf5")
    expected = samples(velocity, np.broadcast_to(depth, density.shape)[..., None], space=2)
    whorl.reads(expected, "well.hdf5", "--fields", "velocity,depth", channels=["velocity[0]", "velocity[1]", "depth"])

    assert "/t0_fields/depth" in whorl.json("inspect", "--data", "well.hdf5")["warnings"][0]

    # A run stores the letters that were worked out, and reads with them again.
    whorl.run("train", "--data", "well.hdf5", "--ratio", 2, "--steps", 1, "--out", "run")
    assert whorl.json("eval", "run", "--data", "well.hdf5")["samples"] == 6


def test_jhtdb(whorl):
    frames = whorl.noise(11, 3, 3, 3, 3)
    cutout = {f"Velocity_{i + 1:04}": frame for i, frame in enumerate(frames)}
    whorl.write("isotropic.h5", {**cutout, **{f"{axis}coor": np.arange(3.0) for axis in "xyz"}})
    whorl.reads(samples(frames, space=3), "isotropic.h5", channels=[f"Velocity[{i}]" for i in range(3)])


def write_dedalus(whorl, labelled=True):
    tasks = {"buoyancy": whorl.noise(3, 2, 6, dtype="f8"), "velocity": whorl.noise(3, 2, 2, 6, dtype="f8")}
    for rank in range(2):
        pieces = {f"tasks/{name}": values[..., 3 * rank : 3 * rank + 3] for name, values in tasks.items()}
        whorl.write(f"snapshots/s1/s1_p{rank}.h5", pieces, compression="gzip")
    with whorl.file("snapshots/s1.h5") as file:
        file["scales/sim_time"], file["scales/x_hash_ab"], file["scales/z_hash_cd"] = map(np.arange, (3.0, 2.0, 6.0))
        file["tasks/energy"] = np.ones((3, 1, 1))
        for name, values in tasks.items():
            layout = h5py.VirtualLayout(values.shape, "f8")
            for rank in range(2):
                piece = h5py.VirtualSource(f"s1/s1_p{rank}.h5", f"tasks/{name}", (*values.shape[:-1], 3))
                layout[..., 3 * rank : 3 * rank + 3] = piece
            task = file.create_virtual_dataset(f"tasks/{name}", layout, fillvalue=0)
            for axis, label in zip((0, values.ndim - 2, values.ndim - 1), "txz" * labelled):
                task.dims[axis].label = label
    return np.concatenate([tasks["buoyancy"][:, None], tasks["velocity"]], 1)


@pytest.mark.parametrize("labelled", [True, False])
def test_dedalus(whorl, labelled):
    whorl.reads(write_dedalus(whorl, labelled), "snapshots", channels=["buoyancy", "velocity[0]", "velocity[1]"])


def test_dedalus_without_a_rank(whorl):
    expected = write_dedalus(whorl)
    (whorl.folder / "snapshots/s1/s1_p1.h5").unlink()
    whorl.refuses(
        ["/tasks/buoyancy in snapshots/s1.h5", "index [0, 0, 3]", "s1/s1_p1.h5 is missing"], "snapshots/s1.h5"
    )
    whorl.reads(expected[..., 1:3], "snapshots/s1.h5", "--slice", "...,1:3")
    expected[..., 3:] = np.nan
    whorl.reads(expected, "snapshots/s1.h5", "--mask-invalid")


def test_neptuna(whorl):
    runs = whorl.noise(11, 2, 3, 4, 5, dtype="f8")
    whorl.write(
        "train.h5",
        {
            f"run_{i}/{name}": run[:, part]
            for i, run in enumerate(runs)
            for name, part in [("p", slice(1)), ("u", slice(1, 3))]
        },
    )
    whorl.reads(runs.reshape(22, 3, 4, 5), "train.h5", "--axes", "tcxy")


def write_flexi(whorl, node_type, nodes):
    """Polynomials that the elements hold exactly, on 2 x 1 x 3 elements in no order. Returns the velocities."""

    def state(x, y, z):
        density = 2 + 0.1 * x + 0 * y + 0 * z
        return np.stack([density, density * y * z, density * (x + z**2), density * x * y, density], -1)

    places = whorl.random.permutation([(i, 1, k) for i in (1, 2) for k in (1, 2, 3)])
    along = (nodes + 1) / 2
    elements = [state(i - 1 + along, (j - 1 + along)[:, None], (k - 1 + along)[:, None, None]) for i, j, k in places]
    whorl.write("case/mesh.h5", {"Elem_IJK": places})
    with whorl.file("case/State_0001.h5", userblock_size=1024) as file:
        file["DG_Solution"] = elements
        names = np.array(["Density", "MomentumX", "MomentumY", "MomentumZ", "EnergyStagnationDensity"], "S255")
        file.attrs.update(
            N=[3],
            NodeType=np.array([node_type], "S255"),
            MeshFile=np.array(["../Meshes/mesh.h5"], "S255"),
            VarNames=names,
        )
    x, y, z = ((np.arange(4 * count) + 0.5) / 4 for count in (2, 1, 3))
    centres = state(x, y[:, None], z[:, None, None])
    return samples(centres[..., 1:4] / centres[..., :1], space=3)


@pytest.mark.parametrize(
    ("node_type", "nodes"),
    [("GAUSS", np.polynomial.legendre.leggauss(4)[0]), ("GAUSS-LOBATTO", np.array([-1, -(0.2**0.5), 0.2**0.5, 1]))],
)
def test_flexi(whorl, node_type, nodes):
    expected = write_flexi(whorl, node_type, nodes)
    fields, names = whorl.converted("case", "--slice", "1:,:,::3")
    np.testing.assert_allclose(fields, expected[:, :, 1:, :, ::3], atol=1e-6)
    assert names == ["u", "v", "w"]
    whorl.write("case/mesh.h5", {"Elem_IJK": np.ones((6, 3))})
    whorl.refuses(["FLEXI", "not one Cartesian block"], "case/State_0001.h5")
    (whorl.folder / "case/mesh.h5").unlink()
    whorl.refuses(["mesh ../Meshes/mesh.h5 is missing"], "case")


def test_a_real_flexi_state(whorl, shared):
    with h5py.File(shared / "hit/test.h5") as file:
        expected = np.stack([file[name] for name in "uvw"], 1)
    np.testing.assert_allclose(whorl.converted(shared / "flexi")[0], expected, atol=1e-4, rtol=0)


def test_matlab(whorl):
    u = whorl.noise(4, 5, 6, dtype="f8")
    with whorl.file("flow.mat", userblock_size=512) as file:
        file["u"], file["title"], file["#refs#/a"] = u, np.ones((999, 1, 1), "u2"), np.ones((9, 9, 9))
        file["title"].attrs["MATLAB_class"] = np.bytes_("char")
    with (whorl.folder / "flow.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")
    whorl.reads(u[:, None], "flow.mat", "--axes", "txy", channels=["u"])


def test_netcdf(whorl):
    packed = whorl.random.integers(-99, 99, (3, 3, 3), "i2")
    packed[1, 2, 0] = -32767
    with whorl.file("ocean.nc") as file:
        file["sst"], file["lat_bnds"] = packed, np.ones((3, 2))
        file["sst"].attrs.update(_FillValue=np.int16(-32767), scale_factor=0.25, add_offset=280.0)
        for axis, name in enumerate(["time", "lat", "lon"]):
            file[name] = np.arange(3.0)
            file[name].make_scale(name)
            file["sst"].dims[axis].attach_scale(file[name])
    whorl.refuses(["/sst in ocean.nc", "fill value -32767 at index [1, 2, 0]", "--mask-invalid"], "ocean.nc")
    whorl.reads(
        np.where(packed == -32767, np.nan, packed * 0.25 + 280)[:, None], "ocean.nc", "--mask-invalid", channels=["sst"]
    )


def test_coordinates_name_the_axes_only_if_they_name_all(whorl):
    u = whorl.noise(5, 4, 3)
    whorl.write("all.h5", {"u": u, "x": np.ones(5), "y": np.ones(4), "t": np.ones(3)})
    whorl.reads(u.transpose(2, 0, 1)[:, None], "all.h5")
    whorl.write("some.h5", {"u": u, "x": np.ones(3), "y": np.ones(4)})
    whorl.refuses(["--fields u --axes zyx for 1 sample", "--fields u --axes tyx for 5 samples of 4 x 3"], "some.h5")
    whorl.write("tied.h5", {"u": u[:4], "x": np.ones(3), "y": np.ones(4), "t": np.ones(4)})
    whorl.refuses(["does not say what its axes are"], "tied.h5")


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "f2", ">i2", "u1", "i8", "?"])
@pytest.mark.parametrize("order", "CF")
def test_npy(whorl, dtype, order):
    u = np.abs(9 * whorl.noise(9, 4, 5)).astype(dtype, order)
    np.save(whorl.folder / "u.npy", u)
    whorl.reads(u[1::2, None, :, 1:], "u.npy", "--axes", "tyx", "--slice", "1::2,:,1:", channels=["u"])


def test_one_file_a_time_and_a_variable(whorl):
    flow = whorl.noise(11, 2, 3, 4)
    (whorl.folder / "npy").mkdir()
    for t, c in np.ndindex(11, 2):
        np.save(whorl.folder / f"npy/{'uv'[c]}_{t}.npy", flow[t, c])
        whorl.write(f"données 1/{'uv'[c]} é{t}.dat", {"uv"[c]: flow[t, c]})
    whorl.reads(flow, "données 1", "--axes", "yx", channels=["u", "v"])
    whorl.reads(flow, "npy", "--axes", "yx", "--fields", "u,v")
    whorl.reads(flow[:, :1], "npy/u_*", "--axes", "yx")
    whorl.refuses(["--fields u,v for a variable", "--fields '*' for further samples"], "npy", "--axes", "yx")
    (whorl.folder / "npy/u_3.npy").unlink()
    (whorl.folder / "npy/v_7.npy").unlink()
    whorl.refuses(["npy/u_4.npy would be joined with", "npy/v_3.npy"], "npy", "--axes", "yx", "--fields", "u,v")


def test_a_scalar_beside_a_vector_and_whorls_own_output(whorl):
    p, velocity = whorl.noise(2, 3, 4), whorl.noise(2, 3, 4, 2)
    whorl.write("flow.h5", {"p": p, "velocity": velocity})
    expected, names = samples(p[..., None], velocity, space=2), ["p", "velocity[0]", "velocity[1]"]
    whorl.reads(expected, "flow.h5", "--fields", "p,velocity", "--axes", "tyxc", channels=names)
    (whorl.folder / "converted.h5").rename(whorl.folder / "own.h5")
    whorl.reads(expected, "own.h5", channels=names)


@pytest.mark.parametrize(
    "places",
    [
        ["u_1.h5:u", "u_2.h5:u", "v_2.h5:v", "v_3.h5:v"],
        ["t1/u.h5:u", "t2/u.h5:u", "t1/v.h5:v", "t3/v.h5:v"],
        ["u_1_r0.h5:u", "u_2_r0.h5:u", "v_1_r0.h5:v", "v_3_r0.h5:v"],
        ["a.h5:u_01", "a.h5:u_02", "a.h5:v_02", "a.h5:v_03"],
    ],
    ids=str,
)
def test_snapshots_with_other_numbers_are_not_joined(whorl, places):
    for name, path in (place.split(":") for place in places):
        with whorl.file(f"data/{name}", "a") as file:
            file[path] = np.ones(3)
    whorl.refuses(["whose number differs"], "data", "--fields", "u*,v*", "--axes", "x")


def test_a_field_that_the_first_file_lacks_is_not_passed_over(whorl):
    whorl.write("data/1.h5", {"u": np.ones(3)})
    whorl.write("data/2.h5", {"u": np.ones(3), "v": np.ones(3)})
    whorl.refuses(["1.h5 has 1 of the field u but 0 of v"], "data", "--axes", "x")


def test_no_sample_comes_twice_through_links_and_none_is_lost_to_a_preview(whorl):
    u = whorl.noise(2, 3, 4)
    for i in range(2):
        whorl.write(f"data/run/{i}.h5", {"u": u[i]})
    (whorl.folder / "data/latest").symlink_to("run")
    (whorl.folder / "data/run/last.h5").symlink_to("1.h5")
    whorl.reads(u.reshape(6, 1, 4), "data", "--axes", "tx")
    with whorl.file("data/run/all.h5") as file:
        for i in range(2):
            file[f"{i}/u"] = h5py.ExternalLink(f"{i}.h5", "u")
    whorl.reads(u.reshape(6, 1, 4), "data/run", "--axes", "tx")
    with whorl.file("preview.h5") as file:
        layout = h5py.VirtualLayout((1, 4), "f4")
        layout[:] = h5py.VirtualSource("data/run/0.h5", "u", (3, 4))[:1]
        file.create_virtual_dataset("u", layout)
    whorl.reads(u[0, [0, 1, 2, 0], None], "data/run/0.h5", "preview.h5", "--axes", "tx")


@pytest.mark.parametrize(
    ("arrays", "axes"),
    [
        ({"tasks/u": (5, 3, 6, 7), "tasks/p": (5, 6, 7), "scales/sim_time": (5,)}, "tcxy"),
        ({"tasks/p": (5, 6, 7), "scales/x": (6,)}, "txy"),
        ({"Vx": (2, 5, 6, 7), "x-coordinate": (6,), "y-coordinate": (7,), "z-coordinate": (1,)}, "ntxy"),
        ({"Vx": (2, 5, 6, 17), "x-coordinate": (6,)}, None),
        ({"u": (5, 6, 7), "x": (7,), "y": (6,), "z": (5,), "t": (1,)}, "zyx"),
        ({"u": (6, 7), "lat": (6,), "lon": (7,), "lat_vertices": (6, 7, 4)}, "yx"),
    ],
    ids=str,
)
def test_files_that_say_less_than_usual(whorl, arrays, axes):
    whorl.write("flow.h5", {path: whorl.noise(*shape) for path, shape in arrays.items()})
    if axes is None:
        whorl.refuses(["does not say what its axes are"], "flow.h5")
    else:
        assert whorl.json("inspect", "--data", "flow.h5")["axes"] == axes


def test_own_files_with_other_channels_are_not_mixed(whorl):
    whorl.write("flow.h5", {name: np.ones(3) for name in "puv"})
    for name, fields in [("a", "u,v"), ("b", "p,u")]:
        whorl.run("convert", "--data", "flow.h5", "--axes", "x", "--fields", fields, "--out", f"{name}.h5")
    whorl.refuses(["holds the channels u, v", "holds p, u"], "a.h5", "b.h5")

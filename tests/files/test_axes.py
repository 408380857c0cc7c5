"""What a file says of its axes reaches the model, the decoded files and ParaView. Nothing else is guessed."""

from xml.etree import ElementTree

import numpy as np
import pytest

LINES = {"x": np.arange(8) / 2, "y": np.linspace(3, -3, 6), "z": np.arange(12.0) ** 2}


def write_dedalus(whorl, letters, **tasks):
    with whorl.file("s1.h5") as file:
        file["scales/sim_time"] = np.arange(3.0)
        for letter in letters:
            file[f"scales/{letter}_hash_1"] = LINES[letter]
            file[f"scales/{letter}_hash_1"].make_scale(letter)
        for name, values in tasks.items():
            task = file.create_dataset(f"tasks/{name}", data=values)
            task.attrs["grid_space"] = [True, name != "modes"]
            for axis, letter in enumerate(letters, values.ndim - 2):
                task.dims[axis].label = letter
                task.dims[axis].attach_scale(file[f"scales/{letter}_hash_1"])


@pytest.mark.parametrize(("letters", "vertical"), [("xz", "velocity[1]"), ("zx", "velocity_z")])
def test_a_mirror_flips_the_component_along_it(whorl, letters, vertical):
    write_dedalus(whorl, letters, velocity=whorl.noise(3, 2, *(len(LINES[letter]) for letter in letters)))
    whorl.converted("s1.h5")
    for name in ("s1.h5", "converted.h5"):
        log = whorl.run(
            "train", "--data", name, "--symmetric", "z", "--steps", 1, "--out", name[0], "--no-report"
        ).stderr
        assert f"a mirror in z changes the sign of {vertical}\n" in log


def test_spectral_coefficients_are_no_field(whorl):
    b = whorl.noise(3, 8, 12)
    write_dedalus(whorl, "xz", b=b, modes=b + 1)
    whorl.reads(b[:, None], "s1.h5", channels=["b"])
    whorl.refuses(["/tasks/modes", "spectral coefficients"], "s1.h5", "--fields", "modes")


def shown_positions(whorl, name):
    """The x, y and z at which the .xdmf puts each cell, in stored order."""
    grid = ElementTree.parse(whorl.folder / f"{name}.xdmf").find(".//Grid/Grid")
    with whorl.file(f"{name}.h5", "r") as file:
        items = [
            file[item.text.split(":")[1]][...] if item.get("Format") == "HDF" else np.array(item.text.split(), float)
            for item in grid.find("Geometry")
        ]
    if grid.find("Geometry").get("GeometryType") == "XYZ":
        return items[0]
    assert all((np.diff(line) > 0).all() for line in items)
    return np.stack(np.meshgrid(*items[::-1], indexing="ij")[::-1], -1).reshape(-1, 3)


@pytest.mark.parametrize("letters", ["zx", "xz", "yx", "zy"])
def test_paraview_shows_each_cell_where_the_file_puts_it(whorl, letters):
    grids = dict(zip(letters, np.meshgrid(*(LINES[letter] for letter in letters), indexing="ij")))
    expected = np.stack([grids.get(letter, 0 * grids[letters[0]]).ravel() for letter in "xyz"], -1)
    arrays = {letter: LINES[letter] for letter in letters}
    whorl.write("flow.h5", {"u": whorl.noise(3, *grids[letters[0]].shape), "t": np.arange(3.0), **arrays})
    train = ["train", "--data", "flow.h5", "--steps", 0, "--no-report", "--out"]
    whorl.run(*train, "run", "--ratio", 2)
    whorl.run("encode", "run", "--data", "flow.h5", "--out", "archive.h5")
    whorl.run("decode", "archive.h5", "--out", "decoded.h5")
    whorl.run(*train, "stepper", "--task", "next-step")
    whorl.run("predict", "stepper", "--data", "flow.h5", "--out", "predicted.h5")
    for name in ("decoded", "predicted"):
        np.testing.assert_allclose(shown_positions(whorl, name), expected, rtol=1e-6)
    assert whorl.json("inspect", "--data", "decoded.h5")["axes"] == "nc" + letters


def test_axes_of_one_length_are_not_guessed_in_silence(whorl):
    whorl.write("differ.h5", {"u": whorl.noise(8, 8), "x": LINES["x"], "y": LINES["x"] ** 2})
    whorl.refuses(["does not say which is which", "--axes yx"], "differ.h5")
    whorl.write("alike.h5", {"u": whorl.noise(8, 8), "x": LINES["x"], "y": LINES["x"]})
    assert "--axes yx" in whorl.json("inspect", "--data", "alike.h5")["warnings"][0]
    assert whorl.json("inspect", "--data", "differ.h5", "--axes", "xy")["warnings"] == []


def test_each_group_of_pdebench_has_its_own_grid(whorl):
    data = whorl.noise(2, 3, 8, 1)
    grids = {
        f"{n:04}/grid/{name}": line + n for n in range(2) for name, line in {"t": np.arange(3), "x": LINES["x"]}.items()
    }
    whorl.write("flow.h5", grids | {f"{n:04}/data": data[n] for n in range(2)})
    whorl.reads(data.reshape(6, 1, 8), "flow.h5")
    whorl.converted("flow.h5", "--fields", "0001/data")
    with whorl.file("converted.h5", "r") as file:
        assert (list(file["x"]), list(file["t"][:, 0])) == (list(LINES["x"] + 1), [1, 2, 3])


EDGES = [np.array([0, 1, 4.0]), np.array([-1, -0.9, 0, 2]), np.array([5, 6.0])]
GAUSS = (np.polynomial.legendre.leggauss(3)[0] + 1) / 2


def write_flexi(whorl, names, bend=0):
    """A stretched mesh in no order and without Elem_IJK, and variables that equal x, y and z. One element, which is
    returned, holds the means of finite volumes."""

    def positions(place, along):
        lines = [edges[i] + along * (edges[i + 1] - edges[i]) for edges, i in zip(EDGES, place)]
        return np.stack(np.meshgrid(*lines[::-1], indexing="ij")[::-1], -1)

    places = whorl.random.permutation(list(np.ndindex(2, 3, 1)))
    nodes = np.array([positions(place, np.linspace(0, 1, 3)) for place in places]).reshape(-1, 3)
    nodes[:, 1] += bend * nodes[:, 0]
    whorl.write("case/mesh.h5", {"NodeCoords": nodes})
    values = np.array([positions(place, GAUSS if i else (np.arange(3) + 0.5) / 3) for i, place in enumerate(places)])
    with whorl.file("case/State_1.h5") as file:
        file["DG_Solution"] = np.concatenate([np.ones_like(values[..., :1]), values], -1)[..., -len(names) :]
        file["ElemData"] = np.c_[np.ones(6), np.arange(6) == 0]
        texts = {"NodeType": ["GAUSS"], "MeshFile": ["mesh.h5"], "VarNames": names, "VarNamesAdd": ["Ind", "FV_Elems"]}
        file.attrs.update({key: np.array(words, "S255") for key, words in texts.items()})


@pytest.mark.parametrize(
    ("names", "channels"),
    [(["Density", "MomentumX", "MomentumY", "MomentumZ"], ["u", "v", "w"]), (["Ex", "Ey", "Ez"], ["Ex", "Ey", "Ez"])],
)
def test_flexi_values_lie_at_their_coordinates(whorl, runs, names, channels):
    write_flexi(whorl, names)
    fields, found = whorl.converted("case")
    assert found == channels
    flags = ["--fields", ",".join(channels), "--axes", "zyx", "--max-error", 0]
    whorl.run("encode", runs(3, 3), "--data", "case", *flags, "--out", "archive.h5")
    whorl.run("decode", "archive.h5", "--out", "out/")
    for name in ("converted.h5", "out/State_1.h5"):
        with whorl.file(name, "r") as file:
            positions = np.meshgrid(file["z"], file["y"], file["x"], indexing="ij")[::-1]
        np.testing.assert_allclose(fields[0], positions, atol=1e-6)


def test_a_sheared_flexi_mesh_is_refused(whorl):
    write_flexi(whorl, ["Ex", "Ey", "Ez"], bend=0.01)
    whorl.refuses(["not one Cartesian block"], "case/State_1.h5")

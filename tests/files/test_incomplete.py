"""Storage that is not all there, files that are still being written, and damaged ones. None is read as zeros."""

import contextlib
import os
import struct
from concurrent.futures import ThreadPoolExecutor, wait

import h5py
import numpy as np
import pytest

PLANES = ("--axes", "tyx")


def test_external_storage_in_several_files(whorl, runs):
    u, lift = whorl.noise(3, 8, 8), np.arange(3.0)
    stored = u.tobytes()
    with whorl.file("case/flow.h5") as file:
        (whorl.folder / "case/a.raw").write_bytes(b"head" + stored[:301])
        (whorl.folder / "case/b.raw").write_bytes(stored[301:] + lift.tobytes())
        file.create_dataset("u", u.shape, "f4", external=[("a.raw", 4, 301), ("b.raw", 0, h5py.h5f.UNLIMITED)])
        file.create_dataset("lift", (3,), "f8", external=[("b.raw", len(stored) - 301, 24)])
    (whorl.folder / "b.raw").write_bytes(bytes(999))  # a namesake in the working folder
    whorl.reads(u[:, None], "case/flow.h5", *PLANES)
    whorl.run("encode", runs(), "--data", "case/flow.h5", *PLANES, "--fields", "u", "--max-error", 0, "--out", "a.h5")
    whorl.run("decode", "a.h5", "--out", "out/")
    with whorl.file("out/flow.h5", "r") as file:
        assert (list(file["lift"]), file["u"][...].tobytes()) == (list(lift), stored)
    os.truncate(whorl.folder / "case/a.raw", 304)
    whorl.refuses(["case/a.raw, which is truncated"], "case/flow.h5", *PLANES, "--mask-invalid")
    (whorl.folder / "case/a.raw").unlink()
    whorl.refuses(["case/a.raw, which is missing"], "case/flow.h5", *PLANES)


def virtual(file, name, shape, mappings, maxshape=None):
    """Each mapping is a source's file, shape and selection, and the target's. A selection is HDF5's four tuples."""
    space = h5py.h5s.create_simple(shape, maxshape)
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    for source, source_shape, taken, target in mappings:
        spaces = space.copy(), h5py.h5s.create_simple(source_shape, (h5py.h5s.UNLIMITED,) * len(source_shape))
        for one, selection in zip(spaces, (target, taken)):
            if selection:
                one.select_hyperslab(*selection)
        properties.set_virtual(spaces[0], source.encode(), b"part", spaces[1])
    h5py.h5d.create(file.id, name.encode(), h5py.h5t.NATIVE_FLOAT, space, dcpl=properties).close()


@pytest.mark.parametrize("seed", range(6))
def test_interleaved_blocks_are_read_as_h5py_reads_them(whorl, seed):
    random = np.random.default_rng(seed)
    ranks, block, rounds = random.integers(2, 4), random.integers(1, 4), random.integers(2, 4)
    shape, part = (3, ranks * block * rounds), (3, 2 * block * rounds)
    mappings = []
    for rank in range(ranks):
        whorl.write(f"{rank}.h5", {"part": whorl.noise(*part)})
        target = (0, rank * block), (1, rounds), (1, ranks * block), (3, block)
        mappings.append((f"{rank}.h5", part, ((0, 1), (3, block * rounds), (1, 2)), target))
    with whorl.file("flow.h5") as file:
        virtual(file, "u", shape, mappings)
    with whorl.file("flow.h5", "r") as file:
        u = file["u"][...]
    step = random.integers(1, 4)
    whorl.reads(u[:, None, 1::step], "flow.h5", "--axes", "tx", "--slice", f":,1::{step}")
    (whorl.folder / "1.h5").unlink()
    u[:, np.arange(shape[1]) // block % ranks == 1] = np.nan
    whorl.reads(u[:, None], "flow.h5", "--axes", "tx", "--mask-invalid")


def test_numbered_and_unlimited_sources_end_with_the_last_whole_step(whorl):
    u, unlimited = whorl.noise(4, 2, 6), h5py.h5s.UNLIMITED
    for rank in range(2):
        whorl.write(f"rank{rank}.h5", {"part": u[: 4 - rank, :, 3 * rank : 3 * rank + 3]})
        for step in range(4 - 2 * rank):
            whorl.write(f"rank{rank}_{step}.h5", {"part": u[step, :, 3 * rank : 3 * rank + 3]})
    targets = [((0, 0, 3 * rank), (unlimited, 1, 1), (1, 1, 1), (1, 2, 3)) for rank in range(2)]
    with whorl.file("flow.h5") as file:
        limits = (unlimited, 2, 6)
        virtual(file, "u", u.shape, [(f"rank{i}.h5", (1, 2, 3), targets[0], targets[i]) for i in range(2)], limits)
        virtual(file, "v", u.shape, [(f"rank{i}_%b.h5", (2, 3), None, targets[i]) for i in range(2)], limits)
        file["time"] = np.arange(4.0)
    whorl.reads(u[:3, None], "flow.h5", *PLANES, "--fields", "u")
    whorl.reads(np.stack([u[:2], u[:2]], 1), "flow.h5", *PLANES, "--fields", "u,v")
    assert "lags behind" in whorl.json("inspect", "--data", "flow.h5", *PLANES, "--fields", "u")["warnings"][0]
    (whorl.folder / "rank1.h5").unlink()
    whorl.refuses(["source rank1.h5 is missing"], "flow.h5", *PLANES, "--fields", "u")


def test_a_reshaping_mapping_must_cover_all(whorl):
    whorl.write("0.h5", {"part": np.arange(12, dtype="f4")})
    with whorl.file("flow.h5") as file:
        for name, rows in {"u": 3, "v": 4}.items():
            virtual(file, name, (rows, 4), [("0.h5", (12,), ((0,), (12,)), ((0, 0), (3, 4)))])
    whorl.reads(np.arange(12).reshape(3, 1, 4), "flow.h5", "--axes", "tx", "--fields", "u")
    whorl.refuses(["may not cover all"], "flow.h5", "--axes", "tx", "--fields", "v")


@contextlib.contextmanager
def solver(whorl, **storage):
    """Gives a function that appends a step to some data sets of flow.h5, whose step t holds t + 1."""
    with whorl.file("flow.h5", libver=("v110", "v110")) as file:
        for name, shape in {"u": (8, 8), "v": (8, 8), "time": ()}.items():
            file.create_dataset(name, (0, *shape), "f4", maxshape=(None, *shape), **(storage if shape else {}))
        file.swmr_mode = True

        def append(*names, writes=True):
            for array in map(file.get, names):
                array.resize(len(array) + 1, 0)
                if writes:
                    array[-1] = len(array)
                array.flush()

        yield append


@pytest.mark.parametrize("storage", [{"chunks": (1, 8, 4)}, {"chunks": (5, 8, 8), "compression": "gzip"}], ids=str)
def test_a_file_that_is_being_written_is_read_as_far_as_it_goes(whorl, storage):
    def steps(count):
        return np.broadcast_to(np.arange(1, count + 1)[:, None, None, None], (count, 2, 8, 8))

    with solver(whorl, **storage) as append:
        for _ in range(3):
            append("time", "u", "v")
        append("time", "u")
        append("v", writes=False)
        whorl.reads(steps(3), "flow.h5", *PLANES)
        assert "still being written" in whorl.json("inspect", "--data", "flow.h5", *PLANES)["warnings"][0]


def test_the_axes_of_a_file_are_known_while_its_times_lag(whorl):
    with whorl.file("flow.h5", libver=("v110", "v110")) as file:
        file["x"], file["y"] = np.arange(12.0), np.arange(8.0)
        file.create_dataset("u", data=np.ones((4, 8, 12)), maxshape=(None, 8, 12))
        file.create_dataset("t", data=np.arange(3.0), maxshape=(None,))
        file.swmr_mode = True
        whorl.reads(np.ones((3, 1, 8, 12)), "flow.h5")


def test_a_solver_may_append_while_a_run_trains(whorl):
    words = ["train", "--data", "flow.h5", *PLANES, "--ratio", 2, "--time-budget", 1, "--no-report", "--out", "run"]
    with solver(whorl, chunks=(3, 8, 8), compression="gzip") as append, ThreadPoolExecutor() as pool:
        for _ in range(4):
            append("time", "u", "v")
        training = pool.submit(whorl.run, *words)
        while not wait([training], timeout=0.02).done:
            append("time", "u", "v")
        assert "still being written" in training.result().stderr


def test_a_file_that_is_too_new_is_called_that(whorl):
    with whorl.file("flow.h5", libver="latest") as file:
        file["u"] = np.ones(3)
    with (whorl.folder / "flow.h5").open("r+b") as file:
        file.seek(8)
        file.write(b"\x09")
    whorl.refuses(["flow.h5 was written by a newer HDF5"], "flow.h5", "--axes", "x")


@pytest.mark.parametrize("damage", ["heap index", "heap length", "attribute version"])
def test_a_damaged_attribute_is_an_error_even_if_hdf5_crashes_or_loops(whorl, damage):
    with whorl.file("flow.h5") as file:
        file.create_dataset("u", data=np.ones(3)).attrs.update(axes="x", scale_factor=2.0)
    contents = bytearray((whorl.folder / "flow.h5").read_bytes())
    heap = contents.index(b"GCOL")
    if damage == "heap index":
        contents[contents.index(struct.pack("<IQI", 1, heap, 1)) + 15] = 255
    elif damage == "heap length":  # of its free space, past which the library then never moves
        contents[heap + 48 : heap + 56] = bytes(8)
    else:
        contents[contents.index(b"scale_factor") - 8] = 9
    (whorl.folder / "flow.h5").write_bytes(contents)
    whorl.refuses(["flow.h5", "damaged"], "flow.h5", "--axes", "x")

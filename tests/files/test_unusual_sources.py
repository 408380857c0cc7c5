"""Archives of files with filters, stale attributes, spare components, sparse or lost variables, and links."""

import json
import os
import signal
import subprocess
import time

import h5py
import netCDF4
import numpy as np
import pytest
from test_restore import EXACT, assert_same_files, names_in, round_trip

U = ("--fields", "/u", "--axes", "tyx")


def left_out_by(whorl, run, *flags):
    """Encodes `in` and restores it as `out`. Returns `left_out`, and what encode and decode said."""
    done = whorl.run("encode", run, "--data", "in", *flags, "--out", "archive.h5", "--json")
    said = whorl.run("decode", "archive.h5", "--out", "out/").stderr
    return json.loads(done.stdout)["left_out"], done.stderr, said


@pytest.mark.parametrize("bound", [(), EXACT])
def test_fields_come_back_under_any_filter(whorl, runs, bound):
    filters = [{"compression": "lzf"}, {"compression": "lzf", "scaleoffset": 2}, {"compression": "szip"}]
    for i, options in enumerate(filters):
        whorl.write(f"in/{i}.h5", {"u": whorl.noise(4, 16, 16).round(1), "probe": np.zeros(500)}, **options)
    round_trip(whorl, runs(), *U, *bound)
    for i, options in enumerate(filters):
        with whorl.file(f"in/{i}.h5", "r") as before, whorl.file(f"out/{i}.h5", "r") as after:
            assert after["u"].compression == options["compression"]
            np.testing.assert_allclose(after["u"], before["u"], rtol=0, atol=0 if bound else 100)
            np.testing.assert_array_equal(after["probe"], before["probe"])


def test_latents_keep_the_mask_of_a_valid_range(whorl, runs):
    u = whorl.noise(4, 8, 8).clip(0, 1)
    u[1, 2, 3] = -0.001
    ranges = {"plain": None, "one_outside": [0, 1], "stale": [5, 6], "narrow": [0, 0.01]}
    for name, limits in ranges.items():
        with whorl.file(f"in/{name}.h5") as file:
            file["u"] = u
            if limits:
                file["u"].attrs["valid_range"] = np.float32(limits)
    round_trip(whorl, runs(), *U, "--mask-invalid")

    def read(name):
        with netCDF4.Dataset(whorl.folder / f"{name}.h5") as file:
            return file["u"][:]

    plain = read("out/plain").data
    assert plain.min() < 0
    assert plain.max() > 0.01
    whorl.run("decode", "archive.h5", "--out", "fields.h5")
    with whorl.file("fields.h5", "r") as file:
        fields = dict(zip(sorted(ranges), file["fields"][...].reshape(4, *u.shape), strict=True))
    for name in ["one_outside", "stale", "narrow"]:
        outside, after = read(f"in/{name}").mask, read(f"out/{name}")
        assert outside.any()
        np.testing.assert_array_equal(after.mask, outside)
        np.testing.assert_array_equal(after.data[outside], u[outside])
        np.testing.assert_array_equal(fields[name][outside], u[outside])
        assert ((after >= ranges[name][0]) & (after <= ranges[name][1])).filled(True).all()


def test_a_relative_bound_is_a_share_of_the_valid_values_range(whorl, runs):
    u = whorl.noise(4, 8, 8).clip(0, 1)
    u[1, 2, 3] = 1e30
    with whorl.file("in/flow.h5") as file:
        file.create_dataset("u", data=u).attrs["valid_max"] = np.float32(10)
    round_trip(whorl, runs(), *U, "--max-relative-error", 0.01, "--json")
    with whorl.file("out/flow.h5", "r") as file:
        np.testing.assert_allclose(file["u"], u, rtol=0, atol=0.01)


def train_on_components(whorl, axes, ranges):
    whorl.write("flow.h5", {"q": whorl.noise(*[{"c": 3}.get(letter, 8) for letter in axes])})
    flags = ["--axes", axes, "--slice", ranges, "--ratio", 2, "--steps", 0, "--network-only", "--no-report"]
    whorl.run("train", "--data", "flow.h5", *flags, "--out", "run")


@pytest.mark.parametrize(("axes", "ranges"), [("tcyx", ":,1:"), ("yxtc", ":,:,:,::2")])
def test_components_that_the_model_does_not_take_are_carried_along(whorl, axes, ranges):
    train_on_components(whorl, axes, ranges)
    shape = [{"c": 3, "t": 4}.get(letter, 9) for letter in axes]
    whorl.write("in/a.h5", {"q": whorl.noise(*shape, dtype=">f8"), "other": whorl.noise(*shape)})
    whorl.write("in/b.h5", {"q": (99 * whorl.noise(*shape)).astype("i2")}, chunks=(2, 2, 2, 2), compression="gzip")
    left_out, log, _ = left_out_by(whorl, "run", *EXACT)
    assert left_out == []
    assert "carried along unchanged: 1 of 3 along c of /q" in log
    assert_same_files(whorl)

    np.save(whorl.folder / "q.npy", np.asfortranarray(whorl.noise(*shape)))
    whorl.run("encode", "run", "--data", "q.npy", *EXACT, "--out", "archives/")
    whorl.run("decode", "archives", "--out", "out")
    assert (whorl.folder / "out/q.npy").read_bytes() == (whorl.folder / "q.npy").read_bytes()


def test_a_value_that_equals_the_mark_of_a_gap_is_kept(whorl):
    train_on_components(whorl, "tcyx", ":,0:2")
    q = np.ones((2, 3, 8, 8), "i8")
    q[0, :, 1, 1] = 0x7FFD9E3779B97F4B
    with whorl.file("in/flow.h5") as file:
        file.create_dataset("q", data=q, chunks=(1, 1, 8, 8))
    q[0, :2] = 1
    for kind in ["i8", "f8"]:
        with whorl.file(f"in/sparse_{kind}.h5") as file:
            sparse = file.create_dataset("q", q.shape, kind, chunks=(1, 1, 8, 8), fillvalue=7)
            sparse[0], sparse[1, :2] = q[0].view(kind), 2
    round_trip(whorl, "run", "--mask-invalid", *EXACT)
    assert_same_files(whorl)
    with whorl.file("out/sparse_i8.h5", "r") as file:
        assert file["q"].id.get_num_chunks() == 5


def test_components_of_long_double_are_left_out_for_their_type(whorl):
    train_on_components(whorl, "tcyx", ":,0:2")
    whorl.write("in/flow.h5", {"q": whorl.noise(2, 3, 8, 8, dtype=np.longdouble)})
    left_out, log, _ = left_out_by(whorl, "run")
    assert left_out == ["1 of 3 along c of /q in in/flow.h5"]
    assert "long double" in log
    assert "too large" not in log


@pytest.mark.parametrize(("archive", "bound", "ranks"), [("archive.h5", (), 1), ("archives/", ("--max-error", 0.5), 2)])
def test_decode_and_inspect_name_what_was_left_out(whorl, runs, archive, bound, ranks):
    whorl.write("in/a.h5", {"u": whorl.noise(4, 8, 9)})
    whorl.write("in/deep/b.h5", {"u": whorl.noise(4, 8, 9), "T": np.zeros((600, 600))})
    (whorl.folder / "in/README").write_text("Re = 100")
    whorl.run("encode", runs(), "--data", "in", *U, "--slice", "0:3", *bound, "--out", archive, ranks=ranks)
    lost = {"1 of 4 along t of /u in a.h5", "1 of 4 along t of /u in deep/b.h5", "/T in deep/b.h5", "README"}
    for out in ["out/"] if bound else ["out/", "fields.h5"]:
        done = whorl.run("decode", archive, "--out", out, "--json", ranks=ranks)
        assert set(json.loads(done.stdout)["left_out"]) == lost
        assert all(words in done.stderr for words in ["/T in deep/b.h5", "1 of 4 along t", "README"])

    found = whorl.json("inspect", "--data", archive)
    described = found["archive"]
    assert set(described["left_out"]) == lost
    assert described["source_files"] == ["a.h5", "deep/b.h5"]
    assert (described["samples"], described["shape"], described["channels"]) == (6, [8, 9], ["/u"])
    assert described["bounds"] == list(bound[1:])
    assert described["holds_model"] == (not bound)
    assert bound or found["fields"] == ["latent"]
    text = whorl.run("inspect", "--data", archive).stdout
    assert all(words in text for words in ["a.h5, deep/b.h5", "6 of 8 x 9", "/T in deep/b.h5"])


def test_a_file_that_a_later_encode_adds_is_no_longer_left_out(whorl, runs):
    for name in ["a.h5", ".hidden.h5"]:
        whorl.write(f"in/{name}", {"u": whorl.noise(2, 8, 8)})
    for data, lost in [("in", [".hidden.h5"]), ("in/.hidden.h5", [])]:
        whorl.run("encode", runs(), "--data", data, *U, *EXACT, "--out", "archives/")
        assert whorl.json("decode", "archives", "--out", "out/")["left_out"] == lost


def test_large_components_and_a_slice_are_named(whorl):
    train_on_components(whorl, "tcyx", ":,0:2")
    whorl.write("in/flow.h5", {"q": np.zeros((3, 3, 300, 300))})
    left_out, log, said = left_out_by(whorl, "run", "--slice", "1:", *EXACT)
    assert left_out == ["1 of 3 along c of /q in in/flow.h5", "1 of 3 along t of /q in in/flow.h5"]
    assert log.index(left_out[0]) < log.index(left_out[1]) < log.index("Encoded")
    assert "1 of 3 along c of /q in flow.h5" in said
    with whorl.file("out/flow.h5", "r") as file:
        assert file["q"].attrs["whorl_holds"] == b"only the components 0:2 of 3"


@pytest.mark.parametrize("libver", ["earliest", ("v110", "v110")])
def test_only_the_written_chunks_of_a_variable_are_copied(whorl, runs, libver):
    with whorl.file("in/flow.h5", libver=libver) as file:
        file["u"] = whorl.noise(4, 8, 8)
        log = file.create_dataset("log", (10**10,), "f8", chunks=(4096,), fillvalue=7)
        log[:100], log[5 * 10**6] = 1, 2
        file.create_dataset("wide", (6, 5000), "i4", chunks=(2, 10), maxshape=(6, None))[3:, 995:1020] = 3
        file.create_dataset("vast", (6, 10**9), "i4", chunks=(2, 10), maxshape=(6, None))[3:, 995:1020] = 3
        deep = file.create_dataset("deep", (5, 7, 10**9, 3), "i4", chunks=(2, 3, 10, 2), maxshape=(9, 7, None, 3))
        deep[4, 3, 995, 2], deep[0, 6, 11, 0] = 1, 2
    assert left_out_by(whorl, runs(), *U, *EXACT)[0] == []
    with whorl.file("in/flow.h5", "r") as before, whorl.file("out/flow.h5", "r") as after:
        assert [after[name].id.get_num_chunks() for name in ["log", "wide", "vast", "deep"]] == [2, 6, 6, 2]
        np.testing.assert_array_equal(after["vast"][:, :2000], before["vast"][:, :2000])
        np.testing.assert_array_equal(after["deep"][:, :, :2000], before["deep"][:, :, :2000])
        np.testing.assert_array_equal(after["log"][: 6 * 10**6], before["log"][: 6 * 10**6])
        np.testing.assert_array_equal(after["wide"], before["wide"])


def test_a_variable_that_is_too_sparse_to_search_is_named(whorl, runs):
    with whorl.file("in/flow.h5", libver=("v110", "v110")) as file:
        file["u"] = whorl.noise(4, 8, 8)
        file.create_dataset("far", (6, 10**9), "i4", chunks=(2, 10), maxshape=(6, None))[3:, -25:] = 3
    left_out, log, _ = left_out_by(whorl, runs(), *U, *EXACT)
    assert left_out == ["/far in in/flow.h5"]
    assert "too sparse" in log


def test_variables_that_cannot_be_read_are_named_and_absent(whorl, runs):
    with whorl.file("in/flow.h5") as file:
        file["u"], file["x"] = whorl.noise(4, 8, 8), np.arange(10.0)
        sources = {"no_file": ("gone.h5", "x"), "no_path": (".", "y"), "nested": (".", "no_file"), "sound": (".", "x")}
        for name, source in sources.items():
            layout = h5py.VirtualLayout((10,), "f8")
            layout[:] = h5py.VirtualSource(*source, (10,))
            file.create_virtual_dataset(name, layout)
        file.create_dataset("outside", (10,), "f8", external=[("gone.bin", 0, 80)])
        offset = file.create_dataset("torn", data=np.arange(10.0), fletcher32=True).id.get_chunk_info(0).byte_offset
    with (whorl.folder / "in/flow.h5").open("r+b") as file:
        file.seek(offset)
        file.write(b"torn")
    lost = ["nested", "no_file", "no_path", "outside", "torn"]
    assert left_out_by(whorl, runs(), *U, *EXACT)[0] == [f"/{name} in in/flow.h5" for name in lost]
    with whorl.file("out/flow.h5", "r") as file:
        assert list(file) == ["sound", "u", "x"]
        np.testing.assert_array_equal(file["sound"], file["x"])


def test_a_large_array_behind_a_link_stays_linked(whorl, runs):
    x = whorl.noise(600, 600)
    whorl.write("mesh/nodes.h5", {"y": x})
    with whorl.file("mesh/mesh.h5") as file:
        file["g/deep/x"], file["g/n"], file["g/y"] = x, 4, h5py.ExternalLink("nodes.h5", "/y")
    for name in "ab":
        with whorl.file(f"in/{name}.h5") as file:
            file["u"], file["mesh"] = whorl.noise(4, 8, 8), h5py.ExternalLink("../mesh/mesh.h5", "/g")
    assert left_out_by(whorl, runs(), *U, *EXACT)[0] == ["/g/deep/x in mesh/mesh.h5", "/y in mesh/nodes.h5"]
    with whorl.file("out/b.h5", "r") as file:
        assert file["mesh/n"][()] == 4
        np.testing.assert_array_equal(file["mesh/deep/x"], x)
        np.testing.assert_array_equal(file["mesh/y"], x)


def test_an_attribute_of_a_newer_type_does_not_make_a_file_damaged(whorl, runs):
    with whorl.file("in/flow.h5", libver="latest") as file:
        file["u"], file.attrs["restart"] = whorl.noise(4, 8, 8), True
    whorl.run("eval", runs(), "--data", "in", *U)
    round_trip(whorl, runs(), *U, *EXACT)
    np.testing.assert_array_equal(whorl.converted("out", *U)[0], whorl.converted("in", *U)[0])
    assert "was not written by whorl encode" in whorl.run("decode", "in", "--out", "none", status=2).stderr


def test_hidden_archives_are_restored(whorl, runs):
    names = [".b.h5", ".old/c.h5", "a.h5"]
    for name in names:
        whorl.write(f"in/{name}", {"u": whorl.noise(2, 8, 8)})
    whorl.run("encode", runs(), "--data", *(f"in/{name}" for name in names), *U, *EXACT, "--out", "archives/")
    (whorl.folder / "archives/._a.h5").write_bytes(b"\0\5\26\7")
    (whorl.folder / "archives/.d.h5.1.part").write_bytes((whorl.folder / "archives/a.h5").read_bytes())
    whorl.run("decode", "archives", "--out", "out")
    assert names_in(whorl.folder / "out") == names


def interrupted(whorl, words, is_due, interfere):
    """Runs a command, and holds it still for `interfere` once `is_due`. Returns its status and its messages."""
    command = [os.environ["WHORL"], *map(str, words)]
    with subprocess.Popen(command, cwd=whorl.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as job:
        while not is_due():
            assert job.poll() is None, job.stderr.read()
            time.sleep(0.001)
        job.send_signal(signal.SIGSTOP)
        try:
            interfere()
        finally:
            job.send_signal(signal.SIGCONT)
        messages = job.communicate()[1].decode()
    return job.returncode, messages


def test_a_folder_goes_on_when_other_inputs_are_removed_or_get_new_permissions(whorl, runs):
    for i in range(20):
        whorl.write(f"in/{i}.h5", {"u": whorl.noise(2, 32, 32)})

    def interfere():
        (whorl.folder / "in/0.h5").unlink()
        for i in range(1, 20):
            (whorl.folder / f"in/{i}.h5").chmod(0o400)

    words = ["encode", runs(), "--data", "in", *U, *EXACT, "--out", "archives/", "--json"]
    status, messages = interrupted(whorl, words, (whorl.folder / "archives/0.h5").exists, interfere)
    assert status == 0, messages
    assert len(list((whorl.folder / "archives").glob("*.h5"))) == 20


@pytest.mark.parametrize("is_rewritten", [False, True])
def test_a_backups_hard_link_is_told_from_a_hidden_change(whorl, runs, is_rewritten):
    whorl.write("flow.h5", {"u": whorl.noise(200, 32, 32)})
    path = whorl.folder / "flow.h5"

    def interfere():
        before = path.stat()
        os.link(path, whorl.folder / "backup")
        if is_rewritten:
            with path.open("r+b") as file:
                file.seek(-4, os.SEEK_END)
                file.write(np.float32(9).tobytes())
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    words = ["encode", runs(), "--data", "flow.h5", *U, "--out", "archive.h5"]
    status, messages = interrupted(whorl, words, lambda: any(whorl.folder.glob(".*.part")), interfere)
    assert status == 2 * is_rewritten, messages
    assert ("changed while it was in use" in messages) == is_rewritten

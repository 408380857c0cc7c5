"""inspect, masks, folders and the index, from the command line."""

import json
import os
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest

PLANES = ("--fields", "u,v", "--axes", "tyx")
QUICKLY = ("--ratio", 2, "--steps", 3, "--device", "cpu")


def losses(whorl, run):
    return [json.loads(line).get("loss", 0) for line in (whorl.folder / run / "metrics.jsonl").read_text().splitlines()]


def test_inspect_shows_the_tree_even_if_it_must_ask(whorl):
    whorl.write("flow.h5", {"fine/u": whorl.noise(30, 6, 11)}, compression="gzip", chunks=(3, 6, 11))
    done = whorl.run("inspect", "--data", "flow.h5", status=2)
    assert all(words in done.stdout for words in ["/fine/u", "(30, 6, 11)", "float32, gzip in chunks of (3, 6, 11)"])
    assert "--fields u --axes tyx for 30 samples of 6 x 11" in done.stderr


@pytest.mark.parametrize("ranks", [1, 3])
def test_inspect_measures_and_warns(whorl, ranks):
    u, p = whorl.noise(40, 9, 9), 1e5 + 1e-3 * whorl.noise(40, 9, 9, dtype="f8")
    u[7, 1, 1], u[31, 2, 2], u[:, 0] = 40, -60, np.nan
    whorl.write("flow.h5", {"flat": np.full(u.shape, 3.0), "p": p, "u": u})
    report = whorl.json("inspect", "--data", "flow.h5", "--axes", "tyx", "--mask-invalid", ranks=ranks)
    for channel, values in zip(report["channels"][1:], (p, u.astype("f8"))):
        expected = [
            np.nanmean(values),
            np.nanstd(values),
            np.nanmin(values),
            np.nanmax(values),
            np.isnan(values).mean(),
        ]
        np.testing.assert_allclose(
            [channel[key] for key in ("mean", "std", "min", "max", "masked")], expected, rtol=1e-7
        )
    starts = [
        "flat is constant",
        "p varies by only 1.0e-08",
        "u is masked in 11.1%",
        "u has outliers in samples 31, 7.",
    ]
    assert [warning[: len(start)] for warning, start in zip(report["warnings"], starts)] == starts


def test_statistics_may_come_from_a_stated_sample(whorl):
    whorl.write("flow.h5", {"u": np.arange(100.0)[:, None] + np.zeros(4)})
    flags = ("--data", "flow.h5", "--axes", "tx", "--stats-samples", 10)
    alone, together = (whorl.json("inspect", *flags, ranks=ranks) for ranks in (1, 2))
    assert alone["measured_samples"] == 10
    assert alone["channels"][0]["min"] < 10 < 90 <= alone["channels"][0]["max"]
    assert together["channels"][0] == pytest.approx(alone["channels"][0])
    assert "statistics are those of 10 of them" in whorl.run("train", *flags, *QUICKLY, "--out", "run").stderr


def test_masked_cells_count_in_no_loss_or_metric(whorl):
    flow = whorl.noise(2, 5, 8, 8)
    flow[:, :, 2:4] = flow[0, 3] = np.nan
    whorl.write("flow.h5", dict(zip("uv", flow)))
    whorl.write("filled.h5", dict(zip("uv", np.where(np.isnan(flow), np.inf, flow))))
    plain = (*PLANES, *QUICKLY, "--mask-invalid", "--augment", "none", "--loss", "mse", "--normalize", "none")
    whorl.run("train", "--data", "flow.h5", *plain, "--lr", 0, "--out", "one")
    whorl.run("train", "--data", "filled.h5", *plain, "--lr", 0, "--out", "three", ranks=3)
    whorl.run("encode", "one", "--data", "flow.h5", "--out", "latent.h5")
    whorl.run("decode", "one", "latent.h5", "--out", "restored.h5")
    with whorl.file("restored.h5", "r") as file:
        errors = file["fields"][...] - flow.transpose(1, 0, 2, 3)
    assert losses(whorl, "one") == pytest.approx([np.nanmean(errors**2)] * 3, rel=1e-5)
    assert losses(whorl, "three") == pytest.approx(losses(whorl, "one"), rel=1e-5)
    report = whorl.json("eval", "one", "--data", "flow.h5", "--picture", "error.png", ranks=2)
    assert [report["mse"], report["max_error"]] == pytest.approx(
        [np.nanmean(errors**2), np.nanmax(abs(errors))], rel=1e-5
    )


def test_one_rank_that_cannot_read_masked_data_stops_all(whorl):
    u = whorl.noise(4, 8, 8, dtype="f8")
    u[2, 0, 0] = 1e300
    whorl.write("flow.h5", {"u": u})
    whorl.write("good.h5", {"u": u[:2]})
    whorl.run("train", "--data", "good.h5", "--axes", "tyx", "--mask-invalid", *QUICKLY, "--out", "run")
    assert "overflows float32" in whorl.run("eval", "run", "--data", "flow.h5", ranks=2, status=2).stderr


def test_a_small_fluctuation_on_a_large_mean_trains_as_it_would_alone(whorl):
    small = 1e-4 * whorl.noise(6, 8, 8, dtype="f8")
    for name, mean in [("alone", 0), ("pressure", 101325)]:
        whorl.write(f"{name}.h5", {"u": small + mean, "v": np.full(small.shape, mean)})
        whorl.run("train", "--data", f"{name}.h5", *PLANES, *QUICKLY, "--optimizer", "sgd", "--out", name)
    assert losses(whorl, "pressure") == pytest.approx(losses(whorl, "alone"), rel=1e-4)


def test_the_boundary_layer_goes_through_folders_and_comes_back(whorl):
    names = {
        "W1/a/boxes/t1.hdf5": ("run/flow", 10),
        "W1/a/boxes/t2.hdf5": ("flow", 13),
        "W2/b/boxes/t1.hdf5": ("x", 17),
    }
    for name, (group, depth) in names.items():
        whorl.write(f"data/{name}", {f"{group}/{field}": whorl.noise(depth, 5, 8) for field in "uvw"})
    flags = (
        "--model",
        "ai4hpc",
        "--axes",
        "znx",
        "--slice",
        ":,0:4,:",
        "--crop",
        "10,8",
        "--steps",
        2,
        "--device",
        "cpu",
    )
    log = whorl.run(
        "train", "--data", "data", *flags, "--validation", 0.2, "--validation-by", "folder", "--out", "run"
    ).stderr
    assert "8 samples of at least 10 x 8 with 3 channels (u, v, w), and 4 for validation" in log
    assert "Wrote 3 files" in whorl.run("encode", "run", "--data", "data", "--out", "latents", ranks=2).stderr
    whorl.run("decode", "run", "latents", "--out", "restored/", ranks=2)

    for name, (group, depth) in names.items():
        whorl.run("decode", "run", f"latents/{name}", "--out", "one.h5", "--overwrite")
        with whorl.file(f"restored/{name}", "r") as boxes, whorl.file("one.h5", "r") as planes:
            assert planes["fields"].shape == (5, 3, depth, 8)
            restored = np.stack([boxes[f"{group}/{field}"] for field in "uvw"])
            np.testing.assert_allclose(restored, planes["fields"][...].transpose(1, 2, 0, 3), atol=1e-5)
    assert whorl.json("eval", "run", "--data", "restored")["samples"] == 15

    (whorl.folder / "latents/W2/b/boxes/t1.hdf5").unlink()
    assert (
        "Wrote 1 file into latents, and skipped 2"
        in whorl.run("encode", "run", "--data", "data", "--out", "latents").stderr
    )
    assert (
        "--overwrite"
        in whorl.run("encode", "run", "--data", "data", "--slice", ":,:2", "--out", "latents", status=2).stderr
    )
    assert "lies inside" in whorl.run("encode", "run", "--data", "data", "--out", "data/latents", status=2).stderr
    assert "is an input" in whorl.run("convert", "--data", "one.h5", "--out", ".", "--overwrite", status=2).stderr


def test_convert_to_a_folder_and_decode_with_components(whorl):
    (whorl.folder / "data").mkdir()
    flows = [whorl.noise(4, size, 2, 3) for size in (6, 9)]
    for i, flow in enumerate(flows):
        np.save(whorl.folder / f"data/u{i}.npy", flow)
    assert (
        "Give --out a folder"
        in whorl.run("convert", "--data", "data", "--axes", "yxct", "--out", "all.h5", status=2).stderr
    )
    whorl.run("convert", "--data", "data", "--axes", "yxct", "--out", "fast")
    whorl.reads(flows[1].transpose(3, 2, 0, 1), "fast/u1.npy.h5")

    whorl.run("train", "--data", "data", "--axes", "yxct", "--crop", 4, *QUICKLY, "--out", "run")
    whorl.run("encode", "run", "--data", "data", "--out", "latents")
    whorl.run("decode", "run", "latents", "--out", "restored")
    whorl.run("decode", "run", "latents/u1.npy.h5", "--out", "one.h5")
    with whorl.file("one.h5", "r") as one:
        np.testing.assert_array_equal(
            np.load(whorl.folder / "restored/u1.npy"), one["fields"][...].transpose(2, 3, 1, 0)
        )
    assert whorl.json("eval", "run", "--data", "restored")["samples"] == 6


def test_many_files_need_few_descriptors_and_their_index_is_kept_while_it_holds(whorl):
    for i in range(150):
        whorl.write(
            f"data/{i}.h5",
            {"u": whorl.noise(1, 4, 4), "v": whorl.noise(1, 4, 4)},
            compression="gzip" if i % 2 else None,
        )
    train = ("train", "--data", "data", *PLANES, *QUICKLY, "--out", "run", "--overwrite")
    whorl.run(*train, before=("sh", "-c", 'ulimit -n 100 && exec "$@"', "sh"))
    first, index = losses(whorl, "run"), (whorl.folder / "run/data.index").read_bytes()
    whorl.run(*train, ranks=2)
    assert (whorl.folder / "run/data.index").read_bytes() == index
    (whorl.folder / "run/data.index").write_bytes(index[:99] + b"damage" + index[105:])
    whorl.run(*train)
    assert losses(whorl, "run") == first
    whorl.write("data/7.h5", {"u": whorl.noise(31, 4, 4), "v": whorl.noise(31, 4, 4)})
    assert "162 samples" in whorl.run(*train).stderr


def test_a_case_file_as_people_save_it_gives_the_same_run(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(6, 8, 8)})
    whorl.run("train", "--data", "flow.h5", "--axes", "tyx", *QUICKLY, "--lr", 0.001, "--out", "flags")
    lines = [
        'data = "flow.h5"',
        'fields = "u"',
        'axes = "tyx"',
        "ratio = 2",
        "steps = 3.0",
        "lr = 1e-3",
        'device = "cpu"',
    ]
    (whorl.folder / "case.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    whorl.run("train", "case.toml", "--out", "saved")
    assert losses(whorl, "saved") == losses(whorl, "flags")


def test_bench_read_counts_an_epoch(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(50, 8, 8)}, compression="gzip")
    report = whorl.json(
        "bench", "read", "--data", "flow.h5", "--axes", "tyx", "--crop", 4, "--cold", "--seconds", 99, ranks=2
    )
    assert report["samples"] == 50
    assert report["bytes_per_second"] == pytest.approx(64 * report["samples_per_second"])


def test_no_output_replaces_a_file_that_is_read_or_outlasts_its_source(whorl):
    for name in ("o/a.h5", "o/sub/a.h5"):
        whorl.write(name, {"u": np.ones(4)})
    with whorl.file("virtual.h5") as file:
        layout = h5py.VirtualLayout((4,), "f8")
        layout[:] = h5py.VirtualSource("o/a.h5", "u", (4,))
        file.create_virtual_dataset("u", layout)
    convert = ("convert", "--axes", "x", "--data")
    assert (
        "is an input" in whorl.run(*convert, "o/a.h5", "o/sub/a.h5", "--out", "o/sub/", "--overwrite", status=2).stderr
    )
    assert "is an input" in whorl.run(*convert, "virtual.h5", "--out", "o/a.h5", "--overwrite", status=2).stderr
    whorl.run(*convert, "virtual.h5", "--out", "out/")
    whorl.write("o/a.h5", {"u": np.zeros(4), "more": np.ones(4)})
    assert "was not made from this input" in whorl.run(*convert, "virtual.h5", "--out", "out/", status=2).stderr


def test_a_run_does_not_force_its_axes_on_a_file_that_names_others(whorl):
    for name, axes in [("a.h5", "tyx"), ("b.h5", "yxt")]:
        with whorl.file(name) as file:
            file["u"] = whorl.noise(8, 8, 8)
            file["u"].attrs["axes"] = axes
    whorl.run("train", "--data", "a.h5", *QUICKLY, "--out", "run")
    for command in [
        ("eval", "run", "--data", "b.h5"),
        ("train", "--data", "a.h5", "--val-data", "b.h5", "--out", "other"),
    ]:
        assert "has the axes yxt" in whorl.run(*command, status=2).stderr
    whorl.run("eval", "run", "--data", "b.h5", "--axes", "yxt")


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_unfinished_file(whorl, sent):
    # A sparse file, of so many samples that the signal comes long before the last.
    np.lib.format.open_memmap(whorl.folder / "u.npy", "w+", "f4", (10_000_000, 2)).flush()
    command = ["env", "--default-signal", os.environ["WHORL"], "convert", "--data", "u.npy", "--axes", "tx"]
    with subprocess.Popen([*command, "--out", "fields.h5"], cwd=whorl.folder) as job:
        while job.poll() is None and not any(path.stat().st_size for path in whorl.folder.glob(".*.part")):
            time.sleep(0.01)
        job.send_signal(sent)
    assert job.returncode == -sent
    assert [path.name for path in whorl.folder.iterdir()] == ["u.npy"]


@pytest.mark.parametrize(("axes", "warns"), [("yxt", True), ("zyx", True), ("tyx", False), ("tnx", False)])
def test_axes_that_contradict_the_file_get_a_warning(whorl, axes, warns):
    with whorl.file("flow.h5") as file:
        file["u"] = whorl.noise(8, 8, 8)
        file["u"].attrs["axes"] = "tyx"
    for command in [("inspect",), ("convert", "--out", "fields.h5")]:
        assert ("has the axes tyx" in whorl.run(*command, "--data", "flow.h5", "--axes", axes).stderr) == warns


def test_a_report_does_not_replace_the_records_that_it_reads(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(8, 8, 8)})
    whorl.run("train", "--data", "flow.h5", "--axes", "tyx", *QUICKLY, "--out", "run")
    for name in ("run/config.toml", "run/metrics.jsonl"):
        assert "is an input" in whorl.run("report", "run", "--out", name, "--overwrite", status=2).stderr


def test_a_folder_is_not_finished_for_another_order_in_time(whorl):
    whorl.write("flow.h5", {"early/u": np.zeros(4), "late/u": np.ones(4)})
    convert = ("convert", "--data", "flow.h5", "--fields", "u", "--axes", "x", "--out", "out/")
    whorl.run(*convert)
    assert "with these options" in whorl.run(*convert, "--files", "times", status=2).stderr


def test_an_attribute_named_channels_does_not_make_a_file_whorls_own(whorl):
    whorl.write("flow.h5", {field: whorl.noise(8, 8, 12) for field in "uv"})
    whorl.run("train", "--data", "flow.h5", *PLANES, *QUICKLY, "--no-report", "--out", "run")
    before = whorl.json("eval", "run", "--data", "flow.h5")["mse"]
    with whorl.file("flow.h5", "r+") as file:
        file.attrs["channels"] = "u,v"
    assert whorl.json("eval", "run", "--data", "flow.h5")["mse"] == before

"""What `predict` carries over from its data, and `--init` from its model."""

import json
import re

import numpy as np
import pytest

SMALL = ["--layers", "conv out", "--no-report", "--steps", 2, "--axes", "tyx"]
TIMES = 100 + 0.25 * np.arange(12)


def predicted(whorl, *flags):
    """The fields, /t if there is one, the times in the .xdmf, and the messages."""
    log = whorl.run("predict", "run", "--out", "out.h5", "--overwrite", *flags).stderr
    shown = [float(time) for time in re.findall(r'Time Value="(.*?)"', (whorl.folder / "out.xdmf").read_text())]
    with whorl.file("out.h5", "r") as file:
        return file["fields"][...], list(file["t"]) if "t" in file else None, shown, log


def metadata(whorl, run):
    stored = (whorl.folder / run / "model.safetensors").read_bytes()
    return json.loads(stored[8 : 8 + int.from_bytes(stored[:8], "little")])["__metadata__"]


@pytest.mark.parametrize(("history", "stride"), [(1, 1), (1, 2), (2, 3)])
def test_a_rollout_goes_on_in_the_times_of_its_data(whorl, history, stride):
    u = whorl.noise(12, 6, 8)
    whorl.write("flow.h5", {"u": u, "t": TIMES})
    whorl.write("bare.h5", {"u": u})
    task = ["--task", "next-step", "--history", history, "--stride", stride]
    whorl.run("train", "--data", "flow.h5", "--out", "run", *SMALL, *task)
    numbers = [2 + stride * (history + step) for step in range(3)]
    for cut in ["2:", f"2:{3 + (history - 1) * stride}"]:
        fields, times, shown, log = predicted(whorl, "--data", "flow.h5", "--rollout", 3, "--slice", cut)
        assert times == shown == [100 + 0.25 * number for number in numbers]
        assert fields.dtype == np.float32
        assert cut != "2:" or "uses no later one" in log
    assert predicted(whorl, "--data", "bare.h5", "--rollout", 3, "--slice", "2:")[1:3] == (None, numbers)


@pytest.mark.parametrize("history", [1, 2])
def test_data_of_another_spacing_is_never_taken_for_the_trained_one(whorl, history):
    u = whorl.noise(12, 6, 8)
    for name, spacing in [("flow", 0.25), ("coarse", 2), ("fine", 0.125), ("milliseconds", 250)]:
        whorl.write(f"{name}.h5", {"u": u, "t": spacing * np.arange(12)})
    train = ["train", "--data", "flow.h5", *SMALL, "--task", "next-step", "--history", history]
    whorl.run(*train, "--out", "run")
    whorl.write("held-out.h5", {"u": -u, "t": 2 * np.arange(12)})
    assert "are 2 apart" in whorl.run(*train, "--out", "other", "--val-data", "held-out.h5", status=2).stderr

    for command in [["eval"], ["report"], ["predict", "--out", "out.h5"]][: 1 + history]:
        assert "No slice" in whorl.run(*command, "run", "--data", "coarse.h5", status=2).stderr
        assert "--slice 1::2 " in whorl.run(*command, "run", "--data", "fine.h5", "--slice", "1:", status=2).stderr
        assert "--time-step 250" in whorl.run(*command, "run", "--data", "milliseconds.h5", status=2).stderr
    assert whorl.json("eval", "run", "--data", "fine.h5", "--slice", "1::2")["samples"] == 6 - history
    whorl.run("eval", "run", "--data", "milliseconds.h5", "--time-step", 250)
    assert predicted(whorl, "--data", "milliseconds.h5", "--time-step", 250)[1] == [250 * history]
    assert predicted(whorl, "--data", "fine.h5", "--slice", "::2")[1] == [0.25 * history]
    assert "Left out" not in predicted(whorl, "--data", "flow.h5", "--slice", f"0:{history}")[3]
    if history == 1:
        _, times, _, log = predicted(whorl, "--data", "coarse.h5", "--rollout", 3)
        assert times == [0.25, 0.5, 0.75]
        assert "follow the model" in log


def test_rounded_times_fit_and_mixed_spacings_give_no_time_step(whorl):
    u = whorl.noise(12, 6, 8)
    train = ["train", *SMALL, "--task", "next-step", "--history", 2, "--out", "run", "--overwrite", "--data"]
    whorl.write("early.h5", {"u": u, "t": 0.01 * np.arange(12)})
    whorl.write("late.h5", {"u": u, "t": (1e5 + 0.01 * np.arange(12)).astype("f4")})
    whorl.write("coarse.h5", {"u": u, "t": 2 * np.arange(12)})
    whorl.run(*train, "early.h5")
    assert predicted(whorl, "--data", "late.h5")[1] == pytest.approx([1e5 + 0.02], abs=0.005)
    whorl.run("eval", "run", "--data", "late.h5")
    assert "coarse.h5 are 2 apart" in whorl.run("eval", "run", "--data", "early.h5", "coarse.h5", status=2).stderr
    whorl.run(*train, "early.h5", "coarse.h5")
    assert predicted(whorl, "--data", "coarse.h5")[1] == [4]


@pytest.mark.parametrize("task", ["defilter", "next-step"])
def test_a_small_fluctuation_on_a_large_mean_is_predicted_in_float64(whorl, task):
    u = whorl.noise(12, 6, 8, dtype="f8")
    u[:, 0, 0] = np.nan
    results = []
    for mean in [0, 1e9]:
        whorl.write("flow.h5", {"p": mean + u, "t": TIMES**2})
        whorl.run("train", "--data", "flow.h5", "--out", "run", *SMALL, "--task", task, "--mask-invalid", "--overwrite")
        fields, times, shown, _ = predicted(whorl, "--data", "flow.h5")
        results.append(fields - mean)
    assert fields.dtype == np.float64
    assert 'Precision="4"' not in (whorl.folder / "out.xdmf").read_text()
    np.testing.assert_allclose(results[1], results[0], atol=1e-3)
    assert np.isnan(fields[:, 0, 0, 0]).all()
    assert task != "defilter" or times == shown == list(TIMES**2)


def test_a_regression_keeps_its_times_and_the_digits_of_its_targets(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(12, 6, 8), "t": TIMES, "p": 1e9 + whorl.noise(12, dtype="f8")})
    task = ["--task", "regress", "--targets", "p", "--fields", "u", "--axes", "tyx"]
    whorl.run("train", "--data", "flow.h5", "--out", "run", "--steps", 2, "--no-report", *task)
    whorl.run("predict", "run", "--data", "flow.h5", "--out", "out.h5")
    with whorl.file("out.h5", "r") as file:
        assert list(file["t"]) == list(TIMES)
        assert 0 < np.abs(file["targets"][...] - 1e9).max() < 10


def test_a_regression_starts_from_what_its_weights_predicted(whorl):
    for name, size in [("first", 1), ("second", 3)]:
        targets = {"drag": size * (2 + whorl.noise(12)), "lift": whorl.noise(12) / size}
        whorl.write(f"{name}.h5", {"u": size * whorl.noise(12, 6, 8), **targets})
    flags = [
        "--task",
        "regress",
        "--targets",
        "drag,lift",
        "--fields",
        "u",
        "--axes",
        "tyx",
        "--steps",
        2,
        "--no-report",
    ]
    predictions = []
    for name, more in [("first", []), ("second", ["--init", "first/model.safetensors", "--lr", 0])]:
        whorl.run("train", "--data", f"{name}.h5", "--out", name, *flags, *more)
        whorl.run("predict", name, "--data", "second.h5", "--out", "out.h5", "--overwrite")
        with whorl.file("out.h5", "r") as file:
            predictions.append(file["targets"][...])
    np.testing.assert_allclose(predictions[1], predictions[0], atol=1e-4)


def test_starting_weights_keep_their_normalisation(whorl):
    u = whorl.noise(12, 8, 8)
    whorl.write("first.h5", {"u": u})
    whorl.write("second.h5", {"u": 2 * u + 1})
    whorl.write("other.h5", {"p": 2 * u + 1})
    whorl.write("units.h5", {"u": 1000 * u})
    common = ["--axes", "tyx", "--ratio", 4, "--no-report"]
    init = ["--init", "first/model.safetensors"]

    def train(out, data, *flags, steps=2, **options):
        return whorl.run("train", "--data", data, "--out", out, *common, "--steps", steps, *flags, **options).stderr

    def keeps(run):
        return metadata(whorl, run)["normalization"] == metadata(whorl, "first")["normalization"]

    train("first", "first.h5")
    train("kept", "second.h5", *init, "--lr", 1e-9)
    before, after = (whorl.json("eval", run, "--data", "second.h5")["vrmse"] for run in ["first", "kept"])
    assert after == pytest.approx(before, rel=1e-4)
    assert "Continuing from step 2" in train("kept", "second.h5", *init, steps=3)
    whorl.run("train", "kept/config.toml", "--out", "again", "--no-report")
    assert "Continuing from step 3" in train("kept", "second.h5", steps=4)
    assert keeps("kept")
    assert keeps("again")

    train("measured", "second.h5", *init, "--normalize", "standard")
    assert "Continuing from step 2" in train("measured", "second.h5", *init, steps=3)
    assert "not taken from" in train("renamed", "other.h5", *init)
    assert not keeps("measured")
    assert not keeps("renamed")
    assert "same units?" in train("forced", "units.h5", *init, "--normalize", "init")
    assert keeps("forced")
    whorl.write("shifted.h5", {"u": u + 1e4})
    for data in ["units.h5", "shifted.h5"]:
        assert "in other units" in train("far", data, *init, "--lr", 1e-9, "--overwrite")
        assert 'normalize = "standard"' in (whorl.folder / "far/config.toml").read_text()
        errors = [whorl.json("eval", run, "--data", on)["vrmse"] for run, on in [("far", data), ("first", "first.h5")]]
        assert errors[0] == pytest.approx(errors[1], rel=0.01)
    assert "Continuing from step 2" in train("far", "shifted.h5", *init, steps=3)
    assert "init needs --init" in train("none", "second.h5", "--normalize", "init", status=2)

    (whorl.folder / "space.toml").write_text("format-version = 1\n[space]\nlr = [0.001, 0.002]\n")
    search = ["--data", "second.h5", "--axes", "tyx", "--ratio", 4, "--steps", 4, "--trials", 2, "--rungs", 2]
    whorl.run("tune", "space.toml", *search, "--out", "search", *init)
    trials = [model.parent for model in whorl.folder.glob("search/trials/*/model.safetensors")]
    assert trials
    assert all(map(keeps, trials))

"""Next-step, defilter and regress, and models from --layers, against NumPy."""

import json

import numpy as np
import pytest

LINEAR = ["--layers", "conv out", "--no-report"]
SINGLE = ["--unroll", 1]
NEXT = ["train", "--task", "next-step", "--out", "run", "--overwrite"]


def vrmse(guess, truth):
    return np.sqrt(np.nanmean((guess - truth) ** 2, (-2, -1)) / np.nanvar(truth, (-2, -1))).mean()


def stored(whorl, name, data_set="fields"):
    with whorl.file(name, "r") as file:
        return file[data_set][...]


def drifting(whorl, times):
    """(t, y, x), one cell along x in each step."""
    first = whorl.noise(9, 14)
    return np.stack([np.roll(first, time, 1) for time in range(times)])


def smoothed(fields, sigma, modes):
    radius = round(4 * sigma)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    for axis, mode in modes.items():
        fields = np.apply_along_axis(
            lambda line, mode=mode: np.convolve(np.pad(line, radius, mode), weights / weights.sum(), "valid"),
            axis,
            fields,
        )
    return fields


def test_a_drift_is_learned_and_rolled_out(whorl):
    whorl.write("flow.h5", {f"run{i}/u": 3 * drifting(whorl, 10) + 7 for i in range(4)})
    future = 3 * drifting(whorl, 12) + 7
    whorl.write("start.h5", {"u": future[:2]})
    flags = ["--axes", "tyx", "--periodic", "x", "--history", 2, "--unroll", 2, "--lr", 0.03, "--weight-decay", 0]
    training = whorl.run(*NEXT, "--data", "flow.h5", *LINEAR, *flags, "--input-noise", 0, "--batch", 4, "--steps", 400)
    assert "24 windows in 4 trajectories" in training.stderr, "a window spans the history and both unrolled steps"
    whorl.run("predict", "run", "--data", "start.h5", "--rollout", 10, "--out", "future.h5")
    np.testing.assert_allclose(stored(whorl, "future.h5")[:, 0], future[2:], atol=0.05)
    assert (whorl.folder / "future.xdmf").exists()
    # What it wrote is a trajectory again.
    assert whorl.json("eval", "run", "--data", "future.h5")["samples"] == 8


@pytest.mark.parametrize("ranks", [1, 2])
def test_eval_gives_the_baselines_and_the_errors_of_predict(whorl, ranks):
    u = whorl.noise(9, 7, 10).cumsum(0) + np.arange(7)[:, None]
    whorl.write("flow.h5", {"u": u})
    flags = ["--axes", "tyx", "--history", 2, "--stride", 2, "--normalize", "profile", "--width", 4]
    whorl.run(*NEXT, "--data", "flow.h5", *flags, "--steps", 10, ranks=ranks)
    found = whorl.json("eval", "run", "--data", "flow.h5", ranks=ranks)
    assert found["samples"] == 5
    assert found["persistence"]["vrmse"] == pytest.approx(vrmse(u[2:7], u[4:]), rel=1e-4)
    assert found["mean_field"]["vrmse"] == pytest.approx(vrmse(u.mean(0), u[4:]), rel=1e-4)
    whorl.run("predict", "run", "--data", "flow.h5", "--rollout", 3, "--out", "future.h5", ranks=ranks)
    rollout, future = found["rollout"], stored(whorl, "future.h5")[:, 0]
    assert (rollout["starts"], rollout["lead"]) == (1, [1, 2, 3])
    np.testing.assert_allclose(rollout["model"], [vrmse(future[i], u[4 + 2 * i]) for i in range(3)], rtol=1e-4)
    np.testing.assert_allclose(rollout["persistence"], [vrmse(u[2], u[4 + 2 * i]) for i in range(3)], rtol=1e-4)
    page = (whorl.folder / "run/report.html").read_text()
    assert all(words in page for words in ["Error against lead time", "mean field", "persistence minus data"])


def in_files(pattern):
    return lambda u: {
        pattern.format(run=r, t=t + 8, on=4 * r + t, gap=40 * r + t, time=(t + 1) / 4): {"u": u[r, t]}
        for r in range(2)
        for t in range(4)
    }


LAYOUTS = {
    "an axis of runs": (lambda u: {"a.h5": {"u": u}}, "ntyx"),
    "time first": (lambda u: {"a.h5": {"u": u.swapaxes(0, 1)}}, "tnyx"),
    "planes of a box": (lambda u: {"a.h5": {"u": u.transpose(1, 2, 0, 3)}}, "tynx"),
    "a group a run": (lambda u: {"a.h5": {f"run{r}/u": u[r] for r in range(2)}}, "tyx"),
    "a group a snapshot": (lambda u: {"a.h5": {f"run{r}/t{t}/u": u[r, t] for r in range(2) for t in range(4)}}, "yx"),
    "a file a run": (lambda u: {f"{r}.h5": {"u": u[r]} for r in range(2)}, "tyx"),
    "a folder a run": (in_files("run{run}/t{t}.h5"), "yx"),
    "a folder a snapshot": (in_files("run{run}/{t}.5/flow.h5"), "yx"),
    "runs in names": (in_files("run{run}_t{t}.h5"), "yx"),
    "runs whose steps count on": (in_files("Re{run}_t{on}.h5"), "yx"),
    "a gap": (in_files("t{gap}.h5"), "yx"),
    "decimal times": (in_files("run{run}/t{time:g}.h5"), "yx"),
    "restarts": (
        lambda u: {f"run{r}/{'ab'[part]}.h5": {"u": u[r, 2 * part :][:2]} for r in range(2) for part in range(2)},
        "tyx --files times",
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_windows_keep_to_their_trajectories(whorl, layout):
    u = whorl.noise(2, 4, 5, 6)
    files, axes = LAYOUTS[layout]
    for name, arrays in files(u).items():
        whorl.write(f"data/{name}", arrays)
    whorl.run(*NEXT, "--data", "data", "--fields", "u", "--axes", *axes.split(), *LINEAR, "--history", 2, "--steps", 0)
    found = whorl.json("eval", "run", "--data", "data")
    assert found["samples"] == 4
    assert found["persistence"]["mse"] == pytest.approx(((u[:, 1:3] - u[:, 2:]) ** 2).mean(), rel=1e-5)


def test_a_converted_trajectory_is_still_one_and_two_are_not(whorl):
    whorl.write("two.h5", {"u": whorl.noise(2, 5, 4, 4)})
    whorl.run("convert", "--data", "two.h5", "--axes", "ntyx", "--slice", "0:1", "--out", "one.h5")
    whorl.run("convert", "--data", "two.h5", "--axes", "ntyx", "--out", "both.h5")
    assert "4 windows in 1 trajectory" in whorl.run(*NEXT, "--data", "one.h5", *LINEAR, *SINGLE, "--steps", 1).stderr
    assert "No two samples" in whorl.run("eval", "run", "--data", "both.h5", status=2).stderr
    assert "through time by 2" in whorl.run("eval", "run", "--data", "one.h5", "--slice", "::2").stderr


def test_no_window_crosses_the_validation_split(whorl):
    u = whorl.noise(20, 5, 6)
    u[15:] += 1000
    whorl.write("flow.h5", {"u": u})
    flags = ["--axes", "tyx", "--history", 3, "--validation", 0.25, "--normalize", "none", "--loss", "mse", "--lr", 0]
    whorl.run(*NEXT, "--data", "flow.h5", "--layers", "conv out kernel=1", *flags, *SINGLE, "--batch", 1, "--epochs", 1)
    lines = [json.loads(line) for line in (whorl.folder / "run/metrics.jsonl").read_text().splitlines()]
    assert lines[-1]["step"] == 12
    assert max(line.get("loss", 0) for line in lines) < 5
    assert lines[-1]["val_loss"] < 1000


def test_defiltering_undoes_numpys_filter(whorl):
    u = smoothed(whorl.noise(12, 5, 16), 0.7, {1: "wrap", 2: "wrap"})
    whorl.write("flow.h5", {"u": u})
    flags = ["--axes", "nyx", "--periodic", "x", "--symmetric", "y", "--filter-sigma", 1.5, "--width", 4, "--lr", 0.01]
    whorl.run("train", "--task", "defilter", "--data", "flow.h5", *flags, "--depth", 1, "--steps", 200, "--out", "run")
    filtered = smoothed(u, 1.5, {1: "symmetric", 2: "wrap"})
    found = whorl.json("eval", "run", "--data", "flow.h5")
    assert found["filtered"]["vrmse"] == pytest.approx(vrmse(filtered, u), rel=1e-4)
    assert found["vrmse"] < 0.9 * found["filtered"]["vrmse"]
    whorl.write("filtered.h5", {"u": filtered})
    whorl.run("predict", "run", "--data", "filtered.h5", "--out", "sharp.h5")
    assert vrmse(stored(whorl, "sharp.h5")[:, 0], u) == pytest.approx(found["vrmse"], rel=1e-3)


@pytest.mark.parametrize("task", ["next-step --unroll 2", "defilter"])
def test_masked_cells_count_for_nothing_and_stay_masked(whorl, task):
    u = whorl.noise(6, 8, 8)
    u[:, 2:4, 3] = np.nan
    whorl.write("flow.h5", {"u": u})
    flags = ["--axes", "tyx", "--mask-invalid", "--width", 4, "--steps", 3]
    whorl.run("train", "--task", *task.split(), "--data", "flow.h5", *flags, "--out", "run")
    assert 0.5 < whorl.json("eval", "run", "--data", "flow.h5")["vrmse"] < 2
    whorl.run("predict", "run", "--data", "flow.h5", "--out", "out.h5")
    np.testing.assert_array_equal(np.isnan(stored(whorl, "out.h5")[0, 0]), np.isnan(u[0]))


def test_a_regression_beats_the_mean_in_physical_units(whorl):
    for name, count in [("train.h5", 200), ("test.h5", 21)]:
        u = whorl.noise(count, 1, 1) * np.ones((6, 7), "f4") + 0.1 * whorl.noise(count, 6, 7)
        truth = np.stack([300 + u.mean((1, 2)) + 0.03 * whorl.noise(count), 1e-3 * (u**2).mean((1, 2))], 1)
        whorl.write(name, {"u": u, "drag": truth[:, 0], "<b>lift": truth[:, 1:]})
    flags = ["--axes", "nyx", "--targets", "drag,<b>lift", "--width", 8, "--depth", 1, "--batch", 16, "--lr", 0.01]
    whorl.run("train", "--task", "regress", "--data", "train.h5", *flags, "--steps", 300, "--out", "run", ranks=2)
    found = whorl.json("eval", "run", "--data", "test.h5", ranks=2)
    assert found["vrmse"] < 0.3 < 1 <= found["mean"]["vrmse"]
    assert "so its VRMSE is its r.m.s." in whorl.run("eval", "run", "--data", "test.h5", "--slice", "0:1").stdout
    whorl.write("new.h5", {"u": u})
    whorl.run("predict", "run", "--data", "new.h5", "--out", "out.h5", ranks=2)
    errors = ((stored(whorl, "out.h5", "targets") - truth) ** 2).mean(0)
    np.testing.assert_allclose([target["mse"] for target in found["channels"]], errors, rtol=1e-2)
    assert "<b>" not in (whorl.folder / "run/report.html").read_text()


TARGETS = {
    "beside the fields": lambda u, y: {f"{r}/{name}": a[r] for r in range(2) for name, a in [("u", u), ("y", y)]},
    "shared by groups": lambda u, y: {"0/u": u[0], "1/u": u[1], "y": y.ravel()},
    "elsewhere, as a row": lambda u, y: {"0/u": u[0], "1/u": u[1], "forces/y": y.reshape(1, -1)},
}


@pytest.mark.parametrize("layout", TARGETS)
def test_targets_follow_their_samples_through_a_slice(whorl, layout):
    y = np.arange(10.0).reshape(2, 5) ** 2
    whorl.write("flow.h5", TARGETS[layout](whorl.noise(2, 5, 4, 4), y))
    flags = ["--fields", "u", "--axes", "tyx", "--slice", "1::2", "--targets", "y", "--steps", 0, *LINEAR]
    whorl.run("train", "--task", "regress", "--data", "flow.h5", *flags, "--out", "run")
    found = whorl.json("eval", "run", "--data", "flow.h5", "--slice", "1::2")
    assert found["mean"]["mse"] == pytest.approx(y[:, 1::2].var(), rel=1e-5)


@pytest.mark.parametrize("times", [(), (3,)])
def test_a_target_may_be_one_number_for_a_group(whorl, times):
    whorl.write("flow.h5", {f"{i}/{k}": v for i in range(3) for k, v in [("u", whorl.noise(*times, 4, 4)), ("y", i)]})
    flags = ["--axes", "tyx" if times else "yx", "--targets", "y", "--steps", 0, *LINEAR]
    whorl.run("train", "--task", "regress", "--data", "flow.h5", *flags, "--out", "run")
    assert whorl.json("eval", "run", "--data", "flow.h5")["mean"]["mse"] == pytest.approx(2 / 3, rel=1e-5)


def test_targets_are_matched_by_their_axes_and_not_their_count(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(3, 2, 4, 4), "re": [0, 1, 5], "transposed": np.ones((2, 3))})
    train = ["train", "--task", "regress", "--steps", 0, *LINEAR, "--out", "run", "--data"]
    assert "same order" in whorl.run(*train, "flow.h5", "--axes", "ntyx", "--targets", "transposed", status=2).stderr
    whorl.write("cases.h5", {"y": [1, 2, 3, 4], **{f"{i}/u": whorl.noise(2, 4, 4) for i in range(4)}})
    some = ["--fields", "[01]/u", "--axes", "tyx", "--targets", "y"]
    assert "leaves out" in whorl.run(*train, "cases.h5", *some, status=2).stderr
    whorl.run(*train, "flow.h5", "--axes", "ntyx", "--targets", "re")
    assert whorl.json("eval", "run", "--data", "flow.h5")["mean"]["mse"] == pytest.approx(np.var([0, 1, 5]), rel=1e-5)


def test_layers_from_a_case_file_make_an_autoencoder(whorl):
    u = whorl.noise(4, 5, 7, 9)
    whorl.write("flow.h5", {"u": u})
    layers = ["conv 4 stride=2 silu", "keep", "conv 4", "batch-norm", "relu", "add", "max-pool", "latent"]
    layers += ["conv-transpose 4 kernel=3", "group-norm groups=2", "upsample-linear", "conv out kernel=1"]
    (whorl.folder / "case.toml").write_text(f'data = "flow.h5"\naxes = "nzyx"\nsteps = 3\nlayers = {layers}')
    whorl.run("train", "case.toml", "--out", "run")
    whorl.run("train", "run/config.toml", "--out", "again", "--no-report")
    assert len({(whorl.folder / run / "model.safetensors").read_bytes() for run in ["run", "again"]}) == 1
    whorl.run("encode", "run", "--data", "flow.h5", "--out", "latent.h5")
    whorl.run("decode", "run", "latent.h5", "--out", "fields.h5")
    assert stored(whorl, "latent.h5", "latent").shape == (4, 4, 2, 2, 3)
    mse = ((stored(whorl, "fields.h5")[:, 0] - u) ** 2).mean()
    assert whorl.json("eval", "run", "--data", "flow.h5")["mse"] == pytest.approx(mse, rel=1e-4)


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--history;2", "--history is for --task next-step"),
        ("--task;next-step;--model;cae", "takes --model unet"),
        ("--task;next-step;--axes;nyx", "mark it with t"),
        ("--task;next-step;--history;12", "longest trajectory in --data has 12"),
        ("--task;next-step;--history;3;--validation;0.2", "in the validation data has 2"),
        ("--task;regress", "needs --targets"),
        ("--task;regress;--targets;lift", "no data set lift beside /u"),
        ("--task;regress;--targets;short", "has the shape (5), but the fields beside it store 12"),
        ("--task;regress;--targets;gappy", "no valid number for sample 3"),
        ("--layers;conv 4;convv out", "Layer 2 of --layers, 'convv out', is no kind of layer"),
        ("--layers;conv out stride=2", "ends at 1/2"),
        ("--layers;conv 4", "End it with 'conv out'"),
        ("--layers;keep;max-pool;join", "but its keep at 1/1"),
        ("--layers;keep;conv 4;latent;join;conv out", "would pass it by"),
        ("--layers;upsample;conv out", "must undo earlier strides"),
        ("--model;unet;--width;1024;--depth;3", "more than 4096 channels"),
    ],
)
def test_what_cannot_train_is_refused(whorl, flags, phrase):
    whorl.write("flow.h5", {"u": whorl.noise(12, 8, 8), "short": np.ones(5), "gappy": [1, 2, 3, np.nan, *range(8)]})
    words = ["train", "--data", "flow.h5", "--axes", "tyx", *flags.split(";"), "--out", "run"]
    assert phrase in whorl.run(*words, status=2).stderr
    assert not (whorl.folder / "run").exists()


def test_a_model_is_refused_for_another_models_work(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(4, 8, 8)})
    train = ["train", "--data", "flow.h5", "--axes", "tyx", "--model", "unet", "--width", 2, "--steps", 1, "--out"]
    whorl.run(*train, "plain")
    whorl.run(*train, "next", "--task", "next-step")
    for words, phrase in [
        (["encode", "plain"], "has no latent"),
        (["encode", "next"], "whorl predict applies it"),
        (["predict", "plain"], "predicts nothing"),
    ]:
        assert phrase in whorl.run(*words, "--data", "flow.h5", "--out", "out.h5", status=2).stderr
    assert "--history 1, not 2" in whorl.run(*train, "next", "--task", "next-step", "--history", 2, status=2).stderr

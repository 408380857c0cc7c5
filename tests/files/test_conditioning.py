"""--parameters and --inputs, from the files to `eval`, `predict`, the archives and the report."""

import json

import numpy as np
import pytest

TRAIN = ["train", "--out", "run", "--overwrite", "--no-report", "--fields", "u"]
NEXT = [*TRAIN, "--task", "next-step"]
SMALL = ["--axes", "tyx", "--width", 4, "--depth", 1]


def stored(whorl, name, data_set="fields"):
    with whorl.file(name, "r") as file:
        return file[data_set][...]


def decaying(whorl, rate, times=4, runs=3):
    """(n, t, y, x): each frame is `rate` times the one before."""
    return whorl.noise(runs, 1, 4, 6) * rate ** np.arange(times, dtype="f4")[:, None, None]


def write_scan(whorl, values, times=6):
    for value in values:
        whorl.write(f"scan/{value}.h5", {"u": whorl.noise(times, 8, 8), "Re": value, "force": whorl.noise(8, 8)})


def test_a_parameter_value_that_was_never_seen_is_predicted(whorl):
    for rate in (0.6, 0.7, 0.9, 1.0):
        whorl.write(f"scan/{rate}.h5", {"u": decaying(whorl, rate), "rate": rate})
    flags = ["--axes", "ntyx", "--parameters", "rate", "--layers", "conv 2 kernel=1", "conv out kernel=1"]
    recipe = ["--unroll", 1, "--input-noise", 0, "--lr", 0.02, "--weight-decay", 0, "--batch", 12, "--validation", 0]
    whorl.run(*NEXT, "--data", "scan", *flags, *recipe, "--steps", 400)
    u = decaying(whorl, 0.8, runs=1)
    whorl.write("new.h5", {"u": u, "rate": 0.8})
    assert whorl.json("eval", "run", "--data", "new.h5")["vrmse"] < 0.02
    predict = ["predict", "run", "--rollout", 3, "--overwrite", "--out", "out.h5", "--data"]
    assert "outside" not in whorl.run(*predict, "new.h5").stderr
    np.testing.assert_allclose(stored(whorl, "out.h5")[:, 0], u[0, 1:], atol=0.05)

    whorl.write("bare.h5", {"u": u})
    assert "no data set or attribute rate" in whorl.run(*predict, "bare.h5", status=2).stderr
    for file in ("new.h5", "bare.h5"):
        whorl.run(*predict, file, "--set", "rate=0.65")
        np.testing.assert_allclose(stored(whorl, "out.h5")[0, 0], 0.65 * u[0, 0], atol=0.05)
    assert whorl.json("eval", "run", "--data", "out.h5")["vrmse"] < 1e-5, "the result keeps its parameter"
    warning = whorl.run(*predict, "new.h5", "--set", "rate=1.1").stderr
    assert "rate = 1.1 lies outside the range that the model was trained on, 0.6 to 1" in warning
    for wrong, phrase in [("rate=nan", "finite"), ("rate", "like Re=100"), ("Re=3", "Re"), ("rate=1,rate=2", "twice")]:
        assert phrase in whorl.run(*predict, "new.h5", "--set", wrong, status=2).stderr


def with_attribute(convert):
    def write(whorl, u, values):
        for run, value in enumerate(values):
            with whorl.file(f"data/{run}.h5") as file:
                file["u"], file.attrs["Re"] = u[run], convert(value)

    return write, "tyx"


def with_group_attributes(whorl, u, values):
    with whorl.file("data/a.h5") as file:
        for run, value in enumerate(values):
            file[f"run{run}/u"] = u[run]
            file[f"run{run}"].attrs["Re"] = value


def with_data_sets(arrays, axes):
    return lambda whorl, u, values: whorl.write("data/a.h5", arrays(u, values)), axes


LAYOUTS = {
    "an attribute": with_attribute(float),
    "an integer attribute of one element": with_attribute(lambda value: np.array([value], "i4")),
    "an attribute as text": with_attribute(lambda value: f" {value}"),
    "attributes of groups": (with_group_attributes, "tyx"),
    "a number for each trajectory": with_data_sets(lambda u, values: {"u": u, "scalars/Re": values}, "ntyx"),
    "a number for each sample": with_data_sets(lambda u, values: {"u": u, "Re": values[:, None] + [0] * 4}, "ntyx"),
    "a scalar in each group": with_data_sets(
        lambda u, values: {f"run{r}/{name}": a[r] for r in range(3) for name, a in [("u", u), ("Re", values)]}, "tyx"
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_sample_gets_its_own_parameter(whorl, layout):
    values = np.array([60, 140, 80])
    write, axes = LAYOUTS[layout]
    write(whorl, whorl.noise(3, 4, 8, 8), values)
    flags = ["--axes", axes, "--parameters", "Re", "--ratio", 2, "--steps", 0, "--validation", 0]
    assert "Re, from 60 to 140" in whorl.run(*TRAIN, "--data", "data", *flags).stderr
    whorl.run("encode", "run", "--data", "data", "--out", "latent.h5")
    np.testing.assert_array_equal(stored(whorl, "latent.h5", "parameters/Re"), values.repeat(4))


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--parameters Ma", "no data set or attribute Ma"),
        ("--parameters short", "short in flow.h5 has the shape (5)"),
        ("--parameters force", "force in flow.h5 has the shape (8, 8)"),
        ("--parameters gappy", "gappy in flow.h5 has no valid number for sample 11"),
        ("--parameters infinite", "infinite in flow.h5 is not a finite number"),
        ("--parameters case", "case in flow.h5 is 'laminar', which is no number"),
        ("--parameters Re,Re", "Re twice"),
        ("--inputs wind", "no data set wind"),
        ("--inputs short", "short in flow.h5 has the shape (5)"),
        ("--inputs u", "among both --fields and --inputs"),
        ("--inputs holes", "holes"),
        ("--validation-by parameter", "needs --parameters"),
        ("--validation-by parameter --parameters Re", "needs three. The data has 1"),
    ],
)
def test_a_bad_condition_is_refused_by_name_before_training(whorl, flags, phrase):
    with whorl.file("flow.h5") as file:
        file.update(u=whorl.noise(12, 8, 8), force=whorl.noise(8, 8), holes=np.where(np.eye(8), np.nan, 1))
        file.update(Re=100, short=np.ones(5), gappy=[*range(11), np.nan])
        file.attrs.update(infinite=np.inf, case="laminar")
    assert phrase in whorl.run(*NEXT, "--data", "flow.h5", *SMALL, *flags.split(), status=2).stderr
    assert not (whorl.folder / "run").exists()


def test_a_forcing_drives_each_step_and_is_not_predicted(whorl):
    def write(name, times):
        force, wall = 5 + 2 * whorl.noise(times, 4, 6), whorl.noise(4, 6)
        u = whorl.noise(4, 6) + np.cumsum([0 * wall, *((force[:-1] - 5) / 4 + wall / 8)], 0)
        whorl.write(name, {"u": u, "force": force, "wall": wall})
        return u

    for run in range(6):
        write(f"scan/{run}.h5", 8)
    flags = ["--axes", "tyx", "--inputs", "force,wall", "--layers", "conv out kernel=1", "--unroll", 2, "--lr", 0.02]
    recipe = ["--input-noise", 0, "--weight-decay", 0, "--steps", 400, "--batch", 8, "--no-report"]
    whorl.run("train", "--task", "next-step", "--data", "scan", *flags, *recipe, "--out", "run")
    u = write("new.h5", 7)
    whorl.run("predict", "run", "--data", "new.h5", "--rollout", 6, "--out", "out.h5")
    np.testing.assert_allclose(stored(whorl, "out.h5"), u[1:, None], atol=0.02)
    assert max(whorl.json("eval", "run", "--data", "new.h5")["rollout"]["model"]) < 0.02
    refusal = whorl.run("predict", "run", "--data", "new.h5", "--rollout", 9, "--out", "long.h5", status=2).stderr
    assert "force changes in time, and the data has it for only 7 steps" in refusal


def test_a_rollout_keeps_a_constant_input_beyond_the_data(whorl):
    write_scan(whorl, [60, 80])
    whorl.run(*NEXT, "--data", "scan", *SMALL, "--inputs", "force", "--parameters", "Re", "--steps", 20)
    predict = ["predict", "run", "--data", "scan/60.h5", "--rollout", 4, "--out"]
    whorl.run(*predict, "long.h5")
    assert "takes force to be constant" in whorl.run(*predict, "short.h5", "--slice", ":1").stderr
    np.testing.assert_array_equal(stored(whorl, "short.h5"), stored(whorl, "long.h5"))


@pytest.mark.parametrize("model", ["unet", "fno", "convnext", "vit", "mlp"])
@pytest.mark.parametrize("task", ["next-step --history 2", "defilter", "regress --targets y"])
def test_every_surrogate_heeds_its_conditions(whorl, model, task):
    u, force = whorl.noise(6, 8, 8), whorl.noise(2, 8, 8)
    for name, (value, which) in {"a": (60, 0), "b": (80, 0), "c": (60, 1)}.items():
        whorl.write(f"{name}.h5", {"u": u, "Re": value, "force": force[which], "y": whorl.noise(6)})
    flags = ["--model", model, *SMALL, "--parameters", "Re", "--inputs", "force", "--steps", 5, "--validation", 0]
    whorl.run(*TRAIN, "--task", *task.split(), "--data", "a.h5", "b.h5", "c.h5", *flags)
    results = set()
    for name in "abc":
        whorl.run("predict", "run", "--data", f"{name}.h5", "--out", "out.h5", "--overwrite")
        results.add(stored(whorl, "out.h5", "targets" if "regress" in task else "fields").tobytes())
    assert len(results) == 3


@pytest.mark.parametrize(
    ("flags", "ranks"), [("", 2), ("--micro-batch 1", 1), ("--recompute", 1), ("--split-domain 2", 2)]
)
def test_conditions_train_alike_however_the_work_is_divided(whorl, flags, ranks):
    for value in (60, 80):
        whorl.write(f"scan/{value}.h5", {"u": whorl.noise(6, 32, 8), "Re": value, "force": whorl.noise(6, 32, 8)})
    train = [*NEXT, "--data", "scan", *SMALL, "--parameters", "Re", "--inputs", "force", "--periodic", "x"]
    results = []
    for words, count in [([], 1), (flags.split(), ranks)]:
        whorl.run(*train, "--steps", 6, "--batch", 4, "--validation", 0, *words, ranks=count)
        whorl.run("predict", "run", "--data", "scan/80.h5", "--out", "out.h5", "--overwrite", ranks=count)
        results.append(stored(whorl, "out.h5"))
    np.testing.assert_allclose(*results, atol=2e-4)


def test_a_conditioned_autoencoder_decodes_what_eval_measures(whorl):
    write_scan(whorl, [60, 80])
    whorl.run(*TRAIN, "--data", "scan", "--axes", "tyx", "--parameters", "Re", "--ratio", 4, "--steps", 40)
    whorl.run("encode", "run", "--data", "scan", "--out", "latent.h5")
    whorl.run("decode", "latent.h5", "--out", "out.h5")
    u = np.concatenate([stored(whorl, f"scan/{value}.h5", "u") for value in (60, 80)])
    mse = ((stored(whorl, "out.h5")[:, 0] - u) ** 2).mean()
    assert whorl.json("eval", "run", "--data", "scan")["mse"] == pytest.approx(mse, rel=1e-4)
    whorl.write("own.h5", {"latent": stored(whorl, "latent.h5", "latent"), "Re": [60] * 6 + [80] * 6})
    whorl.run("decode", "run", "own.h5", "--out", "again.h5")
    np.testing.assert_array_equal(stored(whorl, "again.h5"), stored(whorl, "out.h5"))


def test_validation_holds_out_a_value_between_others_and_the_report_plots_it(whorl):
    write_scan(whorl, [60, 80, 100, 120, 140])
    flags = [*SMALL, "--parameters", "Re", "--validation-by", "parameter", "--steps", 3]
    training = whorl.run("train", "--task", "next-step", "--data", "scan", "--fields", "u", *flags, "--out", "run")
    assert all(words in training.stderr for words in ["and 6 for validation", "Validation has Re = 100."])
    assert "Error against the parameters" in (whorl.folder / "run/report.html").read_text()
    whorl.run("report", "run", "--figures", "figures")
    rows = (whorl.folder / "figures/error-after-1-step-against-re.csv").read_text().splitlines()[1:]
    points = {(line.strip('"'), float(x)): float(y) for line, x, y in (row.split(",") for row in rows[:5])}
    assert set(points) == {("held out", 100), *(("trained on", value) for value in (60, 80, 120, 140))}
    rollout = whorl.json("eval", "run", "--data", "scan/100.h5")["rollout"]
    assert points["held out", 100] == pytest.approx(rollout["model"][0], rel=1e-4)


def test_a_run_does_not_go_on_with_other_conditions(whorl):
    write_scan(whorl, [60, 80, 100])
    train = ["train", "--task", "next-step", "--data", "scan", "--fields", "u", *SMALL, "--out", "run", "--no-report"]
    whorl.run(*train, "--parameters", "Re", "--steps", 2)
    assert "Continuing from step 2" in whorl.run(*train, "--parameters", "Re", "--steps", 4).stderr
    assert "--parameters Re, not" in whorl.run(*train, "--steps", 6, status=2).stderr
    with whorl.file("scan/80.h5", "a") as file:
        file["Re"][()] = 70
    assert "parameters" in whorl.run(*train, "--parameters", "Re", "--steps", 6, status=2).stderr


def test_holding_out_a_value_keeps_a_stepped_slice_and_the_range_of_each_parameter(whorl):
    values = 50 + 10 * np.arange(10)
    whorl.write("flow.h5", {"u": values[:, None, None, None] + 0.01 * whorl.noise(10, 4, 8, 8), "Re": values})
    flags = ["--axes", "ntyx", "--validation-by", "parameter", "--ratio", 2, "--steps", 0, "--data", "flow.h5"]
    whorl.run(*TRAIN, *flags, "--parameters", "Re", "--slice", "::2")
    model = (whorl.folder / "run/model.safetensors").read_bytes()
    metadata = json.loads(model[8 : 8 + int.from_bytes(model[:8], "little")])["__metadata__"]
    assert json.loads(metadata["normalization"])["offset"] == pytest.approx([np.mean([50, 70, 110, 130])], abs=0.01)
    with whorl.file("flow.h5", "a") as file:
        file["Ma"] = [1, 2, 9, 3, *[2] * 6]
    training = whorl.run(*TRAIN, *flags, "--parameters", "Re,Ma", "--slice", ":4")
    assert "Validation has Re = 60 and Ma = 2." in training.stderr


def test_the_trained_range_is_that_of_the_windows_and_of_the_latest_run(whorl):
    write_scan(whorl, [60, 80, 100], times=40)
    write_scan(whorl, [200], times=5)
    train = [*NEXT, *SMALL, "--parameters", "Re", "--validation", 0, "--steps", 3, "--data"]
    assert "cannot learn" in whorl.run(*train, "scan/60.h5", "--out", "one").stderr
    training = whorl.run(*train, "scan", "--init", "one/model.safetensors", "--out", "two").stderr
    assert all(words in training for words in ["Re, from 60 to 100", "1 too short for a window of 17 frames"])
    training = whorl.run(*train, "scan/100.h5", "scan/200.h5", "--unroll", 1, "--init", "two/model.safetensors")
    assert "Re, from 100 to 200" in training.stderr
    assert "outside" not in whorl.run("predict", "run", "--data", "scan/200.h5", "--out", "out.h5").stderr


def test_an_input_may_have_components_but_not_its_axes_in_another_order(whorl):
    force = whorl.noise(6, 2, 8, 12)
    results = []
    for stored_force in (force, np.moveaxis(force, 1, -1)):
        whorl.write("flow.h5", {"u": force[:, 0] ** 2, "force": stored_force})
        whorl.run(*NEXT, "--data", "flow.h5", *SMALL, "--inputs", "force", "--steps", 3)
        results.append(whorl.json("eval", "run", "--data", "flow.h5")["mse"])
    assert results[0] == pytest.approx(results[1], rel=1e-6)
    with whorl.file("flow.h5", "a") as file:
        file["wall"] = whorl.noise(12, 8)
        file["wall"].attrs["axes"] = "xy"
    assert "has the axes xy" in whorl.run(*NEXT, "--data", "flow.h5", *SMALL, "--inputs", "wall", status=2).stderr

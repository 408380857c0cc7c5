"""Training for long rollouts, the projection, and what the report says of a rollout."""

import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest

NEXT = ["train", "--task", "next-step", "--data", "flow.h5", "--out", "run", "--overwrite"]
TINY = ["--width", 4, "--depth", 1, "--no-report"]


def stored(whorl, name):
    with whorl.file(name, "r") as file:
        return file["fields"][...]


def curves(path):
    """The x and y of each line in a chart's CSV, and the axes' labels."""
    (_, *labels), *rows = csv.reader(path.read_text().splitlines())
    names = dict.fromkeys(row[0] for row in rows)
    return {name: np.array([row[1:] for row in rows if row[0] == name], float).T for name in names}, labels


def test_the_model_is_chosen_by_its_validation_rollout(whorl):
    u = whorl.noise(30, 5, 6).cumsum(0)
    whorl.write("flow.h5", {"u": u})
    flags = ["--axes", "tyx", "--validation", 0.2, "--normalize", "none", "--loss", "mse", "--lr", 0, "--steps", 1]
    whorl.run(*NEXT, *flags, *TINY)
    last = json.loads((whorl.folder / "run/metrics.jsonl").read_text().splitlines()[-1])
    errors = []
    for start in (24, 25, 26):
        words = ["--slice", f"{start}:", "--rollout", 3, "--overwrite", "--out", "out.h5"]
        whorl.run("predict", "run", "--data", "flow.h5", *words)
        errors.append(((stored(whorl, "out.h5")[:, 0] - u[start + 1 : start + 4]) ** 2).mean((1, 2)))
    expected = np.average(np.mean(errors, 0), weights=np.arange(1, 4) ** -0.5)
    assert last["val_loss"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("model", "defaults"),
    [
        (TINY, {"unroll = 16", "backprop = 3", "weight-decay = 0.5"}),
        (["--model", "vit", "--width", 8, "--depth", 1], {"unroll = 8", "unroll-from = 0.5", "weight-decay = 0.1"}),
    ],
)
def test_a_paused_run_goes_on_through_the_change_to_unrolled_steps(whorl, model, defaults):
    whorl.write("flow.h5", {"u": whorl.noise(40, 8, 8)})
    train = [*NEXT[:-3], "--axes", "tyx", *model, "--steps", 12, "--out"]
    whorl.run(*train, "whole")
    whorl.run(*train, "parts", "--pause-at", 0.2)
    whorl.run(*train, "parts")
    assert len({(whorl.folder / run / "model.safetensors").read_bytes() for run in ["whole", "parts"]}) == 1
    settings = (whorl.folder / "whole/config.toml").read_text()
    assert {*defaults, "input-noise = 0.05", 'optimizer = "muon"'} <= set(settings.splitlines())
    assert ("backprop" in settings) == (model == TINY)


@pytest.mark.parametrize("model", ["unet", "fno", "convnext", "vit"])
@pytest.mark.parametrize("size", [(32,), (10, 12), (5, 6, 8)])
def test_each_model_learns_a_drift(whorl, model, size):
    def drifting(times):
        phase = np.arange(size[-1]) * 2 * np.pi / size[-1] + whorl.random.uniform(0, 7) + np.zeros(size)
        return np.stack([np.sin(phase - 0.5 * time) for time in range(times)]).astype("f4")

    whorl.write("flow.h5", {"u": drifting(40)})
    whorl.write("test.h5", {"u": drifting(6)})
    flags = ["--axes", "t" + "zyx"[-len(size) :], "--periodic", "x", "--model", model, "--width", 16, "--depth", 1]
    whorl.run(*NEXT, *flags, "--unroll", 1, "--batch", 2, "--lr", 0.02, "--steps", 200, "--no-report")
    found = whorl.json("eval", "run", "--data", "test.h5")
    assert found["vrmse"] < 0.3 * found["persistence"]["vrmse"]


@pytest.mark.parametrize("size", [(12, 9), (6, 8, 10)])
def test_a_projected_rollout_has_no_divergence_and_keeps_its_momentum(whorl, size):
    letters, spacings = "zyx"[-len(size) :], [0.5, 0.2, 0.3][-len(size) :]
    space = tuple(range(1, len(size) + 1))
    arrays = {letter: spacing * np.arange(n) for letter, spacing, n in zip(letters, spacings, size, strict=True)}
    for scale, name in enumerate("uvw"[: len(size)], 1):
        values = scale * whorl.noise(6, *size)
        arrays[name] = values - values.mean(space, keepdims=True) + scale
    whorl.write("flow.h5", {**arrays, "p": whorl.noise(6, *size)})
    reading = ["--fields", ",".join(["p", *"uvw"[: len(size)]]), "--axes", "t" + letters]
    whorl.run(*NEXT, *reading, "--periodic", letters, "--divergence-free", *TINY, "--steps", 5)
    whorl.run("predict", "run", "--data", "flow.h5", "--rollout", 4, "--out", "out.h5")
    velocity = stored(whorl, "out.h5")[:, :0:-1].swapaxes(0, 1)
    terms = []
    for axis, component, spacing in zip(space, velocity, spacings, strict=True):
        waves = np.fft.fftfreq(size[axis - 1], spacing) * (2 * np.arange(size[axis - 1]) != size[axis - 1])
        terms.append(np.fft.fftn(component, axes=space) * waves.reshape(-1, *[1] * (len(size) - axis)))
    assert np.abs(sum(terms)).max() < 1e-5 * np.abs(terms[0]).max()
    np.testing.assert_allclose(velocity.mean(tuple(axis + 1 for axis in space)).T, [space[::-1]] * 4, atol=1e-5)
    whorl.write("long.h5", {**arrays, "p": arrays["u"], "x": 2 * arrays["x"]})
    assert "other proportions" in whorl.run("eval", "run", "--data", "long.h5", status=2).stderr


def test_nudging_moves_each_shells_energy_towards_that_of_the_training_data(whorl):
    u = whorl.noise(12, 8, 8)
    whorl.write("flow.h5", {"u": u})
    whorl.run(
        *NEXT, "--axes", "tyx", "--periodic", "xy", "--nudge-spectrum", 0.25, *TINY, "--steps", 0, "--validation", 0
    )
    start = 3 * whorl.noise(1, 8, 8)
    whorl.write("start.h5", {"u": start})
    whorl.run("predict", "run", "--data", "start.h5", "--out", "out.h5")
    waves = np.fft.fftfreq(8, 1 / 8)
    shells = np.rint(np.hypot(waves[:, None], waves)).astype(int).ravel()
    data, before, after = (
        np.bincount(shells, (np.abs(np.fft.fft2(fields)) ** 2).mean(0).ravel())[1:]
        for fields in (u, start, stored(whorl, "out.h5")[:, 0])
    )
    np.testing.assert_allclose(after, before + 0.25 * (data - before), rtol=0.03)


def test_without_a_normalisation_training_does_not_depend_on_the_units(whorl):
    losses = []
    u = whorl.noise(40, 4, 4)
    for unit in (1e-3, 1e5):
        whorl.write("flow.h5", {"u": unit * u})
        flags = ["--axes", "tyx", "--normalize", "none", "--loss", "mse", "--lr", 0, "--log-every", 1, "--steps", 4]
        whorl.run(*NEXT, *flags, "--layers", "conv out kernel=1", "--no-report")
        lines = map(json.loads, (whorl.folder / "run/metrics.jsonl").read_text().splitlines())
        losses.append([line.get("loss", line.get("val_loss")) / unit**2 for line in lines])
    np.testing.assert_allclose(*losses, rtol=1e-3)


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--fields u,v --periodic x --divergence-free", "periodic"),
        ("--fields u --periodic xy --divergence-free", "velocity"),
        ("--fields u,v --model vit --crop 4", "--crop"),
        ("--fields u,v --model unet --modes 4", "--modes"),
        ("--fields u,v --optimizer muon --shard-optimizer", "--shard-optimizer"),
    ],
)
def test_what_cannot_go_together_is_refused(whorl, flags, phrase):
    whorl.write("flow.h5", {"u": whorl.noise(12, 8, 8), "v": whorl.noise(12, 8, 8)})
    assert phrase in whorl.run(*NEXT, "--axes", "tyx", *flags.split(), status=2).stderr
    assert not (whorl.folder / "run").exists()


def test_the_reports_figures_hold_the_statistics_of_the_rollout(whorl):
    t, y, x = np.ogrid[:121, :6, :16]
    u = (3 + (1 + y) * np.sin(2 * np.pi * (x - t) / 16)).astype("f4")
    with whorl.file("flow.h5") as file:
        file["u"] = u
        file["u"].attrs["units"] = "m/s"
        for axis, (name, values, unit) in enumerate([("t", 0.25 * t, "s"), ("y", 2.0 * y, "mm"), ("x", 0.5 * x, "mm")]):
            file[name] = values.ravel()
            file[name].attrs["units"] = unit
            file[name].make_scale(name)
            file["u"].dims[axis].attach_scale(file[name])
    whorl.run(*NEXT, "--periodic", "x", "--layers", "conv out", "--lr", 0.02, "--steps", 300, "--no-report")
    whorl.run("predict", "run", "--data", "flow.h5", "--rollout", 120, "--out", "out.h5")
    report = ["report", "run", "--data", "flow.h5", "--figures", "figures"]
    whorl.run(*report)
    model, data, figures = stored(whorl, "out.h5")[:, 0], u[1:], whorl.folder / "figures"

    energy, labels = curves(figures / "energy-over-time.csv")
    assert labels == ["time after the start (s)", "⟨u²⟩ / 2 ((m/s)²)"]
    for name, fields in [("data", data), ("model", model)]:
        np.testing.assert_allclose(energy[name], [0.25 * np.arange(1, 121), (fields**2).mean((1, 2)) / 2], rtol=1e-4)
    ours, theirs = model - data.mean(0), data - data.mean(0)
    expected = (ours * theirs).sum((1, 2)) / np.sqrt((ours**2).sum((1, 2)) * (theirs**2).sum((1, 2)))
    np.testing.assert_allclose(
        curves(figures / "correlation-against-lead-time.csv")[0]["model"][1], expected, atol=1e-4
    )
    frequencies, density = curves(figures / "frequency-spectrum-at-the-probe.csv")[0]["data"]
    assert frequencies[density.argmax()] == pytest.approx(0.25, abs=0.02)
    header, *rows = csv.reader((figures / "r-m-s-of-u-data.csv").read_text().splitlines())
    assert header[:2] == ["x (mm)", "y (mm)"]
    cells = np.array(rows, float)
    expected = data.std(0)[(cells[:, 1] / 2).astype(int), (cells[:, 0] * 2).astype(int)]
    np.testing.assert_allclose(cells[:, 2], expected, rtol=1e-4)

    page = (whorl.folder / "run/report.html").read_text()
    assert all(words in page for words in ["Animation", "Spectra at late times", "Mean and r.m.s. fields"])
    for picture in figures.glob("*.svg"):
        assert ElementTree.parse(picture).getroot().tag == "{http://www.w3.org/2000/svg}svg"
        assert picture.with_suffix(".csv").exists()
    assert "--overwrite" in whorl.run(*report, status=2).stderr


def test_a_flow_that_returns_to_its_start_does_not_make_persistence_the_winner(whorl):
    first = whorl.noise(4, 20)
    whorl.write("flow.h5", {"u": [np.roll(first, time, 1) for time in range(60)]})
    flags = ["--layers", "conv out", "--unroll", 1, "--lr", 0.02, "--weight-decay", 0, "--steps", 400, "--no-report"]
    whorl.run(*NEXT, "--axes", "tyx", "--periodic", "x", *flags)
    found = whorl.json("eval", "run", "--data", "flow.h5")
    assert found["rollout"]["persistence"][-1] < found["rollout"]["model"][-1] < 0.1
    assert found["wins"], found["verdict"]


def test_names_stay_text_in_the_figures(whorl):
    whorl.write("flow.h5", {"=SUM(1)<b>": whorl.noise(12, 8, 8)})
    whorl.run(*NEXT, "--axes", "tyx", *TINY, "--steps", 1)
    whorl.run("report", "run", "--figures", "figures")
    assert (whorl.folder / "figures/one-step-spectrum-along-x.svg").exists()
    tables = list((whorl.folder / "figures").glob("*.csv"))
    assert len(tables) > 10
    for table in tables:
        assert not any(cell.startswith("=") for row in csv.reader(table.read_text().splitlines()) for cell in row)
        assert not list(ElementTree.parse(table.with_suffix(".svg")).iter("{http://www.w3.org/2000/svg}b"))

"""What training does by default: the model that it keeps, its validation cut, outliers, and large fields."""

import json
import re

import numpy as np
import pytest

TRAIN = ["train", "--device", "cpu", "--threads", 1, "--no-report", "--network-only"]
FLOW = ["--data", "flow.h5", "--axes", "tyx"]


def waves(frames, seed=0, side=32):
    t, y, x = np.ogrid[:frames, :side, :side]
    noise = np.random.default_rng(seed).normal(0, 0.05, (frames, side, side))
    return (np.sin(0.3 * x - 0.4 * t + seed) * np.cos(0.2 * y) + noise).astype("f4")


def validation_losses(whorl, run="run"):
    lines = map(json.loads, (whorl.folder / run / "metrics.jsonl").read_text().splitlines())
    return {line["step"]: line["val_loss"] for line in lines if "val_loss" in line}


def status(whorl):
    return json.loads((whorl.folder / "run/status.json").read_text())


def scales(whorl):
    stored = (whorl.folder / "run/model.safetensors").read_bytes()
    header = json.loads(stored[8 : 8 + int.from_bytes(stored[:8], "little")])
    return json.loads(header["__metadata__"]["normalization"])["scale"]


@pytest.fixture
def spoiled(whorl):
    """The words of a run whose rate rises until it ruins the model."""
    whorl.write("flow.h5", {"u": waves(8)})
    whorl.write("a.h5", {"u": waves(3, seed=1)})
    rate = ["--schedule", "constant", "--lr", 0.1, "--warmup", 40, "--batch", 4, "--model", "unet", "--width", 4]
    return [*TRAIN, *FLOW, *rate, "--optimizer", "sgd", "--loss", "mse", "--normalize", "none", "--out", "run"]


def mse(whorl, model, data):
    return whorl.json("eval", model, "--data", data)["mse"]


def test_the_best_model_outlasts_worse_steps_other_validation_data_and_damage(whorl, spoiled):
    whorl.run(*spoiled, "--val-data", "a.h5", "--steps", 20)
    ruin = [*spoiled, "--lr", 30, "--momentum", 0]
    log = whorl.run(*ruin, "--val-data", "a.h5", "--steps", 22).stderr
    losses = validation_losses(whorl)
    best = min(losses, key=losses.get)
    assert 0 < best < 22
    assert f"from step {best}," in log
    assert status(whorl)["best_step"] == best
    assert mse(whorl, "run", "a.h5") == pytest.approx(losses[best], rel=1e-4)
    assert mse(whorl, "run/latest.safetensors", "a.h5") == pytest.approx(losses[22], rel=1e-4)

    model = (whorl.folder / "run/model.safetensors").read_bytes()
    whorl.write("b.h5", {"u": 3 * waves(3, seed=2)})
    whorl.run(*ruin, "--val-data", "b.h5", "--steps", 23)
    assert (whorl.folder / "run/model.safetensors").read_bytes() == model

    (whorl.folder / "run/best.safetensors").write_bytes(b"damaged")
    assert "is damaged" in whorl.run(*ruin, "--val-data", "b.h5", "--steps", 24).stderr
    assert (whorl.folder / "run/model.safetensors").read_bytes() == model
    assert mse(whorl, "run/best.safetensors", "a.h5") == pytest.approx(losses[best], rel=1e-4)


def test_the_starting_weights_are_kept_if_training_only_harms(whorl):
    whorl.write("flow.h5", {"u": waves(20)})
    whorl.run(*TRAIN, *FLOW, "--steps", 0, "--out", "start")
    whorl.run(*TRAIN, *FLOW, "--steps", 4, "--lr", 0.5, "--pause-at", 0.5, "--out", "run")
    assert (status(whorl)["status"], status(whorl)["best_step"]) == ("paused", 0)
    assert mse(whorl, "run", "flow.h5") == mse(whorl, "start", "flow.h5")


def test_a_pause_between_validations_counts_its_weights_and_leaves_no_trace(whorl):
    whorl.write("flow.h5", {"u": waves(20)})
    words = [*TRAIN, *FLOW, "--model", "unet", "--width", 4, "--steps", 12, "--batch", 1]
    whorl.run(*words, "--pause-at", 0.5, "--out", "run")
    assert status(whorl)["best_step"] == 6
    whorl.run(*words, "--out", "run")
    whorl.run(*words, "--out", "straight")
    assert validation_losses(whorl) == validation_losses(whorl, "straight")


def test_one_number_does_not_choose_the_model(whorl):
    whorl.write("flow.h5", {"u": waves(10, side=8), "drag": np.arange(10.0)})
    words = ["--fields", "u", "--task", "regress", "--targets", "drag", "--steps", 8, "--out", "run"]
    assert "from the last step" in whorl.run(*TRAIN, *FLOW, *words).stderr
    assert "best_step" not in status(whorl)


@pytest.mark.parametrize(
    ("axes", "shapes", "trained", "held_out"),
    [
        ("nyx", [(12, 8, 8)] * 3, 24, 12),
        ("znx", [(8, 12, 8), (8, 20, 8), (8, 7, 8)], 32, 7),
        ("zyn", [(8, 8, 12)] * 2, 12, 12),
        ("tznx", [(4, 8, 12, 8)], 36, 12),
        ("tnyx", [(25, 3, 8, 8)], 66, 9),
        ("znxt", [(8, 6, 8, 2)] * 3, 24, 12),
        ("nyx", [(30, 8, 8)], 27, 3),
        ("yxn", [(8, 8, 30)], 27, 3),
        ("tyx", [(15, 8, 8)] * 2, 27, 3),
    ],
)
def test_validation_takes_whole_snapshots(whorl, axes, shapes, trained, held_out):
    whorl.write("flow.h5", {f"box{i}/u": whorl.noise(*shape) for i, shape in enumerate(shapes)})
    log = whorl.run(*TRAIN, "--data", "flow.h5", "--fields", "u", "--axes", axes, "--steps", 0, "--out", "run").stderr
    assert re.search(rf" {trained} samples of .*, and {held_out} for validation", log), log


def test_a_single_snapshot_is_not_divided(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(8, 30, 8)})
    words = [*TRAIN, "--data", "flow.h5", "--axes", "znx", "--steps", 1, "--out", "run"]
    assert "no whole snapshot" in whorl.run(*words, "--validation", 0.2, status=2).stderr
    assert "Nothing is held out" in whorl.run(*words).stderr


def test_validation_data_is_not_called_held_out(whorl):
    whorl.write("flow.h5", {"u": waves(12, side=8)})
    whorl.write("other.h5", {"u": waves(2, seed=1, side=8)})
    words = ["train", *FLOW, "--steps", 1, "--out", "run"]
    assert "On validation data" in whorl.run(*words).stderr
    assert "On held-out data" in whorl.run("report", "run", "--data", "other.h5").stderr
    assert "On validation data" in whorl.run(*words, "--val-data", "other.h5", "--overwrite").stderr
    assert "On validation data" in whorl.run("report", "run", "--data", "other.h5").stderr


def test_another_task_is_named_as_the_difference(whorl):
    whorl.write("flow.h5", {"u": waves(12, side=8)})
    whorl.run(*TRAIN, *FLOW, "--steps", 1, "--out", "run")
    refusal = whorl.run(*TRAIN, *FLOW, "--task", "next-step", "--out", "run", status=2).stderr
    assert "with --task autoencode, not next-step" in refusal


def spikes(count, background=0.0):
    random = np.random.default_rng(0)
    source = random.normal(0, background, (40, 32, 32)).astype("f4")
    source[np.arange(count) * 40 // count, random.integers(32, size=count), random.integers(32, size=count)] = 7
    return source


@pytest.mark.parametrize(
    "source", [spikes(10), spikes(200), spikes(40, background=1e-4)], ids=["rare", "many", "noisy"]
)
def test_sparse_peaks_are_signal_and_do_not_spoil_the_other_channel(whorl, source):
    def error(fields):
        done = whorl.run(*TRAIN, *FLOW, "--fields", fields, "--ratio", 8, "--steps", 30, "--out", "run", "--overwrite")
        assert "outlier" not in done.stderr
        return whorl.json("eval", "run", "--data", "flow.h5")["channels"][0]["vrmse"]

    whorl.write("flow.h5", {"u": waves(40), "source": source})
    assert error("u") * 1.5 > error("u,source")
    assert scales(whorl)[1] == pytest.approx(0.7, rel=0.02)


@pytest.mark.parametrize("task", ["autoencode", "next-step"])
def test_absurd_values_spoil_neither_training_nor_validation(whorl, task):
    losses = []
    for value in (0, 1e30):
        u = waves(20, side=16)
        u[3, 5, 5] = u[19, 2, 2] = value
        whorl.write("flow.h5", {"u": u})
        whorl.run(*TRAIN, *FLOW, "--task", task, "--steps", 4, "--out", "run", "--overwrite")
        assert scales(whorl)[0] == pytest.approx(np.std(waves(18, side=16)), rel=0.01)
        losses.append(validation_losses(whorl)[4])
    assert losses[1] == pytest.approx(losses[0], rel=0.2)


def test_large_fields_get_crops_that_a_continued_run_keeps(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(3, 20, 240, 240)})
    words = [*TRAIN, "--data", "flow.h5", "--axes", "tzyx", "--lr", 0, "--out", "run"]
    log = whorl.run(*words, "--max-time", 0).stderr
    assert "and 1 for validation" in log
    assert "20 x 128 x 128 at random places, 4 of each sample in an epoch, for 2000 steps" in log
    assert "20 x 128 x 128" in whorl.run(*words, "--steps", 2).stderr
    losses = validation_losses(whorl)
    assert losses[0] == losses[2]  # the boxes stay where they are


def test_a_run_on_whole_fields_stays_on_them(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(1, 1040, 1040)})
    words = [*TRAIN, *FLOW, "--out", "run"]
    whorl.run(*words, "--split-domain", 2, "--steps", 0, ranks=2)
    assert "Crops" not in whorl.run(*words, "--steps", 1).stderr


@pytest.mark.parametrize("flags", [["--latent-size", 8], ["--task", "regress", "--targets", "drag"]])
def test_a_model_that_takes_no_crops_refuses_a_huge_field_without_reading_it(whorl, flags):
    with whorl.file("flow.h5") as file:
        file.create_dataset("u", (2, 512, 512, 512), "f4", chunks=(1, 64, 64, 64))  # reading it would be an error
        file["drag"] = [1.0, 2.0]
    words = [*TRAIN, "--data", "flow.h5", "--fields", "u", "--axes", "tzyx", *flags, "--out", "run"]
    assert re.search("takes each sample whole.*--slice", whorl.run(*words, status=2).stderr)

"""The flags that tell `train` about the physics."""

import json

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

TRAIN = ["train", "--data", "channel.h5", "--device", "cpu", "--no-report"]


def logged(whorl, run, key):
    lines = map(json.loads, (whorl.folder / run / "metrics.jsonl").read_text().splitlines())
    return {line["step"]: line[key] for line in lines if key in line}


def test_all_the_physics_gives_the_same_losses_however_it_is_spread(whorl, channel):
    flags = ["--periodic", "x", "--symmetric", "y", "--normalize", "profile", "--ratio", "4", "--steps", "4"]
    flags += ["--gradient-weight", "0.3", "--divergence-weight", "2", "--batch", "3", "--optimizer", "sgd"]
    assert "a mirror in y changes the sign of v" in whorl.run(*TRAIN, *flags, "--out", "one").stderr
    whorl.run(*TRAIN, *flags, "--split-domain", "2", "--micro-batch", "1", "--out", "four", ranks=4)
    for key in ("loss", "val_loss"):
        assert logged(whorl, "four", key) == pytest.approx(logged(whorl, "one", key), rel=1e-4)


def test_a_divergence_term_lowers_the_divergence(whorl, channel):
    def divergence(weight):
        whorl.run(
            *TRAIN, "--periodic", "x", "--ratio", "32", "--steps", "400", "--divergence-weight", weight, "--out", weight
        )
        return whorl.json("eval", weight, "--data", "channel.h5")["physics"]["gradients"]["divergence"]["model"]["rms"]

    assert divergence("1") < 0.8 * divergence("0")


@pytest.mark.parametrize("flags", [["--periodic", "xy"], ["--periodic", "x", "--normalize", "profile"]])
def test_tiles_wrap_round_periodic_axes(whorl, flags):
    whorl.write("channel.h5", {"u": whorl.noise(3, 37, 48)})
    whorl.run(*TRAIN, "--axes", "tyx", *flags, "--ratio", "3", "--steps", "20", "--lr", "0.02", "--out", "run")
    for command, name in [
        (["encode", "run", "--data", "channel.h5"], "latent"),
        (["decode", "run", "latent.h5"], "fields"),
    ]:
        whorl.run(*command, "--out", f"{name}.h5")
        with whorl.file(f"{name}.h5", "r") as file:
            whole = file[name][...]
        for tile in ("8", "16,40", "36,48"):
            whorl.run(*command, "--out", "tiled.h5", "--tile", tile, "--overwrite")
            with whorl.file("tiled.h5", "r") as tiled:
                np.testing.assert_allclose(tiled[name], whole, rtol=0, atol=2e-5 * np.abs(whole).max())


def test_wild_outliers_cost_little(whorl, channel):
    def error(data):
        whorl.run("train", "--data", data, "--ratio", "4", "--steps", "150", "--no-report", "--out", data + ".run")
        return whorl.json("eval", data + ".run", "--data", "channel.h5")["vrmse"]

    spiked = channel.copy()
    spiked[3, 0, 5, 5], spiked[9, 1, 0, 7] = 1e9, -3e4
    with whorl.file("channel.h5", "r") as file:
        whorl.write("spiked.h5", {"u": spiked[:, 0], "v": spiked[:, 1], **{name: file[name][...] for name in "txy"}})
    assert error("spiked.h5") < 1.5 * error("channel.h5")


def test_a_dense_latent_has_its_size_and_decodes(whorl, channel):
    whorl.run(*TRAIN, "--latent-size", "6", "--steps", "0", "--out", "run")
    whorl.run("encode", "run", "--data", "channel.h5", "--out", "latent.h5", "--embed-model")
    whorl.run("decode", "latent.h5", "--out", "fields.h5")
    with whorl.file("latent.h5", "r") as latent, whorl.file("fields.h5", "r") as restored:
        assert latent["latent"].shape == (20, 6, 1, 1)
        np.testing.assert_allclose(restored["fields"], channel, atol=0.01 * np.abs(channel).max())  # it has six modes
    assert "17 x 24" in whorl.run("eval", "run", "--data", "channel.h5", "--slice", ":,1:", status=2).stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--periodic", "z"], "space axes are yx"),
        (["--augment", "reflect"], "--symmetric"),
        (["--augment", "roll", "--periodic", "x", "--slice", ":,:,:9"], "that the samples span"),
        (["--augment", "none,shift"], "must be none, or some"),
        (["--latent-size", "4", "--crop", "8"], "takes each sample whole"),
        (["--latent-size", "4", "--ratio", "8"], "--latent-size"),
        (["--latent-size", "900"], "816 values"),
        (["--coords", "x,t"], "no data set 't' with 17 values"),
        (["--divergence-weight", "1", "--fields", "u"], "--vector"),
    ],
)
def test_flags_that_cannot_work_are_refused(whorl, channel, flags, words):
    assert words in whorl.run(*TRAIN, *flags, "--out", "run", status=2).stderr
    assert not (whorl.folder / "run").exists()


def test_coordinates_for_only_some_axes_give_no_derivatives(whorl, channel):
    with whorl.file("channel.h5", "a") as file:
        del file["x"]
    flags = [*TRAIN, "--axes", "tyx", "--steps", "0", "--out", "run"]
    assert "only some of the axes" in whorl.run(*flags, "--gradient-weight", "1", status=2).stderr
    whorl.run(*flags)
    assert whorl.json("eval", "run", "--data", "channel.h5")["physics"]["gradients"] == {}


def test_a_mirror_is_not_guessed_for_unknown_channels(whorl, channel):
    whorl.write("channel.h5", {"a": channel[:, 0], "b": channel[:, 1]})
    flags = [*TRAIN, "--axes", "tyx", "--fields", "a,b", "--symmetric", "x", "--steps", "1", "--out", "run"]
    assert "--vector" in whorl.run(*flags, status=2).stderr
    assert "changes the sign of a\n" in whorl.run(*flags, "--vector", "a:x,b:y").stderr


def test_tensorboard_reads_each_step_once_after_a_run_is_cut_and_continued(whorl, channel):
    flags = [*TRAIN, "--steps", "200", "--log-every", "1", "--checkpoint-every", "130", "--out", "run"]
    whorl.run(*flags)
    (whorl.folder / "run/checkpoint-0000000200.safetensors").unlink()
    events = whorl.folder / "run/events.out.tfevents.whorl"
    events.write_bytes(events.read_bytes()[:-9])
    whorl.run(*flags)
    reader = EventAccumulator(str(whorl.folder / "run"), purge_orphaned_data=False).Reload()
    for tag, key in [("loss/training", "loss"), ("loss/validation", "val_loss"), ("learning_rate", "lr")]:
        expected = logged(whorl, "run", key)
        assert [event.step for event in reader.Scalars(tag)] == list(expected)
        assert [event.value for event in reader.Scalars(tag)] == pytest.approx(list(expected.values()))


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_running_tensorboard_follows_a_continued_run(whorl, channel, is_cut):
    flags = [*TRAIN, "--log-every", "1", "--checkpoint-every", "4", "--no-report", "--out", "run", "--steps"]
    whorl.run(*flags, 6)
    if is_cut:
        (whorl.folder / "run/checkpoint-0000000006.safetensors").unlink()
    reader = EventAccumulator(str(whorl.folder / "run")).Reload()
    with (whorl.folder / "run/events.out.tfevents.whorl").open("rb") as held:  # as its faster reader holds it
        whorl.run(*flags, 9)
        assert held.read() == (whorl.folder / "run/events.out.tfevents.whorl").read_bytes()
    assert {event.step for event in reader.Reload().Scalars("loss/training")} == set(range(1, 10))

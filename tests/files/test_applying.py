"""Applying a run to data: which samples and cells are read, and which axes are wrapped."""

import numpy as np
import pytest

TRAIN = ["train", "--data", "flow.h5", "--threads", "1", "--no-report", "--out", "run"]
LINEAR = ["--layers", "conv out", "--steps", "0", "--validation", "0"]


def stored(whorl, name, data_set="fields"):
    with whorl.file(name, "r") as file:
        return file[data_set][...]


def round_trip(whorl, *words):
    whorl.run("encode", "run", *words, "--out", "latent.h5", "--overwrite")
    whorl.run("decode", "run", "latent.h5", "--out", "restored.h5", "--overwrite")
    return stored(whorl, "restored.h5")


def periodic_flow(whorl, frames, width):
    """Smooth random fields (t, 16, width) that repeat along both axes, with a little noise."""
    wavenumber = np.hypot(np.fft.fftfreq(16)[:, None], np.fft.rfftfreq(width))
    smooth = np.fft.irfft2(np.fft.rfft2(whorl.noise(frames, 16, width)) * np.exp(-((wavenumber / 0.04) ** 2)))
    return smooth / smooth.std() + 0.02 * whorl.noise(frames, 16, width)


def test_of_the_training_slice_encode_keeps_only_the_components(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(10, 3, 12, 16)})
    whorl.run(*TRAIN, "--axes", "tcyx", "--slice", "2:6,1:,:8,::2", "--ratio", "4", "--steps", "1")
    assert round_trip(whorl, "--data", "flow.h5").shape == (10, 2, 12, 16)
    assert round_trip(whorl, "--data", "flow.h5", "--slice", "7:").shape == (3, 2, 12, 16)

    cuts = "leaves out 1 of 3 along c, 4 of 12 along y, 8 of 16 along x"
    found = whorl.json("eval", "run", "--data", "flow.h5")
    assert found["samples"] == 10
    assert cuts in found["left_out"][0]
    assert cuts in whorl.run("eval", "run", "--data", "flow.h5").stdout
    assert (
        "7 of 10 along t, 1 of 3 along c, 4 of 12"
        in whorl.run("eval", "run", "--data", "flow.h5", "--slice", "7:").stdout
    )
    assert whorl.json("eval", "run", "--data", "flow.h5", "--slice", ":")["left_out"][0].endswith("1 of 3 along c.")
    whorl.run("report", "run", "--data", "flow.h5")
    assert cuts in (whorl.folder / "run/report.html").read_text()


def test_a_step_in_time_stays_the_models_and_costs_no_frames(whorl):
    u = whorl.noise(12, 6, 8)
    whorl.write("flow.h5", {"u": u})
    whorl.write("short.h5", {"u": u[:3]})
    whorl.run(*TRAIN, "--axes", "tyx", "--slice", "1:8:3", "--task", "next-step", *LINEAR)
    found = whorl.json("eval", "run", "--data", "flow.h5", "short.h5")
    assert found["samples"] == 9
    assert found["persistence"]["mse"] == pytest.approx(((u[3:] - u[:-3]) ** 2).mean(), rel=1e-5)
    assert "1 of 2 trajectories" in found["left_out"][0]
    assert whorl.json("eval", "run", "--data", "flow.h5", "--slice", "6:")["samples"] == 3
    assert whorl.json("eval", "run", "--data", "flow.h5", "--slice", "::1")["samples"] == 11


def test_the_reports_errors_are_those_of_all_samples(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(300, 8, 8)})
    whorl.write("other.h5", {"u": 3 * whorl.noise(40, 16, 8)})
    whorl.run(*TRAIN, "--axes", "nyx", "--ratio", "4", "--steps", "1")
    data = ["--data", "flow.h5", "other.h5"]
    said = whorl.run("report", "run", *data).stderr
    found = whorl.json("eval", "run", *data)
    physics = found["physics"]
    assert physics["samples"] < 256
    assert physics["model"]["samples"] == physics["pod"]["samples"] == 340
    assert f"VRMSE is {found['vrmse']:.3g}" in said
    assert "of 340 samples, all with the size" in found["left_out"][0]
    assert found["left_out"][0] in (whorl.folder / "run/report.html").read_text()

    # Fields of the trained size alone would have a POD of their own.
    whorl.write("third.h5", {"u": 2 * whorl.noise(20, 8, 32)})
    *parts, both = (
        whorl.json("eval", "run", "--data", *names)["physics"]["pod"]["mse"]
        for names in (["other.h5"], ["third.h5"], ["other.h5", "third.h5"])
    )
    assert both == pytest.approx(np.mean(parts))


def test_only_whole_periods_are_wrapped(whorl):
    whorl.write("flow.h5", {"u": periodic_flow(whorl, 60, 64)})
    whorl.run(*TRAIN, "--axes", "tyx", "--periodic", "xy", "--ratio", "8", "--steps", "200", "--batch", "4")
    wide = periodic_flow(whorl, 8, 160)
    whorl.write("wide.h5", {"u": wide})

    for width in 27, 64, 100:
        whorl.write("part.h5", {"u": wide[..., :width]})
        squares = (round_trip(whorl, "--data", "part.h5")[:, 0] - wide[..., :width]) ** 2
        assert squares[..., [0, 1, -2, -1]].mean() < 4 * squares[..., 8:-8].mean()
        found = whorl.json("eval", "run", "--data", "part.h5")
        assert found["mse"] == pytest.approx(squares.mean(), rel=1e-3)
        assert found["ratio"] == pytest.approx(squares.size / stored(whorl, "latent.h5", "latent").size)
    assert whorl.json("eval", "run", "--data", "wide.h5", "--slice", ":,:,:100")["mse"] == pytest.approx(found["mse"])
    assert whorl.json("eval", "run", "--data", "part.h5", "--periodic", "xy")["mse"] > 1.2 * found["mse"]

    # A model that wraps a box gives the same for that box rolled by whole strides.
    for box in periodic_flow(whorl, 4, 48), wide:
        whorl.write("box.h5", {"u": np.concatenate([box, np.roll(box, 16, -1)])})
        plain, rolled = np.split(round_trip(whorl, "--data", "box.h5"), 2)
        np.testing.assert_allclose(np.roll(plain, 16, -1), rolled, atol=1e-5)
    plain, rolled = np.split(round_trip(whorl, "--data", "box.h5", "--periodic", "none"), 2)
    assert np.abs(np.roll(plain, 16, -1) - rolled).max() > 1e-3


def test_the_filter_of_a_defilter_does_not_wrap_a_part_of_a_period(whorl):
    u = periodic_flow(whorl, 4, 64)
    whorl.write("flow.h5", {"u": u})
    whorl.write("part.h5", {"u": u[..., :20]})
    whorl.run(*TRAIN, "--axes", "tyx", "--periodic", "x", "--task", "defilter", "--filter-sigma", "1", *LINEAR)
    taps = np.exp(-0.5 * np.arange(-4, 5) ** 2)
    filtered = np.pad(u[..., :20], [(0, 0), (4, 4), (4, 4)], "symmetric")
    for axis in 1, 2:
        filtered = np.apply_along_axis(np.convolve, axis, filtered, taps / taps.sum(), "valid")
    found = whorl.json("eval", "run", "--data", "part.h5")
    assert found["filtered"]["mse"] == pytest.approx(((filtered - u[..., :20]) ** 2).mean(), rel=1e-4)


def test_ranks_share_out_fields_too_large_for_a_batch(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(2, 64)})
    whorl.run(*TRAIN, "--axes", "nx", "--layers", "conv 1 stride=4,latent,upsample stride=4", *LINEAR[2:])
    whorl.write("long.h5", {"u": whorl.noise(3, 2**22 + 8)})
    mse = whorl.json("eval", "run", "--data", "long.h5")["mse"]
    assert whorl.json("eval", "run", "--data", "long.h5", ranks=2)["mse"] == pytest.approx(mse, rel=1e-5)

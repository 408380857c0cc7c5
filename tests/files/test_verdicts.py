"""Overall figures of error, rollouts that blow up, and the verdicts on surrogates."""

import json
import re

import numpy as np
import pytest

LINEAR = ["--layers", "conv out kernel=1", "--loss", "mse", "--weight-decay", 0, "--lr", 0.03]
NEXT = ["train", "--task", "next-step", "--data", "flow.h5", "--axes", "tyx", *LINEAR, "--out", "run"]
NEXT += ["--input-noise", 0]  # which would damp the growth that these flows have
PREDICT = ["predict", "run", "--out", "future.h5", "--overwrite", "--data"]


def growing(whorl, rate, times=12):
    return whorl.noise(6, 8) * rate ** np.arange(times)[:, None, None]


def test_mixed_units_and_frames_at_rest_give_the_same_figures_everywhere(whorl):
    u = whorl.noise(12, 8, 8)
    u[:7] *= 1e-6
    whorl.write("flow.h5", {"p": 101325 + 1000 * whorl.noise(12, 8, 8), "u": u, "w": 0 * u})
    whorl.write("train.h5", {"p": 101325 + 1000 * whorl.noise(12, 8, 8), "u": -u, "w": 0 * u})
    data = ["--data", "train.h5", "--axes", "tyx", "--val-data", "flow.h5", "--ratio", 4]
    whorl.run("train", *data, "--steps", 2, "--pause-at", 1, "--out", "run")
    found = whorl.json("eval", "run", "--data", "flow.h5")
    p, u, w = found["channels"]
    assert (p["nearly_constant"], u["nearly_constant"], w["vrmse"], w["psnr"]) == (0, 7, None, None)
    assert found["vrmse"] == pytest.approx((12 * p["vrmse"] + 5 * u["vrmse"]) / 17)
    assert found["vrmse"] < 1.5
    assert min(p["psnr"], u["psnr"]) <= found["psnr"] <= max(p["psnr"], u["psnr"])
    paused = json.loads((whorl.folder / "run/status.json").read_text())["val_vrmse"]
    for other in (paused, whorl.json("eval", "run", "--data", "flow.h5", ranks=2)["vrmse"]):
        assert other == pytest.approx(found["vrmse"], rel=1e-5)
    table = whorl.run("eval", "run", "--data", "flow.h5").stdout
    assert len(re.search(r"^all .*", table, re.MULTILINE)[0].split()) == 3, "pascals are not added to metres a second"
    assert "u is nearly constant in 7 samples" in table


@pytest.mark.parametrize("normalize", ["standard", "minmax", "none"])
def test_a_small_channel_that_blows_up_stops_predict_and_is_no_win(whorl, normalize):
    # With no normalisation, the linear model could not learn channels of very different sizes.
    size = 1 if normalize == "none" else 1e4
    u = growing(whorl, 1.1)
    whorl.write("flow.h5", {"p": size * growing(whorl, -0.9), "u": u})
    training = whorl.run(*NEXT, "--normalize", normalize, "--validation", 0, "--steps", 300)
    message = whorl.run(*PREDICT, "flow.h5", "--rollout", 200, status=1).stderr
    step = int(re.search(r"blows up: at step (\d+), u reaches", message)[1])
    assert step == pytest.approx(np.log(20.5 * np.ptp(u) / np.abs(u[0]).max()) / np.log(1.1), abs=3)
    assert f"--rollout {step - 1} " in message
    assert sorted(path.name for path in whorl.folder.iterdir()) == ["flow.h5", "run"]
    whorl.run(*PREDICT, "flow.h5", "--rollout", step - 1)

    found = whorl.json("eval", "run", "--data", "flow.h5")
    assert found["vrmse"] < 0.1 * found["persistence"]["vrmse"]
    assert (found["wins"], found["rollout"]["outcome"], found["rollout"]["blow_up"]["step"]) == (
        False,
        "blows up",
        step,
    )
    assert found["verdict"] in training.stderr
    assert '<p class="bad">The model does not win' in (whorl.folder / "run/report.html").read_text()


def test_limits_follow_the_training_data_and_the_starting_frames(whorl):
    u = growing(whorl, 1.3, times=30)
    u[:, 0, 0] = np.nan
    whorl.write("flow.h5", {"u": u[-10:]})
    whorl.run(*NEXT, "--mask-invalid", "--validation", 0, "--steps", 300, "--no-report")
    for start, steps in [(u[:1], 29), (1000 * u[-1:], 5)]:
        whorl.write("start.h5", {"u": start})
        whorl.run(*PREDICT, "start.h5", "--rollout", steps)
        with whorl.file("future.h5", "r") as file:
            assert np.nanstd(file["fields"][-1]) == pytest.approx(1.3**steps * np.nanstd(start), rel=0.2)


def test_a_rollout_wins_only_if_it_ends_ahead(whorl):
    whorl.write("flow.h5", {"u": growing(whorl, -0.95, times=24)})
    whorl.run(*NEXT, "--validation", 0, "--steps", 300, "--no-report")
    found = whorl.json("eval", "run", "--data", "flow.h5")
    assert found["wins"], found["verdict"]
    assert "A rollout of 500 steps does not blow up" in found["verdict"]
    # This flow does not decay, so after an even number of steps persistence is exact.
    whorl.write("steady.h5", {"u": growing(whorl, -1.0, times=24)})
    found = whorl.json("eval", "run", "--data", "steady.h5")
    assert found["vrmse"] < 0.1
    assert (found["wins"], found["rollout"]["outcome"]) == (False, "falls behind")
    assert "stays ahead for 1 step" in found["verdict"]


def test_a_search_ranks_a_trial_that_blows_up_after_one_that_does_not(whorl):
    whorl.write("flow.h5", {"u": growing(whorl, 1.1, times=20)})
    case = 'task = "next-step"\ndata = "flow.h5"\naxes = "tyx"\nlayers = ["conv out kernel=1"]\nsteps = 100\n'
    (whorl.folder / "case.toml").write_text(case + "[space]\nlr = [1e-9, 0.03]\n")
    ranking = whorl.json("tune", "case.toml", "--trials", 4, "--rungs", 1, "--out", "search")["ranking"]
    first, last = ranking[0]["rungs"][0], ranking[-1]["rungs"][0]
    assert last["val_vrmse"] < first["val_vrmse"]
    assert (first["val_rollout"], last["val_rollout"]) == ("falls behind", "blows up")


def test_predict_says_how_many_frames_it_needs_and_which_it_takes(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(12, 4, 4)})
    whorl.run(*NEXT, "--history", 3, "--stride", 2, "--validation", 0, "--steps", 0, "--no-report")
    message = whorl.run(*PREDICT, "flow.h5", "--slice", ":4", status=2).stderr
    assert "starts from 3 frames at a stride of 2, so --data needs 5 successive time steps. It has only 4." in message
    assert "goes on from sample 4, in flow.h5, and uses no later one" in whorl.run(*PREDICT, "flow.h5").stderr


def test_a_regression_is_judged_against_the_spread_of_its_targets(whorl):
    y = np.linspace(-1, 1, 21)
    whorl.write("flow.h5", {"u": y[:, None, None] * np.ones((4, 4)), "y": y})
    flags = ["--axes", "nyx", "--targets", "y", "--validation", 0, "--steps", 200, "--no-report", "--out", "run"]
    whorl.run("train", "--task", "regress", "--data", "flow.h5", *LINEAR, *flags)
    assert whorl.json("eval", "run", "--data", "flow.h5")["wins"]
    one = whorl.json("eval", "run", "--data", "flow.h5", "--slice", "20:")
    assert one["mean"]["vrmse"] == pytest.approx(1 / y.std(), rel=1e-5), "one sample has no spread of its own"
    whorl.write("shifted.h5", {"u": (y[:, None, None] + 5) * np.ones((4, 4)), "y": y + 7})
    shifted = whorl.json("eval", "run", "--data", "shifted.h5")
    assert 1 < shifted["vrmse"] < shifted["mean"]["vrmse"]
    assert not shifted["wins"]

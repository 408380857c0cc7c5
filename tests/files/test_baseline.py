"""The POD baseline is the best of its kinds, and the default model does not lose to it."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

TRAIN = ("train", "--data", "flow.h5", "--axes", "tyx", "--ratio", "64", "--steps", "5", "--out", "run")


def vrmse(restored, truth):
    return np.sqrt(((restored - truth) ** 2).mean((-2, -1)) / truth.var((-2, -1))).mean()


def numpy_pod(training, held_out, modes):
    """The rows of `held_out` from so many modes of the rows of `training`."""
    mean = training.mean(0)
    basis = np.linalg.svd(training - mean, full_matrices=False)[2][:modes]
    return mean + (held_out - mean) @ basis.T @ basis


@pytest.fixture
def few_modes(whorl):
    """Ten fixed fields with random weights, and a little smooth noise. Gives the training and the held-out frames."""
    frames = np.tensordot(whorl.noise(70, 10), whorl.noise(10, 48, 40), 1)
    frames += 3e-4 * whorl.noise(70, 48, 40).cumsum(1).cumsum(2)
    whorl.write("flow.h5", {"u": frames[:60]})
    whorl.write("held-out.h5", {"u": frames[60:]})
    return frames[:54], frames[60:]


def test_a_flow_of_few_modes_is_compared_with_snapshot_pod_and_beats_it(whorl, few_modes):
    training, held_out = few_modes
    said = whorl.run(*TRAIN).stderr
    assert "applies a refined POD" in said
    assert "snapshot POD" in said

    result = whorl.json("eval", "run", "--data", "held-out.h5")
    pod = result["physics"]["pod"]
    expected = numpy_pod(training.reshape(54, -1), held_out.reshape(10, -1), 54 // 4).reshape(held_out.shape)
    assert (pod["kind"], pod["modes"], pod["bytes"]) == ("snapshot", 13, 14 * 48 * 40 * 4)
    assert pod["vrmse"] == pytest.approx(vrmse(expected, held_out), rel=0.01)
    assert result["vrmse"] < 0.99 * pod["vrmse"]
    assert result["ratio"] >= 64


@pytest.mark.parametrize("normalize", ["standard", "profile"])
def test_the_refined_pod_is_chosen_by_the_figures_that_eval_gives(whorl, few_modes, normalize):
    whorl.write("flow.h5", {"u": few_modes[0][:50] + np.arange(48)[:, None]})
    said = whorl.run(*TRAIN, "--validation", 0.04, "--normalize", normalize, "--no-report").stderr
    stated = re.search(r"VRMSE of (\S+) on the validation data. The plain POD has (\S+),", said).groups()
    found = whorl.json("eval", "run", "--data", "flow.h5", "--slice", "48:")
    assert stated == (f"{found['vrmse']:.3g}", f"{found['physics']['pod']['vrmse']:.3g}")


def test_a_win_on_average_names_the_channels_that_are_lost(whorl):
    """The refined POD takes modes from v, which has too many, to restore the two weak ones of u."""
    u = np.tensordot(np.sign(whorl.noise(80, 3)) * [1, 0.15, 0.15], whorl.noise(3, 32, 32), 1)
    v = np.tensordot(whorl.noise(80, 20), whorl.noise(20, 32, 32), 1)
    whorl.write("flow.h5", {"u": u, "v": v})
    said = whorl.run(*TRAIN, "--ratio", 128).stderr
    physics = whorl.json("eval", "run", "--data", "flow.h5", "--slice", "72:")["physics"]
    pairs = zip(physics["model"]["channels"], physics["pod"]["channels"])
    lost = [own["name"] for own, pod in pairs if pod["vrmse"] < 0.99 * own["vrmse"]]
    assert lost == ["v"]
    assert "POD on average, but loses in v:" in said


def test_eval_says_that_a_run_is_unfinished_and_how_to_get_a_verdict(whorl, few_modes):
    whorl.run(*TRAIN, "--network-only", "--pause-at", 0.4)
    evaluate = ["eval", "run", "--data", "held-out.h5"]
    said = whorl.run(*evaluate).stdout
    assert "unfinished: it was paused at step 2" in said
    assert "run whorl report run." in said
    assert "unfinished" in whorl.run("report", "run").stderr
    assert "snapshot POD" in whorl.run(*evaluate).stdout
    whorl.run(*TRAIN, "--network-only", "--no-report")
    assert whorl.json(*evaluate)["unfinished"] is False


def test_the_latents_of_such_a_model_decode_to_what_eval_measured(whorl, few_modes):
    whorl.run(*TRAIN, "--no-report")
    whorl.run("encode", "run", "--data", "held-out.h5", "--out", "latent.h5", ranks=2)
    whorl.run("decode", "latent.h5", "--out", "restored.h5")
    with whorl.file("restored.h5", "r") as file:
        error = vrmse(file["fields"][:, 0], few_modes[1])
    assert error < 0.005
    assert error == pytest.approx(whorl.json("eval", "run", "--data", "held-out.h5")["vrmse"], rel=1e-3)

    whorl.run("encode", "run", "--data", "held-out.h5", "--max-error", "0.5", "--out", "bounded.h5")
    whorl.run("decode", "bounded.h5", "--out", "within.h5")
    with whorl.file("within.h5", "r") as file:
        assert np.abs(file["fields"][:, 0] - few_modes[1]).max() <= 0.5


def test_other_sizes_go_through_the_network_even_in_tiles_of_the_trained_size(whorl, few_modes):
    whorl.run(*TRAIN, "--ratio", "16", "--no-report")
    whorl.run(*TRAIN[:-1], "network", "--ratio", "16", "--no-report", "--network-only")
    whorl.write("wide.h5", {"u": np.tile(few_modes[1][:2], (1, 1, 3))})
    latents = []
    # A tile of 8 cells and its margins are 40 cells wide.
    for run, tile in ("network", "120"), ("run", "120"), ("run", "48,8"):
        whorl.run("encode", run, "--data", "wide.h5", "--tile", tile, "--out", "latent.h5", "--overwrite")
        with whorl.file("latent.h5", "r") as file:
            latents.append(file["latent"][...])
    np.testing.assert_allclose(latents[1], latents[0], atol=1e-4)
    np.testing.assert_allclose(latents[2], latents[0], atol=1e-4)
    assert whorl.json("eval", "run", "--data", "wide.h5")["physics"]["pod"]["kind"] == "random"
    assert whorl.json("eval", "network", "--data", "held-out.h5")["physics"]["pod"] is None


def test_a_run_with_a_pod_continues_and_starts_another(whorl, few_modes):
    whorl.run(*TRAIN, "--no-report")
    assert "Continuing from step 5" in whorl.run(*TRAIN, "--no-report", "--steps", "8").stderr
    assert whorl.json("eval", "run", "--data", "held-out.h5")["vrmse"] < 0.005
    whorl.run(*TRAIN, "--no-report", "--steps", "20", "--pause-at", "0.5", ranks=2)
    assert json.loads((whorl.folder / "run/status.json").read_text())["val_vrmse"] < 0.005
    assert whorl.json("eval", "run", "--data", "held-out.h5")["vrmse"] < 0.005
    for weights, has_pod in ("model", True), ("best", False):
        whorl.run(*TRAIN[:-1], weights, "--no-report", "--init", f"run/{weights}.safetensors")
        assert (whorl.json("eval", weights, "--data", "held-out.h5")["vrmse"] < 0.005) == has_pod


def test_another_flow_of_the_trained_size_is_restored_as_well_as_by_the_network(whorl):
    t, y, x = np.ogrid[:60, :48, :40]
    bump = np.exp(-((y - 10) ** 2 + (x - 10) ** 2) / 60) * np.sin(0.3 * x - 0.37 * t)
    whorl.write("flow.h5", {"u": bump})
    whorl.write("both.h5", {"u": np.concatenate([bump[:3], np.roll(bump[:3], (24, 16), (1, 2))])})
    assert "applies a refined POD" in whorl.run(*TRAIN, "--ratio", "16", "--no-report").stderr
    errors = {}
    for weights in "model", "best":
        whorl.run("encode", f"run/{weights}.safetensors", "--data", "both.h5", "--out", f"{weights}.h5")
        whorl.run("decode", f"{weights}.h5", "--out", f"{weights}/")
        with whorl.file("both.h5", "r") as given, whorl.file(f"{weights}/both.h5", "r") as restored:
            errors[weights] = np.abs(restored["u"][...] - given["u"]).max((1, 2))
    assert errors["model"][:3].max() < 1e-4 < errors["best"][:3].min()
    np.testing.assert_allclose(errors["model"][3:], errors["best"][3:], rtol=1e-4)


def test_no_win_is_called_where_a_snapshot_pod_too_large_to_fit_would_be_better(whorl):
    whorl.write("flow.h5", {"u": np.tensordot(whorl.noise(5, 1), whorl.noise(1, 2056, 2048), 1)})
    said = whorl.run(*TRAIN, "--steps", "1", "--ratio", "512").stderr
    assert "beats" not in said
    assert float(re.search(r"Snapshot POD is too large .* reaches (\S+)\. ", said)[1]) < 1e-4


@pytest.mark.parametrize("shapes", [[(1, 70, 90)], [(6, 64, 70), (6, 81, 64)]])
def test_a_lone_field_and_mixed_sizes_do_not_lose_to_patch_pod(whorl, shapes):
    for i, (samples, *size) in enumerate(shapes):
        k = np.hypot(np.fft.fftfreq(size[0])[:, None], np.fft.rfftfreq(size[1]))
        smooth = np.fft.irfft2(np.fft.rfft2(whorl.noise(samples, *size)) * np.exp(-((k / 0.06) ** 2)), size)
        whorl.write(f"flow/{i}.h5", {"u": (5 + smooth).astype("f4")})
    data = ["--data", "flow", "--axes", "tyx"]
    train = ["train", *data, "--crop", "32,32", "--ratio", 8, "--out", "run"]
    said = whorl.run(*train, "--steps", 2).stderr
    assert "The model is a POD of patches" in said
    assert "loses" not in said
    found = whorl.json("eval", "run", *data)
    network = whorl.json("eval", "run/latest.safetensors", *data)
    assert found["vrmse"] < 0.5 * network["vrmse"]
    assert found["ratio"] >= network["ratio"]
    tiled = whorl.json("encode", "run", *data, "--tile", 32, "--out", "latents/")
    assert tiled["vrmse"] == pytest.approx(found["vrmse"], rel=1e-2)
    bounded = whorl.json("encode", "run", *data, "--max-error", 1e-3, "--no-embed-model", "--out", "bounded/")
    assert bounded["max_error"] <= 1e-3
    assert "Continuing from step 2" in whorl.run(*train, "--steps", 3).stderr


def test_a_flow_between_walls_is_compared_with_strips(whorl):
    """Each column is a random mix of three profiles, so only patches that span the height can compress it."""
    frames = np.einsum("tkx,ky->tyx", whorl.noise(40, 3, 96), whorl.noise(3, 64))
    whorl.write("flow.h5", {"u": frames})
    whorl.run(*TRAIN, "--ratio", "16")
    result = whorl.json("eval", "run", "--data", "flow.h5")
    assert result["physics"]["pod"]["patch"][0] == 64
    assert max(result["vrmse"], result["physics"]["pod"]["vrmse"]) < 1e-4


def test_the_weak_pod_of_an_old_run_gives_no_win_and_is_fitted_again(whorl):
    shutil.copytree(Path(__file__).with_name("version_1"), whorl.folder, dirs_exist_ok=True)
    whorl.run("train", "run/config.toml", "--data", "flow.h5", "--out", "run", "--network-only")
    header = (
        b'{"__metadata__":{"whorl_format_version":"1"},'
        b'"mean":{"dtype":"F32","shape":[1,1,1,2],"data_offsets":[0,8]},'
        b'"modes":{"dtype":"F32","shape":[0,1,1,1,2],"data_offsets":[8,8]}}'
    )
    (whorl.folder / "run/pod.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(8))
    assert "There is no verdict" in whorl.run("eval", "run", "--data", "flow.h5").stdout
    whorl.run("report", "run")
    assert whorl.json("eval", "run", "--data", "flow.h5")["physics"]["pod"]["best_of_all_kinds"]

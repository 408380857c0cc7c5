"""`encode` without a run, `--target-vrmse`, and models that are trained for bytes, judged by h5py and NumPy."""

import re
import shutil

import numpy as np
import pytest
from conftest import waves

FLAGS = ["--fields", "u,v", "--axes", "tyx"]


def write(whorl, name, fields):
    whorl.write(name, {"u": fields[:, 0], "v": fields[:, 1]})
    return fields


def restored(whorl, *words, **options):
    whorl.run("decode", *words, "--out", "restored.h5", "--overwrite", **options)
    with whorl.file("restored.h5", "r") as file:
        return file["fields"][...]


def vrmse(fields, truth):
    return np.sqrt(
        np.nanmean((fields.astype("f8") - truth) ** 2, (2, 3)) / np.nanvar(truth.astype("f8"), (2, 3))
    ).mean()


@pytest.mark.parametrize("target", [1e-5, 0.003, 0.04, 0.3])
def test_the_vrmse_is_met_without_a_run_whatever_the_samples_scales_and_masks(whorl, channel, target):
    truth = channel.astype("f8") * np.logspace(0, 1, 20)[:, None, None, None] + [[[1e5]], [[0]]]
    truth[:, :, 3:6, 5:9] = np.nan
    write(whorl, "flow.h5", truth)
    found = whorl.json(
        "encode", "--data", "flow.h5", *FLAGS, "--mask-invalid", "--target-vrmse", target, "--out", "a.h5"
    )
    fields = restored(whorl, "a.h5")
    np.testing.assert_array_equal(np.isnan(fields), np.isnan(truth))
    assert 0.95 * target <= vrmse(fields, truth) <= target
    assert found["vrmse"] == pytest.approx(vrmse(fields, truth), rel=0.01)
    assert (found["bytes"], found["model_bytes"]) == ((whorl.folder / "a.h5").stat().st_size, 0)
    assert whorl.json("inspect", "--data", "a.h5")["archive"]["target_vrmse"] == target


@pytest.mark.parametrize("kind", ["blow-up", "decay", "at rest first", "mark", "default fill", "spike"])
def test_no_sample_is_lost_beside_far_larger_values(whorl, channel, kind):
    truth = channel + 0.05 * whorl.noise(*channel.shape)
    is_ordinary = np.ones(truth.shape, bool)
    if kind == "blow-up":
        truth[-1] *= 1e4
    elif kind == "decay":
        truth *= np.logspace(0, -9, 20, dtype="f4")[:, None, None, None]
    elif kind == "at rest first":
        truth[0] = 0
    else:
        is_ordinary[np.s_[:, :, 3, 3] if kind == "spike" else np.s_[:, :, 2:5]] = False
        truth[~is_ordinary] = {"mark": -9999, "default fill": 9.96921e36, "spike": 1e6}[kind]
    write(whorl, "flow.h5", truth)
    whorl.run("encode", "--data", "flow.h5", *FLAGS, "--target-vrmse", 0.04, "--out", "a.h5")
    fields, truth = restored(whorl, "a.h5"), np.where(is_ordinary, truth, np.nan)
    errors = [vrmse(fields[i : i + 1], truth[i : i + 1]) for i in range(1, 20)]
    assert 0.02 < np.median(errors) < max(errors) < 0.06


def test_samples_of_very_different_sizes_cost_about_what_they_would_alone(whorl):
    truth = np.cumsum(np.cumsum(whorl.noise(12, 2, 48, 48), 2), 3)
    encode = ["encode", "--data", "flow.h5", *FLAGS, "--target-vrmse", 0.04, "--overwrite", "--out", "a.h5"]
    write(whorl, "flow.h5", truth)
    alike = whorl.json(*encode)["bytes"]
    write(whorl, "flow.h5", truth * np.resize(np.array([1e-4, 1, 1e4], "f4"), (12, 1, 1, 1)))
    assert whorl.json(*encode)["bytes"] < 2 * alike


def test_the_target_holds_for_a_field_beside_exact_ones_and_for_coarse_floats(whorl, channel):
    u = (5 * channel[:, 0] + 290).astype("f2")
    whorl.write("flow.h5", {"u": u, "v": (channel[:, 1] > 0).astype("u1")})
    whorl.run("encode", "--data", "flow.h5", *FLAGS, "--target-vrmse", 0.02, "--out", "a.h5")
    assert 0.019 <= vrmse(restored(whorl, "a.h5")[:, :1], u[:, None]) <= 0.02


def test_many_blocks_of_unlike_data_meet_the_vrmse_alike_on_any_ranks(whorl):
    truth = np.cumsum(whorl.noise(140, 2, 40, 48), 3)
    truth[:, :, :16] = np.cumsum(truth[:, :, :16], 3) / 4
    write(whorl, "flow.h5", truth)
    encode = ["encode", "--data", "flow.h5", *FLAGS, "--target-vrmse", 0.05, "--tile", 16]
    whorl.run(*encode, "--out", "one.h5", "--threads", 1)
    whorl.run(*encode, "--out", "three.h5", ranks=3)
    assert (whorl.folder / "one.h5").read_bytes() == (whorl.folder / "three.h5").read_bytes()
    fields = restored(whorl, "one.h5", ranks=2)
    assert 0.0475 <= vrmse(fields, truth) <= 0.05
    np.testing.assert_array_equal(restored(whorl, "one.h5", "--samples", "60:75"), fields[60:75])


@pytest.mark.parametrize("values", [np.full((3, 8, 8), 2.5, "f4"), np.arange(192, dtype="i1").reshape(3, 8, 8) % 2])
def test_data_without_the_error_to_give_stays_below_the_target(whorl, values):
    whorl.write("flow.h5", {"u": values})
    whorl.run("encode", "--data", "flow.h5", "--axes", "nyx", "--target-vrmse", 0.01, "--out", "a.h5")
    np.testing.assert_array_equal(restored(whorl, "a.h5")[:, 0], values)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["encode"], "or else a run"),
        (["encode", "--target-vrmse", 0], "--target-vrmse must be"),
        (["encode", "--target-vrmse", 0.1, "--max-error", 1], "--target-vrmse"),
        (["train", "--target-vrmse", 0.1, "--ratio", 4], "--target-vrmse"),
        (["train", "--target-vrmse", 0.1, "--model", "ai4hpc"], "is for --model cae"),
        (["train", "--target-vrmse", 0.1, "--gradient-weight", 1], "cannot go with"),
    ],
)
def test_options_that_do_not_fit_are_refused(whorl, channel, words, message):
    assert message in whorl.run(*words, "--data", "channel.h5", "--out", "refused.h5", status=2).stderr
    assert not (whorl.folder / "refused.h5").exists()


@pytest.mark.parametrize("target", [None, 0.01, 0.16])
def test_a_model_saves_bytes_on_its_kind_of_data_over_a_range_of_errors(whorl, trained_for_bytes, target):
    truth = write(whorl, "flow.h5", waves(2, 60))
    flags = ["--data", "flow.h5", *FLAGS]
    without = whorl.json("encode", *flags, "--target-vrmse", target or 0.04, "--out", "without.h5")
    asked = ["--target-vrmse", target] if target else []
    found = whorl.json("encode", trained_for_bytes, *flags, *asked, "--no-embed-model", "--out", "with.h5")
    assert found["bytes"] <= (0.8 if target is None else 1) * without["bytes"]
    assert 0.95 <= vrmse(restored(whorl, trained_for_bytes, "with.h5", ranks=2), truth) / (target or 0.04) <= 1


@pytest.mark.parametrize("error", [["--target-vrmse", 0.04], ["--max-error", 0.05]])
def test_a_model_costs_nothing_on_other_data_or_where_it_cannot_earn_its_own_bytes(whorl, trained_for_bytes, error):
    write(whorl, "other.h5", np.cumsum(np.cumsum(whorl.noise(6, 2, 40, 40), 2), 3))
    write(whorl, "few.h5", waves(2, 4))
    for name, flags in [("other.h5", ["--no-embed-model"]), ("few.h5", [])]:
        common = ["--data", name, *FLAGS, *error, "--overwrite", "--out", "a.h5"]
        without = whorl.json("encode", *common)["bytes"]
        assert whorl.json("encode", trained_for_bytes, *common, *flags)["bytes"] <= 1.01 * without
        assert not whorl.json("inspect", "--data", "a.h5")["archive"]["needs_model"]


def test_an_archive_holds_its_model_compactly_and_keeps_a_bound(whorl, trained_for_bytes):
    truth = np.concatenate([waves(seed, 100) for seed in range(3, 43)])
    truth[7, 0, 3, 3] = 1e6
    write(whorl, "flow.h5", truth)
    found = whorl.json("encode", trained_for_bytes, "--data", "flow.h5", "--max-error", 0.1, "--out", "a.h5")
    assert 0 < found["model_bytes"] < (trained_for_bytes / "model.safetensors").stat().st_size / 2
    assert np.abs(restored(whorl, "a.h5") - truth).max() <= 0.1


def test_the_report_shows_the_rate_against_the_error(trained_for_bytes):
    page = (trained_for_bytes / "report.html").read_text()
    assert all(words in page for words in ["The model saves bytes", "Rate against error", "pectr", "radient"])


def test_eval_and_the_report_give_the_error_of_a_rounded_latent(whorl, trained_for_bytes):
    # With the latent unrounded, the errors and spectra would be several times better than any archive's.
    write(whorl, "test.h5", waves(2, 20))
    shutil.copytree(trained_for_bytes, whorl.folder / "run")
    verdict = whorl.run("report", "run", "--data", "test.h5")
    archived = float(re.search(r"at a VRMSE of ([\d.]+),", verdict.stdout + verdict.stderr)[1])
    found = whorl.json("eval", "run", "--data", "test.h5")
    assert found["vrmse"] == pytest.approx(archived, rel=0.2)
    assert found["physics"]["model"]["vrmse"] == pytest.approx(archived, rel=0.2)


def test_a_run_for_bytes_goes_on_as_it_would_have(whorl):
    write(whorl, "train.h5", waves(1, 40))
    train = ["train", "--data", "train.h5", *FLAGS, "--target-vrmse", 0.05, "--steps", 10, "--no-report", "--out"]
    whorl.run(*train, "whole")
    whorl.run(*train, "parts", "--pause-at", 0.5)
    shutil.copy(whorl.folder / "parts/config.toml", whorl.folder / "case.toml")
    assert "Continuing from step 5" in whorl.run("train", "case.toml").stderr
    assert (whorl.folder / "whole/model.safetensors").read_bytes() == (
        whorl.folder / "parts/model.safetensors"
    ).read_bytes()

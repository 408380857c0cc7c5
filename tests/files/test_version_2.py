"""What was stored in format version 2 must open in every later release. Never make the files in version_2 again.

flow.nc has a float64 p and a packed u, with a masked block. The numbers here are those of the release that wrote them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray


@pytest.fixture(autouse=True)
def stored_files(whorl):
    shutil.copytree(Path(__file__).with_name("version_2"), whorl.folder, dirs_exist_ok=True)


def test_the_refined_pod_the_network_and_the_baseline_have_the_same_errors(whorl):
    found = whorl.json("eval", "run", "--data", "flow.nc")
    assert found["vrmse"] == pytest.approx(1.914e-5, rel=0.05)
    assert (found["physics"]["pod"]["kind"], found["physics"]["pod"]["vrmse"]) == (
        "aligned",
        pytest.approx(1.914e-5, rel=0.05),
    )
    other_size = whorl.json("eval", "run", "--data", "flow.nc", "--slice", ":,:8")
    assert other_size["vrmse"] == pytest.approx(0.1040821, rel=1e-4)


def test_the_training_samples_are_recognised(whorl):
    shutil.copy(whorl.folder / "flow.nc", whorl.folder / "copy.nc")
    assert "training may have seen" in whorl.run("report", "run", "--data", "copy.nc").stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_paused_run_goes_on_as_it_would_have(whorl, ranks):
    done = whorl.run("train", "stepper/config.toml", "--data", "flow.nc", "--out", "stepper", ranks=ranks)
    assert "Continuing from step 10." in done.stderr
    lines = [json.loads(line) for line in (whorl.folder / "stepper/metrics.jsonl").read_text().splitlines()]
    losses = {line["step"]: line["loss"] for line in lines if "loss" in line}
    assert [losses[11], losses[15], losses[20]] == pytest.approx([0.10834302, 0.09990440, 0.09641472], rel=1e-4)


def test_the_surrogate_keeps_its_time_step(whorl):
    whorl.run("predict", "stepper", "--data", "flow.nc", "--slice", "4:5", "--rollout", 2, "--out", "future.h5")
    with whorl.file("future.h5", "r") as file:
        assert list(file["t"]) == [1.25, 1.5]


@pytest.mark.parametrize(
    ("archive", "bounds"), [("latents.h5", {"p": 3e-5, "u": 2e-4}), ("bounded.h5", {"p": 1e-6, "u": 0.01})]
)
def test_an_archive_alone_gives_the_file_back(whorl, archive, bounds):
    shutil.rmtree(whorl.folder / "run")
    whorl.run("decode", archive, "--out", "restored/")
    before, after = (xarray.load_dataset(whorl.folder / name) for name in ("flow.nc", "restored/flow.nc"))
    xarray.testing.assert_identical(after.drop_vars(bounds), before.drop_vars(bounds))
    for name, bound in bounds.items():
        assert (after[name].encoding["dtype"], after[name].attrs) == (
            before[name].encoding["dtype"],
            before[name].attrs,
        )
        np.testing.assert_allclose(after[name], before[name], rtol=0, atol=bound)


def test_a_folder_of_archives_is_lossless_and_knows_what_it_lacks(whorl):
    found = whorl.json("decode", "archives", "--out", "restored/")
    assert len(found["left_out"]) == 3
    assert "notes.txt" in found["left_out"]
    for name in ("a/v_1.npy", "v_2.npy"):
        original = np.load(whorl.folder / "boxes" / name)
        np.testing.assert_array_equal(np.load(whorl.folder / "restored" / name), original[:, :2], strict=True)
    (whorl.folder / "archives/v_2.npy.h5").unlink()
    assert "v_2.npy.h5" in whorl.run("decode", "archives", "--out", "again/", status=2).stderr


def test_a_bounded_archive_with_its_latent_and_model_keeps_its_bound(whorl):
    assert whorl.json("inspect", "--data", "waves.h5")["archive"]["holds_model"]
    whorl.run("decode", "waves.h5", "--samples", "310:320", "--out", "decoded.h5")
    t, c, y, x = np.ogrid[310:320, :2, :40, :48]
    waves = (np.sin(1.1 * x + 0.9 * y + 2 * t + c) + np.cos(0.7 * x - 1.3 * y + t)).astype("f4")
    with whorl.file("decoded.h5", "r") as file:
        np.testing.assert_allclose(file["fields"], waves, rtol=0, atol=0.05)

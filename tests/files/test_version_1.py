"""What the first release stored must open in every later one. Never make the files in version_1 again.

Their flow is 16 planes from whorl-les. The numbers here are those that the first release gave.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def stored_files(whorl):
    shutil.copytree(Path(__file__).with_name("version_1"), whorl.folder, dirs_exist_ok=True)


def fields_in(whorl, name):
    with whorl.file(name, "r") as file:
        return file["fields"][...]


def decoded(whorl, *words):
    whorl.run("decode", *words, "--out", "decoded.h5")
    return fields_in(whorl, "decoded.h5")


def test_the_model_has_the_same_error(whorl):
    assert whorl.json("eval", "run", "--data", "flow.h5")["vrmse"] == pytest.approx(0.2316847, rel=1e-5)


def test_the_best_model_opens_alone(whorl):
    assert whorl.json("eval", "run/best.safetensors", "--data", "flow.h5")["vrmse"] == pytest.approx(
        0.2401638, rel=1e-5
    )


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_paused_run_goes_on_as_it_would_have(whorl, ranks):
    """Its settings come from its own config.toml, and the later losses need the optimiser's state."""
    metrics = whorl.folder / "run/metrics.jsonl"
    before = metrics.read_text()
    done = whorl.run("train", "run/config.toml", "--data", "flow.h5", "--out", "run", ranks=ranks)
    assert "Continuing from step 10." in done.stderr
    assert metrics.read_text().startswith(before)
    lines = [json.loads(line) for line in metrics.read_text().splitlines()]
    losses = {line["step"]: line["loss"] for line in lines if "loss" in line}
    assert [losses[11], losses[15], losses[20]] == pytest.approx([0.01803635, 0.02265934, 0.02243138], rel=1e-4)
    assert (whorl.folder / "run/report.html").exists()


def test_the_latents_decode_to_the_same_fields(whorl):
    np.testing.assert_allclose(decoded(whorl, "run", "latents.h5"), fields_in(whorl, "restored.h5"), atol=1e-5)


def test_a_bounded_file_without_a_latent_keeps_its_bound(whorl):
    assert 0.019 < np.abs(decoded(whorl, "bounded.h5") - fields_in(whorl, "flow.h5")).max() <= 0.02


def test_a_bounded_file_with_its_latent_and_model_keeps_its_bound(whorl):
    t, c, y, x = np.ogrid[:3, :2, :40, :48]
    waves = np.sin(1.1 * x + 0.9 * y + 2 * t + c) + np.cos(0.7 * x - 1.3 * y + t)
    assert np.abs(decoded(whorl, "waves.h5") - waves).max() <= 0.05

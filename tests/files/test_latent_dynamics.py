"""--latent-of, its baseline and report, and latents of a user's own making."""

import shutil

import numpy as np
import pytest
from conftest import Program

DATA = ["--data", "flow.h5", "--axes", "tyx"]


def stored(whorl, name, data_set="fields"):
    with whorl.file(name, "r") as file:
        return file[data_set][...]


def travelling(speed, start=0.0, times=80):
    """A wave, which has two degrees of freedom."""
    t, y, x = np.ogrid[:times, :8, :16]
    return (2 + (1 + y / 8) * np.sin(x * np.pi / 8 - speed * t + start)).astype("f4")


@pytest.fixture(scope="module")
def autoencoder(tmp_path_factory):
    whorl = Program(tmp_path_factory.mktemp("autoencoder"))
    whorl.write("flow.h5", {"u": travelling(0.3)})
    whorl.run("train", *DATA, "--latent-size", 2, "--steps", 50, "--out", "run")
    return whorl.folder / "run"


def test_a_latent_model_follows_a_new_speed_and_holds_its_autoencoder(whorl, autoencoder):
    shutil.copytree(autoencoder, whorl.folder / "coder")
    for speed in (0.25, 0.3, 0.4, 0.45):
        whorl.write(f"scan/{speed}.h5", {"u": travelling(speed), "speed": speed})
    flags = ["--latent-of", "coder", "--parameters", "speed", "--steps", 800, "--unroll", 4, "--no-report"]
    whorl.run("train", "--task", "next-step", "--data", "scan", *flags, "--out", "run")
    shutil.rmtree(whorl.folder / "coder")
    u = travelling(0.35, start=1, times=21)
    whorl.write("new.h5", {"u": u, "speed": 0.35})
    whorl.run("predict", "run", "--data", "new.h5", "--rollout", 20, "--out", "out.h5")
    errors = np.sqrt(((stored(whorl, "out.h5")[:, 0] - u[1:]) ** 2).mean((1, 2))) / u[1:].std((1, 2))
    assert errors.max() < 0.15
    np.testing.assert_allclose(whorl.json("eval", "run", "--data", "new.h5")["rollout"]["model"], errors, atol=1e-4)


@pytest.mark.parametrize("ranks", [1, 2])
def test_dmd_is_the_baseline_and_the_report_shows_the_latent(whorl, autoencoder, ranks):
    whorl.write("flow.h5", {"u": travelling(0.3)})
    train = ["train", "--task", "next-step", *DATA, "--latent-of", autoencoder, "--history", 2, "--out", "run"]
    whorl.run(*train, "--steps", 5, ranks=ranks)
    assert "Continuing from step 5" in whorl.run(*train, "--steps", 10, ranks=ranks).stderr
    found = whorl.json("eval", "run", "--data", "flow.h5", ranks=ranks)
    assert max(found["rollout"]["dmd"]) < 0.01, "a linear map carries a wave exactly"
    assert not found["wins"]
    whorl.run("report", "run", "--data", "flow.h5", "--figures", "figures")
    names = {path.stem for path in (whorl.folder / "figures").glob("*.svg")}
    assert {"phase-portrait", "trajectory-of-z0", "field-of-z1-u", "pod-mode-2-u"} <= names
    assert f"{0.3 / 2 / np.pi:.3g}" in (whorl.folder / "run/report.html").read_text()


@pytest.mark.parametrize("in_latent", [True, False])
def test_every_kth_frame_is_that_of_the_whole_rollout(whorl, autoencoder, in_latent):
    whorl.write("flow.h5", {"u": travelling(0.3), "t": np.arange(80) / 4, "Re": np.arange(80)})
    model = ["--latent-of", autoencoder] if in_latent else ["--width", 4]
    flags = ["--task", "next-step", "--parameters", "Re", "--history", 2, "--steps", 5, "--no-report"]
    whorl.run("train", *DATA, *model, *flags, "--out", "run")
    predict = ["predict", "run", "--data", "flow.h5", "--rollout", 60]
    whorl.run(*predict, "--out", "all.h5")
    whorl.run(*predict, "--every", 20, "--out", "some.h5")
    for name in ["fields", "t"]:
        np.testing.assert_array_equal(stored(whorl, "some.h5", name), stored(whorl, "all.h5", name)[19::20])
    assert "a multiple of --every" in whorl.run(*predict, "--every", 7, "--out", "none.h5", status=2).stderr


def test_an_autoencoders_report_shows_its_small_latent(autoencoder):
    page = (autoencoder / "report.html").read_text()
    assert all(words in page for words in ["The latent over time", "What the latent values stand for"])


def test_a_latent_that_is_a_field_is_stepped_by_convolutions(whorl):
    whorl.write("flow.h5", {"u": travelling(0.3)})
    whorl.run("train", *DATA, "--ratio", 4, "--periodic", "x", "--steps", 10, "--no-report", "--out", "coder")
    flags = ["--latent-of", "coder", "--periodic", "x", "--width", 8, "--depth", 1, "--unroll", 2, "--steps", 200]
    whorl.run("train", "--task", "next-step", *DATA, *flags, "--out", "run")
    found = whorl.json("eval", "run", "--data", "flow.h5")
    assert found["vrmse"] < 0.3 * found["persistence"]["vrmse"]


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--data flow.h5 --latent-of nowhere", "nowhere holds no trained model"),
        ("--data small.h5 --latent-of {}", "8"),
        ("--data other.h5 --fields p --latent-of {}", "the channels u"),
        ("--data flow.h5 --latent-of {} --crop 4", "steps whole latents"),
        ("--data flow.h5 --latent-of {} --normalize minmax", "keeps the autoencoder's normalisation"),
    ],
)
def test_what_does_not_fit_the_autoencoder_is_refused(whorl, autoencoder, flags, phrase):
    u = travelling(0.3)
    for name, arrays in {"flow.h5": {"u": u}, "small.h5": {"u": u[:, :4]}, "other.h5": {"p": u}}.items():
        whorl.write(name, arrays)
    words = ["train", "--task", "next-step", *flags.format(autoencoder).split(), "--out", "run"]
    assert phrase in whorl.run(*words, status=2).stderr
    assert not (whorl.folder / "run").exists()


@pytest.mark.parametrize("shape", [(80, 2), (80, 2, 1, 1)])
def test_latents_of_ones_own_decode_with_no_attribute(whorl, autoencoder, shape):
    whorl.write("flow.h5", {"u": travelling(0.3)})
    whorl.run("encode", autoencoder, *DATA, "--out", "archive.h5")
    whorl.run("decode", "archive.h5", "--out", "expected.h5")
    whorl.write("own.h5", {"latent": stored(whorl, "archive.h5", "latent").reshape(shape).astype("f8")})
    whorl.run("decode", autoencoder, "own.h5", "--out", "found.h5")
    np.testing.assert_array_equal(stored(whorl, "found.h5"), stored(whorl, "expected.h5"))
    assert "run" in whorl.run("decode", "own.h5", "--out", "none.h5", status=2).stderr
    whorl.write("wrong.h5", {"latent": np.ones((80, 3))})
    assert "the shape (N, 2)" in whorl.run("decode", autoencoder, "wrong.h5", "--out", "none.h5", status=2).stderr


def test_the_dynamics_read_what_the_autoencoder_read_and_never_replace_it(whorl):
    whorl.write("flow.h5", {"u": travelling(0.3)})
    reading = ["--slice", ":20,::2", "--periodic", "x"]
    whorl.run("train", *DATA, *reading, "--ratio", 4, "--steps", 2, "--no-report", "--out", "coder")
    flags = ["--task", "next-step", "--data", "flow.h5", "--steps", 1, "--latent-of"]
    assert "72 samples of 4 x 16" in whorl.run("train", *flags, "coder", "--no-report", "--out", "run").stderr
    assert 'periodic = "x"' in (whorl.folder / "run/config.toml").read_text()
    refusal = whorl.run("train", *flags, "coder/best.safetensors", "--out", "coder", "--overwrite", status=2)
    assert "would replace the run" in refusal.stderr
    (whorl.folder / "case.toml").write_text("[space]\nlr = [0.001, 0.01]")
    assert (
        len(whorl.json("tune", "case.toml", *flags, "coder", "--trials", 2, "--rungs", 1, "--out", "s")["ranking"]) == 2
    )

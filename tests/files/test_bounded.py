"""`encode --max-error`, judged by h5py and NumPy."""

import shutil

import numpy as np
import pytest


@pytest.fixture
def run(whorl, channel):
    whorl.run("train", "--data", "channel.h5", "--periodic", "x", "--steps", "0", "--no-report", "--out", "run")
    return "run"


def restored(whorl, *words, **options):
    whorl.run("decode", *words, "--out", "restored.h5", "--overwrite", **options)
    with whorl.file("restored.h5", "r") as file:
        return file["fields"][...]


def largest_errors(fields, truth):
    return np.abs(fields.astype("f8") - truth).max((0, 2, 3))


def test_decoded_values_do_not_depend_on_ranks_or_threads(whorl, channel, run):
    encode = ["encode", run, "--data", "channel.h5", "--max-error", "0.05,0.2", "--tile", "16"]
    whorl.run(*encode, "--out", "one.h5", "--threads", "1")
    whorl.run(*encode, "--out", "three.h5", "--threads", "2", ranks=3)
    fields = restored(whorl, run, "one.h5", "--threads", "3")
    np.testing.assert_array_less(largest_errors(fields, channel), [0.05, 0.2])
    np.testing.assert_array_less([0.045, 0.18], largest_errors(fields, channel))
    np.testing.assert_array_less(largest_errors(restored(whorl, run, "three.h5"), channel), [0.05, 0.2])
    np.testing.assert_array_equal(restored(whorl, run, "one.h5", ranks=3), fields)
    np.testing.assert_array_equal(restored(whorl, run, "one.h5", "--samples", "7:9"), fields[7:9])
    with whorl.file("restored.h5", "r") as file, whorl.file("channel.h5", "r") as original:
        np.testing.assert_array_equal(file["y"], original["y"])
        assert file.attrs["channels"] == "u,v"


def test_the_bound_holds_on_data_unlike_the_models(whorl, run):
    u, v = 1e4 * whorl.noise(3, 30, 11, dtype="f8"), 1e5 + whorl.noise(3, 30, 11)
    u[0, :4], u[1, 2, 3], u[2, 5, 5], v[1, 9, 9], v[2, 0, 0] = np.nan, np.inf, 3e37, -np.inf, -999
    whorl.write("odd.h5", {"u": u, "v": v})
    whorl.run("encode", run, "--data", "odd.h5", "--max-error", "0.004", "--out", "coded.h5")
    truth, fields = np.stack([u, v], 1), restored(whorl, run, "coded.h5")
    finite = np.isfinite(truth)
    np.testing.assert_array_equal(fields[~finite], truth[~finite])
    assert 0 < np.abs(fields[finite] - truth[finite]).max() <= 0.004

    with whorl.file("odd.h5", "a") as file:
        file["v"].attrs["_FillValue"] = np.float32(-999)
    whorl.run("encode", run, "--data", "odd.h5", "--mask-invalid", "--max-error", "0", "--out", "exact.h5")
    truth[2, 1, 0, 0] = np.nan
    np.testing.assert_array_equal(restored(whorl, run, "exact.h5"), truth, strict=True)


@pytest.mark.parametrize("model", [["--model", "ai4hpc"], ["--latent-size", "6"], ["--normalize", "profile"]])
def test_a_relative_bound_with_any_model_in_the_file(whorl, channel, model):
    whorl.run("train", "--data", "channel.h5", *model, "--steps", "0", "--no-report", "--out", "run")
    whorl.run(
        "encode",
        "run",
        "--data",
        "channel.h5",
        "--max-relative-error",
        "1e-3",
        "--embed-model",
        "--out",
        "coded.h5",
        ranks=2,
    )
    shutil.rmtree(whorl.folder / "run")
    shares = largest_errors(restored(whorl, "coded.h5"), channel) / np.ptp(channel, axis=(0, 2, 3))
    assert 0.9e-3 < shares.max() <= 1e-3


def test_solids_names_and_a_long_axis_come_back_cheaply_and_without_an_unused_model(whorl):
    x = 3 + 0.1 * np.arange(20_000)
    p = np.stack([np.sin(x / 40), np.cos(x / 50)]).astype("f4")
    whorl.write("train.h5", {"u": whorl.noise(4, 16)})
    whorl.run("train", "--data", "train.h5", "--axes", "tx", "--ratio", "1", "--steps", "0", "--out", "run")

    def size_with(solid):
        whorl.write("line.h5", {"p": np.where(x % 100 < 10, np.float32(solid), p), "x": x})
        whorl.run(
            "encode",
            "run",
            "--data",
            "line.h5",
            "--fields",
            "p",
            "--max-error",
            "1e-3",
            "--out",
            "coded.h5",
            "--overwrite",
        )
        return (whorl.folder / "coded.h5").stat().st_size

    assert 1.05 * size_with(np.nan) > size_with(-9999) < p.nbytes / 8
    assert (restored(whorl, "coded.h5")[..., x % 100 < 10] == -9999).all()
    with whorl.file("restored.h5", "r") as file:
        assert file.attrs["channels"] == "p"
        np.testing.assert_array_equal(file["x"], x)


def test_a_folder_comes_back_under_its_own_names(whorl, channel, run):
    whorl.write("in/a.h5", {"flow/u": channel[:2, 0], "flow/v": channel[:2, 1]})
    whorl.write("in/b.h5", {"u": channel[:3, 0, :9], "v": channel[:3, 1, :9], "y": np.arange(9) ** 2})
    encode = ["encode", run, "--data", "in", "--out", "coded/", "--embed-model", "--max-error"]
    whorl.run(*encode, "0.1", ranks=2)
    assert "skipped 2" in whorl.run(*encode, "0.1").stderr
    assert "with these options" in whorl.run(*encode, "0.2", status=2).stderr
    whorl.run("decode", "coded", "--out", "out/")
    with whorl.file("out/a.h5", "r") as a, whorl.file("out/b.h5", "r") as b:
        np.testing.assert_allclose(a["flow/v"], channel[:2, 1], rtol=0, atol=0.1)
        np.testing.assert_allclose(b["u"], channel[:3, 0, :9], rtol=0, atol=0.1)
        np.testing.assert_array_equal(b["y"], np.arange(9) ** 2)


def test_damage_and_other_models_are_refused(whorl, channel, run):
    def refusal(*words):
        message = whorl.run("decode", *words, "--out", "refused.h5", status=2).stderr
        assert not list(whorl.folder.glob("*refused*"))
        return message

    def damaged(place):
        shutil.copy(whorl.folder / "coded.h5", whorl.folder / "damaged.h5")
        with whorl.file("damaged.h5", "a") as file:
            file["coded"][place] ^= 4
        return "damaged.h5"

    fields = np.tile(channel, (10, 1, 1, 1))
    whorl.write("long.h5", {"u": fields[:, 0], "v": fields[:, 1]})
    whorl.run("encode", run, "--data", "long.h5", "--max-error", "0.01", "--out", "coded.h5")
    whorl.run("train", "--data", "channel.h5", "--steps", "0", "--no-report", "--out", "other")
    whorl.run("encode", run, "--data", "channel.h5", "--out", "latent.h5", "--no-embed-model")
    assert "another model" in refusal("other", "latent.h5")
    assert "without a copy of its model" in refusal("latent.h5")
    assert "list of contents" in refusal(run, damaged(-30))
    assert "list of contents" in refusal(run, damaged(-2))
    assert "samples 0:100 of" in refusal(run, damaged(20))
    assert largest_errors(restored(whorl, run, "damaged.h5", "--samples", "100:"), fields[100:]).max() <= 0.01
    (whorl.folder / "short.h5").write_bytes((whorl.folder / "coded.h5").read_bytes()[:-50])
    assert "short.h5" in refusal(run, "short.h5")


@pytest.mark.parametrize(
    ("bound", "words"), [("-1", "0 or more"), ("nan", "not 'nan'"), ("1,2,3", "one for each of u,v")]
)
def test_a_bad_bound_is_refused(whorl, run, bound, words):
    assert (
        words
        in whorl.run(
            "encode", run, "--data", "channel.h5", f"--max-error={bound}", "--out", "coded.h5", status=2
        ).stderr
    )

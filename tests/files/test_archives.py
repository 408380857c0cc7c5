"""An archive opens with nothing else, whatever becomes of its run, and says truly what it weighs."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

TRAIN = ("train", "--data", "channel.h5", "--periodic", "x", "--no-report", "--out", "run")


@pytest.fixture
def run(whorl, channel):
    whorl.run(*TRAIN, "--steps", 1)
    return whorl.folder / "run"


def decoded(whorl, *words):
    whorl.run("decode", *words, "--out", "decoded.h5", "--overwrite")
    with whorl.file("decoded.h5", "r") as file:
        return file["fields"][...]


def copy_into(whorl, *names):
    for name in names:
        (whorl.folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(whorl.folder / "channel.h5", whorl.folder / name)


def flip_bit(path, place):
    contents = bytearray(path.read_bytes())
    contents[place] ^= 4
    path.write_bytes(contents)


def test_a_file_outlives_its_run_unless_the_model_is_left_out(whorl, run):
    whorl.run("encode", run, "--data", "channel.h5", "--out", "with.h5")
    whorl.run("encode", run, "--data", "channel.h5", "--out", "without.h5", "--no-embed-model")
    fields = decoded(whorl, run, "without.h5")
    assert "Name its run" in whorl.run("decode", "without.h5", "--out", "no.h5", status=2).stderr
    whorl.run(*TRAIN, "--steps", 1, "--ratio", 3, "--overwrite")
    assert "another model" in whorl.run("decode", run, "without.h5", "--out", "no.h5", status=2).stderr
    np.testing.assert_array_equal(decoded(whorl, run, "with.h5"), fields)
    shutil.rmtree(run)
    np.testing.assert_array_equal(decoded(whorl, run, "with.h5"), fields)
    np.testing.assert_array_equal(decoded(whorl, "with.h5"), fields)


def test_a_folder_holds_each_of_its_models_once(whorl, run):
    copy_into(whorl, "early/a.h5", "early/sub/b.h5", "late/a.h5", "late/c.h5")
    whorl.run("encode", run, "--data", "early", "--out", "archives")
    (first_model,) = (whorl.folder / "archives").glob("*.safetensors")
    fields = decoded(whorl, "archives/sub/b.h5")
    whorl.run(*TRAIN, "--steps", 1, "--ratio", 3, "--overwrite")
    assert "--overwrite" in whorl.run("encode", run, "--data", "late", "--out", "archives", status=2).stderr
    whorl.run("encode", run, "--data", "late", "--out", "archives", "--overwrite")
    shutil.rmtree(run)
    assert len(list((whorl.folder / "archives").glob("*.safetensors"))) == 2
    assert "Wrote 3 files" in whorl.run("decode", "archives", "--out", "out").stderr
    with whorl.file("out/sub/b.h5", "r") as file:
        np.testing.assert_array_equal(file["v"], fields[:, 1])

    shutil.move(whorl.folder / "archives/sub/b.h5", whorl.folder / "moved.h5")
    assert first_model.name in whorl.run("decode", "moved.h5", "--out", "no.h5", status=2).stderr
    shutil.copy(first_model, whorl.folder)
    np.testing.assert_array_equal(decoded(whorl, "moved.h5"), fields)


@pytest.mark.parametrize("bound", [[], ["--max-error", "0.001"]])
def test_encoding_again_mends_damage_and_notices_changed_inputs(whorl, run, bound):
    copy_into(whorl, "in/a.h5", "in/b.h5")
    encode = ["encode", run, "--data", "in", *bound, "--out", "archives"]
    whorl.run(*encode)
    fields = decoded(whorl, "archives/a.h5")
    with whorl.file("archives/a.h5", "r") as file:
        place = file["coded"].id.get_offset() if bound else file["latent"].id.get_chunk_info(0).byte_offset
    flip_bit(whorl.folder / "archives/a.h5", place + 30)
    if not bound:
        flip_bit(next((whorl.folder / "archives").glob("*.safetensors")), -9)
    log = whorl.run(*encode).stderr
    assert "archives/a.h5 is damaged" in log
    assert "Wrote 1 file into archives, and skipped 1" in log
    np.testing.assert_array_equal(decoded(whorl, "archives/a.h5"), fields)

    source = whorl.folder / "in/b.h5"
    shutil.copystat(source, whorl.folder / "channel.h5")
    with whorl.file("in/b.h5", "a") as file:
        file["u"][3, 3, 3] += 1
    shutil.copystat(whorl.folder / "channel.h5", source)
    assert "was not made from this input" in whorl.run(*encode, status=2).stderr


@pytest.mark.parametrize(("out", "ranks"), [("archive.h5", 1), ("archives", 2)])
def test_the_sizes_and_errors_are_those_of_the_files(whorl, channel, run, out, ranks):
    copy_into(whorl, "in/a.h5", "in/b.h5")
    result = whorl.json("encode", run, "--data", "in", "--out", out, ranks=ranks)
    bare = whorl.json("encode", run, "--data", "in", "--out", f"bare-{out}", "--no-embed-model")
    files = [whorl.folder / out] if ranks == 1 else list((whorl.folder / out).iterdir())
    assert result["bytes"] == sum(path.stat().st_size for path in files)
    assert result["ratio"] == pytest.approx(2 * channel.nbytes / result["bytes"])
    assert bare["model_bytes"] == 0
    assert result["bytes"] - bare["bytes"] == pytest.approx(result["model_bytes"], abs=1000)
    errors = decoded(whorl, files[0] if ranks == 1 else "archives/a.h5")[:20].astype("f8") - channel
    assert result["max_error"] == pytest.approx(np.abs(errors).max(), rel=1e-4)
    assert result["vrmse"] == pytest.approx(np.sqrt((errors**2).mean((2, 3)) / channel.var((2, 3))).mean(), rel=1e-3)


def test_a_printed_bound_is_never_below_the_real_one(whorl, run):
    done = whorl.run("encode", run, "--data", "channel.h5", "--max-error", "0.012344,0.5", "--out", "archive.h5")
    assert "more than 0.012344 in u, 0.5 in v." in done.stderr


@pytest.mark.parametrize("again", [["run/config.toml"], ["--steps", 1, "--no-report", "--overwrite"]])
def test_archives_of_version_1_outlive_their_run_being_trained(whorl, again):
    shutil.copytree(Path(__file__).with_name("version_1"), whorl.folder, dirs_exist_ok=True)
    whorl.run("train", *again, "--data", "flow.h5", "--out", "run")
    with whorl.file("restored.h5", "r") as file:
        np.testing.assert_allclose(decoded(whorl, "run", "latents.h5"), file["fields"], atol=1e-5)
        whorl.run("decode", "run", "latents.h5", "--out", "out/")
        with whorl.file("out/latents.h5", "r") as restored:
            np.testing.assert_allclose(restored["fields"], file["fields"], atol=1e-5)
    assert "skipped 1" in whorl.run("decode", "run", "latents.h5", "--out", "out/").stderr


def test_an_archive_of_version_1_finds_the_model_that_was_added_to_its_folder(whorl):
    shutil.copytree(Path(__file__).with_name("version_1"), whorl.folder, dirs_exist_ok=True)
    whorl.run("encode", "run", "--data", "flow.h5", "--out", "archives")
    shutil.move(whorl.folder / "latents.h5", whorl.folder / "archives")
    with whorl.file("restored.h5", "r") as file:
        np.testing.assert_allclose(decoded(whorl, "archives/latents.h5"), file["fields"], atol=1e-5)


def times_in(whorl, name):
    return [float(time.get("Value")) for time in ElementTree.parse(whorl.folder / name).iter("Time")]


@pytest.mark.parametrize("kind", ["coordinate", "scalars", "attributes"])
def test_paraview_gets_the_real_times(whorl, channel, run, kind):
    times = 100 + np.arange(6) ** 2 / 3
    flags = ["--axes", "yx"]
    if kind == "coordinate":
        whorl.write("in/flow.h5", {"u": channel[:12, 0], "v": channel[:12, 1], "time": np.repeat(times, 2)})
        flags = ["--axes", "tyx", "--slice", "1::2"]
    for i, time in enumerate(times if kind != "coordinate" else []):
        with whorl.file(f"in/{i}.h5") as file:
            file["u"], file["v"] = channel[i]
            (file if kind == "scalars" else file.attrs)["time"] = time
    whorl.run("encode", run, "--data", "in", *flags, "--out", "archive.h5")
    whorl.run("decode", "archive.h5", "--samples", "2:", "--out", "fields.h5")
    assert times_in(whorl, "fields.xdmf") == list(times[2:])
    whorl.run("convert", "--data", "in", *flags, "--out", "converted.h5")
    with whorl.file("fields.h5", "r") as fields, whorl.file("converted.h5", "r") as converted:
        np.testing.assert_array_equal(fields["t"], times[2:])
        np.testing.assert_array_equal(converted["t"][:, 0], times)


def test_samples_are_counted_if_times_repeat_and_any_name_can_be_followed(whorl, run):
    copy_into(whorl, "in/a.h5", "in/b.h5")
    whorl.run("encode", run, "--data", "in", "--out", "archive.h5")
    assert "same time" in whorl.run("decode", "archive.h5", "--out", "12:00 é.h5").stderr
    assert times_in(whorl, "12:00 é.xdmf") == list(range(40))
    name, data_set = ElementTree.parse(whorl.folder / "12:00 é.xdmf").findall(".//DataItem")[-1].text.split(":")
    assert name.isascii()
    with whorl.file(name, "r") as file:
        assert len(file[data_set]) == 40


def test_the_xdmf_of_a_long_series_is_small_and_says_what_it_shows(whorl):
    samples = 30_000
    whorl.write("short.h5", {"u": whorl.noise(8, 4)})
    whorl.write("long.h5", {"u": np.zeros((samples, 4), "f4"), "t": np.arange(samples) / 4})
    whorl.run("train", "--data", "short.h5", "--axes", "tx", "--ratio", 1, "--steps", 0, "--no-report", "--out", "run")
    whorl.run("encode", "run", "--data", "long.h5", "--out", "archive.h5")
    log = whorl.run("decode", "archive.h5", "--out", "fields.h5").stderr
    times = times_in(whorl, "fields.xdmf")
    step = round(4 * times[1])
    assert times == list(np.arange(0, samples, step) / 4)
    assert f"one sample in {step}, which is {len(times)} of the {samples}" in log
    assert 1e6 < (whorl.folder / "fields.xdmf").stat().st_size < 2.5e6


def test_convert_keeps_a_small_fluctuation_on_a_large_mean(whorl):
    whorl.write("flow.h5", {"p": (pressure := 101325 + 1e-3 * whorl.noise(3, 4, 5, dtype="f8"))})
    whorl.run("convert", "--data", "flow.h5", "--axes", "tyx", "--out", "fields.h5")
    with whorl.file("fields.h5", "r") as file:
        np.testing.assert_array_equal(file["fields"][:, 0], pressure, strict=True)


def test_latents_keep_a_small_fluctuation_on_a_large_mean(whorl, channel):
    pressure = 101325 + 1e-3 * channel[:, 0].astype("f8")
    pressure[:, 3, 4] = np.nan
    whorl.write("flow.h5", {"p": pressure})
    flags = ["--data", "flow.h5", "--axes", "tyx", "--mask-invalid"]
    whorl.run("train", *flags, "--ratio", 2, "--steps", 0, "--network-only", "--no-report", "--out", "run")
    error = whorl.json("encode", "run", *flags, "--out", "archive.h5")["max_error"]
    assert error == pytest.approx(whorl.json("eval", "run", *flags)["max_error"], rel=1e-3)
    whorl.run("decode", "archive.h5", "--out", "out/")
    with whorl.file("out/flow.h5", "r") as file:
        assert np.nanmax(np.abs(file["p"] - pressure)) == pytest.approx(error)
        np.testing.assert_array_equal(decoded(whorl, "archive.h5")[:, 0], file["p"], strict=True)

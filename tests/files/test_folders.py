"""A folder of output keeps its names, knows what it should hold, and stores a model only where that pays."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import waves
from test_restore import names_in

U = ("--fields", "u", "--axes", "tyx")
LIST = "whorl-outputs.json"


@pytest.fixture
def encode(runs):
    return ["encode", runs(), *U, "--max-error", 0, "--out", "arc/", "--data"]


def add(whorl, *names):
    for name in names:
        whorl.write(name, {"u": whorl.noise(2, 8, 8)})


def outputs(whorl):
    return [name for name in names_in(whorl.folder / "arc") if name != LIST]


@pytest.mark.parametrize("command", ["encode", "convert"])
def test_names_do_not_depend_on_which_originals_remain(whorl, encode, command):
    words = encode if command == "encode" else ["convert", *U, "--out", "arc/", "--data"]
    add(whorl, "sim/2020/out.nc")
    whorl.run(*words, "sim/*/out.nc")
    shutil.rmtree(whorl.folder / "sim/2020")
    add(whorl, "sim/2021/out.nc", "sim/2022/out.nc")
    whorl.run(*words, "sim/2021/out.nc")
    (whorl.folder / "moved").mkdir()
    for name in ("sim", "arc"):
        shutil.move(whorl.folder / name, whorl.folder / "moved")
    whorl.folder /= "moved"
    assert "skipped 1" in whorl.run(*words, "sim/2021/out.nc").stderr
    whorl.run(*words, "sim/2022/out.nc")
    assert outputs(whorl) == [f"{year}/out.nc.h5" for year in (2020, 2021, 2022)]


def test_what_may_be_the_only_copy_is_not_offered_for_overwriting(whorl, encode):
    add(whorl, "a/0.h5", "a/1.h5", "b/1.h5")
    whorl.run(*encode, "a/0.h5", "a/1.h5")
    kept = (whorl.folder / "arc/1.h5").read_bytes()
    assert "--overwrite" in whorl.run(*encode, "a", "--slice", ":1", status=2).stderr
    add(whorl, "a/1.h5")
    messages = [whorl.run(*encode, "a", "--slice", ":1", ranks=2, status=2).stderr]
    (whorl.folder / "a/1.h5").unlink()
    messages += [whorl.run(*encode, "b/1.h5", *flag, status=2).stderr for flag in ([], ["--overwrite"])]
    for message in messages:
        assert "a/1.h5" in message
        assert "only copy" in message
        assert "--overwrite" not in message
    assert (whorl.folder / "arc/1.h5").read_bytes() == kept
    assert "skipped 1" in whorl.run(*encode, "a/0.h5", "b/1.h5").stderr
    assert outputs(whorl) == ["0.h5", "1.h5", "b/1.h5"]


def test_an_incomplete_folder_is_restored_and_then_fails(whorl, encode):
    names = ["0.h5", "1.h5", os.fsdecode(b"sub/\xe9.h5")]
    add(whorl, *(f"in/{name}" for name in names))
    command = [os.environ["WHORL"], *map(str, encode)]
    jobs = [subprocess.Popen([*command, f"in/{glob}"], cwd=whorl.folder) for glob in ("[0].h5", "[1].h5", "*/*.h5")]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    (whorl.folder / "arc/0.h5").unlink()
    (whorl.folder / "arc/1.h5").unlink()
    assert "2 archives that encode listed: arc/0.h5, arc/1.h5." in (
        whorl.run("decode", "arc", "--out", "out", ranks=2, status=2).stderr
    )
    assert names_in(whorl.folder / "out") == names[2:]
    assert "skipped 1" in whorl.run("decode", "arc/*", "--out", "out").stderr
    whorl.run(*encode, "in")
    whorl.run("decode", "arc", "--out", "out")
    assert names_in(whorl.folder / "out") == names
    assert "not a run" in whorl.run("decode", "arc/0.h5", "arc/1.h5", "--out", "out", status=2).stderr

    listed = whorl.folder / "arc" / LIST
    listed.write_text(listed.read_text().replace("0.h5", "1.h5"))
    assert f"{LIST} is damaged" in whorl.run("decode", "arc", "--out", "out", status=2).stderr
    listed.unlink()
    whorl.run("decode", "arc", "--out", "out")


def test_hidden_entries_that_are_not_listed_are_passed_over(whorl, encode):
    add(whorl, "in/1.h5", "arc/.ipynb_checkpoints/notes.h5")
    whorl.run(*encode, "in")
    (whorl.folder / "arc/.snapshot").mkdir()
    shutil.copy(whorl.folder / "arc/1.h5", whorl.folder / "arc/.snapshot")
    whorl.run("decode", "arc", "--out", "out")
    assert names_in(whorl.folder / "out") == ["1.h5"]
    (whorl.folder / "arc/1.h5").unlink()
    assert "arc/1.h5" in whorl.run("decode", "arc", "--out", "out", status=2).stderr


def test_plain_latents_say_that_they_are_lossy(whorl, runs):
    whorl.write("flow.h5", {"u": whorl.noise(8, 8, 8) * np.float32([1, 1, 1, 1, 1, 1, 1e-4, 1e-4])[:, None, None]})
    data = [runs(), "--data", "flow.h5", *U]
    expected = whorl.json("eval", *data)["channels"][0]
    log = whorl.run("encode", *data, "--out", "a.h5").stderr
    for phrase in ["no bound. --max-error", f"VRMSE is {expected['vrmse']:.3g}", "nearly constant in 2 samples"]:
        assert phrase in log
    (channel,) = whorl.json("encode", *data, "--out", "b.h5")["channels"]
    for key in ("vrmse", "max_error", "nearly_constant_error", "usual_std"):
        assert channel[key] == pytest.approx(expected[key], rel=1e-3)
    assert channel["nearly_constant"] == 2


def test_a_decimal_comma_is_refused(whorl, runs):
    whorl.write("flow.h5", {"u": whorl.noise(2, 8, 8), "v": whorl.noise(2, 8, 8)})
    words = ["encode", runs(2, 2), "--data", "flow.h5", "--fields", "u,v", "--axes", "tyx", "--out", "a.h5"]
    assert "decimal comma" in whorl.run(*words, "--max-error", "0,01", status=2).stderr


def test_the_model_is_stored_only_if_it_pays_for_its_bytes(whorl, trained_for_bytes):
    model_of_waves = Path(shutil.copy(trained_for_bytes / "model.safetensors", whorl.folder / "waves.safetensors"))
    for name, part in {"few/a.h5": waves(2, 20), **{f"many/{i}.h5": waves(3 + i, 1600) for i in range(8)}}.items():
        whorl.write(name, {"u": part[:, 0], "v": part[:, 1]})

    def encoded(data, out, *flags, **options):
        return whorl.json("encode", model_of_waves, "--data", data, "--max-error", 0.1, *flags, "--out", out, **options)

    def model_bytes(data, out, **options):
        return encoded(data, out, **options)["model_bytes"]

    assert encoded("few", "bare.h5", "--no-embed-model")["bytes"] < encoded("few", "whole.h5")["bytes"]
    assert model_bytes("few", "few.h5") == model_bytes("few", "arc/") == 0
    assert outputs(whorl) == ["a.h5"]
    assert model_bytes("many", "many.h5") > 0
    size = model_bytes("many", "shared/", ranks=2)
    (model,) = (whorl.folder / "shared").glob("*.safetensors")
    assert model.stat().st_size == size
    model.unlink()
    assert model_bytes("many", "shared/") == size
    model_of_waves.unlink()
    for archive in ("many.h5", "shared"):
        whorl.run("decode", archive, "--out", f"out-{archive}/")
        with whorl.file(f"out-{archive}/7.h5", "r") as after, whorl.file("many/7.h5", "r") as before:
            np.testing.assert_allclose(after["u"], before["u"], rtol=0, atol=0.1)

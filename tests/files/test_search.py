"""whorl tune."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

CASE = """
data = "flow.h5"
axes = "tyx"
layers = ["conv 4 silu", "conv out"]
steps = 36
device = "cpu"
threads = 1
[space]
"""
SPACE = "lr = { log-uniform = [1e-4, 1e-1] }\nwarmup = { uniform = [0, 3] }\nbatch = [2, 4]\n"
TUNE = ["tune", "case.toml", "--trials", "9", "--out"]


@pytest.fixture(autouse=True)
def case(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(20, 8, 8)})
    (whorl.folder / "case.toml").write_text(CASE + SPACE)


def search_state(whorl, folder="search"):
    return json.loads((whorl.folder / folder / "search.json").read_text())


@pytest.mark.parametrize("ranks", [1, 3])
def test_the_best_go_on_and_the_winner_can_be_trained_again(whorl, ranks):
    found = whorl.json(*TUNE, "search", ranks=ranks)
    ranking = found["ranking"]
    assert sorted(trial["trial"] for trial in ranking) == list(range(9))
    assert [rung["step"] for rung in ranking[0]["rungs"]] == [4, 12, 36]
    assert found["total_steps"] == sum(trial["rungs"][-1]["step"] for trial in ranking) < 9 * 36 / 2
    for rung in range(2):
        reached = [trial["rungs"] for trial in ranking if len(trial["rungs"]) > rung]
        reached.sort(key=lambda rungs, rung=rung: rungs[rung]["val_vrmse"])
        assert all(len(rungs) > rung + 1 for rungs in reached[: len(reached) // 3])
    values = [trial["values"] for trial in ranking]
    assert all(1e-4 <= one["lr"] <= 0.1 and one["warmup"] in range(4) for one in values)
    assert {one["batch"] for one in values} == {2, 4}
    assert "validation VRMSE" in "".join(ElementTree.parse(whorl.folder / "search/search.svg").getroot().itertext())

    # Promotion by checkpoint equals a straight run.
    whorl.run("train", "search/best.toml", "--no-report")
    winner = whorl.folder / f"search/trials/{ranking[0]['trial']:04}/model.safetensors"
    assert (whorl.folder / "search/best/model.safetensors").read_bytes() == winner.read_bytes()
    held_out = whorl.json("eval", "search/best", "--data", "flow.h5", "--slice", "18:")
    assert held_out["vrmse"] == pytest.approx(ranking[0]["rungs"][-1]["val_vrmse"], rel=1e-6)


def test_trials_that_diverge_or_run_out_of_memory_are_recorded(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(10, 256, 256)})
    huge = ["conv 4096 kernel=1 silu", "conv out kernel=1"] * 400
    space = f"lr = [0.01, 1e6]\nlayers = [{['conv 2', 'conv out']}, {huge}]"
    (whorl.folder / "case.toml").write_text(CASE.replace("layers", "# layers") + space)
    flags = ["--optimizer", "sgd", "--clip", 0, "--loss", "mse", "--steps", 9, "--batch", 9]
    ranking = whorl.json(*TUNE, "search", *flags)["ranking"]
    assert len(ranking[0]["rungs"]) == 3
    failures = [trial["failure"] for trial in ranking if "failure" in trial]
    assert any("diverged" in failure for failure in failures)
    assert any("memory" in failure for failure in failures)


def running_trials(whorl):
    folder = str(whorl.folder / "search/trials").encode()
    found = []
    for process in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [process] * (folder in process.read_bytes())
        except OSError:
            continue
    return found


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_search_that_is_ended_goes_on_to_the_same_result(whorl, ending):
    whorl.run(*TUNE, "straight")
    with subprocess.Popen([os.environ["WHORL"], *TUNE, "search"], cwd=whorl.folder, stderr=subprocess.DEVNULL) as job:
        while job.poll() is None and not (whorl.folder / "search/trials/0003/status.json").exists():
            time.sleep(0.001)
        job.send_signal(ending)
    assert job.returncode == (0 if ending == signal.SIGTERM else -ending)
    assert len(search_state(whorl)["ranking"]) < 9
    while running_trials(whorl):
        time.sleep(0.001)
    assert "Continuing" in whorl.run(*TUNE, "search").stderr
    assert search_state(whorl) == search_state(whorl, "straight")


def test_a_search_may_grow_but_not_change(whorl):
    whorl.run(*TUNE, "search", "--trials", 2)
    assert [len(trial["rungs"]) for trial in search_state(whorl)["ranking"]] == [3, 1]
    whorl.run(*TUNE, "search", "--trials", 3)
    assert "with --steps 36" in whorl.run(*TUNE, "search", "--steps", 50, status=2).stderr
    assert "more than --trials 1" in whorl.run(*TUNE, "search", "--trials", 1, status=2).stderr
    winner = "search/trials/0000/model.safetensors"
    assert "would replace" in whorl.run(*TUNE, "search", "--init", winner, "--overwrite", status=2).stderr
    assert "holds a search" in whorl.run("train", "search/best.toml", "--out", "search", status=2).stderr
    assert len(search_state(whorl)["ranking"]) == 3
    assert whorl.json(*TUNE, "search", "--trials", 2, "--rungs", 1, "--overwrite")["total_steps"] == 72


def test_all_trials_hold_out_what_the_longest_window_needs(whorl):
    (whorl.folder / "case.toml").write_text(CASE + "history = [1, 4]")
    whorl.run(*TUNE, "search", "--task", "next-step", "--rungs", 1)
    configs = [path.read_text() for path in whorl.folder.glob("search/trials/*/config.toml")]
    assert any("history = 1" in config for config in configs)
    assert all("validation = 0.3" in config for config in configs)


@pytest.mark.parametrize(
    ("space", "phrase"),
    [
        ("", "settings to search"),
        ("lrr = [1]", "The nearest is lr"),
        ("lr = 0.1", "must be a list of choices"),
        ("lr = { log-uniform = [0, 1] }", "needs positive ends"),
        ("lr = { uniform = [2, 1] }", "lower end first"),
        ("batch = { uniform = [1.5, 4] }", "must be a whole number"),
        ("loss = ['mse', 'l7']", "not 'l7'"),
        ("steps = [1, 2]", "same for all trials"),
        ("layers = [['conv out']]", "also fixed"),
        ("history = [1, 2]", "is for --task next-step"),
    ],
)
def test_a_bad_space_is_refused_before_any_trial(whorl, space, phrase):
    (whorl.folder / "case.toml").write_text(CASE + space)
    assert phrase in whorl.run(*TUNE, "search", status=2).stderr
    assert not (whorl.folder / "search").exists()

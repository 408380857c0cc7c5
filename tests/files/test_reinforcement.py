"""`whorl rl` with solvers that misbehave, and with trainers that are killed."""

import contextlib
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).resolve().parent
EXAMPLE = HERE.parents[1] / "apps/examples/closure"
CASE = """
starts = ["a b.state", "$(c).state"]
held-out = "held.state"
reference = "reference.csv"
convention = "flexi"
kmax = 2
elements = 2
points = 4
iterations = 2
episodes = 2
epochs = 1
environments = 2
constants = ["none"]
device = "cpu"
out = "run"
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Case:
    def __init__(self, whorl):
        self.whorl, self.folder = whorl, whorl.folder
        for name in ["a b.state", "$(c).state", "held.state"]:
            (self.folder / name).write_text(name)
        (self.folder / "reference.csv").write_text("k,E\n1,2\n2,1\n")
        (self.folder / "case.toml").write_text(CASE)

    def words(self, habit="", *flags, launcher=""):
        python = f"'{sys.executable}' -B" + " -S" * (habit != "smartredis")
        command = f"{launcher} {python} '{HERE / 'toy_solver.py'}' {{start}} {{tag}} {habit}"
        return ["rl", "case.toml", "--command", command, *map(str, flags)]

    def run(self, *words, launcher=""):
        summary = self.whorl.json(*self.words(*words, launcher=launcher))
        assert not self.processes()
        return summary

    @contextlib.contextmanager
    def running(self, *words, launcher=""):
        command = [os.environ["WHORL"], *self.words(*words, launcher=launcher)]
        with subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL) as trainer:
            try:
                yield trainer
            finally:
                trainer.kill()

    def lines(self, name):
        text = (self.folder / name).read_text() if (self.folder / name).exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]

    def logged(self, key):
        return [line[key] for line in self.lines("run/metrics.jsonl") if key in line]

    def iterations(self):
        return [line for line in self.lines("run/metrics.jsonl") if "return" in line]

    def processes(self):
        """All that work in this folder."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").readlink() == self.folder:
                    found.append(process.name)
        return found


@pytest.fixture
def case(whorl):
    return Case(whorl)


def test_a_policy_is_learned_judged_and_reported(case):
    flags = ["--iterations", 8, "--peers", 2, "--sigma", 0.05, "--lr", 3e-3, "--epochs", 2, "--discount", 0]
    summary = case.run("", *flags, "--constants", 0, 0.15, 0.3)
    assert (summary["best_constant"], summary["failures"]) == (0.15, 0)
    assert summary["best_constant_return"] == pytest.approx(3)
    assert summary["held_out_return"] > summary["untrained_return"] + 0.3
    no_model = next(line for line in case.lines("run/metrics.jsonl") if line.get("constant") == 0)
    assert no_model["held_out_return"] == pytest.approx(3 * (2 * math.exp(-(0.45**2) / 0.4) - 1))
    assert no_model["spectrum"] == pytest.approx([1.1, 0.55])

    started = {(line["tag"][:4], Path(line["start"]).name) for line in case.lines("episodes.jsonl")}
    assert started == {("trai", "a b.state"), ("trai", "$(c).state"), ("eval", "held.state")}
    report = (case.folder / "run/report.html").read_text()
    for curve in ["held out, greedy", "reference", "learned policy", "best constant, 0.15", "no model"]:
        assert f">{curve}</text>" in report
    case.whorl.run("report", "run")
    assert (case.folder / "run/report.html").read_text() == report


@pytest.mark.parametrize(
    ("habit", "cause"),
    [
        ("crash", 'exited with status 1, and last said: "The mesh has folded."'),
        ("hang-deaf", "sent no step_type for 3 s"),
        ("nan", "state holds NaN"),
        ("wild", "values that have blown up"),
        ("inf", "Ekin holds NaN"),
        ("shape", "FLOAT (2, 4, 4, 4, 3), but --points and --elements call for (3, 4, 4, 4, 2)"),
    ],
)
def test_a_solver_that_misbehaves_is_ended_logged_and_replaced(case, habit, cause):
    summary = case.run(habit, *["--timeout", 3] * (habit == "hang-deaf"))
    assert (summary["iterations"], summary["failures"]) == (2, 1)
    assert cause in case.logged("failure")[0]
    assert len(list(case.folder.glob("run/solvers/failed-train*.log"))) == 1
    assert sum(line["tag"].startswith("train") for line in case.lines("episodes.jsonl")) == 2 * 2 + 1
    for line in case.iterations():  # nothing of the failed episode has entered its return
        reward = 2 * math.exp(-((3 * (line["mean_cs"] - 0.15)) ** 2) / 0.4) - 1
        assert line["return"] == pytest.approx(3 * reward, abs=0.05)


def test_leftover_keys_are_removed_and_no_tag_comes_again(case):
    case.run("crash", "--environments", 1)
    case.run("crash", "--environments", 1, "--overwrite")
    assert set((case.folder / "leftovers").read_text().split()) == {str(b":0\r\n")}
    tags = [line["tag"] for line in case.lines("episodes.jsonl")]
    assert len(set(tags)) == len(tags) == 7 + 6


def test_a_slow_solver_does_not_hold_back_the_others(case):
    """It stands still in mid-episode until two iterations are done."""
    summary = case.run("dawdle", "--iterations", 3)
    assert (summary["iterations"], summary["failures"]) == (3, 0)


def test_killing_a_solver_loses_only_its_episode(case):
    with case.running("hang") as trainer:
        wait_until(lambda: case.lines("hanging"))
        os.kill(case.lines("hanging")[0], signal.SIGKILL)
        assert trainer.wait(120) == 0
    assert [line["iteration"] for line in case.iterations()] == [1, 2]
    assert ["ended by a signal (Killed)" in failure for failure in case.logged("failure")] == [True]
    assert not case.processes()


@pytest.mark.parametrize(("ending", "through_mpirun"), [("SIGKILL", False), ("SIGKILL", True), ("SIGTERM", False)])
def test_a_trainer_that_is_ended_leaves_no_process_and_keeps_its_iterations(case, ending, through_mpirun):
    launcher = f"'{os.environ['MPIEXEC']}' -n 1" * through_mpirun
    flags = ["--iterations", 3, "--episodes", 1]
    with case.running("hang", *flags, launcher=launcher) as trainer:
        wait_until(lambda: case.lines("hanging") and list(case.folder.glob("run/checkpoint-*2.safetensors")))
        assert len(case.processes()) >= 4 + through_mpirun
        trainer.send_signal(signal.Signals[ending])
        assert trainer.wait(120) == (0 if ending == "SIGTERM" else -signal.SIGKILL)
    wait_until(lambda: not case.processes())
    before = case.iterations()
    with (case.folder / "run/metrics.jsonl").open("a") as metrics:
        metrics.write('{"iteration":3,"ret')

    assert case.run("", *flags, launcher=launcher)["failures"] == 0
    assert case.iterations()[:2] == before
    assert [line["iteration"] for line in case.iterations()] == [1, 2, 3]


def test_a_launcher_within_a_script_gets_time_to_end_its_ranks(case):
    with case.running("hang-tidy", launcher="""sh -c '"$@"; true' sh""") as trainer:
        wait_until(lambda: case.lines("hanging"))
        trainer.kill()
    wait_until(lambda: not case.processes())
    assert case.lines("tidied") == [1]


def test_a_solver_that_lingers_after_its_last_step_is_ended_with_a_warning(case):
    assert "still running 3 s after its last step" in case.whorl.run(*case.words("linger", "--timeout", 3)).stderr
    assert not case.logged("failure")


def test_solvers_get_all_cores_where_openmp_binds_the_trainer(case, monkeypatch):
    monkeypatch.setenv("OMP_PROC_BIND", "true")
    case.run("", "--iterations", 1)
    assert {line["cores"] for line in case.lines("episodes.jsonl")} == {len(os.sched_getaffinity(0))}


def test_a_trainer_under_mpirun_can_start_solvers_with_it(case):
    mpirun = [os.environ["MPIEXEC"], "-n", "1"]
    words = case.words("", "--iterations", 0, launcher=" ".join(mpirun))
    assert case.whorl.json(*words, before=mpirun)["failures"] == 0


def test_a_batch_script_starts_one_trainer_pauses_it_and_queues_itself_again(case):
    case.whorl.run("job", "--nodes", 4, "--out", "job.sh", "--", *case.words("hang"))
    script = (case.folder / "job.sh").read_text()
    assert "#SBATCH --signal=B:USR1@120" in script
    assert "srun" not in script
    scontrol = 'scontrol() { echo "$@" >queued; }\n'
    with subprocess.Popen(["bash", "-c", scontrol + script], env={**os.environ, "SLURM_JOB_ID": "7"}) as shell:
        wait_until(lambda: case.lines("hanging"))
        shell.send_signal(signal.SIGUSR1)
        assert shell.wait(120) == 0
    assert (case.folder / "queued").read_text() == "requeue 7\n"


def test_a_run_goes_on_with_its_weights_and_refuses_another_problem(case):
    case.run("", "--lr", 0.01)
    model = (case.folder / "run/model.safetensors").read_bytes()
    assert case.whorl.json("rl", "run/config.toml", "--iterations", 3, "--lr", 0)["iterations"] == 3
    assert (case.folder / "run/model.safetensors").read_bytes() == model
    assert "another --alpha" in case.whorl.run(*case.words("", "--iterations", 3, "--alpha", 1), status=2).stderr
    assert "the actor of whorl rl" in case.whorl.run("eval", "run", "--data", "any.h5", status=2).stderr
    assert "already taken 3" in case.whorl.run(*case.words(), status=2).stderr


def test_a_run_that_never_began_can_be_mended(case):
    missing = case.whorl.run("rl", "case.toml", "--command", "no-such-solver {start} {tag}", status=1).stderr
    assert "Cannot run no-such-solver" in missing
    assert "call for (3, 4, 4, 4, 3)" in case.whorl.run(*case.words("", "--elements", 3), status=1).stderr
    assert case.run()["failures"] == 0


def test_an_environment_written_with_smartredis(case):
    pytest.importorskip("smartredis", reason="its wheels are for x86-64, up to Python 3.11")
    summary = case.run("smartredis", "--iterations", 1, "--episodes", 1, "--constants", 0.15)
    assert (summary["iterations"], summary["failures"]) == (1, 0)
    assert summary["best_constant_return"] == pytest.approx(3)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--points", 5], "must be even"),
        (["--peers", 3], "multiple of --peers"),
        (["--held-out", "a b.state"], "not held out"),
        (["--held-out", "link.state"], "not held out"),
        (["--starts", "none.h5"], "does not exist"),
        (["--kmax", 3], "no line for k = 3"),
        (["--constants", 0.7], "Each of --constants"),
    ],
)
def test_bad_settings_are_refused_before_anything_starts(case, flags, cause):
    (case.folder / "link.state").symlink_to("a b.state")
    assert cause in case.whorl.run(*case.words("", *flags), status=2).stderr
    assert not (case.folder / "run").exists()


def test_the_shipped_case_runs_and_takes_other_start_states(whorl):
    shutil.copytree(EXAMPLE, whorl.folder / "case")
    (whorl.folder / "case/les.toml").write_text((EXAMPLE / "les.toml").read_text().replace("= 50", "= 2"))
    flags = ["rl", "case/case.toml", "--device", "cpu", "--constants", 0.17]
    shipped = whorl.json(*flags, "--iterations", 1)
    assert (shipped["iterations"], shipped["failures"]) == (1, 0)

    with whorl.file("case/states.h5", "r") as file:
        whorl.write("own.h5", {name: file[name][4].astype("f8") for name in "uvw"})
        whorl.write("turned.h5", {name: np.swapaxes(file[name][4], 0, 2) for name in "uvw"})
    own = whorl.json(*flags, "--iterations", 0, "--held-out", "own.h5", "--out", "own")
    assert own["best_constant_return"] == pytest.approx(shipped["best_constant_return"])
    turned = whorl.run(*flags, "--iterations", 0, "--held-out", "turned.h5", "--out", "turned", status=1)
    assert "has a divergence" in turned.stderr


def test_several_held_out_states_give_the_mean_of_their_returns(whorl):
    shutil.copytree(EXAMPLE, whorl.folder / "case")
    with whorl.file("case/changing-held-out.h5", "r") as file:
        whorl.write("two.h5", {name: file[name][:2] for name in "uvw"})
    flags = ["rl", "case/changing.toml", "--device", "cpu", "--constants", 0.1, "--iterations", 0, "--overwrite"]
    both, *each = (whorl.json(*flags, "--held-out", name) for name in ["two.h5", "two.h5:0", "two.h5:1"])
    for key in ["held_out_return", "best_constant_return"]:
        assert each[0][key] != each[1][key]
        assert both[key] == pytest.approx((each[0][key] + each[1][key]) / 2)


def test_a_start_state_may_be_touched_but_not_changed(case):
    state = case.folder / "a b.state"
    state.write_bytes(bytes(5 << 20))
    with case.running("", "--iterations", 100_000) as trainer:
        wait_until(lambda: case.logged("return"))
        state.touch()
        taken = len(case.logged("return"))
        wait_until(lambda: len(case.logged("return")) > taken + 1)
        with state.open("r+b") as file:
            file.seek(-1, os.SEEK_END)
            file.write(b"x")
        assert trainer.wait(120) == 2
    assert "another --starts" in case.whorl.run(*case.words("", "--iterations", 100_000), status=2).stderr

"""`whorl serve` under clients that others wrote, and `whorl train --online` under live solvers."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest

PATIENT = 120
PLANES = ["--online", "--axes", "cyx", "--fields", "u,v", "--ratio", 4, "--threads", 1, "--out", "run"]


def wait_until(condition):
    deadline = time.monotonic() + PATIENT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


class Background:
    def __init__(self, command, folder, log):
        self.log_file = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(
                list(map(str, command)), cwd=folder, stdout=subprocess.PIPE, stderr=errors, text=True
            )

    def address(self):
        line = self.process.stdout.readline().strip()
        assert line, self.log()
        return line

    def log(self):
        return self.log_file.read_text()

    def says(self, phrase):
        wait_until(lambda: phrase in self.log() or self.process.poll() is not None)
        assert phrase in self.log()

    def ends(self, status=0, after=None):
        if after:
            self.process.send_signal(after)
        assert self.process.wait(PATIENT) == status, self.log()
        return self.log()


@pytest.fixture
def start(tmp_path):
    started = []

    def start_one(*words, program="WHORL", ranks=1):
        launcher = [os.environ["MPIEXEC"], "-n", ranks] * (ranks > 1)
        log = tmp_path / f"{len(started)}.log"
        started.append(Background([*launcher, os.environ[program], *words], tmp_path, log))
        return started[-1]

    yield start_one
    for one in started:
        one.process.terminate()
        one.process.send_signal(signal.SIGCONT)
        one.process.communicate(timeout=PATIENT)


@pytest.fixture
def smartredis(monkeypatch):
    """Makes a client of an address."""
    module = pytest.importorskip("smartredis", reason="its wheels are for x86-64, up to Python 3.11")
    monkeypatch.setenv("SR_DB_TYPE", "Standalone")

    def connect(address):
        monkeypatch.setenv("SSDB", address)
        return module.Client(None, "test")

    return connect


class Solver:
    """Sends travelling waves, or whatever it is given."""

    def __init__(self, address):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(address.removeprefix("unix://"))
        self.replies = self.socket.makefile("rb")
        self.sent = 0

    def send(self, values):
        words = ["AI.TENSORSET", f"field{self.sent}", "DOUBLE", *values.shape, "BLOB"]
        parts = [*(str(word).encode() for word in words), values.astype("f8").tobytes()]
        self.socket.sendall(b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(p), p) for p in parts))
        assert self.replies.readline() == b"+OK\r\n"
        self.sent += 1

    def send_waves(self, count, mean=5):
        for _ in range(count):
            self.send(waves(self.sent, mean))
        return self

    def close(self):
        self.replies.close()
        self.socket.close()


def waves(time, mean=5):
    phase = np.arange(16) * np.pi / 8 + np.arange(12)[:, None] * np.pi / 6 + 0.7 * time
    return np.stack([mean + 2 * np.sin(phase), np.cos(phase)])


def status_of(whorl):
    return json.loads((whorl.folder / "run/status.json").read_text())


def logged(whorl, key):
    lines = map(json.loads, (whorl.folder / "run/metrics.jsonl").read_text().splitlines())
    return [line[key] for line in lines if key in line]


def counts(log):
    """Came, lost, refused and drawn."""
    return [int(number) for number in re.findall(r"\d+", re.search(r"Stream: +\d.*", log)[0])]


@pytest.mark.parametrize("listen", [[], ["--listen", "0"]])
def test_smartredis_works_unchanged(whorl, start, smartredis, listen):
    server = start("serve", "--max-tensor", 4, *listen)
    client = smartredis(server.address())
    for dtype in ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2"]:
        values = (abs(whorl.noise(3, 4, 5)) * 20).astype(dtype)
        client.put_tensor(dtype, values)
        assert client.poll_tensor(dtype, 10, 3)
        np.testing.assert_array_equal(client.get_tensor(dtype), values, strict=True)
        client.delete_tensor(dtype)
        assert not client.tensor_exists(dtype)
    with pytest.raises(Exception, match=r"TENSORSET|max-tensor"):
        client.put_tensor("large", whorl.noise(1 + 2**20))
    field = whorl.noise(3, 64, 64, 64)
    client.put_tensor("field", field)
    np.testing.assert_array_equal(client.get_tensor("field"), field)
    log = server.ends(after=signal.SIGTERM)
    assert "1 tensor left" in log
    assert ("no authentication" in log) == bool(listen)


@pytest.mark.parametrize("listen", [[], ["--listen", "0"]])
def test_a_tensor_that_smartredis_repeats_is_one_sample(start, smartredis, listen):
    trainer = start("train", *PLANES, "--first-samples", 3, "--steps", 2, "--no-report", *listen)
    client = smartredis(trainer.address())
    client.put_tensor("a", waves(0))
    trainer.process.send_signal(signal.SIGSTOP)
    wake = subprocess.Popen(["sh", "-c", f"sleep 0.7; kill -CONT {trainer.process.pid}"])
    client.put_tensor("b", waves(1))
    wake.wait()
    time.sleep(1)  # in which a third would start the run
    assert re.search("with [12] of the first 3", trainer.ends(1, after=signal.SIGTERM))


@pytest.mark.skipif(not shutil.which("redis-cli"), reason="no redis-cli")
def test_redis_cli_works(start):
    path = start("serve").address().removeprefix("unix://")

    def cli(*words, given=b""):
        command = ["redis-cli", "-s", path, *words]
        return subprocess.run(command, input=given, capture_output=True, timeout=PATIENT, check=False).stdout

    assert cli("ping") == b"PONG\n"
    for _ in range(2):
        assert cli("-x", "AI.TENSORSET", "a", "FLOAT", "1", "2", "BLOB", given=b"1234\x00678") == b"OK\n"
        assert cli("AI.TENSORGET", "a", "META", "BLOB") == b"dtype\nFLOAT\nshape\n1\n2\nblob\n1234\x00678\n"
        assert cli(given=b"EXISTS a\nDEL a\nEXISTS a\n") == b"1\n1\n0\n"
    assert b"unknown command 'FLUSHALL'" in cli("FLUSHALL")


def test_sockets_in_deep_folders_and_of_killed_stores(whorl, start, monkeypatch):
    deep = whorl.folder / ("d" * 110)
    deep.mkdir()
    monkeypatch.setenv("TMPDIR", str(deep))
    Solver(start("serve").address()).send_waves(1).close()
    with tempfile.TemporaryDirectory(prefix="pbs.7[3].", dir="/tmp") as of_a_job_array:
        monkeypatch.setenv("TMPDIR", of_a_job_array)
        assert re.fullmatch(r"[\w.:/-]+", start("serve").address()), "SmartRedis refuses any other character"

    killed = start("serve", "--listen", "unix://s")
    killed.address()
    killed.ends(-signal.SIGKILL, after=signal.SIGKILL)
    assert (whorl.folder / "s").is_socket()
    successor = start("serve", "--listen", "unix://s")
    successor.address()
    successor.ends(after=signal.SIGINT)
    assert not (whorl.folder / "s").exists()


def test_a_cae_learns_from_two_live_solvers_and_then_works_on_files(whorl, start):
    flow = ["--size", 16, "--spin-up", 1, "--interval", 0.1, "--threads", 1]
    trainer = start(
        *["train", "--online", "--fields", "u,v,w", "--periodic", "xyz", "--ratio", 8, "--steps", 60],
        *["--first-samples", 60, "--batch", 2, "--threads", 1, "--out", "run"],
    )
    address = trainer.address()
    solvers = [start(*flow, "--snapshots", 30, "--seed", n, "--stream", address, program="WHORL_LES") for n in (1, 2)]
    assert all("Sent 30 snapshots" in solver.ends() for solver in solvers)
    assert counts(trainer.ends())[:3] == [60, 0, 0]
    assert not list(whorl.folder.rglob("*.h5"))
    assert not Path(address.removeprefix("unix://")).parent.exists()
    assert logged(whorl, "val_loss")[-1] < logged(whorl, "val_loss")[0]
    assert "early in the stream" in (whorl.folder / "run/report.html").read_text()

    start(*flow, "--snapshots", 3, "--seed", 3, "--out", "other.h5", program="WHORL_LES").ends()
    assert whorl.json("eval", "run", "--data", "other.h5")["vrmse"] < 0.5
    whorl.run("encode", "run", "--data", "other.h5", "--out", "latent.h5")
    whorl.run("decode", "run", "latent.h5", "--out", "restored.h5")
    assert "held-out" in whorl.run("report", "run", "--data", "other.h5").stderr
    assert "Give --data" in whorl.run("report", "run", status=2).stderr


def test_a_stream_holds_what_the_file_does(whorl, start, smartredis):
    address = start("serve").address()
    flags = ["--size", 8, "--spin-up", 0, "--snapshots", 2, "--out", "flow.h5", "--stream", address, "--tag", "a_"]
    start(*flags, program="WHORL_LES").ends()
    with whorl.file("flow.h5", "r") as file:
        expected = np.stack([file[name][1] for name in "uvw"])
    np.testing.assert_array_equal(smartredis(address).get_tensor("a_snapshot1"), expected, strict=True)


def test_a_solver_outlasts_a_store_that_is_late_full_or_gone(start):
    flow = ["--size", 8, "--spin-up", 0, "--interval", 0.01, "--threads", 1, "--stream", "unix://s"]
    assert "no store at unix://s" in start(*flow, "--patience", 0.1, program="WHORL_LES").ends(1)
    solver = start(*flow, "--snapshots", 20, program="WHORL_LES")
    server = start("serve", "--listen", "unix://s", "--max-memory", 0.02)
    assert re.search(r"are full.*Sent 3 snapshots.* 17 more were left out", solver.ends(), re.DOTALL)
    server.ends(after=signal.SIGTERM)

    server = start("serve", "--listen", "unix://s", "--max-memory", 0.02)
    server.address()
    solver = start(*flow, "--snapshots", 10**8, "--patience", 2, program="WHORL_LES")
    solver.says("are full")
    server.ends(after=signal.SIGTERM)
    assert "has been away" in solver.ends()


@pytest.mark.parametrize("held_back", [False, True])
def test_a_slow_trainer_stalls_a_solver_only_on_request(start, held_back):
    trainer = start(
        *["train", "--online", "--model", "unet", "--width", 64, "--reservoir", 0.02, "--batch", 1, "--threads", 1],
        *["--steps", 10**8, "--validation", 0, "--out", "run", *["--back-pressure"] * held_back],
    )
    flow = ["--size", 8, "--spin-up", 0, "--interval", 0.001, "--snapshots", 40, "--threads", 1]
    log = start(*flow, "--stream", trainer.address(), program="WHORL_LES").ends()
    assert "Sent 40 snapshots" in log
    assert ("held the run back" in log) == held_back
    trainer.says("step 1 ")
    lost = counts(trainer.ends(after=signal.SIGTERM))[1]
    assert (lost == 0) == held_back


def test_a_solver_runs_on_past_a_store_that_is_suspended(whorl, start):
    server = start("serve", "--listen", "unix://s", "--max-memory", 0.02)
    server.address()
    flow = ["--size", 24, "--out-size", 8, "--spin-up", 0, "--interval", 0.01, "--threads", 1, "--stream", "unix://s"]
    solver = start(*flow, "--snapshots", 400, "--patience", 1000, "--out", "flow.h5", program="WHORL_LES")
    solver.says("are full")
    server.process.send_signal(signal.SIGSTOP)
    solver.says("Wrote 400 snapshots")
    assert "397 more were left out" in solver.ends(after=signal.SIGINT)


def test_a_solver_stops_at_a_store_that_can_never_take_its_snapshots(start):
    address = start("serve", "--max-tensor", 0.01).address()
    flow = ["--size", 16, "--spin-up", 0, "--snapshots", 10**8, "--threads", 1]
    assert "--max-tensor" in start(*flow, "--stream", address, program="WHORL_LES").ends(1)


def test_a_fortran_array_trains_the_model_that_its_c_twin_does(whorl, start):
    models = []
    for axes, order in [("cyx", (0, 1, 2)), ("xyc", (2, 1, 0))]:
        flags = ["--axes", axes, "--periodic", "x", "--steps", 2, "--first-samples", 1, "--no-report", "--overwrite"]
        trainer = start("train", *PLANES, *flags)
        Solver(trainer.address()).send(waves(0).transpose(order))
        assert "of 12 x 16" in trainer.ends()
        models.append((whorl.folder / "run/model.safetensors").read_bytes())
    assert models[0] == models[1]

    whorl.write("turned.h5", dict(zip("uv", waves(0).transpose(0, 2, 1))))
    refusal = whorl.run("eval", "run", "--data", "turned.h5", "--axes", "xy", status=2).stderr
    assert "read as xy, but the model sees them as yx" in refusal


@pytest.mark.parametrize("spread", [[], ["--split-domain", 2]])
def test_ranks_train_as_one_does(whorl, start, spread):
    losses = []
    for ranks, flags in [(1, []), (2, spread)]:
        trainer = start("train", *PLANES, "--steps", 8, "--batch", 3, "--no-report", "--overwrite", *flags, ranks=ranks)
        Solver(trainer.address()).send_waves(20).close()
        trainer.ends()
        losses.append(logged(whorl, "loss") + logged(whorl, "val_loss"))
    np.testing.assert_allclose(losses[1], losses[0], rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("ranks", [1, 2])
def test_reuse_paces_the_trainer_and_bad_tensors_are_left_out(whorl, start, ranks):
    flags = ["--first-samples", 4, "--reuse", 2, "--batch", 2, "--steps", 9, "--no-report"]
    trainer = start("train", *PLANES, *flags, ranks=ranks)
    solver = Solver(trainer.address()).send_waves(4)
    trainer.says("step 1 ")
    for bad, cause in [
        (waves(0) * np.nan, "holds NaN"),
        (waves(0) * 1e300, "more than float32"),
        (waves(0) * 1e9, "blown up"),
        (waves(0)[:, 1:], "but the first was"),
        (waves(0)[:1], "--fields names 2"),
        (waves(0)[0], "--axes cyx names 3"),
    ]:
        solver.send(bad)
        trainer.says(cause)
    assert len(logged(whorl, "loss")) <= 4
    solver.send_waves(6)
    assert counts(trainer.ends()) == [10, 0, 6, 20]
    assert np.isfinite(logged(whorl, "loss")).all()
    solver.close()


def test_a_run_says_why_it_waits_after_its_solver_has_ended(start):
    flags = ["--first-samples", 4, "--batch", 2, "--steps", 20, "--reuse", 2, "--patience", 2, "--no-report"]
    trainer = start("train", *PLANES, *flags)
    Solver(trainer.address()).send_waves(6).close()
    assert trainer.ends().count("Training waits up to 2 s") == 1


def test_a_run_pauses_while_it_waits_and_goes_on_with_other_solvers(whorl, start):
    flags = [*PLANES, "--first-samples", 10, "--batch", 3, "--steps", 40, "--no-report"]
    trainer = start("train", *flags, "--reuse", 2)
    solver = Solver(trainer.address()).send_waves(10)
    trainer.says("step 1 ")
    trainer.ends(after=signal.SIGUSR1)
    solver.close()
    paused = status_of(whorl)
    assert (paused["status"], paused["cause"]) == ("paused", "SIGUSR1")

    def normalization():
        return re.search(rb"offset[^\]]*\]", (whorl.folder / "run/model.safetensors").read_bytes())[0]

    before = normalization()
    assert float(re.search(rb"[\d.]+", before)[0]) == pytest.approx(5)
    trainer = start("train", *flags, "--first-samples", 2)
    solver = Solver(trainer.address())
    for _ in range(2):
        solver.send(waves(0)[:, :8])
    assert "on other data" in trainer.ends(2)

    # This solver ends early, and its samples have another mean.
    trainer = start("train", "run/config.toml", "--patience", 3, "--no-report")
    Solver(trainer.address()).send_waves(3, mean=6).close()
    log = trainer.ends()
    assert "No solver has been connected" in log
    assert f"Continuing from step {paused['step']}" in log
    assert len(logged(whorl, "loss")) == 40
    assert normalization() == before
    assert "no steps left" in whorl.run("train", *flags).stderr
    # None of these waits for a solver.
    assert "--ratio 4, not 8" in whorl.run("train", *flags, "--ratio", 8, status=2).stderr
    assert "--seed 0, not 1" in whorl.run("train", *flags, "--steps", 50, "--seed", 1, status=2).stderr
    for change in [["--lr", 0.1], ["--steps", 5]]:
        assert "would change nothing" in whorl.run("train", *flags, *change, status=2).stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_continued_run_keeps_its_validation_samples_and_never_trains_on_them(whorl, start, ranks):
    flags = [*PLANES, "--first-samples", 10, "--batch", 2, "--no-report"]
    kept = whorl.folder / "run/validation.safetensors"

    def train(steps, times, *more):
        trainer = start("train", *flags, "--steps", steps, *more, ranks=ranks)
        solver = Solver(trainer.address())
        for moment in times:
            solver.send(waves(moment))
        solver.close()
        return trainer.ends()

    train(3, range(10))
    before = kept.read_bytes()
    assert before.endswith(waves(9).astype("f4").tobytes())
    (whorl.folder / "run/marks.json").unlink()  # so that it tells what the next call trains on
    # The solver starts again. Its last sample is one that the run has trained on, and its first is the held-out one.
    assert "and 1 for validation" in train(6, [9, *range(10, 19), 0])
    assert kept.read_bytes() == before
    whorl.write("held.h5", dict(zip("uv", waves(9))))
    whorl.write("trained.h5", dict(zip("uv", waves(0))))
    for name, is_held_out in [("held.h5", True), ("trained.h5", False)]:
        whorl.run("report", "run", "--data", name, "--axes", "yx")
        assert ("may not be held out" not in (whorl.folder / "run/report.html").read_text()) == is_held_out

    assert "1 sample of 12 x 16 with 2 channels (u, v), and 1 for validation" in train(7, [20], "--first-samples", 1)
    assert kept.read_bytes() == before

    kept.unlink()
    assert "none are held out" in train(8, range(10))


def test_masks_defiltering_and_files_for_validation(whorl, start):
    held = np.stack([waves(t) for t in range(10, 13)])
    whorl.write("held.h5", {"u": held[:, 0], "v": held[:, 1]})
    with whorl.file("held.h5", "a") as file:
        file["u"].attrs["axes"] = file["v"].attrs["axes"] = "tyx"
    flags = ["--online", "--axes", "yxcn", "--fields", "u,v", "--steps", 3, "--first-samples", 4, "--out", "run"]
    for more, hole in [(["--mask-invalid"], np.nan), (["--task", "defilter"], 0)]:
        trainer = start("train", *flags, "--val-data", "held.h5", "--overwrite", *more)
        four = np.stack([waves(t) for t in range(4)]).transpose(2, 3, 1, 0).copy()
        four[0, 0] = hole
        Solver(trainer.address()).send(four)
        assert "4 samples of 12 x 16 with 2 channels (u, v), and 3 for validation" in trainer.ends()
        assert "did not read" in (whorl.folder / "run/report.html").read_text()


def test_a_run_without_samples_says_why(whorl, start):
    assert "No sample came" in whorl.run("train", *PLANES, "--patience", 0.1, status=1).stderr
    for flags, cause in [
        (["--axes", "czyx"], "No tensor that came could be used"),
        (["--keys", "state*"], "matches --keys state*"),
        (["--reservoir", 0.001], "Raise --reservoir"),
    ]:
        trainer = start("train", *PLANES, "--patience", 2, *flags)
        Solver(trainer.address()).send_waves(1).close()
        assert cause in trainer.ends(2)
    assert not (whorl.folder / "run").exists()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--online", "--data", "a.h5"], "exclude each other"),
        (["--data", "a.h5", "--reuse", 2], "--reuse is for --online"),
        (["--online", "--epochs", 2], "no epochs"),
        (["--online", "--task", "next-step"], "single samples"),
        (["--online", "--slice", "::2"], "--slice is for files"),
        (["--online", "--axes", "cq"], "has a letter other than"),
        (["--online", "--reservoir", 10**7], "is free"),
        (["--online", "--periodic", "q"], "space axes, zyx"),
        (["--online", "--val-data", "none.h5"], "none.h5"),
        (["--online", "--init", "none.safetensors"], "none.safetensors"),
        (["--online", "--out", "/dev/null/run"], "Cannot make the folder"),
    ],
)
def test_flags_that_do_not_go_together_are_refused_at_once(whorl, flags, cause):
    assert cause in whorl.run("train", "--out", "run", *flags, status=2).stderr

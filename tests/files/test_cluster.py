"""Runs that are paused, killed, damaged and spread over ranks."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

TRAIN = ["train", "--data", "flow.h5", "--axes", "tyx", "--device", "cpu", "--threads", "1", "--batch", "4"]
ENDLESS = [*TRAIN, "--steps", "100000000", "--out", "run"]


@pytest.fixture(autouse=True)
def flow(whorl):
    whorl.write("flow.h5", {"u": whorl.noise(20, 16, 20), "v": whorl.noise(20, 16, 20)})


def metrics(whorl, run):
    lines = [json.loads(line) for line in (whorl.folder / run / "metrics.jsonl").read_text().splitlines()]
    return [{key: value for key, value in line.items() if key != "seconds"} for line in lines]


def status(whorl):
    return json.loads((whorl.folder / "run/status.json").read_text())


def checkpoints(whorl):
    return sorted((whorl.folder / "run").glob("checkpoint-*.safetensors"))


def assert_same_runs(whorl):
    for name in ["model.safetensors", "best.safetensors"]:
        assert (whorl.folder / "run" / name).read_bytes() == (whorl.folder / "straight" / name).read_bytes()
    assert metrics(whorl, "run") == metrics(whorl, "straight")


@contextlib.contextmanager
def started(whorl, *words, ranks=1):
    """A job that has logged a step, and its ranks' process ids."""
    log = whorl.folder / "run/metrics.jsonl"
    logged = log.stat().st_size if log.exists() else 0
    launcher = [os.environ["MPIEXEC"], "-n", str(ranks)] * (ranks > 1)
    noting = ["sh", "-c", 'echo $$ >pid${OMPI_COMM_WORLD_RANK:-0}; exec "$@"', "sh"]
    command = [*launcher, *noting, os.environ["WHORL"], *words]
    with subprocess.Popen(command, cwd=whorl.folder, stderr=subprocess.PIPE, text=True) as job:
        try:
            while job.poll() is None and not (log.exists() and log.stat().st_size > logged):
                time.sleep(0.002)
            yield job, [int((whorl.folder / f"pid{rank}").read_text()) for rank in range(ranks)]
        finally:
            job.terminate()


@pytest.mark.parametrize(
    ("ranks", "flags"),
    [
        (1, []),
        (2, ["--shard-optimizer", "--optimizer", "lamb", "--norm-stats", "local"]),
        (2, ["--split-domain", "2"]),
        (1, ["--model", "unet", "--width", "2", "--task", "next-step", "--unroll", "2", "--optimizer", "variance-sgd"]),
        (2, ["--optimizer", "variance-sgd", "--shard-optimizer"]),
    ],
)
def test_a_run_paused_at_every_step_equals_a_straight_one(whorl, ranks, flags):
    words = [*TRAIN, "--model", "ai4hpc", "--steps", "6", *flags, "--out"]
    whorl.run(*words, "straight", ranks=ranks)
    for step in range(1, 6):
        whorl.run(*words, "run", "--max-time", "0", ranks=ranks)
        assert [status(whorl)[key] for key in ["status", "cause", "step"]] == ["paused", "max-time", step]
    whorl.run(*words, "run", ranks=ranks)
    assert_same_runs(whorl)
    assert len(metrics(whorl, "run")[-2]["checksum"]) == 16


def test_a_run_goes_on_with_other_ranks_and_another_spread(whorl):
    words = [*TRAIN, "--steps", "6", "--out"]
    whorl.run(*words, "straight")
    whorl.run(*words, "run", "--max-time", "0", "--shard-optimizer", ranks=3)
    whorl.run(*words, "run", "--max-time", "0", "--split-domain", "2", "--micro-batch", "1", ranks=4)
    whorl.run(*words, "run", "--max-time", "0", "--reduce", "server", "--recompute", ranks=5)
    whorl.run(*words, "run")
    assert len(metrics(whorl, "run")) == len(metrics(whorl, "straight"))
    for ours, theirs in zip(metrics(whorl, "run"), metrics(whorl, "straight"), strict=True):
        assert ours | {"checksum": 0} == pytest.approx(theirs | {"checksum": 0}, rel=1e-5)


@pytest.mark.parametrize("sent", [signal.SIGUSR1, signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_one_rank_pauses_all(whorl, sent):
    with started(whorl, *ENDLESS, ranks=2) as (job, pids):
        os.kill(pids[1], sent)
        assert job.wait(60) == 0
    assert (status(whorl)["status"], status(whorl)["cause"]) == ("paused", sent.name)
    assert checkpoints(whorl)[-1].name == f"checkpoint-{status(whorl)['step']:010}.safetensors"


def test_kills_at_any_moment_change_nothing(whorl):
    words = [*TRAIN, "--steps", "150", "--checkpoint-every", "1", "--log-every", "1", "--out"]
    whorl.run(*words, "straight")
    for delay in whorl.random.uniform(0, 0.01, 8):
        with started(whorl, *words, "run") as (job, _):
            time.sleep(delay)
            job.kill()
    whorl.run(*words, "run")
    assert_same_runs(whorl)
    assert not list((whorl.folder / "run").glob(".*.part"))


@pytest.mark.parametrize("stopped", [0, 1])
def test_a_stopped_rank_is_named_and_ends_the_job(whorl, stopped):
    with started(whorl, *ENDLESS, "--deadline", "2", ranks=3) as (job, pids):
        assert "Another job" in whorl.run(*ENDLESS, status=2).stderr
        os.kill(pids[stopped], signal.SIGSTOP)
        assert job.wait(60) != 0
        assert f"Error: Rank {stopped} (on " in job.stderr.read()
    whorl.run(*ENDLESS, "--max-time", "0")


@pytest.mark.parametrize("place", [3, 200, -5, "version", None])
def test_a_damaged_checkpoint_gives_way_to_the_one_before(whorl, place):
    words = [*TRAIN, "--steps", "7", "--checkpoint-every", "3", "--out"]
    for run in ["straight", "run"]:
        whorl.run(*words, run)
    latest = checkpoints(whorl)[-1]
    contents = bytearray(latest.read_bytes())
    if place is None:
        del contents[-100:]
    elif place == "version":
        contents = contents.replace(b'_version":"2', b'_version":"3')
    else:
        contents[place] ^= 1
    latest.write_bytes(contents)
    log = whorl.run(*words, "run").stderr
    assert f"Warning: run/{latest.name} is damaged" in log
    assert "Continuing from step 6" in log
    assert_same_runs(whorl)

    for path in checkpoints(whorl):
        path.write_bytes(b"")
    assert "Every checkpoint in run is damaged" in whorl.run(*words, "run", status=2).stderr


def test_a_checkpoint_that_cannot_be_written_leaves_the_last(whorl):
    whorl.run(*ENDLESS, "--max-time", "0")
    before = {path: path.read_bytes() for path in checkpoints(whorl)}
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 16; exec "$@"', "sh"]
    assert "Cannot write run/checkpoint" in whorl.run(*ENDLESS, "--max-time", "0", before=limited, status=1).stderr
    assert {path: path.read_bytes() for path in checkpoints(whorl)} == before
    assert status(whorl)["status"] == "failed"


def test_weights_that_gave_no_finite_loss_are_not_gone_on_from(whorl):
    words = [*TRAIN, "--optimizer", "sgd", "--clip", "0", "--loss", "mse", "--steps", "50", "--out", "run"]
    assert "diverged" in whorl.run(*words, "--lr", "1e5", "--checkpoint-every", "1", status=1).stderr
    assert len(list((whorl.folder / "run").glob("*.diverged"))) == 1
    whorl.run(*words, "--lr", "0", "--momentum", "0", "--max-time", "0")


def test_a_rank_that_hangs_in_a_file_is_named(whorl):
    whorl.run(*ENDLESS, "--max-time", "0")
    (whorl.folder / "run/metrics.jsonl").unlink()
    os.mkfifo(whorl.folder / "run/metrics.jsonl")
    assert "Error: Rank 0 (on " in whorl.run(*ENDLESS, "--deadline", "1", ranks=2, status=1).stderr
    assert "has stalled" in status(whorl)["reason"]


@pytest.mark.parametrize("validation", ["0", "0.2"])
def test_a_last_step_that_ruins_the_weights_does_not_finish_the_run(whorl, validation):
    words = [*TRAIN, "--optimizer", "sgd", "--clip", "0", "--loss", "mse", "--schedule", "constant", "--steps", "2"]
    words += ["--validation", validation, "--out", "run"]
    assert "diverged" in whorl.run(*words, "--lr", "1e6", status=1).stderr
    whorl.run(*words)


def test_a_field_too_large_for_memory_is_tiled_unasked(whorl):
    whorl.run(*TRAIN, "--steps", "1", "--out", "run")
    whorl.write("big.h5", {name: whorl.noise(1, 2000, 2000) for name in "uv"})
    # The program's own size differs between builds, so find the least under which a small field passes.
    for megabytes in range(40, 4000, 20):
        limited = ["sh", "-c", f'ulimit -v {megabytes * 1024}; exec "$@"', "sh"]
        small = [os.environ["WHORL"], "eval", "run", "--data", "flow.h5", "--device", "cpu", "--threads", "1"]
        if subprocess.run([*limited, *small], cwd=whorl.folder, capture_output=True, check=False).returncode == 0:
            break
    limited[2] = f'ulimit -v {(megabytes + 40) * 1024}; exec "$@"'
    machine = ["--device", "cpu", "--threads", "1"]
    for name, before in [("whole", ()), ("tiled", limited)]:
        whorl.run("encode", "run", "--data", "big.h5", "--out", "latent.h5", "--overwrite", *machine, before=before)
        whorl.run("decode", "run", "latent.h5", "--out", f"{name}.h5", *machine, before=before)
    with whorl.file("whole.h5", "r") as whole, whorl.file("tiled.h5", "r") as tiled:
        np.testing.assert_allclose(tiled["fields"], whole["fields"], rtol=0, atol=1e-5)


def test_the_best_model_is_kept_while_later_ones_are_worse(whorl):
    with whorl.file("flow.h5", "r") as file:
        whorl.write("other.h5", {name: file[name][1:] for name in "uv"})
    words = [*TRAIN, "--loss", "mse", "--normalize", "none", "--val-data", "other.h5", "--schedule", "constant"]
    whorl.run(*words, "--out", "run", "--epochs", "4")
    whorl.run(*words, "--out", "run", "--epochs", "5", "--lr", "3")
    losses = [line["val_loss"] for line in metrics(whorl, "run") if "val_loss" in line]
    assert min(losses) < losses[-1]
    assert whorl.json("eval", "run/best.safetensors", "--data", "other.h5")["mse"] == pytest.approx(min(losses), 1e-4)


@pytest.mark.parametrize(("optimizer", "rate"), [("sgd", 0.04), ("adam", 0.02), ("lamb", 0.02)])
def test_the_rate_is_scaled_from_the_base_batch_after_a_warm_up(whorl, optimizer, rate):
    flags = ["--optimizer", optimizer, "--lr", "0.01", "--base-batch", "1", "--schedule", "constant"]
    whorl.run(*TRAIN, *flags, "--steps", "10", "--out", "run")
    assert [line["lr"] for line in metrics(whorl, "run") if "lr" in line] == pytest.approx([rate / 2] + 9 * [rate])


def test_tasks_that_mpi_does_not_join_are_refused(whorl):
    words = [*TRAIN, "--steps", "1", "--out", "run"]
    job = ["env", "SLURM_JOB_ID=7", "SLURM_NTASKS=4", "SLURM_PROCID=0"]
    step = [*job, "SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=4"]
    assert "started 4 tasks" in whorl.run(*words, before=step, status=2).stderr
    assert not (whorl.folder / "run").exists()
    whorl.run(*words, before=job)
    whorl.run(*words, before=step, ranks=2)


@pytest.mark.parametrize(
    ("model", "size", "tile", "tiles_back"),
    [
        ("cae", (37, 50), "8", True),
        ("cae", (13, 22, 9), "4", True),
        ("aeflow", (3, 300, 4), "40", True),
        ("ai4hpc", (37, 50), "8,12", False),
        ("ai4hpc-3d", (13, 22, 9), "4", False),
    ],
)
def test_tiles_leave_no_seams(whorl, model, size, tile, tiles_back):
    whorl.write("big.h5", {"u": whorl.noise(2, *size)})
    axes = "t" + "zyx"[-len(size) :]
    whorl.run("train", "--data", "big.h5", "--axes", axes, "--model", model, "--steps", "1", "--out", "run")

    def assert_alike(command, name):
        whorl.run(*command, "--out", f"{name}.h5")
        whorl.run(*command, "--out", f"tiled-{name}.h5", "--tile", tile, ranks=3)
        with whorl.file(f"{name}.h5", "r") as whole, whorl.file(f"tiled-{name}.h5", "r") as tiled:
            np.testing.assert_allclose(tiled[name], whole[name], rtol=0, atol=2e-5 * np.abs(whole[name]).max())

    assert_alike(["encode", "run", "--data", "big.h5"], "latent")
    if tiles_back:
        assert_alike(["decode", "run", "latent.h5"], "fields")
    else:
        refusal = whorl.run("decode", "run", "latent.h5", "--out", "no.h5", "--tile", tile, status=2)
        assert "cannot be tiled exactly" in refusal.stderr


def test_bus_bandwidth_is_that_of_nccl_tests(whorl):
    results = whorl.json("bench", "allreduce", "--bytes", "4000", "--rounds", "1", "--device", "cpu", ranks=3)[
        "results"
    ]
    assert [row["algorithm"] for row in results] == ["ring", "library", "server", "auto", "ring-bf16"]
    for row in results:
        assert row["bus_gb_per_second"] == pytest.approx(4000 / row["seconds"] * 4 / 3 / 1e9)


def test_a_study_is_gathered_from_jobs_and_finds_the_link(whorl):
    words = ["scale", "--model", "cae", "--shape", "2,2,8,8", "--rounds", "1", "--device", "cpu", "--threads", "1"]
    words += ["--data", "flow.h5", "--axes", "tyx"]
    whorl.run(*words, "--ranks", "1")
    whorl.run(*words, "--ranks", "2", ranks=2)
    assert "another study" in whorl.run(*words, "--ranks", "1", "--recompute", status=2).stderr
    for ranks, seconds in [(1, 0.008), (2, 0.01)]:
        path = whorl.folder / f"scaling/ranks-{ranks}.json"
        point = json.loads(path.read_text())
        point["weak"] = {"seconds": seconds, "communication": 0, "input": 0}
        point["sum_seconds"] = [2 * 5e-6 + size / 2e9 for size in point["sum_bytes"]]
        path.write_text(json.dumps(point))

    report = whorl.json("scale", "--gather")
    assert [row["efficiency"] for row in report["weak"]] == pytest.approx([1, 0.8])
    projection = report["projection"]
    assert (projection["latency_us"], projection["bandwidth_gb_per_second"]) == pytest.approx((5, 2))
    ring = 2 * 4095 * 5e-6 + 2 * 4095 / 4096 * point["gradient_bytes"] / 2e9
    assert projection["weak"][-1]["ring_efficiency"] == pytest.approx(0.008 / (0.01 + ring + 2 * 24 * 5e-6))
    assert "(not measured)" in "".join(ElementTree.parse(whorl.folder / "scaling/scaling.svg").getroot().itertext())


@pytest.mark.parametrize("scheduler", ["slurm", "pbs"])
def test_a_job_script_keeps_text_as_text_and_queues_a_paused_run_again(whorl, scheduler):
    run = "it's $(touch planted) `touch planted`;\ntouch planted"
    command = ["--", *TRAIN, "--steps", "2", "--max-time", "0", "--out", run]
    whorl.run("job", "--scheduler", scheduler, "--gpus-per-node", "4", "--out", "job.sh", *command)
    mocks = 'launch() { while [[ $1 != /*whorl ]]; do shift; done; "$@"; }; srun() { launch "$@"; }; '
    mocks += 'mpirun() { launch "$@"; }; scontrol() { echo queued; }; qsub() { echo queued; }; source ./job.sh'
    for printed in ["queued\n", ""]:
        done = subprocess.run(["bash", "-c", mocks], cwd=whorl.folder, capture_output=True, text=True, check=True)
        assert done.stdout == printed
    assert (whorl.folder / run / "model.safetensors").exists()
    assert not (whorl.folder / "planted").exists()
    assert "line break" in whorl.run("job", "--scheduler", scheduler, "--name", "a\nb", *command, status=2).stderr
    assert "--epochs" in whorl.run("job", "--", "train", "--epoks", "1", status=2).stderr


def test_the_sites_examples_ask_for_a_task_a_gpu(whorl):
    sites = Path(__file__).resolve().parents[2] / "apps/examples/jobs"
    expected = {"juwels-booster": "--ntasks-per-node=4", "zaratan": "--gres=gpu:a100:4", "hawk": "mpiprocs=8"}
    for site, words in expected.items():
        assert words in whorl.run("job", sites / f"{site}.toml", "--", *ENDLESS).stdout


def test_a_cpu_job_takes_whole_nodes(whorl):
    whorl.run("job", "--tasks-per-node", 4, "--out", "job.sh", "--", "doctor")
    assert "#SBATCH --exclusive\n" in (whorl.folder / "job.sh").read_text()
    mocks = 'SLURM_CPUS_ON_NODE=128; srun() { echo "$@"; }; source ./job.sh'
    done = subprocess.run(["bash", "-c", mocks], cwd=whorl.folder, capture_output=True, text=True, check=True)
    assert "--cpus-per-task=32 " in done.stdout
    script = whorl.run("job", "--scheduler", "pbs", "--", "doctor").stdout
    assert "place=scatter:excl" in script
    assert "--bind-to none" in script
    assert "exclusive" not in whorl.run("job", "--cpus-per-task", 8, "--", "doctor").stdout

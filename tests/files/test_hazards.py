"""Commands under a second writer, a kill, a full disk, unwritable streams, damaged models and inputs that change."""

import contextlib
import json
import os
import resource
import shutil
import signal
import subprocess
import time

import h5py
import numpy as np
import pytest

MODEL = ["--layers", "conv 4 stride=2", "latent", "conv-transpose out stride=2", "--threads", 1, "--device", "cpu"]
TRAIN = ["train", "--data", "flow.h5", "--axes", "tyx", *MODEL, "--no-report", "--out"]
SPACE = (
    "data = 'flow.h5'\naxes = 'tyx'\nlayers = ['conv 64 silu', 'conv out']\nsteps = 4\nthreads = 1\ndevice = 'cpu'\n"
)
SPACE += "[space]\nlr = { log-uniform = [1e-4, 1e-1] }\n"
TUNE = ["tune", "case.toml", "--trials", 2, "--rungs", 1, "--out"]


@pytest.fixture(autouse=True)
def flow(whorl, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(whorl.folder / "cache"))
    whorl.write("flow.h5", {"u": whorl.noise(1200, 8, 8)})
    (whorl.folder / "case.toml").write_text(SPACE)


@contextlib.contextmanager
def started(whorl, *words, program="WHORL", **options):
    options = {"stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([os.environ[program], *map(str, words)], cwd=whorl.folder, **options) as job:
        try:
            yield job
        finally:
            job.kill()


def ended(whorl, *words, **options):
    """The exit status and the messages."""
    with started(whorl, *words, **options) as job:
        messages = job.communicate()[1]
        return job.returncode, messages


def wait_for(job, condition):
    while not condition():
        assert job.poll() is None, job.stderr.read()
        time.sleep(0.002)


def with_room_for(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def hidden_files(whorl):
    return [path.name for path in whorl.folder.rglob(".*") if path.name != ".lock"]


def model_of(whorl, run):
    return (whorl.folder / run / "model.safetensors").read_bytes()


def change_a_value(whorl, name="flow.h5", index=(601, 3, 3)):
    with whorl.file(name, "r+") as file:
        file["u"][index] += 1


def test_a_damaged_model_is_refused_by_every_command(whorl):
    whorl.run(*TRAIN, "run", "--steps", 2)
    intact = model_of(whorl, "run")
    data = ["--data", "flow.h5"]
    for words in [
        ["eval", "run", *data],
        ["encode", "run", *data, "--out", "latents.h5"],
        ["report", "run"],
        [*TRAIN, "next", "--steps", 1, "--init", "run/model.safetensors"],
    ]:
        damaged = bytearray(intact)
        damaged[whorl.random.integers(len(intact) - 200, len(intact))] ^= 1
        (whorl.folder / "run/model.safetensors").write_bytes(damaged)
        assert "run/model.safetensors is damaged" in whorl.run(*words, status=2).stderr


def test_a_path_that_is_being_written_is_refused_to_every_command_and_freed_by_a_kill(whorl):
    whorl.run(*TRAIN, "run", "--steps", 2)
    endless = ["--size", 8, "--spin-up", 1e9, "--snapshots", 1, "--threads", 1, "--out", "taken.svg", "--overwrite"]
    data = ["--data", "flow.h5", "--axes", "tyx", "--overwrite"]
    with started(whorl, *endless, program="WHORL_LES") as first:
        wait_for(first, lambda: list(whorl.folder.glob(".*.part")))
        for words in [
            ["convert", *data, "--out", "taken.svg"],
            ["encode", "run", *data, "--out", "taken.svg"],
            ["eval", "run", *data, "--picture", "taken.svg"],
            ["report", "run", *data, "--out", "taken.svg"],
            ["job", "--out", "taken.svg", "--overwrite", "--", "doctor"],
        ]:
            assert "Another job is writing taken.svg" in whorl.run(*words, status=2).stderr
        assert ended(whorl, *endless, program="WHORL_LES")[0] == 2
    assert hidden_files(whorl)
    whorl.run("convert", *data, "--out", "taken.svg")
    assert not hidden_files(whorl)


def test_the_folder_of_a_killed_store_goes_with_the_next_store(whorl, tmp_path_factory, monkeypatch):
    temporary = tmp_path_factory.mktemp("t")
    monkeypatch.setenv("TMPDIR", str(temporary))

    @contextlib.contextmanager
    def store():
        with started(whorl, "serve", stdout=subprocess.PIPE) as job:
            assert str(temporary) in job.stdout.readline()
            yield job

    with store() as lasting:
        for _ in range(2):
            with store():
                assert len(list(temporary.iterdir())) == 2
        with store() as last:
            for job in (lasting, last):
                job.send_signal(signal.SIGHUP)
                job.wait()
    assert not list(temporary.iterdir())


@pytest.mark.parametrize("fault", ["full", "closed", "broken"])
def test_messages_may_be_lost_but_results_may_not(whorl, fault):
    def spoil(descriptor):
        def before_start():
            if fault == "closed":
                os.close(descriptor)
            else:
                os.dup2(os.open("/dev/full", os.O_WRONLY) if fault == "full" else os.pipe()[1], descriptor)

        return {"preexec_fn": before_start}

    whorl.run(*TRAIN, "calm", "--steps", 3)
    for words in [[*TRAIN, "run", "--steps", 3], ["encode", "run", "--data", "flow.h5", "--out", "a.h5"], [*TUNE, "s"]]:
        assert ended(whorl, *words, **spoil(2))[0] == 0
    assert (
        ended(
            whorl, "--size", 8, "--spin-up", 0.1, "--snapshots", 1, "--out", "les.h5", program="WHORL_LES", **spoil(2)
        )[0]
        == 0
    )
    assert model_of(whorl, "run") == model_of(whorl, "calm")
    assert (whorl.folder / "run/.lock").read_bytes() == b""
    assert ended(whorl, "eval", "absent", "--data", "flow.h5", **spoil(2))[0] == 2
    for words in [["eval", "run", "--data", "flow.h5", "--json"], ["--version"], ["job", "--", "doctor"]]:
        status, messages = ended(whorl, *words, **spoil(1))
        assert (status, "Cannot write to standard output" in messages) == (1, True)


def test_a_run_that_fills_the_disk_keeps_whole_lines_and_goes_on_exactly(whorl):
    length = ["--steps", 150, "--log-every", 1, "--checkpoint-every", 30]
    whorl.run(*TRAIN, "calm", *length)
    status, messages = ended(whorl, *TRAIN, "run", *length, preexec_fn=with_room_for(9001))
    assert (status, "Cannot write run/" in messages) == (1, True)
    assert all(json.loads(line) for line in (whorl.folder / "run/metrics.jsonl").read_text().split("\n")[:-1])
    assert (whorl.folder / "run/metrics.jsonl").read_text().endswith("}\n")
    assert json.loads((whorl.folder / "run/status.json").read_text())["status"] == "failed"
    assert "Continuing from step" in whorl.run(*TRAIN, "run", *length).stderr
    assert model_of(whorl, "run") == model_of(whorl, "calm")
    assert not hidden_files(whorl)


def test_a_search_holds_no_full_disk_against_a_trial(whorl):
    status, messages = ended(whorl, *TUNE, "search", preexec_fn=with_room_for(8000))
    assert (status, "the same command goes on" in messages) == (1, True)
    assert whorl.json(*TUNE, "search") == whorl.json(*TUNE, "calm")


def test_a_run_goes_on_with_moved_data_but_not_with_one_changed_value(whorl):
    whorl.run(*TRAIN, "run", "--steps", 2, ranks=2)
    with whorl.file("flow.h5", "r") as file:
        whorl.write("moved/flow.h5", {"u": file["u"][...]}, compression="gzip")
    change_a_value(whorl)
    assert "other data" in whorl.run(*TRAIN, "run", "--steps", 4, status=2).stderr
    (whorl.folder / "moved/flow.h5").replace(whorl.folder / "flow.h5")
    assert "Continuing from step 2" in whorl.run(*TRAIN, "run", "--steps", 4).stderr


def test_a_search_knows_its_validation_data_by_its_values(whorl):
    whorl.write("a.h5", {"u": whorl.noise(4, 8, 8)})
    whorl.run(*TUNE, "search", "--val-data", "a.h5")
    shutil.move(whorl.folder / "a.h5", whorl.folder / "b.h5")
    whorl.run(*TUNE, "search", "--val-data", "b.h5")
    change_a_value(whorl, "b.h5", (2, 1, 1))
    assert "the validation data" in whorl.run(*TUNE, "search", "--val-data", "b.h5", status=2).stderr


@pytest.mark.parametrize("storage", ["virtual", "pattern", "link", "external"])
def test_a_run_outlives_a_touch_but_not_a_change_of_a_file_behind_its_data(whorl, storage):
    values = whorl.noise(20, 8, 8)
    whorl.write("part0.h5", {"u": values})
    with whorl.file("part0.h5", "r") as file:
        offset = file["u"].id.get_offset()
    with whorl.file("flow.h5") as file:
        if storage == "link":
            file["u"] = h5py.ExternalLink("part0.h5", "u")
        elif storage == "external":
            file.create_dataset("u", values.shape, "f4", external=[("part0.h5", offset, values.nbytes)])
        elif storage == "virtual":
            layout = h5py.VirtualLayout(values.shape, "f4")
            layout[...] = h5py.VirtualSource("part0.h5", "u", values.shape)
            file.create_virtual_dataset("u", layout)
        else:
            space = h5py.h5s.create_simple(values.shape, (h5py.h5s.UNLIMITED, 8, 8))
            space.select_hyperslab((0, 0, 0), (h5py.h5s.UNLIMITED, 1, 1), (20, 1, 1), values.shape)
            properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            properties.set_virtual(space, b"part%b.h5", b"u", h5py.h5s.create_simple(values.shape))
            h5py.h5d.create(file.id, b"u", h5py.h5t.NATIVE_FLOAT, space, dcpl=properties)

    log = whorl.folder / "run/metrics.jsonl"
    with started(whorl, *TRAIN, "run", "--steps", 1_000_000, "--log-every", 1) as job:
        wait_for(job, log.exists)
        os.utime(whorl.folder / "part0.h5")
        size = log.stat().st_size
        wait_for(job, lambda: log.stat().st_size > size + 2000)
        with (whorl.folder / "part0.h5").open("r+b") as file:
            file.seek(offset + 400)
            file.write(np.float32(9).tobytes())
        assert "part0.h5 changed while it was in use" in job.communicate(timeout=120)[1]
    assert job.returncode == 2


def test_the_cache_of_hashes_may_be_damaged_and_hides_no_change(whorl):
    values = np.lib.format.open_memmap(whorl.folder / "u.npy", "w+", "f4", (2100, 64, 64))
    values[:, 0] = whorl.noise(2100, 64)
    values.flush()
    words = ["train", "--data", "u.npy", "--axes", "tyx", *MODEL, "--no-report", "--validation", 0.001, "--out", "run"]
    time.sleep(2.1)  # A newer file's hash is not kept.
    whorl.run(*words, "--steps", 1)
    (cached,) = (whorl.folder / "cache/whorl/digests").iterdir()
    whorl.run(*words, "--steps", 2)
    cached.write_bytes(cached.read_bytes()[:8] + bytes(range(16)))
    whorl.run(*words, "--steps", 3)
    before = (whorl.folder / "u.npy").stat()
    with (whorl.folder / "u.npy").open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(np.float32(9).tobytes())
    os.utime(whorl.folder / "u.npy", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "other data" in whorl.run(*words, "--steps", 4, status=2).stderr


def test_a_copy_of_any_training_sample_is_not_held_out(whorl):
    whorl.run(*TRAIN, "run", "--steps", 2)
    with whorl.file("flow.h5", "r") as file:
        for sample in (600, 601, 602):
            whorl.write("copy.h5", {"u": file["u"][sample : sample + 1]})
            whorl.run("report", "run", "--data", "copy.h5")
            assert "may not be held out" in (whorl.folder / "run/report.html").read_text()
    (whorl.folder / "run/marks.json").write_text("")
    assert "marks.json is damaged" in whorl.run("report", "run", "--data", "copy.h5", status=2).stderr

"""The commands as functions: the same files, checks and messages."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from conftest import SOURCE, command, python, run, stored

FLAGS = ["--data", "flow.h5", "--fields", "u,v", "--axes", "tyx"]


def test_each_function_gives_what_its_command_does(whorl, flow, reading, capsys):
    model = whorl.train(**reading, ratio=4, steps=20, weight_decay=1e-3, periodic="x", out=Path("ours"))
    assert "Finished after 20 steps" in capsys.readouterr().err
    command("train", *FLAGS, "--ratio", 4, "--steps", 20, "--weight-decay", 1e-3, "--periodic", "x", "--out", "theirs")
    assert Path("ours/model.safetensors").read_bytes() == Path("theirs/model.safetensors").read_bytes()
    assert model.evaluate(data="flow.h5", slice=np.s_[5:], quiet=True) == command(
        "eval", "theirs", "--data", "flow.h5", "--slice", "5:", "--json"
    )
    assert capsys.readouterr().err == ""
    assert whorl.inspect(**reading) == command("inspect", *FLAGS, "--json")
    sizes = whorl.encode(**reading, max_error=[0.01, 0.1], measure_errors=True, out="ours.h5")
    assert sizes == command("encode", *FLAGS, "--max-error", "0.01,0.1", "--out", "theirs.h5", "--json")
    assert Path("ours.h5").read_bytes() == Path("theirs.h5").read_bytes()
    assert whorl.decode("ours.h5", samples=np.s_[2:5], out="part.h5")["samples"] == 3
    np.testing.assert_allclose(stored("part.h5"), flow[2:5], atol=0.1)
    assert whorl.convert(**reading, out="all.h5") == 20
    assert model.report().verdict in Path("ours/report.html").read_text().replace("&#39;", "'")
    assert model._repr_html_().startswith('<iframe sandbox srcdoc="&lt;!')


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"batch_size": 4}, "no option `batch_size`. The nearest is `batch`"),
        ({"steps": -1}, "`steps` must be a whole number"),
        ({"steps": 2.5}, "`steps` must be a whole number"),
        ({"steps": [1, 2]}, "`steps` takes one value"),
        ({"steps": object()}, "`steps` cannot be a object"),
        ({"fields": []}, "`fields` cannot be empty"),
        ({"fields": ["w"]}, "w"),
        ({"data": "no\0where"}, "null character"),
        ({"data": os.fsdecode(b"n\xffwhere.h5")}, "where.h5"),
        ({"data": np.zeros((4, 4, 4), complex)}, "real numbers"),
        ({"data": np.full((4, 4, 4), np.nan), "fields": None}, "`mask_invalid`"),
        ({"val_data": np.zeros((4, 2, 12, 16))}, "both be arrays"),
        ({"out": None}, "`out` is required"),
        ({"ratio": 4, "latent_size": 3}, "exclude each other"),
    ],
)
def test_bad_input_raises_an_input_error_that_names_the_keyword(whorl, flow, reading, options, phrase):
    with pytest.raises(whorl.InputError, match=phrase) as raised:
        whorl.train(**{**reading, "steps": 1, "out": "run", **options})
    assert isinstance(raised.value, ValueError)
    assert [path.name for path in Path().iterdir()] == ["flow.h5"]


def test_arrays_and_datasets_train_as_their_files_do(whorl, flow, reading):
    recipe = {"ratio": 4, "steps": 10, "no_report": True}
    expected = whorl.train(**reading, **recipe, out="file").encode(flow)
    dataset = xarray.Dataset({"u": (("time", "y", "x"), flow[:, 0]), "v": (("time", "y", "x"), flow[:, 1])})
    whorl.encode(data=dataset, max_error=0, out="archive")
    lazy = xarray.open_dataset(next(Path("archive").glob("*.h5")), engine="whorl", chunks={})
    for name, data in {"array": np.asfortranarray(flow), "dataset": lazy}.items():
        model = whorl.train(data=data, **recipe, out=name)
        np.testing.assert_array_equal(model.encode(flow), expected)
        assert model.evaluate(data=data)["vrmse"] == pytest.approx(
            whorl.evaluate(whorl.load("file"), data=data)["vrmse"]
        )
    assert model.channels == ["u", "v"]
    assert whorl.train(data=flow, **{**recipe, "steps": 12}, out="array").path.name == "array"
    assert sorted(path.name for path in Path().iterdir()) == ["archive", "array", "dataset", "file", "flow.h5"]


def test_a_dataset_keeps_the_units_of_its_times(whorl, flow):
    times = ("time", [7200, 10800, 14400], {"units": "seconds since 2020-01-01"})
    dataset = xarray.decode_cf(xarray.Dataset({"u": (("time", "y", "x"), flow[:3, 0])}, {"time": times}))
    assert list(whorl.read(dataset).times) == times[1]


def test_forks_signal_handlers_and_the_exit_are_safe_during_a_call(whorl, flow, reading):
    whorl.train(**reading, task="next-step", layers="conv out", lr=0, steps=1, no_report=True, out="run")
    script = """
import os, signal, threading, numpy, whorl
model, samples = whorl.load("run"), whorl.read("flow.h5", fields="u,v", axes="tyx")
signal.signal(signal.SIGALRM, lambda *_: samples[0])
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
try:
    while True:
        model.predict(numpy.tile(samples[:1], (1, 1, 8, 8)), 20)
except RuntimeError as error:
    signal.signal(signal.SIGALRM, signal.SIG_IGN)
    print("handler" in str(error))

def work():
    while True:
        model.predict(samples[:1], 20)

threading.Thread(target=work, daemon=True).start()
for _ in range(5):
    if os.fork() == 0:
        os._exit(len(model.predict(samples[:1])))
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 1
"""
    assert python(script).stdout == "True\n"


def test_other_threads_run_during_a_call(whorl, flow, reading):
    training = threading.Thread(target=lambda: whorl.train(**reading, steps=300, out="run", quiet=True))
    training.start()
    states = set()
    while training.is_alive():
        states.add(Path("run/status.json").exists() and "running" in Path("run/status.json").read_text())
        training.join(0.002)
    assert states == {False, True}


@pytest.mark.parametrize("presses", [1, 3])
def test_ctrl_c_pauses_a_run_and_the_interpreter_goes_on(whorl, flow, presses):
    script = """
import json, time, whorl
call = dict(data="flow.h5", fields="u,v", axes="tyx", out="run", no_report=True)
try:
    whorl.train(**call, steps=10**8)
except KeyboardInterrupt:
    import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)
status = json.load(open("run/status.json"))
whorl.train(**call, steps=status["step"] + 2)
print(status["cause"])
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        next(line for line in child.stderr if b"samples/s" in line)
        for _ in range(presses):
            child.send_signal(signal.SIGINT)
        printed, log = child.communicate(timeout=120)
    assert (child.returncode, printed) == (0, b"SIGINT\n"), log
    assert b"Continuing from step" in log


def test_ctrl_c_ends_another_command_and_leaves_no_file(whorl):
    np.save("large.npy", np.random.default_rng(1).normal(size=(96, 512, 512)).astype("f4"))
    script = """
import signal, whorl
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.2)
try:
    whorl.encode(data="large.npy", axes="tyx", target_vrmse=0.001, threads=1, out="archive.h5")
except KeyboardInterrupt:
    print("interrupted")
"""
    assert python(script).stdout == "interrupted\n"
    assert [path.name for path in Path().iterdir()] == ["large.npy"]


def test_a_file_that_crashes_the_hdf5_library_does_not_end_the_interpreter(whorl, flow):
    with h5py.File("small.h5", "w") as file:
        file["u"] = flow[:2, 0, :3, :3]
        file["u"].attrs.update(axes="tyx", units="m/s")
    whole = Path("small.h5").read_bytes()
    place = whole.index(b"axes") + 54  # in the number of the attribute's text on the heap
    Path("damaged.h5").write_bytes(whole[:place] + bytes([whole[place] ^ 0xF0]) + whole[place + 1 :])
    for call in (whorl.read, whorl.inspect):
        with pytest.raises(whorl.InputError, match=r"damaged\.h5"):
            call(data="damaged.h5")
    assert whorl.read("small.h5")[0].shape == (1, 3, 3)


def test_the_types_and_docstrings_have_every_option(whorl):
    types = run(sys.executable, SOURCE / "scripts/python_options.py").stdout
    assert types == (SOURCE / "python/whorl/options.py").read_text(), "The top of that file says how to update it."
    assert "weight_decay: " in whorl.train.__doc__

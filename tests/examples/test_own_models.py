"""The examples of users' own models: against PyTorch, on several ranks, and through the commands."""

import json
import os
import re
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = Path(os.environ["WHORL"]).parent
IS_EMULATED = os.environ["WHORL_CUDA"] == "EMULATED"
EXAMPLES = ["vae", "film", "adversarial", "transformer"]
PLAIN_SGD = "--optimizer sgd --lr 0.1 --momentum 0 --clip 0 --schedule constant --warmup 0 --no-shuffle --batch 8"
STEPS = 5


def run(folder, program, words, ranks=1, status=0):
    launcher = [os.environ["MPIEXEC"], "-n", str(ranks)] * (ranks > 1)
    done = subprocess.run(
        [*launcher, PROGRAMS / program, *words.split()], cwd=folder, capture_output=True, text=True, check=False
    )
    assert done.returncode == status, done.stderr
    return done.stdout if status == 0 else done.stderr


def weights_in(folder, step):
    content = (folder / f"checkpoint-{step:010}.safetensors").read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    return {
        name: np.frombuffer(content[start:][slice(*entry["data_offsets"])], "f4").reshape(entry["shape"])
        for name, entry in json.loads(content[8:start]).items()
        if not name.startswith(("__", "optimizer."))
    }


def philox(counter, key):
    keys = [key & 0xFFFFFFFF, key >> 32]
    for _ in range(10):
        a, b = 0xD2511F53 * counter[0], 0xCD9E8D57 * counter[2]
        counter = [b >> 32 ^ counter[1] ^ keys[0], b & 0xFFFFFFFF, a >> 32 ^ counter[3] ^ keys[1], a & 0xFFFFFFFF]
        keys = [(keys[0] + 0x9E3779B9) & 0xFFFFFFFF, (keys[1] + 0xBB67AE85) & 0xFFFFFFFF]
    return counter


def first_normals(step, count):
    """Up to 64 values of a step's first randn_like with the seed 0, by kernels/noise/op.h. A run depends on them."""
    key = 0
    for index, use in [*((letter, 3) for letter in b"noise"), (0, 0)]:
        high, low, *_ = philox([index, 0, use, 0], key)
        key = high << 32 | low
    even, odd = ((np.array([philox([column, 0, step, 0], key)[:2] for column in range(count)]) >> 9).T + 0.5) / 2**23
    return np.sqrt(-2 * np.log(even)) * np.cos(2 * np.pi * odd)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has flow.h5: one batch of waves, each sample with a Reynolds number."""
    folder = tmp_path_factory.mktemp("examples")
    phases = np.random.default_rng(0).uniform(0, 6, (8, 2, 1, 1))
    y, x = np.mgrid[:8, :12]
    with h5py.File(folder / "flow.h5", "w") as file:
        file["fields"] = (np.sin(0.7 * x + phases) * np.cos(0.5 * y - phases) + phases / 4).astype("f4")
        file["fields"].attrs["axes"] = "ncyx"
        file["Re"] = np.linspace(60, 140, 8)
    return folder


def train(folder, example, ranks):
    out = f"{example}-{ranks}"
    words = f"flow.h5 {out} {STEPS}"
    if example in ("vae", "transformer"):
        words = f"train --data flow.h5 --model {example} --steps {STEPS} {PLAIN_SGD} --out {out}"
        words += " --precision fp32 --no-report"
        words += " --beta 0.1" if example == "vae" else " --width 16 --depth 1 --ratio 4"
        words += " --device cuda" * IS_EMULATED
    if not (folder / out).exists():
        run(folder, example, words, ranks)
    return weights_in(folder / out, 0), weights_in(folder / out, STEPS)


def distance(first, ours, theirs):
    """Of the updates, which is stricter than that of the weights."""
    squares = [sum(np.sum((theirs[name] - other[name]) ** 2) for name in first) for other in (ours, first)]
    return np.sqrt(squares[0] / squares[1])


@pytest.mark.parametrize("example", EXAMPLES)
def test_five_steps_are_pytorchs(folder, example):
    if not os.environ["WHORL_TORCH_PYTHON"]:
        pytest.skip("PyTorch is not installed")
    first, last = train(folder, example, 1)
    with h5py.File(folder / "flow.h5") as file:
        fields, reynolds = file["fields"][...].astype("f8"), file["Re"][...]
    fields = (fields - fields.mean((0, 2, 3), keepdims=True)) / fields.std((0, 2, 3), keepdims=True)
    noise = [first_normals(step, 16).reshape(8, 2) for step in range(STEPS)]
    np.savez(folder / "inputs.npz", fields=fields, reynolds=reynolds, noise=noise)
    np.savez(folder / "weights.npz", **first)
    twins = [os.environ["WHORL_TORCH_PYTHON"], "-B", ROOT / "bench/twins.py"]
    subprocess.run([*twins, example, "inputs.npz", "weights.npz"], cwd=folder, check=True)
    assert distance(first, last, np.load(folder / "weights.npz")) < 1e-3


@pytest.mark.parametrize("example", EXAMPLES)
def test_three_ranks_take_the_steps_of_one(folder, example):
    first, last = train(folder, example, 1)
    assert distance(first, train(folder, example, 3)[1], last) < 1e-3


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_is_short(example):
    assert len((ROOT / f"apps/examples/{example}.cpp").read_text().splitlines()) < 100


def test_the_guide_writes_the_example():
    blocks = re.findall(r"(?ms)^```cpp\n(.*?)^```", (ROOT / "docs/guides/own-model.md").read_text())
    example = (ROOT / "apps/examples/vae.cpp").read_text()
    assert "\n".join(blocks) == example[example.index("#include") :]


def test_a_registered_model_has_every_command(folder):
    common = "--data flow.h5 --model vae --latent-size 3 --validation 0.25"
    assert "--beta" in run(folder, "vae", "train --help")
    run(folder, "vae", f"train {common} --steps 4 --out whole")
    run(folder, "vae", f"train {common} --steps 4 --pause-at 0.5 --out run")
    assert "--beta 0.001, not 0.5" in run(folder, "vae", f"train {common} --steps 4 --beta 0.5 --out run", status=2)
    run(folder, "vae", "train run/config.toml")
    assert (
        distance(weights_in(folder / "whole", 0), weights_in(folder / "run", 4), weights_in(folder / "whole", 4)) == 0
    )
    assert "Terms of the loss" in (folder / "run/report.html").read_text()
    assert json.loads(run(folder, "vae", "eval run --data flow.h5 --json"))["ratio"] == 64
    run(folder, "vae", "encode run --data flow.h5 --out latents.h5")
    run(folder, "vae", "decode latents.h5 --out restored/")
    with h5py.File(folder / "latents.h5") as latents, h5py.File(folder / "restored/flow.h5") as restored:
        assert (latents["latent"].shape, restored["fields"].shape) == ((8, 3, 1, 1), (8, 2, 8, 12))

    for words in ("eval run --data flow.h5", "report run", "decode latents.h5 --out x.h5", "train run/config.toml"):
        assert "needs the model 'vae', which this program lacks" in run(folder, "whorl", words, status=2)
    assert "--model vae" in run(folder, "whorl", "train --data flow.h5 --validation 0.25 --out run", status=2)
    assert "not an option of --model cae" in run(folder, "vae", "train --data flow.h5 --beta 1 --out x", status=2)
    assert "only fields of the size" in run(folder, "vae", "eval run --data flow.h5 --slice :,:,:4", status=2)


def test_a_search_varies_a_registered_option(folder):
    case = 'data = "flow.h5"\nmodel = "vae"\nvalidation = 0.25\nsteps = 2\n[space]\nbeta = [0.1, 0.01]\n'
    (folder / "case.toml").write_text(case)
    run(folder, "vae", "tune case.toml --trials 2 --rungs 1 --out search")
    assert "beta = 0." in (folder / "search/best.toml").read_text()

"""The installed load_in_pytorch.py, beside `whorl encode`, `decode`, `eval` and `predict`."""

import json
import os

import h5py
import numpy as np
import pytest
from user import run

PYTHON = os.environ["WHORL_TORCH_PYTHON"]
pytestmark = pytest.mark.skipif(not PYTHON, reason="no PyTorch")

# Each kind of layer, and kernels whose padding is uneven or reaches past the next cell.
DOWN = [
    "conv 4 kernel=4 leaky-relu",
    "keep",
    "batch-norm",
    "conv 4 tanh",
    "add",
    "max-pool",
    "conv 6 kernel=2 stride=2",
]
UP = ["conv-transpose 6 kernel=7 relu", "group-norm groups=2", "keep", "average-pool stride=3", "sigmoid"]
UP += ["conv-transpose 3 stride=3", "join", "upsample-linear", "silu", "conv out kernel=1"]
UNET = ["--model", "unet", "--width", 4]
NEXT = ["--task", "next-step"]
GIVEN = ["--parameters", "Re"]

# The sizes in space, and the flags. Some sizes are no multiple of the model's stride.
AUTOENCODERS = {
    "default": ((13, 16, 18), []),
    "channel": ((16, 11, 16), ["--periodic", "xz", "--normalize", "profile", "--ratio", 64]),
    "plane": ((37, 32), ["--periodic", "x", "--normalize", "minmax"]),
    "line": ((50,), ["--normalize", "none", "--ratio", 4]),
    "dense": ((40, 46), ["--latent-size", 5]),
    "pod": ((37, 64), ["--periodic", "x", "--ratio", 4]),
    "pod-of-volumes": ((13, 16, 18), ["--ratio", 4]),
    "conditioned-cae": ((37, 32), GIVEN),
    "ai4hpc": ((18, 21), ["--model", "ai4hpc"]),
    "ai4hpc-3d": ((8, 9, 10), ["--model", "ai4hpc-3d"]),
    "aeflow": ((8, 8, 11), ["--model", "aeflow", "--lr", 1e-4]),
    "layers": ((21, 26), ["--layers", *DOWN, "latent", *UP]),
    "periodic-layers": ((13, 10, 25), ["--layers", *DOWN, "latent", *UP, "--periodic", "xz"]),
    "layers-on-a-line": ((45,), ["--layers", *DOWN, "latent", *UP]),
}
PREDICTORS = {
    "next-step": ((13, 18), ["--task", "next-step", "--history", 2, "--stride", 2, "--normalize", "profile", *UNET]),
    "defilter": ((9, 8, 11), ["--task", "defilter", "--periodic", "xyz", *UNET]),
    "regress": ((13, 18), ["--task", "regress", "--targets", "forces", "--periodic", "x", *UNET]),
    "conditioned": ((13, 18), [*NEXT, *GIVEN, *UNET]),
    "projected": ((12, 9), [*NEXT, "--periodic", "xy", "--divergence-free", "--nudge-spectrum", 0.1, *UNET]),
    "fno": ((13, 18), [*NEXT, *GIVEN, "--model", "fno", "--periodic", "x", "--modes", 4]),
    "fno-on-a-line": ((21,), ["--task", "defilter", "--model", "fno"]),
    "fno-of-volumes": ((6, 7, 8), [*NEXT, "--model", "fno", "--width", 4]),
    "convnext": ((13, 16), [*NEXT, *GIVEN, "--model", "convnext", "--periodic", "x", "--width", 4]),
    "convnext-of-volumes": ((6, 7, 8), [*NEXT, "--model", "convnext", "--width", 4, "--depth", 1]),
    "vit": ((13, 18), [*NEXT, *GIVEN, "--model", "vit", "--history", 2]),
    "vit-on-a-line": ((21,), [*NEXT, "--model", "vit"]),
    "regress-by-vit": ((6, 7, 8), ["--task", "regress", "--targets", "forces", *GIVEN, "--model", "vit"]),
    "latent": ((40, 46), [*NEXT, *GIVEN, "--latent-of", "../dense/run", "--history", 2]),
    "latent-field": ((37, 32), [*NEXT, "--latent-of", "../conditioned-cae/run", "--width", 4]),
}
CASES = {**AUTOENCODERS, **PREDICTORS, "unet": ((10, 9, 8), UNET)}

# In one process, since importing PyTorch takes longer than all the rest.
IN_EACH_FOLDER = """
import os, runpy, sys
script, *folders = sys.argv[1:]
sys.path[0], sys.argv = os.path.dirname(script), [script, "run", "fields.h5", "torch.h5", "--set", "Re=90"]
for folder in folders:
    os.chdir(folder)
    runpy.run_path(script, run_name="__main__")
"""


@pytest.fixture(scope="module")
def script(prefix):
    return prefix / "share/whorl/examples/load_in_pytorch.py"


@pytest.fixture(scope="module")
def results(whorl, script, home):
    random = np.random.default_rng(2026)
    for name, (sizes, flags) in CASES.items():
        folder = home / "pytorch" / name
        folder.mkdir(parents=True)
        with h5py.File(folder / "flow.h5", "w") as file:
            file["u"] = 3 + random.normal(size=(8, *sizes)).cumsum(-1)
            file["v"] = -1 + 0.3 * random.normal(size=(8, *sizes)).cumsum(1)
            file["forces"] = random.normal([5, -2], [1, 3], size=(8, 2))
        data = ["--data", "flow.h5", "--fields", "u,v", "--axes", "t" + "zyx"[-len(sizes) :]]
        machine = ["--device", "cpu", "--precision", "fp32"]
        # Enough steps that the corrections, which start at zero, and the running statistics count.
        length = ["--steps", 20, "--batch", 2, "--validation", 0, "--no-report"]
        length += [] if name.startswith("pod") else ["--network-only"]
        # Training sees a range of Re, and the commands after it one value.
        with h5py.File(folder / "flow.h5", "a") as file:
            file["Re"] = np.geomspace(50, 200, 8)
        run(whorl, "train", *data, *flags, *machine, *length, "--out", "run", cwd=folder)
        with h5py.File(folder / "flow.h5", "a") as file:
            file["Re"][...] = 90
        run(whorl, "convert", *data, "--out", "fields.h5", cwd=folder)
        if name in AUTOENCODERS:
            run(whorl, "encode", "run", *data, *machine, "--out", "latent.h5", cwd=folder)
            run(whorl, "decode", "run", "latent.h5", *machine, "--out", "restored.h5", cwd=folder)
        elif name in PREDICTORS:
            run(whorl, "predict", "run", *data, *machine, "--out", "predicted.h5", cwd=folder)
    run(PYTHON, "-B", "-c", IN_EACH_FOLDER, script, *(home / "pytorch" / name for name in CASES))
    return home / "pytorch"


def assert_same(folder, file, name):
    with h5py.File(folder / file) as whorls, h5py.File(folder / "torch.h5") as pytorchs:
        expected = whorls[name][...]
        assert pytorchs[name].shape == expected.shape
        np.testing.assert_allclose(pytorchs[name], expected, rtol=0, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("case", AUTOENCODERS)
def test_pytorch_gives_the_same_latents_and_fields(results, case):
    assert_same(results / case, "latent.h5", "latent")
    assert_same(results / case, "restored.h5", "fields")


def test_the_pod_cases_do_hold_a_pod(results):
    for case in ("pod", "pod-of-volumes"):
        assert b"pod.0.decoder" in (results / case / "run/model.safetensors").read_bytes()


@pytest.mark.parametrize("case", PREDICTORS)
def test_pytorch_predicts_the_same(results, case):
    assert_same(results / case, "predicted.h5", "targets" if "regress" in case else "fields")


def test_a_unet_without_a_latent_has_the_same_error(whorl, results):
    evaluation = run(whorl, "eval", "run", "--data", "flow.h5", "--device", "cpu", "--json", cwd=results / "unet")
    with h5py.File(results / "unet/fields.h5") as given, h5py.File(results / "unet/torch.h5") as pytorchs:
        mse = np.mean((pytorchs["fields"][...].astype(float) - given["fields"][...]) ** 2)
    assert mse == pytest.approx(json.loads(evaluation.stdout)["mse"], rel=1e-5)


def test_a_file_that_is_no_model_is_refused(script, results, tmp_path):
    checkpoint = next((results / "unet/run").glob("checkpoint-*"))
    refusal = run(PYTHON, "-B", script, checkpoint, results / "unet/fields.h5", tmp_path / "out.h5", status=2).stderr
    assert "is not a model" in refusal
    assert not (tmp_path / "out.h5").exists()

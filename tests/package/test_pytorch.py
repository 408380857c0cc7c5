"""The installed load_in_pytorch.py, beside `whorl encode` and `whorl decode`."""

import os

import h5py
import numpy as np
import pytest
from user import run

PYTHON = os.environ["WHORL_TORCH_PYTHON"]
pytestmark = pytest.mark.skipif(not PYTHON, reason="no PyTorch")

# The sizes in space, and the flags. Some sizes are no multiple of the model's stride.
CASES = {
    "default": ((13, 16, 18), []),
    "channel": ((16, 11, 16), ["--periodic", "xz", "--normalize", "profile", "--ratio", 64]),
    "plane": ((37, 32), ["--periodic", "x", "--normalize", "minmax"]),
    "line": ((50,), ["--normalize", "none", "--ratio", 4]),
    "dense": ((40, 46), ["--latent-size", 5]),
    "ai4hpc": ((18, 21), ["--model", "ai4hpc"]),
    "ai4hpc-3d": ((8, 9, 10), ["--model", "ai4hpc-3d"]),
    "aeflow": ((8, 8, 11), ["--model", "aeflow", "--lr", 1e-4]),
}

# In one process, since importing PyTorch takes longer than all the rest.
IN_EACH_FOLDER = """
import os, runpy, sys
script, *folders = sys.argv[1:]
sys.path[0], sys.argv = os.path.dirname(script), [script, "run", "fields.h5", "torch.h5"]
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
        data = ["--data", "flow.h5", "--fields", "u,v", "--axes", "t" + "zyx"[-len(sizes) :]]
        machine = ["--device", "cpu"]
        # Enough steps that the corrections, which start at zero, and the running statistics count.
        run(whorl, "train", *data, *flags, *machine, "--steps", 20, "--batch", 2, "--out", "run", cwd=folder)
        run(whorl, "convert", *data, "--out", "fields.h5", cwd=folder)
        run(whorl, "encode", "run", *data, *machine, "--out", "latent.h5", cwd=folder)
        run(whorl, "decode", "run", "latent.h5", *machine, "--out", "restored.h5", cwd=folder)
    run(PYTHON, "-B", "-c", IN_EACH_FOLDER, script, *(home / "pytorch" / name for name in CASES))
    return home / "pytorch"


@pytest.mark.parametrize("case", CASES)
def test_pytorch_gives_the_same_latents_and_fields(results, case):
    for file, name in ("latent.h5", "latent"), ("restored.h5", "fields"):
        with h5py.File(results / case / file) as whorls, h5py.File(results / case / "torch.h5") as pytorchs:
            expected = whorls[name][...]
            assert pytorchs[name].shape == expected.shape
            np.testing.assert_allclose(pytorchs[name], expected, rtol=0, atol=2e-5 * np.abs(expected).max())


def test_a_model_that_it_lacks_is_refused(whorl, script, flow, tmp_path):
    run(
        whorl, "train", "--data", flow, "--task", "defilter", "--model", "unet", "--steps", 0, "--out", tmp_path / "run"
    )
    refusal = run(PYTHON, "-B", script, tmp_path / "run", flow, tmp_path / "out.h5", status=2).stderr
    assert "holds a unet" in refusal
    assert not (tmp_path / "out.h5").exists()

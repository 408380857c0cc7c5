import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

SOURCE = Path(__file__).resolve().parents[2]


def run(*words, status=0, **options):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, check=False, timeout=1800, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def python(script, *arguments, ranks=1, **options):
    launcher = [os.environ["MPIEXEC"], "-n", ranks] * (ranks > 1)
    return run(*launcher, sys.executable, "-c", script, *arguments, **options)


def command(*words):
    """Runs the build tree's own program, and returns its JSON if it prints any."""
    return json.loads(run(os.environ["WHORL"], *words).stdout or "null")


def stored(name, data_set="fields"):
    with h5py.File(name) as file:
        return file[data_set][...]


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    # With the flags of a tree that has tests, the GPU's objects come from ccache too.
    run(SOURCE / "packaging/wheel.sh", sys.executable, folder, "--config-settings=cmake.define.WHORL_REFUSE_SPILLS=ON")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def whorl(request, tmp_path_factory):
    """The package, which child processes can import too."""
    site = tmp_path_factory.mktemp("site")
    if core := os.environ.get("WHORL_CORE"):
        shutil.copytree(SOURCE / "python", site, dirs_exist_ok=True)
        (site / "whorl" / Path(core).name).symlink_to(core)
    else:
        run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, request.getfixturevalue("wheel"))
    sys.path.insert(0, str(site))
    os.environ["PYTHONPATH"] = str(site)
    return importlib.import_module("whorl")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def flow():
    """flow.h5: waves that are periodic in x. Gives (t, c, y, x)."""
    t, y, x = np.ogrid[:20, :12, :16]
    noise = np.random.default_rng(2026).normal(size=(20, 2, 12, 16))
    fields = (
        np.stack([3 + np.sin((x - t) * np.pi / 8) * y, np.cos((x - t) * np.pi / 4) + 0 * y], 1) + noise / 20
    ).astype("f4")
    with h5py.File("flow.h5", "w") as file:
        file.update(u=fields[:, 0], v=fields[:, 1], x=x.ravel() / 4, y=y.ravel() ** 2.0, t=t.ravel() / 2)
        file.update(Re=np.arange(20.0) + 100, force=noise[:, 0], drag=noise[:, 0, 0, 0])
    return fields


@pytest.fixture
def reading():
    return {"data": "flow.h5", "fields": ["u", "v"], "axes": "tyx"}


@pytest.fixture
def with_torch():
    """The start of a script that lets it import PyTorch."""
    if not (other := os.environ["WHORL_TORCH_PYTHON"]):
        pytest.skip("no PyTorch")
    folder = run(other, "-c", "import importlib.util; print(importlib.util.find_spec('torch').origin)").stdout
    return f"import sys; sys.path.append({str(Path(folder).parents[1])!r})\n"

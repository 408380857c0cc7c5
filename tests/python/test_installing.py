"""A new user's first steps, in a fresh environment outside the checkout."""

import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import nbclient
import nbformat
import pytest
from conftest import SOURCE, run


def first_steps(*requirement):
    """Installs the package, and runs the README's example."""
    clean = {name: value for name, value in os.environ.items() if name not in {"PYTHONPATH", "LD_LIBRARY_PATH"}}
    run(sys.executable, "-m", "venv", "--without-pip", "fresh")
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        "fresh",
        "install",
        "--no-compile",
        *requirement,
        "xarray",
        "matplotlib",
        env=clean,
    )
    example = re.search(r"(?ms)^```python\n(.*?)^```", (SOURCE / "README.md").read_text())[1]
    ending = "import matplotlib.pyplot\nmatplotlib.pyplot.savefig('slice.png')\nprint(open('/proc/self/maps').read())"
    clean.update(PATH=str(Path("fresh/bin").absolute()), MPLBACKEND="agg")
    loaded = run("fresh/bin/python", "-c", example + ending, env=clean).stdout
    assert Path("slice.png").stat().st_size > 5000
    assert '"vrmse"' in run("whorl", "eval", "run", "--data", "flow.h5", "--json", env=clean).stdout
    return loaded


def test_the_wheel_carries_its_libraries_and_their_licences(wheel, flow):
    of_the_system = set(re.findall(r"(?m) /usr/\S*/(lib[a-z0-9_+]+)\S*\.so\S*$", first_steps(wheel)))
    assert not of_the_system & {"libmpi", "libhdf5_serial", "libgomp", "libcudart", "libfmt", "libhwy"}
    assert any("carried/libhdf5" in name for name in zipfile.ZipFile(wheel).namelist())


def test_pip_builds_it_from_a_git_url(flow):
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=SOURCE).stdout
    for name in filter(lambda name: (SOURCE / name).is_file(), listed.split("\0")):
        Path("origin", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SOURCE / name, Path("origin", name))
    for words in [
        ["init"],
        ["add", "."],
        ["-c", "user.name=Test", "-c", "user.email=test@localhost", "commit", "-m", "All"],
    ]:
        run("git", *words, cwd="origin")
    url = f"git+{Path('origin').absolute().as_uri()}"
    assert "libwhorl.so" in first_steps(url, "--config-settings=cmake.define.WHORL_REFUSE_SPILLS=ON")


@pytest.mark.usefixtures("whorl")
def test_the_notebook_takes_a_wake_to_its_latent_portrait():
    shutil.copy(SOURCE / "apps/examples/wake.py", ".")
    notebook = nbformat.read(SOURCE / "apps/examples/wake.ipynb", 4)
    check = "radii = np.hypot(*((latent - latent.mean(0)) / latent.std(0)).T); print(radii.std() / radii.mean())"
    notebook.cells.append(nbformat.v4.new_code_cell(check))
    nbclient.NotebookClient(notebook, timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert float(outputs[-1]["text"]) < 0.2, "the shedding cycle is a closed loop"
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
    assert any("<iframe" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert any("100%  step" in output.get("text", "") for output in outputs)

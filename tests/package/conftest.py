import os
import shutil

import pytest
from user import TREE, build, run


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """A folder outside the checkout. Its layout is always the same, so that ccache knows what is compiled in it."""
    folder = tmp_path_factory.mktemp("home")
    if shutil.which("ccache"):
        os.environ.update(CCACHE_BASEDIR=str(folder), CCACHE_NOHASHDIR="1")
        os.environ.update(CMAKE_CXX_COMPILER_LAUNCHER="ccache", CMAKE_CUDA_COMPILER_LAUNCHER="ccache")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def prefix(home):
    """An installation that has since been moved."""
    run("cmake", "--install", TREE, "--prefix", home / "first")
    return (home / "first").rename(home / "moved here")


@pytest.fixture(scope="session")
def whorl(prefix):
    return prefix / "bin/whorl"


@pytest.fixture(scope="session")
def flow(prefix, home):
    run(prefix / "bin/whorl-les", "--out", home / "flow.h5", "--size", 16, "--snapshots", 8, "--spin-up", 1)
    return home / "flow.h5"


@pytest.fixture(scope="session")
def trained(whorl, flow, home):
    run(whorl, "train", "--data", flow, "--steps", 50, "--out", home / "trained")
    return home / "trained"


@pytest.fixture(scope="session")
def example(prefix, home):
    """Builds one of a copy of the installed examples."""
    source = shutil.copytree(prefix / "share/whorl/examples", home / "examples")
    return lambda name: build(source, source / "build", f"-DCMAKE_PREFIX_PATH={prefix}", target=name) / name

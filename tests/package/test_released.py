"""The programs that a release's manual showed, built unchanged against the installed package."""

import shutil

import pytest
from user import HERE, assert_learned, build, run


@pytest.fixture(scope="module")
def programs(prefix, home):
    source = shutil.copytree(HERE / "released", home / "released")
    return build(source, source / "build", f"-DCMAKE_PREFIX_PATH={prefix}")


def test_the_readmes_program_learns(programs, flow, tmp_path):
    shutil.copy(flow, tmp_path / "flow.h5")
    run(programs / "readme", cwd=tmp_path)
    assert_learned(tmp_path / "run", weights="checkpoint-*.safetensors")


def test_the_custom_trainer_learns(programs, flow, tmp_path):
    printed = run(programs / "custom_trainer", flow, tmp_path / "weights.safetensors").stdout
    losses = [float(line) for line in printed.split()]
    assert losses[-1] < 0.9 * losses[0]


def test_the_custom_loss_learns(programs, flow, tmp_path):
    run(programs / "custom_loss", flow, tmp_path / "run")
    assert_learned(tmp_path / "run")


def test_the_custom_op_passes_its_check(programs):
    assert "snake is right on cpu" in run(programs / "custom_op").stdout

"""The installed examples, built against the installed package."""

import json
import os
import re
import shutil

import numpy as np
import pytest
from user import SOURCE, TWO_RANKS, assert_learned, needs, run


def test_the_readmes_program_builds_without_cmake_and_learns(prefix, flow, tmp_path):
    (program,) = re.findall(r"(?ms)^```cpp\n(.*?)^```", (SOURCE / "README.md").read_text())
    (tmp_path / "trainer.cpp").write_text(program)
    (library,) = prefix.glob("lib*/**/libwhorl.so")
    linking = [f"-L{library.parent}", f"-Wl,-rpath,{library.parent}", "-lwhorl"]
    run(os.environ["CXX"], "-std=c++20", f"-I{prefix}/include", "trainer.cpp", *linking, cwd=tmp_path)
    shutil.copy(flow, tmp_path / "flow.h5")
    run(*TWO_RANKS, tmp_path / "a.out", cwd=tmp_path)
    assert_learned(tmp_path / "run", weights="checkpoint-*.safetensors")


def test_the_workflows_run_folder_serves_every_command(example, whorl, flow, tmp_path):
    shutil.copy(flow, tmp_path / "flow.h5")
    assert run(example("workflow"), cwd=tmp_path).stderr == ""
    assert_learned(tmp_path / "run")
    assert json.loads((tmp_path / "run/status.json").read_text())["step"] == 100
    assert (tmp_path / "run/report.html").exists()

    def command(words):
        return run(whorl, *words.split(), cwd=tmp_path)

    command("decode run coded.h5 --out restored.h5")
    assert json.loads(command("eval run --data flow.h5 --json").stdout)["vrmse"] < 0.7
    command("encode run --data flow.h5 --out latents.h5")
    command("report run --data flow.h5")
    assert "Continuing from step 100" in command("train run/config.toml --steps 110").stderr


def test_the_custom_trainer_learns_on_two_ranks(example, flow, tmp_path):
    printed = run(*TWO_RANKS, example("custom_trainer"), flow, tmp_path / "weights.safetensors").stdout
    losses = [float(line) for line in printed.split()]
    assert losses[-1] < 0.9 * losses[0]
    assert (tmp_path / "weights.safetensors").exists()


def test_the_custom_loss_is_the_same_on_two_ranks_and_its_model_serves_the_program(example, whorl, flow, tmp_path):
    program = example("custom_loss")
    alone = np.loadtxt(run(program, flow, tmp_path / "alone").stdout.splitlines())
    shared = np.loadtxt(run(*TWO_RANKS, program, flow, tmp_path / "shared").stdout.splitlines())
    np.testing.assert_allclose(shared[:2], alone[:2], rtol=1e-2)
    assert_learned(tmp_path / "shared")

    errors = json.loads(run(whorl, "eval", tmp_path / "shared/model.safetensors", "--data", flow, "--json").stdout)
    assert errors["vrmse"] < 0.7
    assert shared[-1, 1] > 1.1 * errors["vrmse"] ** 2, "the penalty is missing"


@pytest.mark.parametrize("language", ["c", "fortran"])
def test_a_solver_compresses_its_field(example, trained, language):
    if language == "fortran":
        needs(os.environ.get("FC", "gfortran"))
    launcher = TWO_RANKS if language == "c" else []
    _, ratio, _, mse = run(*launcher, example(f"in_situ_{language}"), trained).stdout.split()
    assert float(ratio) > 8
    assert 0 < float(mse) < 1 / 12, "that is the vortex's own mean square"

"""The pack of gpu-check, run with the emulator on a host that has only Python and NVIDIA's wheels."""

import json
import os
import sys
import sysconfig
from pathlib import Path

import pytest
from bare import bare_root, libraries_of, needs_namespaces
from user import SOURCE, TREE, needs, run


@pytest.fixture(scope="module")
def unpacked(home):
    needs("patchelf")
    needs_namespaces()
    run(SOURCE / "packaging/gpu-check/pack.sh", TREE, home / "pack.tar")
    run("tar", "-xf", home / "pack.tar", "-C", home)
    if not (home / "whorl-gpu-check/bin/mpirun").exists():
        pytest.skip("this MPI is not carried")
    return home / "whorl-gpu-check"


def lent_host(unpacked, scratch):
    """The start of a command line."""
    python = Path(sys.executable).resolve()
    library = Path(sysconfig.get_path("stdlib"))
    wheels = {
        "cudnn": [*Path(os.environ["WHORL_CUDNN"]).parent.glob("libcudnn*.so.9")],
        "cublas": [*Path(os.environ["WHORL_CUDA_LIBRARIES"]).glob("libcublas*.so.??")],  # which cuDNN loads
    }
    words = bare_root()
    for file in {python, library, *libraries_of(python, *wheels["cudnn"], *library.glob("lib-dynload/*.so"))}:
        if "libcudnn" not in str(file):
            words += ["--ro-bind", file, file]
    for wheel, files in wheels.items():
        for file in files:
            words += ["--ro-bind", file, f"/wheels/nvidia/{wheel}/lib/{file.name}"]
    words += ["--symlink", python, "/opt/bin/python3", "--setenv", "PATH", "/opt/bin:/usr/bin"]
    words += ["--setenv", "PYTHONPATH", "/wheels", "--setenv", "PYTHONNOUSERSITE", "1"]
    return [*words, "--ro-bind", unpacked, "/my pack", "--bind", scratch, "/scratch", "--chdir", "/scratch"]


def test_it_trains_and_tunes_on_a_bare_host(unpacked, tmp_path):
    run(*lent_host(unpacked, tmp_path), "/my pack/gpu-check", "train-cae", "kernels-cae")
    items = json.loads((tmp_path / "gpu-check.json").read_text())["items"]
    assert [record["result"] for record in items.values()] == ["passed", "passed"]
    tried = {variant for trials in items["kernels-cae"]["trials"].values() for variant in trials}
    assert {"cudnn", "cudnn#2", "direct", "tensor_core"} <= tried
    report = items["kernels-cae"]["report"]
    assert report["peak_bytes"] >= report["peak_tensor_bytes"] > 0
    assert "scalar" in {kernel["variant"] for kernel in report["other_variants"]}


def test_it_goes_on_with_the_variants_on_a_t4(unpacked, tmp_path):
    """From results that say that twenty processes shared the cases, and that all but one have ended."""
    check = [*lent_host(unpacked, tmp_path), "--setenv", "WHORL_EMULATOR_MODEL", "t4", "/my pack/gpu-check", "variants"]
    run(*check, "--seconds", "0", status=3)
    results = json.loads((tmp_path / "gpu-check.json").read_text())
    assert results["gpu"]["compute_capability"] == 75
    results["items"]["variants"] = {"next": [0, *[1 << 30] * 19]}
    (tmp_path / "gpu-check.json").write_text(json.dumps(results))
    run(*check)
    record = json.loads((tmp_path / "gpu-check.json").read_text())["items"]["variants"]
    assert record["next"][0] >= record["cases"] > 20
    assert record["variants"]["conv.forward direct"]["passed"] > 0
    assert record["variants"]["conv.forward tensor_core"] == {"passed": 0, "failed": 0}

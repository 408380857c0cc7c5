"""What a user does at the command line."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
TREE = Path(os.environ["WHORL_TREE"])
CUDA = os.environ["WHORL_CUDA"]
TWO_RANKS = [os.environ["MPIEXEC"], "-n", "2"]


def run(*words, status=0, **options):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"no {program}")


def build(source, folder, *settings, target="all"):
    run("cmake", "-S", source, "-B", folder, "-G", "Ninja", *settings)
    run("cmake", "--build", folder, "--target", target)
    return folder


def assert_learned(folder, weights="model.safetensors"):
    lines = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    losses = [line["loss"] for line in lines if "loss" in line]
    assert losses[-1] < 0.9 * losses[0]
    assert list(folder.glob(weights))

"""The package beside others that bring their own HDF5, OpenMP and MPI, and under mpirun."""

import os
import sys
from pathlib import Path

import pytest
from conftest import python, run

WORK = """
import h5py, netCDF4, torch, whorl
from mpi4py import MPI
torch.set_num_threads(1)
with h5py.File("flow.h5") as ours, netCDF4.Dataset("other.nc", "w") as other:
    model = whorl.train(data="flow.h5", fields="u,v", axes="tyx", steps=3, out="run", no_report=True)
    other.createDimension("x", 2)
    latent = model.encode(torch.stack([torch.from_numpy(ours[name][...]) for name in "uv"], 1))
total = int(torch.ones(99, 99).matmul(torch.ones(99)).sum())
print(MPI.COMM_WORLD.allreduce(len(latent)), torch.get_num_threads(), total)
"""


@pytest.mark.parametrize(
    "order", ["whorl, torch, netCDF4, mpi4py.MPI, h5py", "h5py, mpi4py.MPI, netCDF4, torch, whorl"]
)
def test_any_order_of_import_works(whorl, flow, with_torch, order):
    assert python(f"{with_torch}import {order}{WORK}").stdout == "20 1 9801\n"


@pytest.mark.parametrize("start", ["", "import mpi4py.MPI"])
def test_under_mpirun_all_ranks_train_and_all_get_an_error(whorl, flow, start):
    script = f"""
{start}
import pathlib, whorl
fields = whorl.read("flow.h5", fields="u,v", axes="tyx")[:]
try:
    whorl.train(data="nowhere.h5", out="run")
except whorl.InputError:
    model = whorl.train(data=fields, steps=5, out="run")
from mpi4py import MPI
errors = MPI.COMM_WORLD.allgather(model.evaluate(data=fields)["mse"])
pathlib.Path(f"rank{{MPI.COMM_WORLD.rank}}").write_text(str(len(errors) - len(set(errors))))
"""
    assert "2 ranks" in python(script, ranks=2).stderr
    assert [Path(f"rank{rank}").read_text() for rank in range(2)] == ["1", "1"]


def test_the_wheels_command_runs_on_ranks_too(whorl, flow):
    program = [sys.executable, Path(whorl.__file__).parents[1] / "bin/whorl"]
    flags = ["--data", "flow.h5", "--fields", "u,v", "--axes", "tyx", "--steps", 3, "--out", "run"]
    assert "2 ranks" in run(os.environ["MPIEXEC"], "-n", 2, *program, "train", *flags).stderr

import importlib
import os
from pathlib import Path


def test_starts_ranks_without_the_settings_of_ctest(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    monkeypatch.setenv("PATH", str(Path(os.environ["MPIEXEC"]).parent), prepend=os.pathsep)
    for name in [name for name in os.environ if name.startswith(("OMPI_", "PRTE_"))]:
        monkeypatch.delenv(name)
    gpu_check = importlib.import_module("gpu_check")
    part = gpu_check.Part(Path(os.environ["WHORL"]).parent)
    assert gpu_check.run_tests(part, "dist", {}, ranks=3).endswith(" passed, 0 skipped")

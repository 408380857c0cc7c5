"""The students' copy: moved, read-only, offline, as another user, and with neither the checkout nor NVIDIA's files."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import LABS, Student


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    Student(folder).run("export", "first place", status=0)
    return (folder / "first place").rename(folder / "second place")


def test_it_has_no_solutions_kernels_or_files_of_nvidias(copy):
    files = [path.relative_to(copy) for path in copy.rglob("*") if path.is_file()]
    assert {file.stem for file in files if file.suffix in (".cpp", ".cu")} == {"starter"}
    assert not [file for file in files if re.search(r"solution|libcud|libcublas|libnccl|fftw|whorl-les", file.name)]
    headers = [(copy / file).read_text() for file in files if file.suffix in (".h", ".cuh")]
    assert not [text for text in headers if re.search(r"^__global__ ", text, re.MULTILINE)]


def test_exporting_again_leaves_the_students_work(copy, student):
    with (copy / "ring/starter.cpp").open("a") as starter:
        starter.write("// mine\n")
    assert "may hold students' work" in student.run("export", copy, status=2).stderr
    assert (copy / "ring/starter.cpp").read_text().endswith("// mine\n")


def confined(copy, home):
    """The start of a command that sees only the system's programs, the copy as /course, and a home."""
    command = ["bwrap", "--unshare-all", "--uid", "1234", "--gid", "1234", "--proc", "/proc", "--dev", "/dev"]
    for name in ("usr", "bin", "lib", "lib64", "etc"):
        command += ["--ro-bind-try", f"/{name}", f"/{name}"]
    command += ["--tmpfs", "/usr/local", "--tmpfs", "/tmp", "--ro-bind", copy, "/our course", "--bind", home, "/home"]
    # Whatever the copy carries, the system shall lack.
    for library in copy.glob("kit/cpu/lib/whorl/lib*"):
        if re.match(r"lib(hdf5|mpi|open-|boost|fmt|hwy|lzf|toml)", library.name):
            for own in Path("/usr/lib").glob(f"*/{library.name}"):
                command += ["--ro-bind", "/dev/null", own.resolve()]
    return [*command, "--chdir", "/home", "--clearenv", "--setenv", "PATH", "/usr/bin:/bin"]


@pytest.fixture
def confined_student(copy, student):
    start = confined(copy, student.folder)
    if not shutil.which("bwrap") or subprocess.run([*start, "python3", "-V"], check=False).returncode != 0:
        pytest.skip("bubblewrap cannot confine the system's python3 here")
    student.command = [*start, "/our course/run", "lab"]
    return student


def test_it_grades_with_only_a_compiler_and_python(confined_student):
    confined_student.submit("convolution").are_full()
    confined_student.submit("autograd").are_full()
    confined_student.grade("reduction").explain("norm", "Your kernels never wrote")
    assert "invalid choice" in confined_student.run("export", status=2).stderr


@pytest.mark.parametrize("lab", sorted(path.parent.name for path in LABS.glob("*/handout.md")))
def test_each_starter_finds_its_headers(copy, lab):
    (starter,) = (copy / lab).glob("starter.*")
    headers = copy / "kit/cpu/include"
    emulation = headers / "whorl/apps/labs/emulation"
    command = [os.environ["CXX"], "-std=c++20", "-MM", "-xc++", "-I", headers, "-I", emulation, starter]
    assert "whorl/core/" in subprocess.run(command, capture_output=True, text=True, check=True).stdout

"""The students' copy: moved, read-only, offline, as another user, and with neither the checkout nor NVIDIA's files."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import LABS, Student
from grading import export
from grading.errors import UsageError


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


def test_an_edited_starter_is_not_exported(tmp_path, monkeypatch):
    starter = tmp_path / "ring/starter.cpp"
    starter.parent.mkdir()
    starter.write_text("// TODO\n")
    for words in "init", "add .", "-c user.name=test -c user.email=test -c commit.gpgsign=false commit -m all":
        subprocess.run(["git", "-C", tmp_path, *words.split()], capture_output=True, check=True)
    monkeypatch.setattr(export, "LABS", tmp_path)
    export.require_unsolved_starters()
    starter.write_text("// the answer\n")
    with pytest.raises(UsageError, match=r"ring/starter\.cpp has been edited"):
        export.require_unsolved_starters()


def commands_in(page):
    lines = re.findall(r"\./run lab (\w+ .*?--whorl [^`\n]*)", page.read_text().replace("\\\n", ""))
    return [line.split() for line in lines if not line.endswith("...")]


@pytest.mark.parametrize(
    "page", [*sorted(LABS.glob("*/handout.md")), LABS / "../../docs/guides/labs.md"], ids=lambda page: page.parent.name
)
def test_the_handouts_commands_run(copy, student, page):
    for name in "flow.h5", "apps":
        (student.folder / name).symlink_to(copy / name if name == "flow.h5" else LABS.parent)
    student.command = [copy / "run", "lab"]
    commands = commands_in(page)
    assert commands
    for lab, *words in commands:
        (solution,) = (LABS / lab).glob("solution.*")
        student.run(lab, "--speed", "off", "--submission", solution, *words, status=0)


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

"""The README and docs/ against the programs: their commands run, their flags exist and their links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import Program

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"

# Commands that this test cannot run, by how they start. Any other must succeed.
NOT_RUN = {
    "./run ": "It builds and runs this test. Its commands are checked against its help",
    "cmake ": "The same",
    "ctest ": "The same",
    "conda ": "It installs from the network",
    "tensorboard ": "It serves until it is ended",
    "python3 bench/": "These take minutes on a quiet machine",
    "mpirun -n 2 build/emulated/": "The emulated tree's own tests do that",
    "SSDB=": "The solver is the reader's own",
    "whorl train --online --keys": "It waits for that solver. test_coupling.py gives it one",
}
# Pages whose commands need an installation or the labs. The tests named here do what they show.
ELSEWHERE = {
    "installing.md": "tests/package",
    "solvers.md": "tests/package",
    "labs.md": "tests/labs",
    "own-model.md": "tests/examples",
}


def blocks_of(page, language):
    """The page's code blocks. The tutorial's count as one, because each continues where the one before ended."""
    blocks = re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
    return ["".join(blocks)] if page == TUTORIAL else blocks


def runnable(block):
    lines = block.replace("\\\n", "").splitlines()
    return "\n".join(line for line in lines if not line.startswith(tuple(NOT_RUN)))


SCRIPTS = [
    pytest.param(page, runnable(block), id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(blocks_of(page, "sh"), 1)
    if runnable(block) and page.name not in ELSEWHERE
]


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    """The files that the pages speak of, small, and programs that stand before the real ones on the PATH."""
    whorl = Program(tmp_path_factory.mktemp("manual"))
    for seed, name in enumerate(["flow.h5", "held-out.h5"]):
        flags = ["--size", "16", "--snapshots", "20", "--spin-up", "0", "--seed", str(seed), "--out", name]
        subprocess.run([os.environ["WHORL_LES"], *flags], cwd=whorl.folder, check=True)
    whorl.run("train", "--data", "flow.h5", "--steps", 2, "--no-report", "--out", "run")
    for name in ["train.h5", "test.h5"]:
        whorl.write(f"jet/{name}", {field: whorl.noise(20, 16, 24) for field in "uv"})
    (whorl.folder / "apps").symlink_to(ROOT / "apps")

    (whorl.folder / "bin").mkdir()
    shortened = shlex.join([sys.executable, "-BS", str(Path(__file__).with_name("shortened.py"))])
    for name, body in {
        "whorl": f'exec {shortened} "$WHORL" "$@"',
        "whorl-les": f'exec {shortened} "$WHORL_LES" "$@"',
        "mpirun": 'shift 2; exec "$MPIEXEC" -n 2 "$@"',
        "srun": 'exec "$MPIEXEC" -n 3 "$@"',
        "sbatch": 'exec bash -n "$@"',
    }.items():
        (whorl.folder / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (whorl.folder / "bin" / name).chmod(0o755)
    return whorl.folder


def add_files_for(page, script, whorl):
    if "--out run" in script:
        shutil.rmtree(whorl.folder / "run")
    for name in re.findall(r"whorl-les --out (\S+)", script):
        (whorl.folder / name).unlink(missing_ok=True)
    if "case.toml" in script:
        cases = blocks_of(page, "toml") or blocks_of(ROOT / "docs/guides/training.md", "toml")
        (whorl.folder / "case.toml").write_text(cases[0])
    if "boxes/" in script:
        whorl.write("boxes/1.h5", {field: np.tile(whorl.noise(250, 1, 192), (1, 90, 1)) for field in "u"})
    if "scan/" in script:
        for value in [60, 80, 100]:
            fields = {field: whorl.noise(8, 8, 8) for field in "uv"}
            whorl.write(f"scan/re{value}.h5", {**fields, "force": whorl.noise(8, 8), "Re": value})
            with whorl.file(f"scan/re{value}.h5", "a") as file:
                file["u"].attrs["axes"] = file["v"].attrs["axes"] = "tyx"
    if "dns/" in script:
        (whorl.folder / "dns").mkdir()
        for name in ["ux001", "uy001", "uz001"]:
            whorl.noise(32, 48, 64).astype(">f8").tofile(whorl.folder / f"dns/{name}.bin")
    if "start.h5" in script:
        shutil.copy(whorl.folder / "held-out.h5", whorl.folder / "start.h5")
    elif page.stem == "surrogates":
        for name in ["flow.h5", "held-out.h5"]:
            shutil.copy(whorl.folder / "jet/train.h5", whorl.folder / name)


@pytest.mark.parametrize(("page", "script"), SCRIPTS)
def test_commands_run(examples, whorl, page, script):
    shutil.copytree(examples, whorl.folder, symlinks=True, dirs_exist_ok=True)
    add_files_for(page, script, whorl)
    environment = {**os.environ, "PATH": f"{whorl.folder / 'bin'}:{os.environ['PATH']}"}
    # What is left in the background is ended, and a command that follows one has a moment to find it.
    script = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n" + script.replace("&\n", "&\nsleep 1\n")
    done = subprocess.run(
        ["timeout", "120", "bash", "-exc", script],
        cwd=whorl.folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr


def test_commands_of_the_run_script_exist():
    known = re.findall(r"(?m)^  ([a-z-]+)", subprocess.check_output([ROOT / "run", "--help"], text=True))
    used = {command for page in PAGES for command in re.findall(r"\./run ([a-z][a-z-]*)", page.read_text())}
    assert {"demo", "test"} <= used <= set(known)


def test_flags_in_the_text_exist(whorl):
    known = whorl.run("completion", "bash").stdout + subprocess.getoutput(f"'{os.environ['WHORL_LES']}' --help")
    known += "".join(
        path.read_text()
        for path in [
            ROOT / "run",
            ROOT / "apps/labs/lab.py",
            *ROOT.glob("scripts/**/*.py"),
            *ROOT.glob("scripts/*.sh"),
            *ROOT.glob("bench/*.py"),
        ]
        if path.is_file()
    )
    known += " --mpi --build-arg --nv --gpus --bind-to"  # the launchers' and the containers'
    unknown = {
        (page.name, flag)
        for page in PAGES
        for flag in re.findall(r"`(--[a-z][a-z-]*)", page.read_text())
        if not re.search(rf"{flag}(?![a-z-])", known)
    }
    assert not unknown


def anchors_of(page):
    titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"(?ms)^ *```.*?^ *```|`[^`\n]*`", "", page.read_text())
        for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / (path or page.name)
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\((docs/[\w/-]+\.md)\)", PAGES[0].read_text()))
    assert listed == {str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md")}


def test_the_command_reference_is_current():
    programs = Path(os.environ["WHORL"]).parent
    page = subprocess.check_output([sys.executable, "-B", ROOT / "scripts/command_reference.py", programs], text=True)
    assert (ROOT / "docs/reference/commands.md").read_text() == page, "The top of that page says how to update it."


def test_the_command_reference_has_every_flag(whorl):
    listed = set(re.findall(r"`(--[a-z][a-z-]*)", (ROOT / "docs/reference/commands.md").read_text()))
    completed = set(re.findall(r"--[a-z][a-z-]*", whorl.run("completion", "bash").stdout))
    assert "--data" in completed
    assert completed <= listed

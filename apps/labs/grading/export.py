"""Makes the students' copy."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .catalog import ALL
from .errors import UsageError
from .kit import Kit

LABS = Path(__file__).resolve().parents[1]
CHECKOUT = LABS.parents[1]


def require_unused(folder: Path) -> None:
    if folder.is_symlink() or (folder.exists() and (not folder.is_dir() or any(folder.iterdir()))):
        raise UsageError(f"{folder} exists, and may hold students' work. Export into a new folder.")


def require_unsolved_starters() -> None:
    """Whoever tries a lab edits its starter in place."""
    starters = [f"{lab.name}/{lab.starter}" for lab in ALL]
    if not shutil.which("git"):
        return
    command = ["git", "-C", str(LABS), "diff", "--name-only", "HEAD", "--", *starters]
    if edited := subprocess.run(command, capture_output=True, text=True, check=False).stdout.split():
        raise UsageError(f"{edited[0]} has been edited, and may give answers away. Restore it, or commit the change.")


def run_quietly(*command: object) -> None:
    subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, check=True)


def add_headers(file: Path, kit: Kit) -> None:
    """All of Whorl's that a file includes."""
    for name in re.findall(r"^#include <whorl/(.*)>", file.read_text(), re.MULTILINE):
        copy = kit.headers / "whorl" / name
        if not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(CHECKOUT / name, copy)
            add_headers(copy, kit)


def install_kit(tree: Kit, kit: Kit, components: list[str]) -> None:
    for component in components:
        run_quietly("cmake", "--install", tree.root, "--prefix", kit.root, "--component", component)
    shutil.copy(tree.program("whorl-lab-check"), kit.root / "bin")
    for library in tree.libraries.glob("libwhorl_lab*.so"):
        shutil.copy(library, kit.libraries)

    shutil.copytree(LABS / "emulation", kit.lab_headers / "emulation")
    for header in LABS.glob("*/lab.h"):
        (kit.lab_headers / header.parent.name).mkdir()
        shutil.copy(header, kit.lab_headers / header.parent.name)
    # The installed whorl.h holds copies of inner headers, which would clash with those that the labs include.
    shutil.copyfile(CHECKOUT / "whorl.h", kit.headers / "whorl/whorl.h")
    for file in [CHECKOUT / "whorl.h", *LABS.glob("*/starter.*"), *LABS.glob("*/lab.h"), *LABS.glob("emulation/*")]:
        add_headers(file, kit)

    # The examples hold a kernel, and whorl-les is under the GPL, which would oblige a course to hand out all sources.
    # The C++ runtime must be that of the compiler which builds the submissions.
    left_out = ["share/whorl", "share/doc/whorl/apps", "lib*/cmake", "bin/whorl-les", "share/doc/whorl/licences/*fftw*"]
    left_out += [f"lib*/whorl/lib{name}*" for name in ("fftw3", "stdc++", "gcc_s")]
    for path in [path for pattern in left_out for path in kit.root.glob(pattern)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def fill(folder: Path, tree: Kit, gpu_tree: Kit | None) -> None:
    for lab in ALL:
        (folder / lab.name).mkdir()
        for name in ("handout.md", lab.starter, *([] if lab.has_kernels else ["lab.h"])):
            shutil.copyfile(LABS / lab.name / name, folder / lab.name / name)
    shutil.copytree(LABS / "students", folder, dirs_exist_ok=True)
    shutil.copytree(LABS / "grading", folder / "kit/grading", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(LABS / "lab.py", folder / "kit")
    run_quietly(tree.program("whorl-les"), "--out", folder / "flow.h5", "--size", 16, "--snapshots", 8)

    kit = Kit(folder / "kit/cpu")
    install_kit(tree, kit, ["whorl", "bundle"])
    if gpu_tree:
        gpu_kit = Kit(folder / "kit/gpu")
        install_kit(gpu_tree, gpu_kit, ["whorl"])
        (gpu_kit.libraries / "whorl").symlink_to(os.path.relpath(kit.libraries / "whorl", gpu_kit.libraries))


def export(folder: Path, tree: Kit, gpu_tree: Kit | None) -> None:
    """The folder appears whole or not at all, and never in place of anything."""
    require_unused(folder)
    require_unsolved_starters()
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".whorl-labs-") as beside:
        partial = Path(beside) / "copy"
        partial.mkdir()
        fill(partial, tree, gpu_tree)
        partial.rename(folder)  # which fails if that has been filled meanwhile

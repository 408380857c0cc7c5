"""Runs clang-tidy on each translation unit that has changed since it was last clean.

A unit's fingerprint covers clang-tidy's version and configuration, the compile command and every file
that the unit includes. It leaves out where the checkout is, so that clones share their results.
"""

from __future__ import annotations

import argparse
import functools
import hashlib
import json
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KEEP_SECONDS = 30 * 24 * 3600


@dataclass
class Unit:
    source: Path
    tree: Path
    commands: list[dict[str, str]] = field(default_factory=list)


def find_units(trees: list[Path]) -> list[Unit]:
    """Each source file but Fortran's once, as the first tree that has it compiles it."""
    units: dict[Path, Unit] = {}
    for tree in trees:
        for command in json.loads((tree / "compile_commands.json").read_text()):
            source = Path(command["file"]).resolve()
            if source.suffix == ".f90":
                continue
            unit = units.setdefault(source, Unit(source, tree))
            if unit.tree == tree:
                unit.commands.append(command)
    return list(units.values())


@functools.cache
def resolved(directory: str, name: str) -> Path:
    return Path(directory, name).resolve()


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs_of(unit: Unit) -> set[Path] | None:
    """The files that the compiler reads, or None if it cannot find them all."""
    inputs: set[Path] = set()
    for command in unit.commands:
        words = shlex.split(command["command"])
        output = words.index("-o")
        del words[output : output + 2]
        rule = subprocess.run([*words, "-M"], cwd=command["directory"], capture_output=True, text=True, check=False)
        if rule.returncode != 0:
            return None
        names = re.split(r"(?<!\\)\s+", rule.stdout.replace("\\\n", " ").strip())[1:]
        inputs.update(resolved(command["directory"], name.replace("\\ ", " ")) for name in names)
    return inputs


def fingerprint(unit: Unit, inputs: set[Path], version: str) -> str:
    folders = {folder for path in inputs for folder in path.parents if folder.is_relative_to(ROOT)}
    configurations = {folder / ".clang-tidy" for folder in folders if (folder / ".clang-tidy").exists()}
    parts = [version, *(command["command"] for command in unit.commands)]
    parts += [f"{path} {digest(path)}" for path in inputs | configurations]
    return hashlib.sha256("\n".join(sorted(part.replace(str(ROOT), "") for part in parts)).encode()).hexdigest()


@dataclass
class Outcome:
    inputs: set[Path]
    cached: bool
    clean: bool


def check(unit: Unit, clang_tidy: str, version: str, cache: Path) -> Outcome:
    inputs = inputs_of(unit)
    stamp = cache / fingerprint(unit, inputs, version) if inputs else None
    cached = clean = stamp is not None and stamp.exists()
    if not cached:
        start = time.monotonic()
        command = [clang_tidy, "--quiet", "-p", str(unit.tree), str(unit.source)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        clean = result.returncode == 0
        findings = "" if clean else result.stdout + result.stderr
        print(f"{time.monotonic() - start:5.1f} s  {unit.source.relative_to(ROOT)}\n{findings}", end="", flush=True)
    if clean and stamp:
        stamp.touch()
    return Outcome(inputs or {unit.source}, cached, clean)


def forget_old_results(cache: Path) -> None:
    for stamp in cache.iterdir():
        if stamp.stat().st_mtime < time.time() - KEEP_SECONDS:
            stamp.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clang-tidy", required=True)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--cache", type=Path, required=True, help="a folder that remembers clean results")
    parser.add_argument("--trees", type=Path, nargs="+", required=True, help="configured build trees")
    parser.add_argument("--must-cover", type=Path, nargs="*", default=[], help="files that some unit must reach")
    options = parser.parse_args()

    options.cache.mkdir(parents=True, exist_ok=True)
    forget_old_results(options.cache)
    version = subprocess.check_output([options.clang_tidy, "--version"], text=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        work = functools.partial(check, clang_tidy=options.clang_tidy, version=version, cache=options.cache)
        outcomes = list(pool.map(work, find_units(options.trees)))

    reached = {path for outcome in outcomes for path in outcome.inputs}
    unreached = [path for path in options.must_cover if path.resolve() not in reached]
    for path in unreached:
        print(f"{path}: error: nothing compiles or includes this file, so clang-tidy cannot check it")
    cached = sum(outcome.cached for outcome in outcomes)
    unclean = sum(not outcome.clean for outcome in outcomes)
    print(f"{len(outcomes)} translation units: {cached} unchanged since they were clean, {unclean} with findings")
    return 1 if unclean or unreached else 0


if __name__ == "__main__":
    sys.exit(main())

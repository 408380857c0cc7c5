"""Runs clang-tidy on each translation unit that has changed since it was last clean.

A unit's fingerprint covers clang-tidy's version and configuration, the compile command and every file
that the unit includes. It leaves out where the checkout is, so that clones share their results.

Some checks look only at a unit's main file. The sources of a unity build are therefore not included, but copied into
one file, and the findings are then traced back to them.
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
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KEEP_SECONDS = 30 * 24 * 3600
# Highway compiles the same lines again for each instruction set. One reading of them is enough.
EXTRA_FLAGS = ["-DHWY_COMPILE_ONLY_STATIC"]


@dataclass
class Unit:
    source: Path
    members: list[Path]  # of a unity build, or else just the source
    flags: list[str]  # the compiler comes first
    directory: str

    @classmethod
    def of(cls, command: dict[str, str]) -> Unit:
        source = Path(command["file"]).resolve()
        members = [source]
        if "unity" in source.relative_to(ROOT).parts:
            members = [ROOT / name for name in re.findall(r"#include <whorl/(.*)>", source.read_text())]
        words = shlex.split(command["command"])
        return cls(source, members, words[: words.index("-o")] + EXTRA_FLAGS, command["directory"])

    @property
    def name(self) -> str:
        return " ".join([str(self.members[0].relative_to(ROOT)), *(member.name for member in self.members[1:])])


def find_units(trees: list[Path]) -> list[Unit]:
    """Returns units that cover each source file but Fortran's, as the first tree that has it compiles it."""
    units: list[Unit] = []
    covered: set[Path] = set()
    for tree in trees:
        commands = json.loads((tree / "compile_commands.json").read_text())
        # nanobind's own sources are compiled too.
        for unit in (Unit.of(command) for command in commands if "site-packages" not in command["file"]):
            if unit.source.suffix != ".f90" and not covered.issuperset(unit.members):
                units.append(unit)
                covered.update(unit.members)
    return units


@functools.cache
def resolved(directory: str, name: str) -> Path:
    return Path(directory, name).resolve()


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def inputs_of(unit: Unit) -> set[Path] | None:
    """The files that the compiler reads, or None if it cannot find them all."""
    command = [*unit.flags, "-M", str(unit.source)]
    rule = subprocess.run(command, cwd=unit.directory, capture_output=True, text=True, check=False)
    if rule.returncode != 0:
        return None
    names = re.split(r"(?<!\\)\s+", rule.stdout.replace("\\\n", " ").strip())[1:]
    return {resolved(unit.directory, name.replace("\\ ", " ")) for name in names}


def fingerprint(unit: Unit, inputs: set[Path], version: str) -> str:
    folders = {folder for path in inputs for folder in path.parents if folder.is_relative_to(ROOT)}
    configurations = {folder / ".clang-tidy" for folder in folders if (folder / ".clang-tidy").exists()}
    parts = [version, shlex.join(unit.flags)]
    parts += [f"{path} {digest(path)}" for path in inputs | configurations]
    return hashlib.sha256("\n".join(sorted(part.replace(str(ROOT), "") for part in parts)).encode()).hexdigest()


def concatenate(sources: list[Path]) -> list[tuple[str, str]]:
    """Returns each line of the sources with its place, leaving out the includes that an earlier source has."""
    lines: list[tuple[str, str]] = []
    for source in sources:
        earlier = {line for line, _ in lines if line.startswith("#include")}
        numbered = enumerate(source.read_text().splitlines(), start=1)
        lines += [(line, f"{source}:{number}") for number, line in numbered if line not in earlier]
    return lines


def run_clang_tidy(unit: Unit, clang_tidy: str) -> str | None:
    """Returns the findings, or None if there are none."""

    def run(source: Path, *options: str) -> str | None:
        command = [clang_tidy, "--quiet", *options, str(source), "--", *unit.flags[1:]]
        result = subprocess.run(command, cwd=unit.directory, capture_output=True, text=True, check=False)
        return result.stdout + result.stderr if result.returncode != 0 else None

    if len(unit.members) == 1:
        return run(unit.members[0])
    lines = concatenate(unit.members)
    nearest = next(path for folder in unit.members[0].parents if (path := folder / ".clang-tidy").exists())
    with tempfile.TemporaryDirectory(dir=unit.source.parent) as folder:
        joined = Path(folder, unit.source.name)
        joined.write_text("".join(f"{line}\n" for line, _ in lines))
        findings = run(joined, f"--config-file={nearest}")
    return findings and re.sub(rf"{re.escape(str(joined))}:(\d+)", lambda at: lines[int(at[1]) - 1][1], findings)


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
        findings = run_clang_tidy(unit, clang_tidy)
        clean = findings is None
        print(f"{time.monotonic() - start:5.1f} s  {unit.name}\n{findings or ''}", end="", flush=True)
    if clean and stamp:
        stamp.touch()
    return Outcome(inputs or set(unit.members), cached, clean)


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

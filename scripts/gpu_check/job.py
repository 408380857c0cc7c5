"""An item of the check (Item), the machine that it runs on (Host), and one run of it (Job)."""

from __future__ import annotations

import asyncio
import json
import os
import re
import shlex
import shutil
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import process
from .results import Json, Results

ROOT = Path(__file__).resolve().parents[2]
KEPT_LINES = 40
# The tuner's warning about a variant that fails, or that disagrees with the baseline variant.
DROPPED = re.compile(r"Warning: (the variant \S+ is not used, since .*)")


class NotRunError(Exception):
    pass


class FailedError(Exception):
    pass


@dataclass
class Host:
    programs: Path
    gpu: Json
    scratch: Path
    python: str = "python3"  # with PyTorch
    data: Sequence[str] = ()  # the flags with which `whorl train` reads the user's data, if there is any
    periodic: str = "xyz"
    exclusive: bool = False  # the GPU takes one process at a time
    cores: int = field(default_factory=lambda: len(os.sched_getaffinity(0)))

    @property
    def emulated(self) -> bool:
        return bool(self.gpu["emulated"])

    @property
    def has_bfloat16(self) -> bool:
        return bool(self.gpu["compute_capability"] >= 80)

    def environment(self) -> dict[str, str]:
        lines = (ROOT / "tests/support/environment.txt").read_text().splitlines()
        return {
            "WHORL_TEST_SOURCE": str(ROOT),
            **os.environ,
            **dict(line.split("=", 1) for line in lines if line[:1].isupper()),
            "PATH": f"{self.programs}{os.pathsep}{os.environ.get('PATH', os.defpath)}",  # may hold its own mpiexec
            "XDG_CACHE_HOME": str(self.scratch),
        }

    def tuning(self, name: str) -> dict[str, str]:
        """Returns variables that make the tuner check every variant afresh, in a cache of this name."""
        return {"WHORL_TUNE": "on", "XDG_CACHE_HOME": str(self.scratch / f"cache-{name}")}


@dataclass
class Item:
    name: str
    work: Callable[[Job], Awaitable[str]]  # returns a line for the table, or raises why not
    limit: float  # in seconds, for each program that it runs
    time_slice: float | None = None  # seconds after which the item yields to the others, to resume after them
    inputs: Sequence[str] = ()  # an earlier result counts only if its inputs were the same


@dataclass
class Job:
    host: Host
    results: Results
    item: Item

    @property
    def record(self) -> Json:
        """The item's entry in the results file, from which an interrupted item resumes."""
        return self.results.items[self.item.name]

    def note(self, key: str, line: str) -> None:
        if line not in (lines := self.record.setdefault(key, [])):
            lines.append(line)

    async def run(
        self,
        command: Sequence[object],
        environment: Mapping[str, str] | None = None,
        on_line: process.Listener | None = None,
    ) -> str:
        """Returns the program's output, or gives it to `on_line`, in which case only silence counts as a hang."""
        words = [*map(str, command)]
        settings = {**self.host.environment(), **(environment or {})}
        if shutil.which(words[0], path=settings["PATH"]) is None:
            raise NotRunError(f"there is no {words[0]}")
        self.results.log(self.item.name, f"$ {shlex.join(words)}")
        output: list[str] = []
        errors: list[str] = []
        tail: deque[str] = deque(maxlen=KEPT_LINES)

        def keep(line: str) -> None:
            self.results.log(self.item.name, line)
            tail.append(line)

        def on_output(line: str) -> None:
            keep(line)
            (on_line or output.append)(line)

        def on_error(line: str) -> None:
            keep(line)
            errors.append(line)
            if dropped := DROPPED.search(line):
                self.note("faults", dropped[1])
            elif line.startswith("Warning"):
                self.note("warnings", line)

        limit = process.Limit(self.item.limit, of_silence=on_line is not None)
        try:
            trouble = await process.run(words, settings, limit, on_output, on_error)
        except asyncio.CancelledError:
            self.record["output"] = [*tail]
            raise
        if trouble:
            self.record["output"] = [*tail]
            last_line = next((line for line in reversed(errors or output) if line.strip()), "")
            raise FailedError(f"{trouble}: {last_line.strip()[:200]}" if last_line else trouble)
        return "\n".join(output)

    async def whorl(self, *words: object, environment: Mapping[str, str] | None = None) -> Json:
        report: Json = json.loads(await self.run([self.host.programs / "whorl", *words, "--json"], environment))
        return report


async def run_concurrently(works: Iterable[Awaitable[None]]) -> None:
    """Waits for all of `works` to finish, and then raises the first error among them."""
    for outcome in await asyncio.gather(*works, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome


async def sharing_the_gpu(host: Host, works: Iterable[Awaitable[None]]) -> None:
    """Runs `works` concurrently, or one after another if the GPU takes only one process."""
    if host.exclusive:
        for work in works:
            await work
    else:
        await run_concurrently(works)

"""What each check earned, for the terminal and for Gradescope."""

from __future__ import annotations

import json
import os
import textwrap
from dataclasses import dataclass
from pathlib import Path

from .catalog import Check, Lab
from .errors import UsageError


@dataclass(frozen=True)
class Result:
    check: Check
    share: float  # of its points
    text: str = ""

    @property
    def passed(self) -> bool:
        return self.share == 1

    @property
    def score(self) -> float:
        return round(self.share * self.check.points, 1)

    def __str__(self) -> str:
        heading = f"{'ok' if self.passed else 'FAIL':<5}{self.score:>4g}/{self.check.points:<3} {self.check.title}"
        return "\n".join([heading, *(fold(line) for line in self.text.splitlines())])


def fold(line: str) -> str:
    indent = " " * 14
    is_listing = line.startswith(" ")
    return indent + line if is_listing else textwrap.fill(line, 110, initial_indent=indent, subsequent_indent=indent)


def require_replaceable(path: Path) -> None:
    """A slip of --results must not cost a student's file."""
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise UsageError(f"Cannot write {path}: its folder is missing or read-only. Choose another with --results.")
    if not path.exists():
        return
    try:
        is_ours = "whorl_lab" in json.loads(path.read_bytes())["extra_data"]
    except (OSError, ValueError, KeyError, TypeError):
        is_ours = False
    if not is_ours:
        raise UsageError(f"{path} exists, and is not a lab's results. Move it, or choose another with --results.")


def write_for_gradescope(path: Path, lab: Lab, results: list[Result], remarks: str, seconds: float) -> None:
    report = {
        "score": round(sum(result.score for result in results), 1),
        "execution_time": round(seconds),
        "output": remarks,
        "output_format": "text",
        "test_output_format": "text",
        "extra_data": {"whorl_lab": lab.name, "format_version": 1},
        "tests": [
            {
                "name": result.check.title,
                "number": str(number),
                "tags": [result.check.key],
                "score": result.score,
                "max_score": result.check.points,
                "status": "passed" if result.passed else "failed",
                "output": result.text,
                "visibility": "visible",
            }
            for number, result in enumerate(results, 1)
        ],
    }
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    partial.replace(path)

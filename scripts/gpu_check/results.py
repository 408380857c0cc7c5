"""The results file, which is replaced atomically, and the log beside it."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PASSED, FAILED, NOT_RUN, UNFINISHED = "passed", "FAILED", "not run", "unfinished"
# The result that an item keeps if the host goes down while it runs.
RUNNING = "running"


class Results:
    def __init__(self, path: Path, identity: Json) -> None:
        """Resumes from the file if it is for the same programs and GPU, and otherwise moves the file aside."""
        self.path = path
        self.log_path = path.with_suffix(".log")
        self.identity = {"format_version": 2, **identity}
        self.items: dict[str, Json] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            return
        try:
            earlier = json.loads(path.read_text())
        except ValueError:
            earlier = None
        if isinstance(earlier, dict) and self.identity.items() <= earlier.items():
            self.items = earlier["items"]
        else:
            self.move_aside()

    def move_aside(self) -> None:
        number = 1
        while (aside := self.path.with_stem(f"{self.path.stem}-{number}")).exists():
            number += 1
        self.path.rename(aside)
        if self.log_path.exists():
            self.log_path.rename(aside.with_suffix(".log"))
        print(f"{self.path} was of other programs or another GPU, and is now {aside}.", file=sys.stderr)

    def save(self) -> None:
        unfinished = self.path.with_suffix(".part")
        unfinished.write_text(json.dumps({**self.identity, "items": self.items}, indent=1) + "\n")
        unfinished.replace(self.path)

    def log(self, item: str, line: str) -> None:
        with self.log_path.open("a") as log:
            print(f"[{item}] {line}", file=log)

    def result_of(self, item: str) -> str:
        return str(self.items.get(item, {}).get("result", UNFINISHED))

    def row(self, item: str) -> str:
        detail = self.items.get(item, {}).get("detail", "it has not started")
        return f"{item:<25}{self.result_of(item):<12}{detail}"

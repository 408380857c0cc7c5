"""The commands as functions. The library declares their options, and checks them."""

from __future__ import annotations

import html
import json
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from whorl._keywords import as_words, word_for
from whorl._library import InputError, core, missing_mpi

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from whorl import options as keywords

Function = TypeVar("Function", bound=Callable[..., Any])
PathLike = str | os.PathLike[str]
NOTEBOOK_WIDTH = 100


def progress_display() -> tuple[Callable[[str], None], int | None]:
    """Returns what writes to standard error, and the width of a line if that can be rewritten."""
    stream = sys.stderr
    is_notebook = type(stream).__module__.startswith("ipykernel")

    def write(text: str) -> None:
        if is_notebook:  # which cannot erase the rest of a line
            text = text.replace("\r", f"\r{'':{NOTEBOOK_WIDTH}}\r").replace("\033[K", "")
        stream.write(text)
        stream.flush()

    if is_notebook:
        return write, NOTEBOOK_WIDTH
    return write, shutil.get_terminal_size().columns - 1 if stream and stream.isatty() else None


def from_root(make: Callable[[], str]) -> str:
    """Returns the text that rank 0 makes, on all ranks."""
    text = ""
    try:
        if core.is_root():
            text = make()
    finally:
        text = core.broadcast(text)
    if not text:
        raise InputError("Rank 0 could not store the array.")
    return text


def run_command(name: str, operands: Sequence[PathLike | None], options: Mapping[str, Any]) -> Any:
    if missing_mpi:
        raise RuntimeError(missing_mpi)
    given = dict(options)
    write, width = (None, None) if given.pop("quiet", False) else progress_display()
    with as_words(given, from_root) as words:
        paths = ["" if operand is None else word_for("run", operand) for operand in operands]
        return getattr(core, name)(paths, words, write, width)


def with_keywords_of(command: str) -> Callable[[Function], Function]:
    """Adds a command's options to a function's docstring."""

    def document(function: Function) -> Function:
        entries = [(name.replace("-", "_"), text) for name, _, text, *_ in getattr(core, f"{command}_options")()]
        entries.append(("quiet", "Show no messages and no progress"))
        lines = [
            textwrap.fill(f"{name}: {text}.", 112, initial_indent=" " * 8, subsequent_indent=" " * 12)
            for name, text in entries
        ]
        function.__doc__ = "\n".join([(function.__doc__ or "").rstrip(), "", "    Keywords:", *lines])
        return function

    return document


@dataclass(frozen=True)
class Report:
    """A report's page, which a notebook shows."""

    path: Path
    verdict: str = ""

    def _repr_html_(self) -> str:
        page = html.escape(self.path.read_text(encoding="utf-8", errors="replace"))
        return f'<iframe sandbox srcdoc="{page}" style="width: 100%; height: 40em; border: 0"></iframe>'


@with_keywords_of("inspect")
def inspect(**options: Unpack[keywords.Inspect]) -> dict[str, Any]:
    """Returns what files hold and each channel's statistics, as `whorl inspect --json` does."""
    return dict(json.loads(run_command("inspect", [], options)))


@with_keywords_of("convert")
def convert(**options: Unpack[keywords.Convert]) -> int:
    """Writes the samples as training sees them, and returns their number."""
    return int(run_command("convert", [], options))


@with_keywords_of("evaluate")
def evaluate(run: PathLike, **options: Unpack[keywords.Evaluate]) -> dict[str, Any]:
    """Returns a run's errors on some data, as `whorl eval --json` does."""
    return dict(json.loads(run_command("evaluate", [run], options)))


@with_keywords_of("report")
def report(run: PathLike, **options: Unpack[keywords.Report]) -> Report:
    """Writes a page on how well a run keeps the physics."""
    file, verdict = run_command("report", [run], options)
    return Report(Path(file).absolute(), verdict)


@with_keywords_of("encode")
def encode(run: PathLike | None = None, **options: Unpack[keywords.Encode]) -> dict[str, Any]:
    """Compresses fields into an archive, and returns its sizes and errors, as `whorl encode --json` does."""
    return dict(json.loads(run_command("encode", [run], options)))


@with_keywords_of("decode")
def decode(archive: PathLike, *, run: PathLike | None = None, **options: Unpack[keywords.Decode]) -> dict[str, Any]:
    """Restores files from an archive or a folder of them. Only an archive without its model needs the run."""
    return dict(json.loads(run_command("decode", [run, archive], options)))


@with_keywords_of("predict")
def predict(run: PathLike, **options: Unpack[keywords.Predict]) -> int:
    """Writes a surrogate's predictions to a file, and returns their number."""
    return int(run_command("predict", [run], options))

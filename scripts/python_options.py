"""Prints python/whorl/options.py from the library's tables. It needs the package to be installed."""

from __future__ import annotations

from typing import Any

from whorl._library import core

COMMANDS = ["inspect", "convert", "train", "evaluate", "report", "encode", "decode", "predict"]
START = '''"""The keywords of each command, for type checkers and editors.

`python scripts/python_options.py > python/whorl/options.py` writes this file from the library's tables.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from types import EllipsisType
from typing import Any, TypedDict

Word = str | float | PathLike[str]
Words = Word | Sequence[Word] | Mapping[str, float]
Slice = str | int | slice | tuple[slice | int | EllipsisType, ...]'''
# These take more in Python than on the command line.
WIDER = {"data": "Any", "val-data": "Any", "slice": "Slice", "samples": "Slice"}


def type_of(name: str, placeholder: str, is_toggle: bool, is_list: bool, is_whole: bool, is_checked: bool) -> str:
    if name in WIDER:
        return WIDER[name]
    if is_toggle or is_list:
        return "bool" if is_toggle else "Words"
    if is_checked and placeholder.isupper() and "|" not in placeholder:
        return "int" if is_whole else "float"
    return "str | PathLike[str]" if any(word in placeholder for word in ["FILE", "FOLDER", "RUN"]) else "str"


def as_class(title: str, rows: list[Any], more: list[str]) -> str:
    lines = [
        f"{name.replace('-', '_')}: {type_of(name, placeholder, *rest)} | None" for name, placeholder, _, *rest in rows
    ]
    return "\n    ".join([f"class {title}(TypedDict, total=False):", *lines, *more])


def main() -> None:
    tables = {name: getattr(core, f"{name}_options")() for name in [*COMMANDS, "read"]}
    reading = as_class("Read", [row for row in tables.pop("read") if row[0] != "data"], [])
    print(
        START, reading, *(as_class(name.title(), rows, ["quiet: bool"]) for name, rows in tables.items()), sep="\n\n\n"
    )


if __name__ == "__main__":
    main()

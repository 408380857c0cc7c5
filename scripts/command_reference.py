"""Prints docs/reference/commands.md from the programs' --help.

python3 scripts/command_reference.py build/release/bin > docs/reference/commands.md
"""

from __future__ import annotations

import argparse
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

INTRODUCTION = """\
# Commands and flags

This page is the programs' `--help`. To update it, run
`python3 scripts/command_reference.py build/release/bin > docs/reference/commands.md`.

Start any `whorl` command with `mpirun` or `srun` to use many ranks. The exit status is 0 for success, 2 for bad usage
or input, and 1 for any other failure.
"""
MANY_FLAGS = 3


@dataclass(frozen=True)
class Flag:
    name: str
    meaning: str


@dataclass(frozen=True)
class Command:
    name: str
    summary: str
    usage: str
    groups: dict[str, list[Flag]]
    footer: str


def help_of(program: Path, *words: str) -> str:
    """Returns the help without the defaults that depend on the machine: the working folder and the number of cores."""
    folder = Path(__file__).resolve().parent
    text = subprocess.check_output([program.absolute(), *words, "--help"], cwd=folder, text=True)
    return re.sub(r"(--threads INT)=\d+", r"\1", text.replace(f"{folder}/", ""))


def flags_in(section: str) -> list[Flag]:
    """Each entry is indented by two spaces. Its meaning starts in the section's column, perhaps on the next line."""
    entries = re.findall(r"(?m)^  (\S.*(?:\n {3,}.*)*)", section)
    gaps = [re.search(r"\s{2,}(?=\S)", entry) for entry in entries]
    column = max((len(f"  {gap.string[: gap.end()]}".splitlines()[-1]) for gap in gaps if gap), default=None)
    flags = []
    for entry, gap in zip(entries, gaps):
        # A name that fills its column leaves only one space before the meaning.
        cut = gap.start() if gap else column - 2 if column else len(entry)
        flags.append(Flag(entry[:cut].strip(), " ".join(entry[cut:].split())))
    return [flag for flag in flags if "--help" not in flag.name]


def parse(name: str, text: str) -> Command:
    body, separator, examples = text.partition("\nExample:\n")
    head, *sections = re.split(r"(?m)^(\S[^\n]*):\n", body)
    summary, usage = head.strip().split("\nUsage: ")
    groups = {title: flags for title, section in zip(sections[::2], sections[1::2]) if (flags := flags_in(section))}
    return Command(name, summary.rstrip("."), usage, groups, (separator + examples).strip())


def link_to(name: str) -> str:
    return f"[`{name}`](#{name.replace(' ', '-')})"


def table_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def rows_of(command: str, flags: list[Flag], explained: dict[Flag, str]) -> list[str]:
    """`explained` maps each flag to the first command that has it. Many repeated flags share one row with a link."""
    by_command: dict[str, list[Flag]] = {}
    for flag in flags:
        by_command.setdefault(explained.setdefault(flag, command), []).append(flag)
    rows = []
    for first, group in by_command.items():
        if first == command or len(group) < MANY_FLAGS:
            rows += [table_row(f"`{flag.name}`", flag.meaning) for flag in group]
        else:
            names = ", ".join(f"`{flag.name.split()[0]}`" for flag in group)
            rows.append(table_row(names, f"As for {link_to(first)}"))
    return rows


def section_of(command: Command, explained: dict[Flag, str]) -> str:
    lines = [f"## {command.name}", "", f"{command.summary}.", "", f"    {command.usage}", ""]
    lines += ["| Argument | Meaning |", "|---|---|"]
    for title, flags in command.groups.items():
        lines += [table_row(f"**{title}**", ""), *rows_of(command.name, flags, explained)]
    lines.append("")
    if command.footer:
        lines += ["```text", command.footer, "```", ""]
    return "\n".join(lines)


def page(whorl: Path, les: Path) -> str:
    names = re.findall(r"(?m)^  ([a-z]+(?: [a-z]+)?)  +\S", help_of(whorl))
    commands = [parse(f"whorl {name}", help_of(whorl, *name.split())) for name in names]
    commands.append(parse("whorl-les", help_of(les)))
    contents = ["| Command | Purpose |", "|---|---|", *(table_row(link_to(c.name), c.summary) for c in commands), ""]
    explained: dict[Flag, str] = {}
    return "\n".join([INTRODUCTION, *contents, *(section_of(command, explained) for command in commands)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder that holds whorl and whorl-les")
    programs = parser.parse_args().programs
    print(page(programs / "whorl", programs / "whorl-les"), end="")


if __name__ == "__main__":
    main()

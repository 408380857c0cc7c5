"""Prints how many cases passed, failed and were skipped in the last CTest run of each given build tree.

CTest counts programs, and calls one passed even if it skipped every case. This counts the cases inside them.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree as ET

REPORT_FLAGS = ("--gtest_output=xml:", "--junitxml=")


def outcome(case: ET.Element) -> str:
    """Of a JUnit test case, as GoogleTest, pytest or CTest writes it."""
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "skipped" if case.find("skipped") is not None or case.get("status", "run") != "run" else "passed"


def count_program(program: ET.Element, command: list[str]) -> Counter[str]:
    reports = [word.removeprefix(flag) for word in command for flag in REPORT_FLAGS if word.startswith(flag)]
    if not reports:  # a plain check, or a program that CTest could not find
        return Counter([outcome(program) if command else "failed"])
    try:
        counts = Counter(outcome(case) for case in ET.parse(reports[0]).iter("testcase"))
    except (OSError, ET.ParseError):  # it crashed, hung or left early
        return Counter(["failed"])
    if outcome(program) != "passed" and not counts["failed"]:  # another rank failed, or a sanitizer did at exit
        counts["failed"] += 1
    return counts


def count_tree(tree: Path) -> Counter[str]:
    listing = json.loads(subprocess.check_output(["ctest", "--show-only=json-v1"], cwd=tree))
    commands = {test["name"]: test.get("command", []) for test in listing["tests"]}
    programs = ET.parse(tree / "test-results" / "ctest.xml").iter("testcase")
    return sum((count_program(program, commands[program.get("name")]) for program in programs), Counter())


def main() -> int:
    total = sum((count_tree(Path(tree)) for tree in sys.argv[1:]), Counter[str]())
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] or not total["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())

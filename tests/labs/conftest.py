import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

LABS = Path(__file__).resolve().parents[2] / "apps/labs"
sys.path.insert(0, str(LABS))


class Grades:
    def __init__(self, results, done):
        self.report = json.loads(results.read_text())
        self.tests = {test["tags"][0]: test for test in self.report["tests"]}
        self.failed = {key for key, test in self.tests.items() if test["status"] == "failed"}
        self.shown = done.stdout
        assert done.returncode == (1 if self.failed else 0), done.stderr
        assert self.report["score"] == sum(test["score"] for test in self.tests.values())

    def are_full(self):
        assert not self.failed, self.shown
        assert self.report["score"] == 100

    def explain(self, check, *phrases):
        assert check in self.failed and self.tests[check]["score"] == 0, self.shown
        assert all(phrase in self.tests[check]["output"] for phrase in phrases), self.tests[check]["output"]


class Student:
    """Runs the grader in a folder of their own."""

    def __init__(self, folder):
        self.folder = folder
        self.tree = Path(os.environ["WHORL_TREE"])
        self.command = [sys.executable, "-B", LABS / "lab.py", "--kit", self.tree]

    def run(self, *words, status=None):
        command = list(map(str, [*self.command, *words]))
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done

    def grade(self, lab, *words):
        (self.folder / "results.json").unlink(missing_ok=True)
        done = self.run(lab, "--speed", "off", *words)
        assert (self.folder / "results.json").exists(), done.stderr
        return Grades(self.folder / "results.json", done)

    def write(self, lab, *changes, base="solution"):
        """The solution, with each (old, new) replaced."""
        (original,) = (LABS / lab).glob(f"{base}.*")
        self.text = original.read_text()
        for old, new in changes:
            assert self.text.count(old) == 1, old
            self.text = self.text.replace(old, new)
        path = self.folder / f"my work{original.suffix}"
        path.write_text(self.text)
        return path.name

    def submit(self, lab, *changes, base="solution", flags=()):
        return self.grade(lab, "--submission", self.write(lab, *changes, base=base), *flags)

    def line(self, phrase):
        """As explanations name it, in the last submission."""
        number = self.text[: self.text.index(phrase)].count("\n") + 1
        return f"line {number}"


@pytest.fixture
def student(tmp_path):
    return Student(tmp_path)

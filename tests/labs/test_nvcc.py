"""As much of timing on a GPU as can be done without one."""

import pytest
from conftest import LABS
from grading.catalog import LABS as CATALOG
from grading.catalog import Speed
from grading.grade import grade
from grading.kit import Kit
from grading.submission import Submission, read_source


@pytest.mark.parametrize("name", ["reduction", "convolution"])
def test_the_solution_compiles_loads_and_asks_for_a_gpu(student, monkeypatch, name):
    monkeypatch.setenv("WHORL_LAB_ARCH", "sm_80")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    lab = CATALOG[name]
    submission = Submission(lab, read_source(LABS / name / "solution.cu"), Kit(student.tree), student.folder / "a b")
    results = list(grade(submission, [check for check in lab.checks if isinstance(check, Speed)], 20, []))
    assert submission.library.exists(), results[0].text
    assert [(result.score, "GPU" in result.text, "threw" in result.text) for result in results] == [(0, True, True)] * 2

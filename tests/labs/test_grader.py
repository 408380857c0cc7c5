"""The grader, whatever a submission does and whatever it is asked."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from conftest import LABS
from grading.catalog import ALL, Speed
from grading.speed import score_speed

# Each of the first checks of the roofline lab calls another function, so one submission can go wrong in many ways.
INCLUDES = ("#include <tuple>", "#include <tuple>\n#include <cstdio>\n#include <cstdlib>\n#include <unistd.h>")


def starting(function, code):
    return (function + " {", function + " {\n" + code)


FORWARD = "forward_cost(const Convolution& convolution)"
GRADIENT = "weight_gradient_cost(const Convolution& convolution)"
FLOOR = "floor_seconds(const Cost& cost, const Roof& roof)"
SELF = "self_seconds(const std::vector<Interval>& profile)"
PROSPECTS = "prospects(const std::vector<Timing>& step, const Roof& roof)"


def test_crashing_leaving_printing_growing_and_looping(student):
    grades = student.submit(
        "roofline",
        INCLUDES,
        starting(FORWARD, 'puts("so far"); int* nothing = nullptr; *nothing = 1;'),
        starting(GRADIENT, "std::exit(0);"),
        starting(FLOOR, 'for (;;) puts("\\xff on and on and on and on and on and on and on and on and on and on");'),
        starting(SELF, "for (std::vector<char*> all;;) all.push_back(new char[1 << 24]);"),
        starting(PROSPECTS, "for (volatile int i = 0;;) i = 1;"),
        flags=["--time-limit", "2"],
    )
    grades.explain("forward-cost", f"It crashed at {student.line('*nothing = 1')}", "so far")
    grades.explain("gradient-cost", "ended the program early, with status 0")
    grades.explain("floor", "printed or wrote more than 16 MiB")
    grades.explain("self-time", "ran out of memory")
    grades.explain("prospects", f"still running at {student.line('volatile')} after 2 s")
    assert (student.folder / "results.json").stat().st_size < 50_000


def test_throwing_recursing_forking_and_leaving_a_function_out(student):
    marker = student.folder / "child"
    leave_child = f"""if (int child = fork()) {{ FILE* file = fopen("{marker}", "w"); fprintf(file, "%d", child);
      fclose(file); }} else pause();"""
    grades = student.submit(
        "roofline",
        INCLUDES,
        starting(GRADIENT, "weight_gradient_cost(convolution);"),
        starting(SELF, "profile.at(99);"),
        starting(PROSPECTS, leave_child),
    )
    grades.explain("gradient-cost", "a recursion never ends")
    grades.explain("self-time", "It threw an exception")
    assert grades.failed == {"gradient-cost", "self-time", "tracks"}
    state = Path(f"/proc/{marker.read_text()}/stat")
    assert not state.exists() or state.read_text().rpartition(")")[2].split()[0] == "Z"

    grades = student.submit("ring", ("void all_gather(", "void gather("))
    grades.explain("shift", "Your file must define whorl::labs::ring::all_gather(")


def test_a_kernel_that_loops_or_waits_at_different_barriers(student):
    grades = student.submit(
        "reduction",
        ("    __syncthreads();\n", "if (t < 32)\n__syncthreads();\nelse\n__syncthreads();\n"),
        ("y[i] = value >", "while (channels == 4) y[i] = *(volatile float*)stage.x.data;\ny[i] = value >"),
        flags=["--time-limit", "2"],
    )
    grades.explain("one-channel", "wait at different __syncthreads()")
    grades.explain("norm", f"still running at {student.line('while (channels')}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows(student, encoding):
    student.write("ring")
    (student.folder / "-my $ring.txt").write_bytes(("// é\n" + student.text).replace("\n", "\r\n").encode(encoding))
    student.grade("ring", "--submission=-my $ring.txt").are_full()


def test_results_replace_only_results(student):
    file = student.write("ring")
    assert "is not a lab's results" in student.run("ring", "--submission", file, "--results", file, status=2).stderr
    assert (student.folder / file).read_text() == student.text
    student.run("ring", status=1)
    student.run("ring", "--submission", file, status=0)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rings"], "invalid choice: 'rings'"),
        (["ring", "--submission", "absent.cpp"], "Cannot read the submission absent.cpp"),
        (["ring", "mine.cpp"], "--submission mine.cpp"),
        (["ring", "--time-limit", "0"], "whole number of seconds"),
        (["ring", "--results", "absent/results.json"], "folder is missing"),
        (["export", "/"], "may hold students' work"),
    ],
)
def test_bad_usage(student, words, message):
    assert message in student.run(*words, status=2).stderr
    assert not any(student.folder.iterdir())


def test_run_lists_the_labs_and_refuses_before_it_builds(tmp_path):
    def run(*words):
        command = [LABS.parents[1] / "run", "lab", *words]
        environment = {**os.environ, "WHORL_INSTALL": "no"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    assert [line.split()[1] for line in run().stdout.splitlines()[:6]] == [lab.name for lab in ALL]
    assert "--submission FILE" in run("--help").stdout
    (tmp_path / "course").mkdir()
    (tmp_path / "course/work.cpp").touch()
    refused = run("export", "course")
    assert refused.returncode == 2 and "course exists" in refused.stderr


@pytest.mark.parametrize(
    ("flops", "seconds", "score", "phrase"),
    [
        (0, 0.008, 5, "memory allows 2.000 ms, so you reach 25%"),
        (1e9, 0.004, 10, "memory allows 2.000 ms, so you reach 50%"),
        (4e10, 0.040, 2, "arithmetic allows 4.000 ms, so you reach 10%"),
        (0, 0.001, 10, "200%"),
    ],
)
def test_speed_is_scored_against_the_slower_ceiling(flops, seconds, score, phrase):
    figures = {"bytes": 2e9, "bytes_per_second": 1e12, "flops_per_second": 1e13, "library_seconds": 0.003}
    result = score_speed(Speed("key", 10, "title", target=0.5), {**figures, "flops": flops, "seconds": seconds})
    assert (result.score, result.passed) == (score, score == 10)
    assert phrase in result.text


def test_a_misnamed_upload_gets_results_that_say_so(student):
    student.run("ring", "--submission", "absent.cpp", "--results", "graded.json", status=2)
    report = json.loads((student.folder / "graded.json").read_text())
    assert report["score"] == 0 and "Cannot read the submission absent.cpp" in report["output"]


def test_a_clusters_large_stacks_fail_nobody(student):
    student.command = ["bash", "-c", 'ulimit -S -s 300000; exec "$@"', "bash", *student.command]
    student.submit("ring").are_full()

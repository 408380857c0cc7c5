"""What a shell sees of the programs: completion and versions."""

import os
import re
import subprocess

import pytest


def offers(whorl, line):
    """What bash would offer at the end of the line."""
    script = whorl.run("completion", "bash").stdout
    ask = 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _whorl whorl "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}"'
    return subprocess.check_output(["bash", "-c", script + ask, "bash", *line.split(" ")], text=True).split()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("whorl t", ["train", "tune"]),
        ("whorl --v", ["--version"]),
        ("whorl bench ", ["step", "kernels", "read", "allreduce"]),
        ("whorl bench step --sha", ["--shape", "--shard-optimizer"]),
        ("whorl train case.toml --lr 1 --device c", ["cpu", "cuda"]),
        ("whorl train --device cpu --data ", []),
        ("whorl completion z", ["zsh"]),
    ],
)
def test_bash_completes(whorl, line, expected):
    assert sorted(offers(whorl, line)) == sorted(expected)


def test_every_flag_in_a_help_is_offered(whorl):
    commands = re.findall(r"(?m)^  ([a-z]+(?: [a-z]+)?)  +[A-Z]", whorl.run("--help").stdout)
    assert {"train", "bench allreduce", "job"} <= set(commands)
    for command in set(commands) - {"completion"}:
        listed = re.findall(r"(?m)^ +(?:-h,\s*)?(--[a-z-]+)", whorl.run(*command.split(), "--help").stdout)
        assert set(offers(whorl, f"whorl {command} --")) == set(listed)


def test_another_shell_is_refused(whorl):
    assert "bash, zsh or fish, not 'tcsh'" in whorl.run("completion", "tcsh", status=2).stderr


def test_both_programs_tell_the_same_version(whorl):
    version = re.fullmatch(r"whorl (\d+\.\d+\.\d+)\n", whorl.run("--version").stdout)[1]
    assert subprocess.check_output([os.environ["WHORL_LES"], "--version"], text=True) == f"whorl-les {version}\n"

"""Whorl inside another project, by FetchContent from a git URL."""

import json
import os
import shlex
import shutil

import pytest
from user import CUDA, HERE, SOURCE, assert_learned, build, needs, run


@pytest.fixture(scope="module")
def parent(home):
    """The build tree of tests/package/parent. It fetches the files as they are now, committed or not."""
    needs("git", "ccache")  # without which all would be compiled again
    origin = shutil.copytree(SOURCE, home / "origin", symlinks=True, ignore=shutil.ignore_patterns("build", ".*"))
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test", "-c", "commit.gpgsign=false"]
    for command in "init --initial-branch main", "add .", "commit --message all":
        run(*git, *command.split())

    tree = home / "parent/build"
    shutil.copytree(HERE / "parent", tree.parent)
    (tree / ".cmake/api/v1/query").mkdir(parents=True)
    (tree / ".cmake/api/v1/query/codemodel-v2").touch()
    return build(tree.parent, tree, f"-DURL={origin.as_uri()}", f"-DCLONE={home / 'clone'}", f"-DWHORL_CUDA={CUDA}")


@pytest.fixture(scope="module")
def targets(parent):
    described = (json.loads(path.read_text()) for path in parent.glob(".cmake/api/v1/reply/target-*.json"))
    return {target["name"]: target for target in described}


def flags_of(target):
    (group,) = target["compileGroups"]
    flags = shlex.split(" ".join(part["fragment"] for part in group["compileCommandFragments"]))
    return flags + [define["define"] for define in group.get("defines", [])]


def test_the_parents_programs_work(parent, flow, tmp_path):
    run(parent / "custom_loss", flow, tmp_path / "run", env={**os.environ, "WHORL_EMULATOR_GPUS": "0"})
    assert_learned(tmp_path / "run")
    assert run(parent / "custom_op").stdout.count("snake is right") == (2 if CUDA == "EMULATED" else 1)


def test_only_the_standard_reaches_the_parents_files(targets):
    assert flags_of(targets["custom_loss"]) == [*shlex.split(os.environ.get("CXXFLAGS", "")), "-std=gnu++20"]
    assert len(targets["custom_loss"]["compileGroups"][0]["includes"]) == 1


def test_whorl_is_optimised_though_the_parent_has_no_build_type(parent, targets):
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (parent / "CMakeCache.txt").read_text()
    assert "-O3" in flags_of(targets["whorl_nn"])


def test_it_adds_only_libraries_of_its_own_name(targets):
    added = {name: target["type"] for name, target in targets.items() if not name.startswith("custom_")}
    assert "whorl" in added
    assert all(name.startswith("whorl") and kind.endswith("_LIBRARY") for name, kind in added.items()), added


def test_it_adds_no_tests_files_or_things_to_install(parent, tmp_path):
    assert "Total Tests: 0" in run("ctest", "--show-only", cwd=parent).stdout
    assert not [path.name for path in parent.iterdir() if path.name.startswith(("CPack", "compile_commands"))]
    run("cmake", "--install", parent, "--prefix", tmp_path)
    assert not list(tmp_path.iterdir())

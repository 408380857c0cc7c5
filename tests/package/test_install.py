"""What `cmake --install` gives."""

import os
import re
import shutil

import pytest
from user import CUDA, HERE, SOURCE, TREE, TWO_RANKS, assert_learned, build, needs, run

FOR_KERNELS = {"kernels/cuda/launch.cuh", "core/backend/cuda_check.h"}


@pytest.fixture
def headers(prefix):
    folder = prefix / "include/whorl"
    return {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}


def test_the_programs_train_on_two_ranks_after_a_move(whorl, flow, tmp_path):
    run(*TWO_RANKS, whorl, "train", "--data", flow, "--model", "ai4hpc-3d", "--steps", 20, "--out", tmp_path / "run")
    assert_learned(tmp_path / "run")


def test_the_programs_stand_together(prefix):
    assert sorted(path.name for path in (prefix / "bin").iterdir()) == ["whorl", "whorl-guard", "whorl-les"]


def test_nothing_leads_back_to_the_checkout(prefix):
    for program in "whorl", "whorl-les":
        loaded = run("ldd", prefix / "bin" / program).stdout
        assert re.search(rf"libwhorl\.so\.\d+\.\d+ => {re.escape(str(prefix))}/", loaded)
    texts = [path.read_text() for path in prefix.glob("lib*/**/cmake/whorl/*")]
    texts += [run("readelf", "-d", path).stdout for path in [*prefix.glob("bin/*"), *prefix.glob("lib*/**/*.so")]]
    assert len(texts) > 5
    assert not any(str(folder) in text for text in texts for folder in (SOURCE, TREE))


def test_only_the_solver_links_fftw(prefix):
    assert "libfftw3" in run("ldd", prefix / "bin/whorl-les").stdout
    assert "libfftw3" not in run("ldd", prefix / "bin/whorl").stdout


def test_only_the_listed_headers_are_installed(headers):
    assert sorted(headers) == (HERE / "headers.txt").read_text().split()


def test_no_header_includes_another_library(headers):
    for name, path in headers.items():
        for included in re.findall(r"^\s*#\s*include\s*[<\"](.+?)[>\"]", path.read_text(), re.MULTILINE):
            own = included.removeprefix("whorl/")
            if included.startswith("cuda_runtime") or own in FOR_KERNELS:
                assert name in FOR_KERNELS
            else:
                assert own in headers or re.fullmatch(r"\w+|std\w+\.h", included), f"{name} includes {included}"


def test_each_header_compiles_alone(prefix, headers, home):
    project = home / "headers"
    project.mkdir()
    for name in headers.keys() - FOR_KERNELS - {"capi/whorl.f90"}:
        (project / f"{name.replace('/', '_')}.cpp").write_text(f"#include <whorl/{name}>\n")
    (project / "launch.cu").write_text("#include <whorl/kernels/cuda/launch.cuh>\n")
    (project / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(headers CXX)
        find_package(whorl REQUIRED)
        file(GLOB sources *.cpp)
        add_library(headers OBJECT ${{sources}})
        target_link_libraries(headers PRIVATE whorl::whorl)
        {"whorl_add_kernels(headers launch.cu)" if CUDA == "ON" else ""}""")
    build(project, project / "build", f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_CXX_FLAGS=-Wall -Werror")


@pytest.mark.parametrize("language", ["C", "Fortran"])
def test_a_project_without_cxx_links_it(prefix, trained, tmp_path, language):
    if language == "Fortran":
        needs(os.environ.get("FC", "gfortran"))
    source = shutil.copytree(HERE / "one_language", tmp_path / "source")
    built = build(source, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}", f"-DLANGUAGE={language}")
    assert run(built / "describe", trained).stdout.strip() == "autoencode"


def test_a_later_version_is_not_found(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("project(later NONE)\nfind_package(whorl 99 REQUIRED)\n")
    refusal = run("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}", status=1).stderr
    assert re.search(r"whorlConfig.cmake, version: \d", refusal)


def test_the_installed_closure_case_trains(whorl, prefix, tmp_path):
    """It needs its own files, and whorl-guard and whorl-les beside whorl."""
    case = shutil.copytree(prefix / "share/whorl/examples/closure", tmp_path / "closure")
    solver = case / "les.toml"
    solver.write_text(solver.read_text().replace("actions = 50", "actions = 2"))
    run(whorl, "rl", case / "case.toml", "--iterations", 1, "--batch", 2, "--out", tmp_path / "run")
    assert '"return"' in (tmp_path / "run/metrics.jsonl").read_text()


def test_the_manual_comes_with_the_licence_and_finds_the_examples(prefix):
    manual = prefix / "share/doc/whorl"
    assert (manual / "LICENSE").read_text() == (SOURCE / "LICENSE").read_text()
    for link in "apps/examples/custom_trainer.cpp", "bench/models.py", "kernels/table.h":
        assert (manual / link).read_text() == (SOURCE / link).read_text()


def test_the_bundle_does_not_replace_another_launcher(tmp_path):
    needs("patchelf", "orterun")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/mpiexec").write_text("the site's")
    refusal = run("cmake", "--install", TREE, "--prefix", tmp_path, "--component", "bundle", status=1).stderr
    assert "bin/mpiexec is another MPI's" in refusal
    assert (tmp_path / "bin/mpiexec").read_text() == "the site's"


def test_without_the_toolkit_the_examples_keep_their_kernels_for_the_cpu(prefix, home):
    source = shutil.copytree(prefix / "share/whorl/examples", home / "no toolkit")
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit=ON"]
    built = build(source, source / "build", *settings, target="custom_op")
    assert run(built / "custom_op").stdout.count("snake is right") == 1

"""`./run lab`, in the checkout and in the students' copy."""

from __future__ import annotations

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from grading import export
from grading.catalog import ALL, LABS, Lab, Speed
from grading.errors import SubmissionError, UsageError
from grading.grade import grade
from grading.kit import Kit
from grading.results import Result, require_replaceable, write_for_gradescope
from grading.submission import Submission, read_source

HERE = Path(__file__).resolve().parent
IN_CHECKOUT = (HERE / "CMakeLists.txt").exists()
HANDOUTS = HERE if IN_CHECKOUT else HERE.parent
RESULTS = Path("results.json")


def positive(text: str) -> int:
    if not text.isdigit() or not 1 <= int(text) <= 100_000:
        raise argparse.ArgumentTypeError(f"must be a whole number of seconds from 1 on, not '{text}'")
    return int(text)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run lab",
        description="Grades a lab. Without a name, lists them.",
        epilog="Example: ./run lab ring --submission my_ring.cpp",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("name", nargs="?", metavar="NAME", choices=[*LABS, *["export"] * IN_CHECKOUT], help="%(choices)s")
    if IN_CHECKOUT:
        add("folder", nargs="?", type=Path, metavar="FOLDER", help="for export. Default: whorl-labs")
    add("--submission", type=Path, metavar="FILE", help="default: the lab's starter, as you have edited it")
    add("--results", type=Path, metavar="FILE", default=RESULTS, help="default: results.json")
    add("--time-limit", type=positive, metavar="SECONDS", default=20, help="of processor time for a check. Default: 20")
    speeds = ["auto", "on", "off", "rehearse"]
    add("--speed", choices=speeds, default="auto", help="whether to time kernels; auto does with a GPU, nvcc and cuDNN")
    add("--whorl", nargs=argparse.REMAINDER, help="instead of grading, run `whorl ...` with your kernels in its tables")
    # `run` asks which trees to build, and then names them.
    add("--which-trees", action="store_true", help=argparse.SUPPRESS)
    add("--kit", type=Path, help=argparse.SUPPRESS)
    add("--gpu-kit", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args(namespace=argparse.Namespace(folder=None))
    if options.folder and options.name != "export":
        parser.error(f"name your file with --submission {options.folder}")
    if (options.submission or options.whorl is not None) and options.name not in LABS:
        parser.error("--submission and --whorl need the name of a lab")
    options.folder = options.folder or Path("whorl-labs")
    return options


def list_labs() -> None:
    for number, lab in enumerate(ALL, 1):
        print(f"{number}  {lab.name:<13}{'CUDA' if lab.has_kernels else 'C++':<6}{lab.title}")
    print(f"\nEach has a folder with a handout and a starter in {HANDOUTS}.")
    print("`./run lab NAME` grades it, and needs no GPU. See --help.")


def has_gpu_and_nvcc() -> bool:
    if not shutil.which("nvidia-smi") or not shutil.which("nvcc"):
        return False
    return subprocess.run(["nvidia-smi", "--list-gpus"], capture_output=True, check=False).stdout.startswith(b"GPU")


def wants_gpu(options: argparse.Namespace) -> bool:
    if options.speed == "on" and not has_gpu_and_nvcc():
        raise UsageError("--speed on needs nvcc on PATH, and a GPU that nvidia-smi lists.")
    return options.speed in ("auto", "on") and has_gpu_and_nvcc()


def source_for(lab: Lab, options: argparse.Namespace) -> str:
    return read_source(options.submission or HANDOUTS / lab.name / lab.starter)


def trees_needed(options: argparse.Namespace) -> str:
    """It refuses what it can before they are built."""
    if options.name == "export":
        export.require_unused(options.folder)
        export.require_unsolved_starters()
        return "export" if options.speed != "off" else "export-without-gpu"
    if options.name is None:
        return "none"
    lab = LABS[options.name]
    source_for(lab, options)
    if not lab.has_kernels:
        return "release"
    return "emulated-and-gpu" if wants_gpu(options) else "emulated"


def run_whorl(submission: Submission, words: list[str]) -> int:
    if submission.lab.has_kernels:
        submission.build()
    environment = submission.kit.environment(submission.library if submission.lab.has_kernels else None)
    status = subprocess.run([submission.kit.program("whorl"), *words], env=environment, check=False).returncode
    if status < 0:
        raise SubmissionError(f"whorl was ended by '{signal.strsignal(-status)}'. Grade your file to find out why.")
    return status


def run_grader(submission: Submission, timed: Submission | None, options: argparse.Namespace) -> int:
    require_replaceable(options.results)
    lab, start = submission.lab, time.monotonic()
    results: list[Result] = []
    for version, is_speed in ((submission, False), (timed, True)):
        checks = [check for check in lab.checks if isinstance(check, Speed) == is_speed]
        for result in grade(version, checks, options.time_limit, results) if version and checks else ():
            results.append(result)
            print(result, flush=True)

    score, most = sum(result.score for result in results), sum(result.check.points for result in results)
    remarks = f"{lab.title}: {score:g} of {most} points."
    if lab.has_kernels and (timed is None or timed.kit.is_emulated):
        remarks += " Speed was not scored: that needs a GPU, nvcc, cuDNN and a Whorl built for them."
    write_for_gradescope(options.results, lab, results, remarks, time.monotonic() - start)
    print(f"\n{remarks}")
    return 0 if all(result.passed for result in results) else 1


def run_lab(lab: Lab, kit: Kit, gpu_kit: Kit | None, options: argparse.Namespace, folder: Path) -> int:
    if lab.has_kernels and not kit.is_emulated:
        raise UsageError(
            f"The {lab.name} lab runs in the CUDA emulator. Building that needs no GPU, but the CUDA Toolkit, cuDNN "
            "and NCCL. A students' copy from a machine that has them needs none of these."
        )
    try:
        source = source_for(lab, options)
    except UsageError as error:
        if options.results != RESULTS:  # as for Gradescope, which shows a student nothing else
            require_replaceable(options.results)
            write_for_gradescope(options.results, lab, [], str(error), 0)
        raise
    submission = Submission(lab, source, kit, folder / "checked")
    timed = None
    if options.speed == "rehearse":
        timed = Submission(lab, source, kit, folder / "timed")
    elif lab.has_kernels and wants_gpu(options) and gpu_kit and gpu_kit.finds_cudnn:
        timed = Submission(lab, source, gpu_kit, folder / "timed")
    elif options.speed == "on" and lab.has_kernels:
        raise UsageError("--speed on needs a Whorl that was built for GPUs, and cuDNN 9 on LD_LIBRARY_PATH.")
    if options.whorl is not None:
        return run_whorl(timed or submission, options.whorl)
    return run_grader(submission, timed, options)


def main(options: argparse.Namespace) -> int:
    if options.which_trees:
        print(trees_needed(options))
        return 0
    if options.name is None:
        list_labs()
        return 0
    kit = Kit(options.kit.resolve())
    gpu_kit = Kit(options.gpu_kit.resolve()) if options.gpu_kit and options.gpu_kit.exists() else None
    if options.name == "export":
        export.export(options.folder, kit, gpu_kit)
        print(f"The students' copy is in {options.folder}.")
        if not kit.is_emulated:
            print("It cannot grade the two CUDA labs: export from a machine with the CUDA Toolkit, cuDNN and NCCL.")
        return 0
    with tempfile.TemporaryDirectory(prefix="whorl-lab-") as folder:
        return run_lab(LABS[options.name], kit, gpu_kit, options, Path(folder))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a running check is ended too
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        sys.exit(main(parse()))
    except (UsageError, SubmissionError, OSError, subprocess.CalledProcessError) as error:
        print(f"./run lab: {error}", file=sys.stderr)
        sys.exit(1 if isinstance(error, SubmissionError) else 2)
    except KeyboardInterrupt:
        sys.exit(130)

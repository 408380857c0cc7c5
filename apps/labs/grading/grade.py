"""Takes a submission through all of a lab's checks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from .catalog import Check, Speed, Training
from .checks import run_check
from .errors import SubmissionError
from .process import Limits
from .results import Result
from .speed import score_speed
from .submission import Submission
from .training import check_training


def grade_one(submission: Submission, check: Check, seconds: int) -> Result:
    limits = Limits(cpu_seconds=seconds)
    if isinstance(check, Training):
        return check_training(submission, check, Limits(cpu_seconds=6 * seconds, idle_seconds=None))
    if not isinstance(check, Speed):
        verdict = run_check(submission, check, limits)
        return Result(check, verdict.passed, verdict.text)

    # A GPU's driver maps much memory, and the host may sleep while the GPU works.
    verdict = run_check(submission, check, replace(limits, cpu_seconds=6 * seconds, memory_mib=None, idle_seconds=None))
    if submission.kit.is_emulated:
        return Result(replace(check, points=0), verdict.passed, verdict.text or "Dry run in the emulator: no times.")
    return score_speed(check, verdict.figures) if verdict.passed else Result(check, 0, verdict.text)


def grade(submission: Submission, checks: list[Check], seconds: int, earlier: list[Result]) -> Iterator[Result]:
    """Builds it first. If that fails, the first result says why."""
    try:
        submission.build()
    except SubmissionError as error:
        for check in checks:
            yield Result(check, 0, indent_listing(str(error)) if check is checks[0] else "")
        return

    failed = {result.check.key: result.check.title for result in earlier if not result.passed}
    for check in checks:
        unmet = [failed[key] for key in check.needs if key in failed]
        result = Result(check, 0, f"First pass '{unmet[0]}'.") if unmet else grade_one(submission, check, seconds)
        if not result.passed:
            failed[check.key] = check.title
        yield result


def indent_listing(message: str) -> str:
    """What follows the first blank line is a tool's output, whose lines must not be folded."""
    advice, _, listing = message.partition("\n\n")
    return "\n".join([advice, *("  " + line for line in listing.splitlines())])

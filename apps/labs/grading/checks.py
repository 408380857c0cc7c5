"""Runs one of a grader's checks on a submission, in a process of its own."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from . import process
from .catalog import Check
from .submission import Submission


@dataclass(frozen=True)
class Verdict:
    passed: bool
    text: str
    figures: dict[str, float]


def sealed_environment(submission: Submission, preloaded: Path | None = None) -> dict[str, str]:
    """Without the settings that would change a grade, and without those of a batch job, which would start MPI."""
    inherited = submission.kit.environment(preloaded)
    left_out = {name for name in os.environ if name.startswith(("WHORL_", "OMP", "PMI", "SLURM_"))}
    left_out.discard("WHORL_EMULATOR_CUDNN_LIBRARY")
    kept = {name: value for name, value in inherited.items() if name not in left_out}
    return {**kept, "WHORL_TUNE": "off", "OMP_NUM_THREADS": "1", "XDG_CACHE_HOME": str(submission.folder)}


def run_check(submission: Submission, check: Check, limits: process.Limits) -> Verdict:
    kit = submission.kit
    report = submission.folder / f"{check.key}.report"
    grader = kit.libraries / f"libwhorl_lab_{submission.lab.name}.so"
    command = [kit.program("whorl-lab-check"), str(report), str(submission.library), str(grader), check.key]
    report.touch()
    ending = process.run(command, submission.folder, sealed_environment(submission), limits)

    records = [record.partition(" ")[::2] for record in report.read_bytes().decode(errors="replace").split("\0")]
    last = dict(records)
    notes = [text for kind, text in records if kind == "note"]
    figures = {text.split()[0]: float(text.split()[1]) for kind, text in records if kind == "figure"}
    # Only the checker's word counts: an early exit(0) is no pass.
    if "passed" in last and ending.status == 0:
        return Verdict(True, "\n".join(notes), figures)

    if "failed" in last:
        why = last["failed"].strip()
    elif "exhausted" in last:
        why = f"It ran out of memory, with {limits.memory_mib} MiB allowed. Does something grow without end?"
    else:
        why = ending.explain(f" at {last['stopped']}" if last.get("stopped", "{at}") != "{at}" else "")
    lines = [f"With {last['case']}:"] if "case" in last else []
    lines.append(submission.with_lines(why))
    if ending.output:
        lines += ["It printed:", *("  " + line for line in ending.output.splitlines())]
    return Verdict(False, "\n".join(lines), figures)

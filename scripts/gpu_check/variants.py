"""Checks every variant of every kernel against its reference, with tests/kernels/check_variants.cpp.

Several processes share out the cases, since they mostly wait for the CPU's references and cuDNN's plans. If a process
crashes or hangs, a new one starts at the next case.
"""

from __future__ import annotations

import json
from collections.abc import Sequence

from .job import FailedError, Job, NotRunError, sharing_the_gpu
from .results import Json

MOST_PROCESSES = 8
# A variant that has crashed or hung this many processes is skipped, or it would use up the time.
MOST_CRASHES = 3


def describe(attempt: Json) -> str:
    return f"{attempt['name']}, with {attempt['prefers'] or 'the usual variants'}"


def variant_of(attempt: Json) -> str:
    """Returns the variant that the attempt asked for. "cudnn#2" is "cudnn" with another engine."""
    return str(attempt["prefers"]).partition("#")[0] or "usual"


class Worker:
    """Runs one process's share of the cases. The job's record holds each worker's next case."""

    def __init__(self, job: Job, number: int) -> None:
        self.job = job
        self.number = number
        self.under_way: Json | None = None
        self.attempts: list[Json] = []  # of the case under way, which count once it is over

    def on_line(self, line: str) -> None:
        if not line.startswith("{"):  # a line from compute-sanitizer
            return
        event = json.loads(line)
        if "cases" in event:
            self.job.record["cases"] = event["cases"]
            for name in event["variants"]:
                self.job.record["variants"].setdefault(name, {"passed": 0, "failed": 0})
        elif "finished" in event:
            self.end_case()
        elif "ran" in event:
            self.attempts.append(event)
        else:
            self.under_way = event

    def end_case(self) -> None:
        record = self.job.record
        verdicts: dict[str, str] = {}
        for attempt in self.attempts:
            if attempt["fault"]:
                self.job.note("faults", f"{describe(attempt)}: {attempt['fault']}")
                preferred = [name for name in attempt["ran"] if name.split()[1] == variant_of(attempt)]
                verdicts.update(dict.fromkeys(preferred or attempt["ran"], "failed"))
            else:
                verdicts = {**dict.fromkeys(attempt["ran"], "passed"), **verdicts}
        for name, verdict in verdicts.items():
            record["variants"][name][verdict] += 1
        record["next"][self.number] += len(record["next"])
        self.under_way, self.attempts = None, []
        self.job.results.save()

    async def run(self, before: Sequence[str]) -> None:
        record = self.job.record
        crashes = record["crashes"]
        while (first := record["next"][self.number]) < record.get("cases", first + 1):
            left_out = [name for name, count in crashes.items() if count >= MOST_CRASHES]
            command = [*before, self.job.host.programs / "check_variants", first, len(record["next"]), *left_out]
            try:
                await self.job.run(command, on_line=self.on_line)
                if record["next"][self.number] < record["cases"]:
                    raise FailedError("it ended early")
            except FailedError as reason:
                if self.under_way is None:
                    raise
                self.job.note("faults", f"{describe(self.under_way)}: {reason}")
                variant = variant_of(self.under_way)
                crashes[variant] = crashes.get(variant, 0) + 1
                self.end_case()


async def check(job: Job, before: Sequence[str] = ()) -> str:
    record = job.record
    record.setdefault("next", [*range(1 if job.host.exclusive else min(MOST_PROCESSES, job.host.cores))])
    record.setdefault("variants", {})
    record.setdefault("crashes", {})
    await sharing_the_gpu(job.host, (Worker(job, number).run(before) for number in range(len(record["next"]))))

    counts = record["variants"]
    idle = [name for name, count in counts.items() if not any(count.values())]
    if idle and job.host.has_bfloat16:  # without bfloat16, some variants have no case
        job.note("faults", f"no case ran {', '.join(idle)}")
    agree = sum(count["passed"] > 0 and count["failed"] == 0 for count in counts.values())
    return f"{agree} of {len(counts)} variants agree with their references, on {record['cases']} cases"


async def sanitize(tool: str, job: Job) -> str:
    if job.host.emulated:
        raise NotRunError("it needs a real GPU")
    # Only Whorl's own kernels: cuDNN's would take most of the time.
    return await check(
        job, ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=whorl"]
    )

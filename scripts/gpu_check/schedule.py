"""Runs the items one after another, until the time is up."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Sequence

from .job import FailedError, Host, Item, Job, NotRunError
from .results import FAILED, NOT_RUN, PASSED, RUNNING, UNFINISHED, Results


async def attempt(job: Job, seconds: float) -> tuple[str, str]:
    """Runs the job, and returns its result with a line of detail."""
    try:
        return PASSED, await asyncio.wait_for(job.item.work(job), seconds)
    except asyncio.TimeoutError:
        return UNFINISHED, "the time was up"
    except NotRunError as reason:
        return NOT_RUN, str(reason)
    except FailedError as reason:
        return FAILED, str(reason)
    except Exception as error:  # such as a program's garbled output, which must not cost the items after it
        return FAILED, repr(error)


async def run_item(job: Job, seconds: float) -> None:
    record = job.record
    record.pop("output", None)
    record.update(result=RUNNING, detail="the check itself was killed meanwhile")
    job.results.save()
    start = time.monotonic()
    result, detail = UNFINISHED, "it was interrupted"
    try:
        result, detail = await attempt(job, seconds)
    finally:
        if faults := record.get("faults"):
            result = UNFINISHED if result == UNFINISHED else FAILED
            detail = f"{detail}. Fault 1 of {len(faults)}: {faults[0][:200]}"
        record.update(result=result, detail=detail)
        record["seconds"] = round(record.get("seconds", 0) + time.monotonic() - start, 1)
        job.results.save()
        print(job.results.row(job.item.name), flush=True)


async def run_items(items: Sequence[Item], host: Host, results: Results, deadline: float) -> None:
    """Runs the items that have not yet passed or failed."""
    for item in items:
        if results.items.get(item.name, {}).get("inputs", []) != [*item.inputs]:
            results.items.pop(item.name, None)
    to_do = [item for item in items if results.result_of(item.name) not in (PASSED, FAILED)]
    # An item that was running when the host went down may have been the cause, so it goes last.
    queue = deque(sorted(to_do, key=lambda item: results.result_of(item.name) == RUNNING))
    while queue and (left := deadline - time.monotonic()) > 0:
        item = queue.popleft()
        results.items.setdefault(item.name, {"inputs": [*item.inputs]} if item.inputs else {})
        await run_item(Job(host, results, item), min(left, item.time_slice or left))
        if item.time_slice and results.result_of(item.name) == UNFINISHED:
            queue.append(item)

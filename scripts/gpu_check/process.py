"""Runs a program that may crash or hang."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

LONGEST_LINE = 1 << 26
GRACE_SECONDS = 2

Listener = Callable[[str], None]


@dataclass
class Limit:
    seconds: float
    of_silence: bool = False  # each line of output then starts the clock again


async def stop(process: asyncio.subprocess.Process) -> None:
    """Ends a program and its children. It does not wait long, since one that is stuck in the driver may never end."""
    for how in (signal.SIGTERM, signal.SIGKILL):  # SIGTERM lets mpiexec end its ranks
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, how)
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(process.wait(), GRACE_SECONDS)


async def run(
    command: Sequence[str], environment: Mapping[str, str], limit: Limit, on_output: Listener, on_error: Listener
) -> str:
    """Hands on each line as it comes. Returns what went wrong, or nothing."""
    process = await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env=environment,
        start_new_session=True,
        limit=LONGEST_LINE,
    )
    deadline = time.monotonic() + limit.seconds

    async def read(stream: asyncio.StreamReader | None, listener: Listener) -> None:
        nonlocal deadline
        assert stream is not None
        async for line in stream:
            if limit.of_silence:
                deadline = time.monotonic() + limit.seconds
            listener(line.decode(errors="replace").rstrip("\n"))

    ended = asyncio.gather(read(process.stdout, on_output), read(process.stderr, on_error), process.wait())
    try:
        while not ended.done() and (left := deadline - time.monotonic()) > 0:
            await asyncio.wait([ended], timeout=left)
        if not ended.done() and process.returncode is None:
            return f"it {'was silent for' if limit.of_silence else 'had not ended after'} {limit.seconds:g} s"
        status = ended.result()[2] if ended.done() else process.returncode  # a child may still hold the pipes
    finally:
        await stop(process)
        ended.cancel()
        await asyncio.gather(ended, return_exceptions=True)
    if status is not None and status < 0:
        return f"it crashed ({signal.strsignal(-status)})"
    return f"exit status {status}" if status else ""

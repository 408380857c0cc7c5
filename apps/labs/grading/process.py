"""Runs a program that may do anything wrong, within limits."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SHOWN_BYTES = 2000


@dataclass(frozen=True)
class Limits:
    cpu_seconds: int
    memory_mib: int | None = 2048
    file_mib: int = 16  # output goes to a file, so this ends endless printing
    idle_seconds: float | None = 3  # for which all its threads may sleep

    @property
    def wall_seconds(self) -> int:
        """Generous, so that a busy machine fails nobody."""
        return 10 * self.cpu_seconds

    def apply(self) -> None:
        def lower(kind: int, soft: int, hard: int) -> None:
            most = resource.getrlimit(kind)[1]
            most = hard if most == resource.RLIM_INFINITY else most
            resource.setrlimit(kind, (min(soft, most), min(hard, most)))

        lower(resource.RLIMIT_CORE, 0, 0)
        lower(resource.RLIMIT_STACK, 8 << 20, 64 << 20)  # clusters often lift it; compilers raise it as far as this
        lower(resource.RLIMIT_CPU, self.cpu_seconds, self.cpu_seconds + 1)
        lower(resource.RLIMIT_FSIZE, self.file_mib << 20, self.file_mib << 20)
        if self.memory_mib:
            lower(resource.RLIMIT_DATA, self.memory_mib << 20, self.memory_mib << 20)


@dataclass(frozen=True)
class Ending:
    status: int  # or a signal's number, negated
    output: str
    limits: Limits
    stopped_for: str = ""  # why the grader had to end it

    def explain(self, where: str = "") -> str:
        """For a program that did not get to its end."""
        if self.stopped_for:
            return self.stopped_for
        if self.status >= 0:
            return f"It ended the program early, with status {self.status}. Return instead of calling exit."
        reasons: dict[int, str] = {
            signal.SIGXCPU: f"It was still running{where} after {self.limits.cpu_seconds} s. Does a loop never end?",
            signal.SIGXFSZ: f"It printed or wrote more than {self.limits.file_mib} MiB. Is there a printf in a loop?",
            signal.SIGSEGV: f"It crashed{where}: an index or a pointer is out of bounds, or a recursion never ends.",
            signal.SIGFPE: f"It crashed{where}: an integer was divided by zero.",
            signal.SIGABRT: f"It was aborted{where}, for the reason that it printed.",
        }
        return reasons.get(-self.status, f"It was ended{where} by the signal '{signal.strsignal(-self.status)}'.")


def progress_of(pid: int) -> int | None:
    """The processor time of a process whose threads all sleep, and otherwise None."""
    try:
        threads = [path.read_bytes().rpartition(b")")[2].split() for path in Path(f"/proc/{pid}/task").glob("*/stat")]
    except OSError:  # a thread has just ended
        return None
    if not threads or any(fields[0] != b"S" for fields in threads):
        return None
    return sum(int(fields[11]) + int(fields[12]) for fields in threads)


def watch(pid: int, limits: Limits) -> str:
    """Returns nothing when the process has ended, or why it must be. It stays unreaped, so its id stays its own."""
    start = last_active = time.monotonic()
    progress = None
    while os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        now, before, progress = time.monotonic(), progress, progress_of(pid)
        if progress is None or progress != before:
            last_active = now
        if limits.idle_seconds and now - last_active > limits.idle_seconds:
            return "Deadlock: all its threads are waiting, and none is left to wake them."
        if now - start > limits.wall_seconds:
            return f"It had not finished after {limits.wall_seconds} s."
        time.sleep(min(0.1, 0.005 + (now - start) / 20))
    return ""


def run(command: list[str], folder: Path, environment: dict[str, str], limits: Limits) -> Ending:
    with tempfile.TemporaryFile(dir=folder) as log:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            preexec_fn=limits.apply,  # noqa: PLW1509 (the grader has one thread)
        )
        try:
            stopped_for = watch(process.pid, limits)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # with whatever it has started
            process.wait()

        size = log.seek(0, os.SEEK_END)
        log.seek(0)
        shown = log.read(SHOWN_BYTES)
        if size > 2 * SHOWN_BYTES:
            log.seek(size - SHOWN_BYTES)
            shown += b"\n[...]\n"
        shown += log.read(SHOWN_BYTES)
    return Ending(process.returncode, shown.decode(errors="replace").strip(), limits, stopped_for)

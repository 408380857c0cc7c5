"""A student's file: compiled into a shared object, and quoted in explanations."""

from __future__ import annotations

import codecs
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import process
from .catalog import Lab
from .errors import SubmissionError, UsageError
from .kit import Kit

COMPILER_LIMITS = process.Limits(cpu_seconds=120, memory_mib=4096, file_mib=256, idle_seconds=None)

# -fsanitize=thread only adds the calls that checker/hooks.cpp answers. The rest keeps each access on its own line.
EMULATION_FLAGS = (
    "-O1",
    "-fsanitize=thread",
    "-fno-strict-aliasing",
    "-finline-functions",
    "-fno-tree-loop-im",
    "-fno-aggressive-loop-optimizations",
    "-Wno-unknown-pragmas",
)

HINTS = (
    (
        r"<<<",
        "Only nvcc knows <<<...>>>. Use launch(kernel, {.grid = ..., .block = ...}, context.stream, arguments...).",
    ),
    (r"\batomic[A-Z]", "There are no atomics here, so that sums repeat bit for bit. Add up in a second launch."),
    (r"extern\s+__shared__", "Give a shared array a fixed size, or use dynamic_shared_memory() from ptx.cuh."),
    (r"__constant__|wmma|cooperative_groups|cub::|cuda_bf16", "The emulator lacks that part of CUDA: see the handout."),
    (
        r"__(shfl|shfl_down|shfl_xor)\(",
        "Shuffles end in _sync, and take a mask first: __shfl_down_sync(~0U, value, 1).",
    ),
)


def read_source(path: Path) -> str:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read the submission {path}: {error.strerror}.") from error
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    return data.decode(encoding, errors="replace").replace("\r\n", "\n")


def tool(name: str, package: str) -> str:
    if found := shutil.which(name):
        return found
    raise UsageError(f"The labs need {name}, which is not on PATH. It comes with {package}.")


def host_compiler() -> str:
    chosen = os.environ.get("CXX", "")
    return tool(chosen if chosen and "clang" not in chosen and shutil.which(chosen) else "g++", "GCC")


def output_of(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False).stdout


@dataclass(frozen=True)
class Submission:
    lab: Lab
    source: str
    kit: Kit
    folder: Path  # its own, for all that is made of it

    @property
    def file_name(self) -> str:
        return "submission" + Path(self.lab.starter).suffix

    @property
    def library(self) -> Path:
        return self.folder / "libsubmission.so"

    def build(self) -> None:
        self.folder.mkdir()
        (self.folder / self.file_name).write_text(self.source, encoding="utf-8")
        compiler, flags, libraries = host_compiler(), ["-fPIC", "-g1", "-fmax-errors=3", "-Werror=return-type"], []
        link_flags = ["-pthread"]
        if not self.lab.has_kernels:
            flags += ["-O0", "-D_GLIBCXX_ASSERTIONS", "-I", str(self.kit.lab_headers / self.lab.name)]
        elif self.kit.is_emulated:
            emulation = self.kit.lab_headers / "emulation"
            flags += [*EMULATION_FLAGS, "-I", str(emulation), "-include", str(emulation / "device_prelude.h"), "-xc++"]
            libraries = ["-lwhorl_lab", "-lwhorl_emulator"]
        else:
            compiler = tool("nvcc", "the CUDA Toolkit")
            target = f"-arch={os.environ.get('WHORL_LAB_ARCH', 'native')}"
            flags = ["-O3", "-lineinfo", target, "--expt-relaxed-constexpr", "-Xcompiler=-fPIC,-g1"]
            link_flags = [target, "-cudart=shared"]

        flags += ["-std=c++20", "-I", str(self.kit.headers)]
        self.run_tool("compile", [compiler, *flags, "-c", self.file_name, "-o", "submission.o"])
        self.refuse_borrowed_work()
        link_flags += ["-shared", "-Xlinker", "--no-undefined", "-Xlinker", "-Bsymbolic", "-L", str(self.kit.libraries)]
        self.run_tool("link", [compiler, *link_flags, "submission.o", "-lwhorl", *libraries, "-o", self.library.name])

    def run_tool(self, verb: str, command: list[str]) -> None:
        ending = process.run(command, self.folder, {**os.environ, "LC_ALL": "C"}, COMPILER_LIMITS)
        if ending.status == 0:
            return
        hints = [hint for pattern, hint in HINTS if self.lab.has_kernels and re.search(pattern, ending.output)]
        output = ending.output.replace(f"{self.kit.headers}/", "") or ending.explain()
        raise SubmissionError("\n".join([f"It does not {verb} with {Path(command[0]).name}.", *hints, "", output]))

    def refuse_borrowed_work(self) -> None:
        if not self.lab.forbidden:
            return
        listing = output_of(tool("nm", "binutils"), "--undefined-only", "--demangle", str(self.folder / "submission.o"))
        for symbol in re.findall(r"^\s*U (.*)", listing, re.MULTILINE):
            if re.search(self.lab.forbidden, symbol):
                raise SubmissionError(f"It calls {symbol.partition('(')[0]}, which would do your work. Write your own.")

    def line_at(self, return_addresses: list[str]) -> int | None:
        """The innermost that is in the student's file. The first may instead be where a signal struck."""
        if not return_addresses:
            return None
        calls = [f"{int(address, 16) - 1:x}" for address in return_addresses]
        places = output_of(tool("addr2line", "binutils"), "--inlines", "-e", str(self.library), *calls)
        found = re.search(rf"/{re.escape(self.file_name)}:([1-9]\d*)", places)
        return int(found[1]) if found else None

    def with_lines(self, text: str) -> str:
        """Turns the checker's marks into line numbers, and quotes those lines."""
        numbers = set()

        def name(mark: re.Match[str]) -> str:
            number = self.line_at(mark[1].split())
            if number is None:
                return "an unknown line"
            numbers.add(number)
            return f"line {number}"

        text = re.sub(r"\{at([ 0-9a-f]*)\}", name, text)
        lines = enumerate(self.source.split("\n"), 1)
        return "\n".join([text, *(f"{number:5} | {line.strip()}" for number, line in lines if number in numbers)])

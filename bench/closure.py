"""Measures `whorl rl` on the shipped case. Each part prints a table; docs/benchmarks.md has the results.

    python3 bench/closure.py                      # all parts
    python3 bench/closure.py exchange solver
    python3 bench/closure.py learning --case changing.toml

It needs two quiet cores.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import os
import re
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import program

EXAMPLE = Path(__file__).resolve().parents[1] / "apps/examples/closure"
STATE = f"{EXAMPLE / 'states.h5'}:0"
UNJUDGED = ["--constants", "none", "--evaluate-every", 10**6]

# One episode alone and then the same one coupled, so that both meet the same state of the machine.
IN_TURN = """sh -c 'whorl-les "$0" "$1" --smagorinsky 0.25 >>"$0.alone" &&
                    whorl-les "$0" "$1" --tag $2 2>>"$0.coupled"' {parameters} {start} {tag}"""


@dataclass
class Cost:
    """What whorl-les prints after an episode."""

    stages: float
    seconds: float
    exchange: float
    nanoseconds: float  # for each grid point and stage

    @staticmethod
    def all_in(text: str) -> list[Cost]:
        return [Cost(*map(float, re.findall(r"[\d.]*\d", line))) for line in text.splitlines()]


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_head(*names: str) -> None:
    print()
    print_row(*names)
    print("|---" * len(names) + "|")


def median_with_interval(values: list[float]) -> str:
    """Formats the median with a 95% interval from the order statistics, which assumes nothing about the noise."""
    ordered = sorted(values)
    outside = max(int(len(values) / 2 - 0.98 * math.sqrt(len(values))) - 1, 0)
    return f"{statistics.median(values):.2%} ({ordered[outside]:.2%} to {ordered[-1 - outside]:.2%})"


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("Nothing has happened for five minutes.")
        time.sleep(0.01)


def lines_of(run: Path, key: str) -> list[dict[str, Any]]:
    metrics = run / "metrics.jsonl"
    lines = metrics.read_text().split("\n")[:-1] if metrics.exists() else []
    return [line for line in map(json.loads, lines) if key in line]


def processes_with(text: object) -> dict[int, list[str]]:
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if str(text) in (words := (process / "cmdline").read_text(errors="replace")):
                found[int(process.name)] = words.split("\0")
    return found


class Study:
    def __init__(self, args: argparse.Namespace, folder: Path) -> None:
        self.args, self.folder = args, folder
        self.case = ["rl", EXAMPLE / args.case, "--json"]

    def run(self, name: str, *flags: object) -> dict[str, Any]:
        done = program.run(self.args.program, *self.case, "--out", self.folder / name, "--overwrite", *flags)
        return dict(json.loads(done.stdout))

    def parameters(self, name: str, **changes: int) -> Path:
        text = (EXAMPLE / "les.toml").read_text()
        for key, value in changes.items():
            text = re.sub(rf"(?m)^{key} = .*", f"{key} = {value}", text)
        (self.folder / name).write_text(text)
        return self.folder / name

    def learning(self) -> None:
        print_head("Seed", "Untrained", "Learned", "Best constant", "Share of that", "90% first reached", "Whole run")
        for seed in self.args.seeds:
            start = time.perf_counter()
            summary = self.run(f"seed{seed}", "--seed", seed)
            seconds = time.perf_counter() - start
            run, best = self.folder / f"seed{seed}", summary["best_constant_return"]
            ended = {line["iteration"]: line["seconds"] for line in lines_of(run, "seconds")}
            greedy = [line for line in lines_of(run, "held_out_return") if "constant" not in line]
            reached = [ended.get(line["iteration"], 0) for line in greedy if line["held_out_return"] >= 0.9 * best]
            print_row(
                *[seed, f"{summary['untrained_return']:.1f}", f"{summary['held_out_return']:.1f}"],
                *[f"{best:.1f} at {summary['best_constant']}", f"{summary['held_out_return'] / best:.1%}"],
                *[f"{min(reached):.0f} s" if reached else "never", f"{seconds:.0f} s"],
            )

    def exchange(self) -> None:
        print_head("Grid", "An action, uncoupled", "In the exchange", "Share", "Slower than uncoupled (95% interval)")
        for size in self.args.sizes:
            actions = max(round(10 * (32 / size) ** 2), 2)
            parameters = self.parameters(f"exchange{size}.toml", size=size, actions=actions)
            pairs = max(round(self.args.pairs * (32 / size) ** 2), 2)
            flags = ["--iterations", 1, "--episodes", pairs, "--peers", 1, "--environments", 1, *UNJUDGED]
            self.run("exchange", "--command", IN_TURN, "--parameters", parameters, *flags)
            alone, coupled = (Cost.all_in(Path(f"{parameters}.{way}").read_text()) for way in ["alone", "coupled"])
            slower = [(c.seconds / c.stages) / (a.seconds / a.stages) - 1 for a, c in zip(alone, coupled)]
            print_row(
                f"{size}³",
                f"{1e3 * statistics.median(cost.seconds for cost in alone) / actions:.1f} ms",
                f"{1e3 * statistics.median(cost.exchange for cost in coupled) / actions:.2f} ms",
                f"{statistics.median(cost.exchange / cost.seconds for cost in coupled):.2%}",
                median_with_interval(slower),
            )

    def throughput(self) -> None:
        """Measures from the start of the program until it has learned from all the episodes."""
        print_head("Environments", "Actions a second", "Over one")
        rates = []
        for count in [1, 2, 4, 8, 16]:
            flags = ["--environments", count, "--iterations", self.args.episodes // 2, "--episodes", 2, *UNJUDGED]
            self.run("throughput", *flags)
            seconds = lines_of(self.folder / "throughput", "seconds")[-1]["seconds"]
            rates.append(50 * (self.args.episodes + 1) / seconds)  # + 1 evaluates the untrained policy
            print_row(count, f"{rates[-1]:.0f}", f"{rates[-1] / rates[0]:.2f}")

    def solver(self) -> None:
        print_head("Grid", "For each grid point and stage")
        for size in self.args.sizes:
            words = [self.parameters("solver.toml", size=size, actions=3), STATE, "--smagorinsky", 0.17]
            text = "".join(program.run(self.args.program.with_name("whorl-les"), *words).stdout for _ in range(7))
            print_row(f"{size}³", f"{statistics.median(cost.nanoseconds for cost in Cost.all_in(text)):.1f} ns")

    def kills(self) -> None:
        print_head("SIGKILL to", "Iterations done", "Of those, lost", "Solvers replaced", "Processes left", "Ended at")
        for victim in ["a solver", "the trainer"]:
            run, parameters = self.folder / victim, self.parameters("kills.toml")
            flags = [*self.case, "--out", run, "--parameters", parameters, "--iterations", 5, *UNJUDGED]
            before = self.kill(victim, [self.args.program, *flags], run, parameters)
            time.sleep(1)
            left = len(processes_with(parameters))
            summary = json.loads(program.run(self.args.program, *flags).stdout)
            lost = sum(line not in lines_of(run, "seconds") for line in before)
            print_row(victim, len(before), lost, summary["failures"], left, f"{summary['iterations']} of 5")

    def kill(self, victim: str, command: list[object], run: Path, parameters: Path) -> list[dict[str, Any]]:
        """Returns the iterations that were done by then."""

        def solvers() -> list[int]:
            return [number for number, words in processes_with(parameters).items() if words[0] == "whorl-les"]

        with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as trainer:
            wait_until(lambda: len(lines_of(run, "seconds")) >= 2)
            earlier = set(solvers())
            wait_until(lambda: set(solvers()) - earlier)
            time.sleep(0.3)  # into the newest one's episode
            os.kill(trainer.pid if victim == "the trainer" else min(set(solvers()) - earlier), signal.SIGKILL)
            return lines_of(run, "seconds")


def main() -> None:
    parts = ["learning", "exchange", "throughput", "solver", "kills"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"default: {' '.join(parts)}")
    parser.add_argument("--case", default="case.toml", help="for learning, also changing.toml; default: case.toml")
    parser.add_argument("--seeds", default=[1, 2, 3], nargs="+", type=int, help="for learning; default: 1 2 3")
    parser.add_argument("--sizes", default=[32, 48, 64], nargs="+", type=int, help="default: 32 48 64")
    parser.add_argument("--pairs", default=160, type=int, help="for exchange at 32, and fewer above; default: 160")
    parser.add_argument("--episodes", default=16, type=int, help="for throughput, an even number; default: 16")
    parser.add_argument("--keep", type=Path, help="a new folder in which the runs and their reports stay")
    program.add_program_flag(parser)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        if args.keep:
            args.keep.mkdir(parents=True)
        study = Study(args, (args.keep or Path(folder)).resolve())
        for part in args.parts or parts:
            getattr(study, part)()


if __name__ == "__main__":
    main()

"""Held-out error against the global batch at equal epochs, with and without --base-batch. Prints a table.

    python3 bench/batches.py data/jet --fields u,v --axes tyx

The folder holds train.h5 and test.h5. Other flags go to `whorl train`. Each optimiser's rate is the best of a few at
the smallest batch, by the validation loss.
"""

from __future__ import annotations

import argparse
import json
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import program

RATES = [0.001, 0.002, 0.004, 0.008]


@dataclass
class Study:
    program: Path
    folder: Path
    flags: list[str]

    def whorl(self, *words: object) -> str:
        return program.run(self.program, *words).stdout

    def errors(self, optimizer: str, rate: float, batch: int, *more: object) -> tuple[float, float]:
        """The last validation loss, and the VRMSE on the test file."""
        with tempfile.TemporaryDirectory() as run:
            choices = ["--optimizer", optimizer, "--lr", rate, "--batch", batch, *more]
            words = ["--data", self.folder / "train.h5", *self.flags, *choices, "--out", run]
            if not program.trains(self.program, *words):
                return math.inf, math.inf
            last = json.loads(Path(run, "metrics.jsonl").read_text().splitlines()[-1])
            test = json.loads(self.whorl("eval", run, "--data", self.folder / "test.h5", "--json"))
        return last["val_loss"], test["vrmse"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--smallest", default=2, type=int, help="batch; default: 2")
    parser.add_argument("--epochs", default="40", help="default: 40")
    program.add_program_flag(parser)
    args, flags = parser.parse_known_args()
    study = Study(args.program, args.folder, [*flags, "--epochs", args.epochs, "--no-report"])
    batches = [args.smallest << doublings for doublings in range(6)]

    print("| Batch |", " | ".join(map(str, batches)), "|\n|---|" + "---:|" * len(batches))
    for optimizer in ["adam", "lamb"]:
        (_, first), rate = min((study.errors(optimizer, rate, args.smallest), rate) for rate in RATES)
        for name, more in [(f"at {rate}", []), ("with `--base-batch`", ["--base-batch", args.smallest])]:
            row = [first] + [study.errors(optimizer, rate, batch, *more)[1] for batch in batches[1:]]
            print(f"| `{optimizer}` {name} |", " | ".join(f"{error:.3f}" for error in row), "|", flush=True)


if __name__ == "__main__":
    main()

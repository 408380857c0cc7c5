"""Successive halving beside plain random search, at the same total of steps. Prints a table.

    python3 bench/search.py data/jet --fields u,v --axes tyx

The folder holds train.h5 and test.h5. Other flags go to `whorl tune`. Both draw the same settings in the same order,
and random search gets as many whole runs as halving took steps, rounded up.
"""

from __future__ import annotations

import argparse
import json
import math
import tempfile
from pathlib import Path

import program

SPACE = """
[space]
lr = { log-uniform = [1e-5, 1e-1] }
clip = { log-uniform = [1e-3, 10] }
weight-decay = { log-uniform = [1e-4, 1] }
warmup = { uniform = [0, 100] }
optimizer = ["adamw", "lamb"]
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", default=900, type=int, help="of a whole run; default: 900")
    parser.add_argument("--seeds", default=5, type=int, help="default: 5")
    program.add_program_flag(parser)
    args, flags = parser.parse_known_args()

    def search(seed: int, trials: int, rungs: int) -> tuple[int, str]:
        """Runs one search, and returns its total of steps and its cells of the table."""
        with tempfile.TemporaryDirectory() as folder:
            case, out = Path(folder, "case.toml"), Path(folder, "search")
            case.write_text(SPACE)
            words = ["--data", args.folder / "train.h5", *flags, "--steps", args.steps, "--seed", seed, "--out", out]
            done = program.run(args.program, "tune", case, *words, "--trials", trials, "--rungs", rungs, "--json")
            found = json.loads(done.stdout)
            best = out / "trials" / f"{found['ranking'][0]['trial']:04}"
            test = json.loads(
                program.run(args.program, "eval", best, "--data", args.folder / "test.h5", "--json").stdout
            )
        return found["total_steps"], f"{trials} | {found['total_steps']} | {test['vrmse']:.4f}"

    print("| Seed | Halving: trials | Steps | Test VRMSE | Random: trials | Steps | Test VRMSE |\n|--:|" + "--:|" * 6)
    for seed in range(args.seeds):
        steps, halving = search(seed, 27, 3)
        _, random = search(seed, math.ceil(steps / args.steps), 1)
        print(f"| {seed} | {halving} | {random} |", flush=True)


if __name__ == "__main__":
    main()

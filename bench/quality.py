"""Held-out error of the default model beside the POD baseline's, over a range of ratios. Prints a table's rows.

    python3 bench/quality.py data/jet --ratios 4 16 64 512 --fields u,v --axes tyx

The folder holds train.h5 and test.h5. Other flags go to `whorl train`.
"""

from __future__ import annotations

import argparse
import json
import tempfile
from pathlib import Path

import program


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ratios", nargs="+", default=["4", "16", "64", "512"])
    parser.add_argument("--time-budget", default="60", help="default: 60")
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    program.add_program_flag(parser)
    args, flags = parser.parse_known_args()

    with tempfile.TemporaryDirectory() as scratch:
        for ratio in args.ratios:
            run = Path(args.keep or scratch, f"{args.folder.name}-{ratio}")
            choices = ["--ratio", ratio, "--time-budget", args.time_budget, "--out", run, "--overwrite"]
            program.run(args.program, "train", "--data", args.folder / "train.h5", *flags, *choices)
            evaluation = program.run(args.program, "eval", run, "--data", args.folder / "test.h5", "--json")
            physics = json.loads(evaluation.stdout)["physics"]
            cells = [f"{physics[view]['ratio']:.3g} | {physics[view]['vrmse']:.3f}" for view in ("model", "pod")]
            print(f"| {args.folder.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

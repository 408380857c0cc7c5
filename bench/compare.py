"""Times Whorl and PyTorch in turn, and Whorl's kernels. Writes results.json, results.md, steps.svg and roofline.svg.

    ./run bench                     # everything, which is slow
    ./run bench steps               # only the table of steps
    ./run bench defaults --models unet --precisions fp32 --rounds 1

Parts: defaults, presets, shapes and surrogates, or steps for all four (a step beside PyTorch's, in fp32 and, where the
machine has the instructions, in bf16), threads (all against one), train (`whorl train` on a file against `whorl bench
step`), kernels (Google Benchmark), read (the reader beside a DataLoader). Each figure is the
median of its rounds, of which the comparisons without PyTorch take three times as many.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measurements import Json, Machine, Step, beside_pytorch, kernels, on_a_file, with_one_thread
from tables import STEP_PARTS, as_markdown, steps_in

PARTS = [*STEP_PARTS, "threads", "train", "kernels", "read"]
PRECISIONS = ["fp32", "bf16"]
# Planes and volumes, each even and odd, and a periodic box.
DEFAULT_SHAPES = {
    "cpu": [
        ("16,3,128,128", ""),
        ("16,2,61,115", ""),
        ("4,3,48,48,48", ""),
        ("2,3,33,45,51", ""),
        ("4,3,48,48,48", "xyz"),
    ],
    "cuda": [
        ("64,3,256,256", ""),
        ("64,2,61,115", ""),
        ("8,3,96,96,96", ""),
        ("8,3,65,81,99", ""),
        ("8,3,96,96,96", "xyz"),
    ],
}
PRESETS = {
    "cpu": [Step("ai4hpc", "16,3,248,192"), Step("ai4hpc-3d", "2,3,48,48,48"), Step("aeflow", "1,3,32,32,32")],
    "cuda": [Step("ai4hpc", "89,3,248,192"), Step("ai4hpc-3d", "8,3,96,96,96"), Step("aeflow", "1,3,128,128,128")],
}
# Nothing was tuned for these: one sample, odd sizes and other channel counts.
SHAPES = [
    Step("ai4hpc", "1,3,248,192"),
    Step("ai4hpc", "5,2,61,115"),
    Step("ai4hpc", "4,7,130,70"),
    Step("ai4hpc-3d", "1,5,20,36,28"),
    Step("aeflow", "1,1,24,40,16"),
]
DEFAULT_MODELS = ["cae", "unet"]
SURROGATES = ["unet", "fno", "convnext", "vit"]
# A batch of the wake, and one of the LES.
SURROGATE_SHAPES = [("4,3,32,64", ""), ("1,3,32,32,32", "xyz")]
MODELS = DEFAULT_MODELS + SURROGATES[1:] + [step.model for step in PRESETS["cpu"]]


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="./run bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"], help="cuda times torch.compile too")
    parser.add_argument("--models", default=MODELS, choices=MODELS, nargs="+", metavar="MODEL", help="of the steps")
    parser.add_argument("--precisions", default=PRECISIONS, choices=PRECISIONS, nargs="+", help="of the steps")
    parser.add_argument("--rounds", default=3, type=int, help="default: 3")
    parser.add_argument("--threads", default=len(os.sched_getaffinity(0)), type=int, help="for both sides")
    parser.add_argument("--programs", default=Path("build/release/bin"), type=Path, metavar="FOLDER")
    parser.add_argument("--out", default=Path("build/bench"), type=Path, metavar="FOLDER")
    args = parser.parse_args()
    args.parts = [part for name in args.parts for part in (STEP_PARTS if name == "steps" else [name])]
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}. Choose from steps, {', '.join(PARTS)}.")
    if min(args.rounds, args.threads) < 1:
        parser.error("--rounds and --threads must be 1 or more.")
    return args


def main() -> None:
    args = parse()
    # Imported here, so that --help needs no packages.
    from charts import draw_roofline, draw_steps
    from reading import reader

    machine = Machine(args.programs, args.device, args.threads, args.rounds, "fp32")
    has_bf16 = machine.has_bf16()
    if has_bf16 and args.device == "cuda":
        machine = machine._replace(precision="bf16")
    precisions = [name for name in PRECISIONS if name in args.precisions and (has_bf16 or name != "bf16")]
    if not precisions:
        raise SystemExit("This machine has no bf16 instructions that Whorl can use, so there is nothing to time.")

    def beside(steps: list[Step]) -> list[Json]:
        chosen = [step for step in steps if step.model in args.models]
        return [result for step in chosen for result in beside_pytorch(machine, step, precisions)]

    presets = PRESETS[args.device]
    measure: dict[str, Callable[[], object]] = {
        "defaults": lambda: beside(
            [Step(model, *shape) for model in DEFAULT_MODELS for shape in DEFAULT_SHAPES[args.device]]
        ),
        "presets": lambda: beside(presets),
        "shapes": lambda: beside(SHAPES),
        "surrogates": lambda: beside([Step(model, *shape) for model in SURROGATES for shape in SURROGATE_SHAPES]),
        "threads": lambda: [with_one_thread(machine, step) for step in presets if args.device == "cpu"],
        "train": lambda: on_a_file(machine),
        "kernels": lambda: kernels(machine),
        "read": lambda: reader(machine),
    }
    results: dict[str, Any] = {"format_version": 2, "processor": processor(), "device": args.device}
    results |= {"threads_used": args.threads, "rounds": args.rounds, "has_bf16": has_bf16}
    args.out.mkdir(parents=True, exist_ok=True)
    if args.parts and (args.out / "results.json").exists():
        earlier = json.loads((args.out / "results.json").read_text())
        if any(earlier.get(key) != value for key, value in results.items()):
            raise SystemExit(f"{args.out} holds figures of another machine or setting. Choose another --out.")
        results = earlier
    for part in args.parts or PARTS:
        print(f"==> Measuring {part}", file=sys.stderr, flush=True)
        results[part] = measure[part]()
        (args.out / "results.json").write_text(json.dumps(results, indent=1) + "\n")
        (args.out / "results.md").write_text(as_markdown(results))

    if steps := steps_in(results):
        draw_steps(steps, args.out / "steps.svg")
    if "kernels" in results:
        draw_roofline(results["kernels"], args.out / "roofline.svg")
    print(as_markdown(results))
    print(f"==> The figures and charts are in {args.out}.", file=sys.stderr)


if __name__ == "__main__":
    main()

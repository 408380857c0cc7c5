"""Sizes and speeds of `whorl encode` beside SZ3 and SPERR at their best. Prints a table, or draws a chart.

    python3 bench/compression.py data/jet/test.h5 --fields u,v --axes tyx --run run
    python3 bench/compression.py data/jet/test.h5 --fields u,v --axes tyx --run run --chart rates.svg

Whorl's bytes are those of its whole file, and its time is that of the whole command, with reading and writing. The
peers' are those of their coded streams in memory. They get masked cells filled in smoothly.
"""

from __future__ import annotations

import argparse
import json
import tempfile
import time
from pathlib import Path
from typing import Any

import compressors
import h5py
import numpy as np
import program
from charts import save
from matplotlib.figure import Figure

Goal = tuple[str, float]


class Whorl:
    """Encodes one data set, in a folder for scratch files."""

    def __init__(self, path: Path, reading: list[object], scratch: Path) -> None:
        self.path, self.reading, self.archive = path, reading, scratch / "coded.h5"

    def run(self, *words: object) -> str:
        return program.run(self.path, *words, "--overwrite").stdout

    def encode(self, goal: Goal, *words: object) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(
            self.run("encode", *words, *self.reading, *goal, "--out", self.archive, "--json")
        )
        with h5py.File(self.archive) as file:
            return found | {"container": found["bytes"] - file["coded"].size + found["metadata_bytes"]}

    def seconds(self, goal: Goal, threads: int, run: Path | None) -> tuple[float, float]:
        """Returns the times to encode and to decode."""
        flags = ["--threads", threads, "--device", "cpu"]
        model = [run] if run else []
        start = time.perf_counter()
        self.run("encode", *model, "--no-embed-model", *self.reading, *goal, "--out", self.archive, *flags)
        middle = time.perf_counter()
        self.run("decode", *model, self.archive, "--out", self.archive.with_name("decoded.h5"), *flags)
        return middle - start, time.perf_counter() - middle

    def fields(self, most: int) -> tuple[np.ndarray, float]:
        """Returns up to so many samples, spread over all, and their share of all."""
        self.run("convert", *self.reading, "--out", self.archive)
        with h5py.File(self.archive) as file:
            count = len(file["fields"])
            some = file["fields"][:: -(-count // most)].astype("f4")
        return some, len(some) / count


def filled(fields: np.ndarray) -> np.ndarray:
    """Solves Laplace's equation in the masked cells."""
    is_masked, space = np.isnan(fields), range(2, fields.ndim)
    fields = np.where(is_masked, np.nanmean(fields, (0, *space), keepdims=True), fields)
    for _ in range(300 * is_masked.any()):
        lines = [(axis, np.arange(fields.shape[axis])) for axis in space]
        beside = [fields.take(cells + side, axis, mode="clip") for axis, cells in lines for side in (-1, 1)]
        fields = np.where(is_masked, np.mean(beside, 0), fields)
    return fields


def print_sizes(whorl: Whorl, goals: list[Goal], run: Path | None, most_samples: int) -> None:
    fields, share = whorl.fields(most_samples)
    ranges = np.nanmax(fields, axes := (0, *range(2, fields.ndim))) - np.nanmin(fields, axes)
    fields = filled(fields)
    print("| Goal | SZ3 | SPERR | No model | Gain | Model apart | Gain | All bytes | Gain | Container (bytes) |")
    print("|---" + "|--:" * 9 + "|")
    for goal in goals:
        is_bound = goal[0] == "--max-relative-error"
        peers = compressors.bounded(fields, goal[1] * ranges) if is_bound else compressors.at_vrmse(fields, goal[1])
        best = min(peer.bytes for peer in peers.values()) / share
        ours = [whorl.encode(goal)]
        ours += [whorl.encode(goal, run, "--no-embed-model"), whorl.encode(goal, run)] if run else []
        cells = [f"{peer.ratio:.3g}" for peer in peers.values()]
        cells += [f"{found['ratio']:.3g} | {best / found['bytes']:.2f}x" for found in ours] + ["|"] * (3 - len(ours))
        print(f"| {goal[0]} {goal[1]} |", " | ".join(cells), f"| {ours[0]['container']} |", flush=True)


def print_speeds(whorl: Whorl, goals: list[Goal], run: Path | None, rounds: int) -> None:
    megabytes = whorl.encode(goals[0])["field_bytes"] / 1e6
    print("| Goal | Encode (MB/s) | Decode (MB/s) | On two cores: encode | decode |\n|---|--:|--:|--:|--:|")
    for goal in goals:
        one, two = (np.min([whorl.seconds(goal, n, run) for _ in range(rounds)], 0) for n in (1, 2))
        cells = [f"{rate:.3g}" for rate in megabytes / one] + [f"{gain:.2f}x" for gain in one / two]
        print(f"| {goal[0]} {goal[1]} |", " | ".join(cells), "|", flush=True)


def draw_rates(whorl: Whorl, targets: list[float], run: Path, most_samples: int, path: Path) -> None:
    fields = filled(whorl.fields(most_samples)[0])
    curves: dict[str, list[tuple[float, float]]] = {}
    for target in targets:
        for name, words in {"Whorl, with a model": [run, "--no-embed-model"], "Whorl, no model": []}.items():
            found = whorl.encode(("--target-vrmse", target), *words)
            curves.setdefault(name, []).append((found["vrmse"], found["ratio"]))
        for name, peer in compressors.at_vrmse(fields, target, with_zfp=True).items():
            curves.setdefault(name, []).append((peer.vrmse, peer.ratio))
    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, points in curves.items():
        axes.loglog(*zip(*points, strict=True), "o-" if name.startswith("Whorl") else ".--", label=name)
    ratios = [10, 20, 50, 100, 200, 500]
    axes.set_xticks(targets, map(str, targets))
    axes.set_yticks(ratios, map(str, ratios))
    axes.minorticks_off()
    axes.set(xlabel="Error (VRMSE)", ylabel="Compression ratio (more is better)")
    axes.legend(frameon=False)
    save(figure, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--run", type=Path, help="a run that was trained with --target-vrmse")
    parser.add_argument("--bounds", nargs="*", type=float, default=[1e-2, 1e-3], help="as shares of the range")
    parser.add_argument("--vrmse", nargs="*", type=float, default=[0.04])
    parser.add_argument("--peer-samples", type=int, default=1000, help="the peers' bytes are scaled from so many")
    parser.add_argument("--speed", type=int, metavar="ROUNDS", help="time Whorl instead, and take the best round")
    parser.add_argument("--chart", type=Path, help="draw the ratio at each --vrmse instead")
    program.add_program_flag(parser)
    args, flags = parser.parse_known_args()
    goals = [("--max-relative-error", bound) for bound in args.bounds]
    goals += [("--target-vrmse", target) for target in args.vrmse]
    with tempfile.TemporaryDirectory() as scratch:
        whorl = Whorl(args.program, ["--data", args.data, *flags], Path(scratch))
        if args.chart:
            draw_rates(whorl, args.vrmse, args.run, args.peer_samples, args.chart)
        elif args.speed:
            print_speeds(whorl, goals, args.run, args.speed)
        else:
            print_sizes(whorl, goals, args.run, args.peer_samples)


if __name__ == "__main__":
    main()

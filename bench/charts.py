"""Draws compare.py's results as charts."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from tables import shape_of

Json = dict[str, Any]

# Text stays text, and the same figures give the same file.
matplotlib.rcParams.update(
    {"svg.fonttype": "none", "svg.hashsalt": "whorl", "axes.spines.top": False, "axes.spines.right": False}
)


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def draw_steps(steps: list[Json], path: Path) -> None:
    figure = Figure((9, 1 + 0.33 * len(steps)), layout="constrained")
    speed, memory = figure.subplots(1, 2, sharey=True)
    names = [f"{step['model']}  {shape_of(step)}  {step['precision']}" for step in steps]
    for axes, key, label, form in [
        (speed, "speed_ratio", "Steps a second, over PyTorch's (more is better)", "%.1fx"),
        (memory, "memory_ratio", "Peak memory, over PyTorch's (less is better)", "%.2f"),
    ]:
        axes.bar_label(axes.barh(names, [step[key] for step in steps]), fmt=form, padding=3)
        axes.axvline(1, color="black", linestyle="--", linewidth=1)
        axes.set_xlabel(label)
        axes.margins(x=0.12)
    speed.invert_yaxis()
    save(figure, path)


def draw_roofline(report: Json, path: Path) -> None:
    """Plots kernels that multiply under the roofline, and kernels that only move memory against their size."""
    top, bandwidth = (float(report["context"][key]) for key in ("ceiling GFLOP/s", "ceiling GB/s"))
    by_variant: dict[str, list[Json]] = {}
    for result in report["benchmarks"]:
        if "GB/s" in result:
            by_variant.setdefault(result["name"].split("/")[3].partition("#")[0], []).append(result)

    figure = Figure((11, 4.5), layout="constrained")
    products, movers = figure.subplots(1, 2)
    for index, (variant, results) in enumerate(by_variant.items()):
        style = {
            "label": variant,
            "color": f"C{index}",
            "marker": "os^Dv"[index % 5],
            "s": 14,
            "alpha": 0.7,
            "linewidths": 0,
        }
        if points := [(r["GFLOP/s"] / r["GB/s"], r["GFLOP/s"]) for r in results if r["GFLOP/s"] > 0]:
            products.scatter(*zip(*points), **style)
        sizes = [(r["GB/s"] * r["real_time"] / 1e3, r["GB/s"]) for r in results if r["GFLOP/s"] == 0]
        if points := [point for point in sizes if point[0] > 0.1]:
            movers.scatter(*zip(*points), **style)

    ridge = top / bandwidth
    right = max(products.get_xlim()[1], 2 * ridge)
    products.plot([ridge / 4, ridge, right], [top / 4, top, top], "k", linewidth=1, label=f"ceiling: {top:g} GFLOP/s")
    products.set(
        title="Convolutions and matrix products", xlabel="FLOP for each byte", ylabel="GFLOP/s, counted as if direct"
    )
    movers.axhline(bandwidth, color="black", linewidth=1, label=f"main memory: {bandwidth:g} GB/s")
    movers.set(title="Other kernels", xlabel="MB read and written", ylabel="GB/s")
    for axes, corner in [(products, "upper left"), (movers, "lower left")]:
        axes.set(xscale="log", yscale="log")
        axes.legend(loc=corner)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.yaxis.set(
            major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter=NullFormatter()
        )
    figure.suptitle(f"{report['context']['device']}, {report['context']['type']}")
    save(figure, path)

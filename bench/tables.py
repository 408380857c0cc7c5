"""Formats compare.py's results as Markdown tables."""

from __future__ import annotations

from typing import Any

Json = dict[str, Any]

STEP_PARTS = ["defaults", "presets", "shapes", "surrogates"]


def steps_in(results: Json) -> list[Json]:
    return [step for part in STEP_PARTS for step in results.get(part, [])]


def shape_of(step: Json) -> str:
    return f"{step['shape']}{', periodic' * bool(step['periodic'])}"


def table(title: str, columns: list[str], rows: list[list[str]], labels: int = 2) -> str:
    lines = [columns, ["---"] * labels + ["--:"] * (len(columns) - labels), *rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines) if rows else ""


def ms(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def step_row(step: Json) -> list[str]:
    sides = step["whorl"], step["pytorch"]
    times = [ms(side["step_ms"]) for side in sides]
    times += [f"{step[ratio]:.1f}x" for ratio in ("speed_ratio", "speed_ratio_to_best")]
    memory = [*(f"{side['peak_bytes'] / 1e6:,.0f}" for side in sides), f"{step['memory_ratio']:.2f}"]
    return [f"`{step['model']}`", shape_of(step), *times, *memory]


def step_tables(steps: list[Json]) -> list[str]:
    times = ["Whorl (ms)", "PyTorch (ms)", "As fast", "Against its best"]
    return [
        table(
            f"A step in {precision} beside PyTorch's{manner}",
            ["Model", "Shape", *times, "Whorl (MB)", "PyTorch (MB)", "Memory"],
            [step_row(step) for step in steps if step["precision"] == precision],
        )
        for precision, manner in [("fp32", ""), ("bf16", " with autocast")]
    ]


def pair_row(pair: Json, first: str, second: str) -> list[str]:
    return [f"`{pair['model']}`", pair["shape"], ms(pair[first]), ms(pair[second]), f"{pair['ratio']:.2f}"]


def rates_of(reading: Json) -> list[str]:
    return [ms(reading["whorl"]), ms(reading["pytorch"]), f"{reading['ratio']:.1f}x"]


def reader_tables(read: Json) -> list[str]:
    return [
        table(
            "Reading, beside a DataLoader",
            ["Data", "Flags", "Whorl (samples/s)", "PyTorch (samples/s)", "Ratio"],
            [[r["name"], f"`{r['flags']}`", *rates_of(r)] for r in read["loader"]],
        ),
        table(
            "Each format, beside a DataLoader over its usual reader",
            ["Format", "Whorl, volumes (samples/s)", "Python", "Ratio", "Whorl, crops (samples/s)", "Python", "Ratio"],
            [
                [r["name"], *(cell for part in ("whole", "crops") for cell in rates_of(r[part]))]
                for r in read["formats"]
            ],
            labels=1,
        ),
        table(
            "Contiguous volumes, beside a plain read",
            ["Data", "Whorl (MB/s)", "`read` (MB/s)", "Ratio"],
            [[r["name"], ms(r["whorl"] / 1e6), ms(r["plain"] / 1e6), f"{r['ratio']:.2f}"] for r in read["plain"]],
            labels=1,
        ),
        table(
            "Training as the data grows",
            ["Data", "Whole command (s)", "Peak memory (MB)"],
            [[r["name"], ms(r["seconds"]), ms(r["peak_bytes"] / 1e6)] for r in read["growth"]],
            labels=1,
        ),
    ]


def as_markdown(results: Json) -> str:
    steps = steps_in(results)
    about = "{processor}, {threads_used} threads, on {device}. Rounds: {rounds}.".format_map(results)
    if steps:
        about += f" PyTorch {steps[0]['pytorch']['version']}."
        about += " Its best is its faster precision, of those that were timed."
        if not results["has_bf16"]:
            about += "\nThis machine has no bf16 instructions that Whorl can use, so no bf16 speed is reported."
    if "kernels" in results:
        ceilings = "\nCeilings of {device}: {ceiling GFLOP/s} GFLOP/s and {ceiling GB/s} GB/s."
        about += ceilings.format_map(results["kernels"]["context"])
    sections = [
        about + "\n",
        *step_tables(steps),
        table(
            "Threads",
            ["Model", "Shape", "One (ms)", "All (ms)", "Ratio", "Of separate processes"],
            [[*pair_row(row, "one_ms", "all_ms"), f"{row['control_ratio']:.2f}"] for row in results.get("threads", [])],
        ),
        table(
            "Training on a file",
            ["Model", "Shape", "`train` (ms)", "`bench step` (ms)", "Ratio"],
            [pair_row(pair, "train_ms", "bench_ms") for pair in results.get("train", [])],
        ),
    ]
    sections += reader_tables(results["read"]) if "read" in results else []
    return "\n".join(section for section in sections if section)

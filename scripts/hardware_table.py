"""Prints the JSON of `./run gpu-check` as Markdown tables. An emulated run lists the kernels, and passes none."""

from __future__ import annotations

import argparse
import json
from pathlib import Path
from typing import Any


def verdict(counts: dict[str, int], results: dict[str, Any]) -> str:
    passed, failed = counts["passed"], counts["failed"]
    if results["gpu"]["emulated"] or passed + failed == 0:
        return "not run"
    return f"**failed** {failed} of {passed + failed} cases" if failed else f"passed {passed} cases"


def print_items(items: dict[str, Any]) -> None:
    print("| Item | Result | Detail |\n|---|---|---|")
    for name, record in items.items():
        print(f"| `{name}` | {record['result']} | {record['detail'].replace('|', '/')} |")
    print()
    if faults := [f"- `{name}`: {fault}" for name, record in items.items() for fault in record.get("faults", [])]:
        print(*faults, "", sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    results = json.loads(parser.parse_args().results.read_text())
    variants = results["items"].get("variants", {}).get("variants")
    if not variants:
        parser.error("these results hold no kernel tests. Run ./run gpu-check variants")

    print("# Kernels on real hardware\n")
    print("Made by `python3 scripts/hardware_table.py build/gpu-check.json`.\n")
    if results["gpu"]["emulated"]:
        print("**No kernel has run on a real GPU.** This list comes from a run of `./run gpu-check` in the emulator.\n")
    else:
        print(f"{results['gpu']['name']} with {results['libraries']}, at commit `{results['commit']}`.\n")
        print_items(results["items"])
    rows: dict[tuple[str, str], list[str]] = {}
    for name, counts in sorted(variants.items()):
        kernel, variant = name.split()
        rows.setdefault((kernel, verdict(counts, results)), []).append(variant)
    print("| Kernel | Variants | On a GPU |\n|---|---|---|")
    for (kernel, result), names in rows.items():
        print(f"| `{kernel}` | {', '.join(names)} | {result} |")


if __name__ == "__main__":
    main()

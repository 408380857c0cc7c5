"""Prints each model's launches, bytes and arithmetic for a bf16 step, and the time below which an H100 cannot do them.

    python3 bench/launches.py build/emulated/bin/whorl

This is arithmetic on recorded launches, not a measurement, so an emulated GPU will do.
"""

import argparse
import json
import subprocess

SHAPES = {
    "cae": "8,3,96,96,96",
    "unet": "8,3,96,96,96",
    "ai4hpc": "89,3,248,192",
    "ai4hpc-3d": "8,3,96,96,96",
    "aeflow": "1,3,128,128,128",
}
SETTINGS = {
    "Unfused": "--unfused --variant conv=cudnn",
    "Fused around cuDNN": "--variant conv=cudnn fused=composed",
    "Fused into the convolutions": "--variant conv=tensor_core fused=tensor_core",
}
BYTES_A_SECOND, FLOPS_A_SECOND = 3.0e12, 798e12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("whorl")
    whorl = parser.parse_args().whorl
    print(
        "| Model, shape | Kernels | Launches | GB moved | Of unfused | GFLOP | Floor (ms) | Tensors at the peak (GB) |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for preset, shape in SHAPES.items():
        flags = f"bench kernels --model {preset} --shape {shape} --device cuda --precision bf16 --count-only --json"
        steps = {
            name: json.loads(subprocess.check_output([whorl, *f"{flags} {more}".split()]))
            for name, more in SETTINGS.items()
        }
        for name, step in steps.items():
            floor = sum(max(k["bytes"] / BYTES_A_SECOND, k["flops"] / FLOPS_A_SECOND) for k in step["kernels"])
            cells = [
                f"`{preset}` {shape}" if name == "Unfused" else "",
                name,
                str(step["launches"]),
                f"{step['bytes'] / 1e9:.2f}",
                f"{step['bytes'] / steps['Unfused']['bytes']:.2f}",
                f"{step['flops'] / 1e9:.0f}",
                f"{floor * 1e3:.2f}",
                f"{step['peak_tensor_bytes'] / 1e9:.2f}",
            ]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()

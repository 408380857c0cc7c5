"""Time and peak memory of each command on one large snapshot, with no flag for any size. Prints a table.

    python bench/large_field.py

The snapshot is random noise with a turbulent spectrum. At 512³, the files take about 5 GB in the temporary folder.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import h5py
import numpy as np
import program
from reading import time_and_memory


def write_snapshot(path: Path, size: int) -> None:
    """The spectrum falls as k^-5/3, and is cut off at an eighth of the highest wavenumber, as a resolved flow's is."""
    along = np.fft.fftfreq(size, 1 / size).astype("f4")
    z, y, x = np.meshgrid(along, along, along[: size // 2 + 1], indexing="ij", sparse=True)
    k = np.sqrt(z**2 + y**2 + x**2).clip(1)
    amplitude = k ** (-11 / 6) * np.exp(-((16 * k / size) ** 2))
    random = np.random.default_rng(0)
    with h5py.File(path, "w") as file:
        for name in "uvw":
            noise = random.standard_normal((*k.shape, 2), "f4").view("c8")[..., 0]
            field = np.fft.irfftn(amplitude * noise, (size,) * 3, (0, 1, 2))
            file[name] = field / field.std()
            file[name].attrs["axes"] = "zyx"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", default=512, type=int, help="cells along each axis; default: 512")
    program.add_program_flag(parser)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        flow, latent, archive = (Path(folder, f"{name}.h5") for name in ["flow", "latent", "archive"])
        run, restored = Path(folder, "run"), Path(folder, "restored")
        write_snapshot(flow, args.size)
        commands: dict[str, list[object]] = {
            "`train`, with its report": ["train", "--data", flow, "--out", run],
            "`eval`": ["eval", run, "--data", flow],
            "`report`": ["report", run, "--data", flow],
            "`encode` into latents": ["encode", run, "--data", flow, "--out", latent],
            "`decode` of those": ["decode", latent, "--out", f"{restored}/"],
            "`encode --max-error 0.01`": ["encode", "--data", flow, "--max-error", 0.01, "--out", archive],
            "`decode` of that archive": ["decode", archive, "--out", f"{restored}/", "--overwrite"],
        }
        print("| Command | Time (s) | Memory (MB) |\n|---|--:|--:|")
        for name, words in commands.items():
            found = time_and_memory(args.program, *words)
            print(f"| {name} | {found['seconds']:.0f} | {found['peak_bytes'] / 1e6:,.0f} |", flush=True)


if __name__ == "__main__":
    main()

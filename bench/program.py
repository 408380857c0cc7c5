"""Runs `whorl` for the scripts in this folder."""

from __future__ import annotations

import argparse
import subprocess
from pathlib import Path


def add_program_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--program", default=Path("build/release/bin/whorl"), type=Path)


def run(program: Path, *words: object) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([program, *map(str, words)], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return done


def trains(program: Path, *words: object) -> bool:
    """Trains a network with no POD beside it, and returns False if it diverges."""
    try:
        run(program, "train", "--network-only", *words)
    except SystemExit as failure:
        if "diverged" not in str(failure) and "not finite" not in str(failure):
            raise
        return False
    return True

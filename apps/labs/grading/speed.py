"""Scores a kernel's time against the roofline."""

from __future__ import annotations

from .catalog import Speed
from .results import Result


def score_speed(check: Speed, figures: dict[str, float]) -> Result:
    """The points grow with the share of the roofline, up to the check's target."""
    moving = figures["bytes"] / figures["bytes_per_second"]
    computing = figures["flops"] / figures["flops_per_second"]
    floor = max(moving, computing)
    reached = floor / figures["seconds"]
    text = (
        f"It takes {figures['seconds'] * 1e3:.3f} ms, and Whorl's kernel {figures['library_seconds'] * 1e3:.3f} ms. "
        f"This GPU's {'memory' if moving >= computing else 'arithmetic'} allows {floor * 1e3:.3f} ms, so you reach "
        f"{reached:.0%} of the roofline. {check.target:.0%} earns all points."
    )
    return Result(check, min(1, reached / check.target), text)

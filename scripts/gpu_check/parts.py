"""The items of the check, in parts, the most valuable first."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from . import suites, timing, training, variants
from .job import Item

USUAL = ("variants", "training", "steps", "kernels")


def parts(training_inputs: Sequence[str] = ()) -> dict[str, list[Item]]:
    defaults = ("cae", "unet")
    peer = timing.beside_pytorch
    return {
        "variants": [Item("variants", variants.check, 45, time_slice=120)],
        "training": [
            *(
                Item(f"train-{run}", partial(training.check, run), 90, inputs=training_inputs)
                for run in ("cae", "cae-periodic", "unet")
            ),
            Item(f"train-{training.SMOOTH}", partial(training.check, training.SMOOTH), 90),
        ],
        "steps": [Item(f"step-{model}", partial(peer, model), 120) for model in timing.SHAPES],
        "kernels": [Item(f"kernels-{model}", partial(timing.kernels, model), 90) for model in timing.SHAPES],
        "periodic": [Item(f"periodic-{model}", partial(peer, model, periodic=True), 120) for model in defaults],
        "compiled": [Item(f"compiled-{model}", partial(peer, model, compiled=True), 330) for model in timing.SHAPES],
        "tests": [Item(f"test-{suite}", partial(suites.check, suite), 300) for suite in suites.ALONE],
        "ranks": [Item(f"ranks-{suite}", partial(suites.check, suite, ranks=2), 300) for suite in suites.ON_RANKS],
        **{tool: [Item(tool, partial(variants.sanitize, tool), 120)] for tool in ("memcheck", "racecheck")},
    }


def choose(names: Sequence[str], training_inputs: Sequence[str]) -> list[Item]:
    """Raises a ValueError for a name that is neither a part, an item nor "all"."""
    every = [(part, item) for part, items in parts(training_inputs).items() for item in items]
    for name in names:
        if name != "all" and not any(name in (part, item.name) for part, item in every):
            raise ValueError(f"there is no part or item {name}. The parts are {', '.join(parts())}")
    return [item for part, item in every if {"all", part, item.name} & {*(names or USUAL)}]

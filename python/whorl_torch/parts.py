"""What Whorl's models in PyTorch share: the autoencoders' base, padding, and the conditioning on parameters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Sizes:
    """The sizes in a model's `architecture`."""

    def __init__(self, design: dict[str, Any]) -> None:
        self.task = design.get("task", {"kind": "autoencode"})
        self.channels: int = design["channels"]
        self.dimensions: int = design["dimensions"]
        self.history: int = self.task.get("history", 1)
        self.parameters = len(self.task.get("parameters", []))
        self.inputs = self.channels * self.history + len(self.task.get("inputs", {}).get("channels", []))
        self.targets = len(self.task.get("targets", []))
        self.periodic: list[bool] = design.get("periodic", [False] * 3)[-self.dimensions :]
        self.field: list[int] = design.get("dense_field", [0] * 3)[-self.dimensions :]
        self.options = {name: int(value) for name, value in (design.get("options") or {}).items()}


def pad_to_stride(field: Tensor, stride: Sequence[int]) -> Tensor:
    edges = [cells for size, step in reversed(list(zip(field.shape[2:], stride))) for cells in (0, -size % step)]
    return F.pad(field, edges, mode="replicate") if any(edges) else field


def crop(x: Tensor, sizes: Sequence[int]) -> Tensor:
    return x[(..., *map(slice, sizes))]


def pad_input(layer: nn.Module, edges: Sequence[tuple[int, int]], mode: str) -> None:
    """Makes the layer pad its input. `edges` holds the cells to add before and after each axis."""
    flat = [cells for pair in reversed(edges) for cells in pair]
    if any(flat):
        layer.register_forward_pre_hook(lambda _, inputs: F.pad(inputs[0], flat, mode=mode))


def wrap_round(layer: nn.Module, periodic: Sequence[bool]) -> None:
    """Makes a convolution periodic along some axes. PyTorch's padding_mode is for all axes, and not for transposes."""
    cells = [wraps * padding for wraps, padding in zip(periodic, layer.padding)]
    if layer.transposed:
        # A transpose reads the further cells that reach its output, and cuts off the strides that they add.
        axes = zip(periodic, layer.kernel_size, layer.stride, layer.padding)
        cells = [wraps * math.ceil((kernel - step - padding) / step) for wraps, kernel, step, padding in axes]
    change = [more * step if layer.transposed else -more for more, step in zip(cells, layer.stride)]
    layer.padding = tuple(padding + more for padding, more in zip(layer.padding, change))
    pad_input(layer, [(more, more) for more in cells], "circular")


def with_parameters(fields: Tensor, parameters: Tensor) -> Tensor:
    """Returns the fields followed by a channel for each of the (N, P) parameters, which is what a network takes."""
    planes = parameters.view(*parameters.shape, *[1] * (fields.dim() - 2)).expand(len(fields), -1, *fields.shape[2:])
    return torch.cat([fields, planes], 1) if parameters.shape[1] else fields


def split_parameters(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Does the reverse."""
    first = x.shape[1] - count
    return (x[:, :first] if count else x), x[(slice(None), slice(first, None), *[0] * (x.dim() - 2))]


class Film(nn.Module):
    """Scales and shifts each channel, by amounts that are linear in the parameters. Without any, it has no weights."""

    def __init__(self, parameters: int, channels: int, axis: int = 1) -> None:
        super().__init__()
        self.axis = axis
        if parameters:
            self.scale, self.shift = (nn.Linear(parameters, channels, bias=False) for _ in range(2))

    def forward(self, x: Tensor, parameters: Tensor) -> Tensor:
        if not hasattr(self, "scale"):
            return x
        scale, shift = (
            layer(parameters).view(len(x), *[1] * (x.dim() - 2), -1).movedim(-1, self.axis)
            for layer in (self.scale, self.shift)
        )
        return x * (1 + scale) + shift


class Autoencoder(nn.Module):
    """Has `encode(field)`, and `decode(latent, sizes)` for a field of those sizes in space."""

    conditions = 0  # the parameters, whose channels follow those of the field and of the latent that go in

    def forward(self, field: Tensor) -> Tensor:
        parameters = split_parameters(field, self.conditions)[1]
        return self.decode(with_parameters(self.encode(field), parameters), field.shape[2:])

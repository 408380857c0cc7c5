"""The default autoencoder, and its refined POD."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from whorl_torch.parts import (
    Autoencoder,
    Film,
    crop,
    pad_to_stride,
    split_parameters,
    wrap_round,
)


class CaeStage(nn.Module):
    def __init__(self, linear: nn.Module, *correction: nn.Module, film: Film) -> None:
        super().__init__()
        self.film = film
        self.linear = linear
        self.correction = nn.Sequential(*correction)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x) + self.correction(x) if len(self.correction) else self.linear(x)


class LinearCode(nn.Module):
    """One stage of a refined POD: coefficients for each tile, and tiles from their own and their neighbours'."""

    encoder: Tensor | None
    bias: Tensor
    decoder: Tensor

    def __init__(self, channels: int, field: Sequence[int], stage: dict[str, Any], periodic: Sequence[bool]) -> None:
        super().__init__()
        self.field, self.patch, self.periodic = field, stage["patch"][-len(field) :], periodic
        self.grid = [math.ceil(size / step) for size, step in zip(field, self.patch)]
        self.overlapping = [axis for axis, tiles in enumerate(self.grid) if stage["overlaps"] and tiles > 1]
        self.values = stage["modes"] * math.prod(self.grid)
        inputs = stage["modes"] * (1 + 2 * len(self.overlapping)) + 1
        self.register_buffer(
            "encoder", None if stage["is_tied"] else torch.zeros(stage["modes"], channels, *self.patch)
        )
        self.register_buffer("bias", torch.zeros(stage["modes"]))
        self.register_buffer("decoder", torch.zeros(inputs, channels, *self.patch))

    def encode(self, field: Tensor) -> Tensor:
        conv = getattr(F, f"conv{len(self.patch)}d")
        modes = self.decoder[: len(self.bias)] if self.encoder is None else self.encoder
        return conv(pad_to_stride(field, self.patch), modes, self.bias, self.patch)

    def decode(self, coefficients: Tensor) -> Tensor:
        inputs = [coefficients]
        for axis in self.overlapping:
            for shift, edge in (1, 0), (-1, -1):
                inputs.append(coefficients.roll(shift, 2 + axis))
                inputs[-1].select(2 + axis, edge).mul_(self.periodic[axis])
        inputs.append(torch.ones_like(coefficients[:, :1]))
        transposed = getattr(F, f"conv_transpose{len(self.patch)}d")
        return crop(transposed(torch.cat(inputs, 1), self.decoder, stride=self.patch), self.field)


class Cae(Autoencoder):
    """Whorl's default model. The arguments are those of a model's `architecture`, which has three axes throughout."""

    def __init__(
        self,
        channels: int,
        dimensions: int,
        stages: list[dict[str, Any]],
        periodic: Sequence[bool] = (),
        dense: bool = False,
        parameters: int = 0,
    ) -> None:
        super().__init__()
        self.conditions = parameters
        conv, transposed = getattr(nn, f"Conv{dimensions}d"), getattr(nn, f"ConvTranspose{dimensions}d")
        self.encoder, self.decoder = nn.ModuleList(), nn.ModuleList()
        self.stride = [math.prod(stage["stride"][axis] for stage in stages) for axis in range(-dimensions, 0)]
        self.grid: list[int] = []  # the cells that a dense last stage sees as the channels of one
        for stage in stages:
            stride, outputs, hidden = stage["stride"][-dimensions:], stage["channels"], stage["hidden"]
            reach = [int(size > 1) for size in self.stride]
            if dense and stage is stages[-1]:
                self.grid, channels = stride, channels * math.prod(stride)
                stride, reach = [1] * dimensions, [0] * dimensions
            overlap = [size // 2 for size in stride]
            patches = ([size + 2 * more for size, more in zip(stride, overlap)], stride, overlap)
            neighbours = ([1 + 2 * more for more in reach], 1, reach)
            shrinking = []
            if wide := stage["encoder_hidden"]:
                shrinking = [conv(channels, wide, *patches), nn.SiLU(), conv(wide, outputs, *neighbours)]
            growing = [
                conv(outputs, hidden, *neighbours),
                nn.SiLU(),
                transposed(hidden, channels, *patches, bias=False),
            ]
            self.encoder.append(
                CaeStage(
                    conv(channels, outputs, *patches, bias=bool(self.grid)), *shrinking, film=Film(parameters, outputs)
                )
            )
            self.decoder.append(
                CaeStage(transposed(outputs, channels, *patches), *growing, film=Film(parameters, outputs))
            )
            channels = outputs
        for layer in self.modules():
            if any(periodic) and isinstance(layer, (conv, transposed)):
                wrap_round(layer, periodic[-dimensions:])

    def encode(self, field: Tensor) -> Tensor:
        x, parameters = split_parameters(pad_to_stride(field, self.stride), self.conditions)
        for stage in self.encoder:
            if self.grid and stage is self.encoder[-1]:
                x = x.movedim(1, -1).reshape(len(x), -1, *[1] * len(self.grid))
            x = stage.film(stage(x), parameters)
        return x

    def decode(self, x: Tensor, sizes: Sequence[int]) -> Tensor:
        x, parameters = split_parameters(x, self.conditions)
        for stage in reversed(self.decoder):
            x = stage(stage.film(x, parameters))
            if self.grid and stage is self.decoder[-1]:
                x = x.reshape(len(x), *self.grid, -1).movedim(-1, 1)
        return crop(x, sizes)


class CaeWithPod(Cae):
    """A cae that applies a refined POD to fields of one size. The latent holds its coefficients, channels last.

    A sample that the network restores clearly better gets the network's latent, whose last value is never 0.
    """

    def __init__(self, design: dict[str, Any]) -> None:
        channels, dimensions, periodic = design["channels"], design["dimensions"], design["periodic"]
        super().__init__(channels, dimensions, design["stages"], periodic, any(design["dense_field"]))
        self.field = design["pod_field"][-dimensions:]
        self.latent = [math.ceil(size / step) for size, step in zip(self.field, self.stride)]
        self.latent.append(design["latent_channels"])
        self.codes = [LinearCode(channels, self.field, stage, periodic[-dimensions:]) for stage in design["pod_stages"]]
        self.pod = nn.ModuleList(self.codes)
        total = sum(code.values for code in self.codes)
        self.can_choose = not self.grid and (total < math.prod(self.latent) or total >= 128)

    def to_coefficients(self, field: Tensor) -> Tensor:
        parts = []
        for code in self.codes:
            coefficients = code.encode(field)
            field = field - code.decode(coefficients)
            parts.append(coefficients.movedim(1, -1).flatten(1))
        values = torch.cat(parts, 1)[:, : math.prod(self.latent) - self.can_choose]
        return F.pad(values, (0, math.prod(self.latent) - values.shape[1])).unflatten(1, self.latent).movedim(-1, 1)

    def from_coefficients(self, latent: Tensor) -> Tensor:
        values, fields = latent.movedim(1, -1).flatten(1), []
        for code in self.codes:
            own, values = values[:, : code.values], values[:, code.values :]
            fields.append(code.decode(own.unflatten(1, (*code.grid, -1)).movedim(-1, 1)))
        return torch.stack(fields).sum(0)

    def encode(self, field: Tensor) -> Tensor:
        latent = super().encode(field)
        if self.training or list(field.shape[2:]) != self.field:
            return latent
        coefficients = self.to_coefficients(field)
        by_network, by_pod = (
            ((restored - field) * (field != 0)).square().flatten(1).sum(1)
            for restored in (super().decode(latent, self.field), self.from_coefficients(coefficients))
        )
        last = latent[(slice(None), *[-1] * len(self.latent))]
        last[last == 0] = 1e-6
        takes_network = (by_network < 0.8 * by_pod) & self.can_choose
        return torch.where(takes_network.view(-1, *[1] * len(self.latent)), latent, coefficients)

    def decode(self, x: Tensor, sizes: Sequence[int]) -> Tensor:
        by_network = super().decode(x, sizes)
        if self.training or list(sizes) != self.field:
            return by_network
        takes_network = (x.flatten(1)[:, -1] != 0) & self.can_choose
        return torch.where(takes_network.view(-1, *[1] * len(self.latent)), by_network, self.from_coefficients(x))

"""What turns a backbone into a model for a task."""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from whorl_torch.backbones import Projection
from whorl_torch.parts import (
    Sizes,
    split_parameters,
)


class SpectralNudging(nn.Module):
    """Gives the change that moves each band's energy a share of the way to that of the training data."""

    bands: Tensor
    energies: Tensor

    def __init__(self, own: Sizes, rate: float) -> None:
        super().__init__()
        self.rate, self.hartley = rate, nn.ParameterList(torch.zeros(size, size) for size in own.field)
        self.register_buffer("bands", torch.zeros(1, 16, math.prod(own.field)))
        self.register_buffer("energies", torch.zeros(1, own.channels, 16))

    def transformed(self, x: Tensor) -> Tensor:
        for axis, matrix in enumerate(self.hartley, 2):
            x = (x.movedim(axis, -1) @ matrix.T).movedim(-1, axis)
        return x

    @torch.no_grad()
    def forward(self, x: Tensor) -> Tensor:
        modes = self.transformed(x)
        energies = modes.square().flatten(2) @ self.bands.mT
        growth = (1 - self.rate + self.rate * self.energies / (energies + 1e-30)).sqrt().clamp(max=2) - 1
        return self.transformed(modes * (growth @ self.bands).view(x.shape))


class Surrogate(nn.Module):
    """For next-step and defilter, the layers give what to add to the input's last frame."""

    def __init__(self, layers: nn.Module, own: Sizes, velocity: Sequence[int] = (), nudging: float = 0) -> None:
        super().__init__()
        self.layers, self.own = layers, own
        self.nudging = SpectralNudging(own, nudging) if nudging else None
        self.projection = Projection(own, velocity) if velocity else None

    def forward(self, x: Tensor) -> Tensor:
        fields, parameters = split_parameters(x, self.own.parameters)
        change = self.layers(fields, parameters)
        if self.own.task["kind"] == "autoencode":
            return change
        frame = fields.narrow(1, (self.own.history - 1) * self.own.channels, self.own.channels)
        change = change + self.nudging(frame) if self.nudging else change
        return self.projection(frame, change) if self.projection else frame + change


class StatisticsFit(nn.Module):
    """A linear function of the mean products of the channels and of their differences, and of a coarse copy."""

    centre: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, own: Sizes) -> None:
        super().__init__()
        channels = own.inputs + own.parameters
        self.own, self.factors = own, min(channels * (1 + own.dimensions), 24)
        for side in range(1, max(own.field) + 1):
            self.window = [min(side, size) for size in own.field]
            coarse = channels * math.prod(size // step for size, step in zip(own.field, self.window))
            if coarse <= 512:
                break
        self.register_buffer("centre", torch.zeros(self.factors**2 + coarse))
        self.register_buffer("weight", torch.zeros(own.targets, len(self.centre)))
        self.register_buffer("bias", torch.zeros(own.targets))

    def forward(self, x: Tensor) -> Tensor:
        factors = [x]
        for axis, wraps in enumerate(self.own.periodic, 2):
            is_round = wraps or x.shape[axis] == 1
            factors.append(x.roll(-1, axis) - x.roll(1, axis) if is_round else 2 * torch.gradient(x, dim=axis)[0])
        rows = torch.cat(factors, 1)[:, : self.factors].flatten(2)
        coarse = getattr(F, f"avg_pool{self.own.dimensions}d")(x, self.window).movedim(1, -1)
        statistics = torch.cat([(rows @ rows.mT).flatten(1) / rows.shape[2], coarse.flatten(1)], 1)
        return F.linear(statistics - self.centre, self.weight, self.bias)


class Regressor(nn.Module):
    """Gives (N, targets) from the mean of the layers' last field, from its cells, and from the input's statistics."""

    def __init__(self, layers: nn.Module, own: Sizes, fits_statistics: bool) -> None:
        super().__init__()
        self.layers, self.own = layers, own
        self.cells = math.prod(math.ceil(size / layers.stride) for size in own.field)
        self.from_mean = nn.Conv1d(layers.channels, own.targets, 1)
        self.from_cells = nn.Conv1d(layers.channels * self.cells, own.targets, 1)
        self.from_statistics = StatisticsFit(own) if fits_statistics else None

    def forward(self, x: Tensor) -> Tensor:
        features = self.layers(*split_parameters(x, self.own.parameters)).flatten(2)
        by_cell = self.from_cells(features.mT.reshape(len(x), -1, 1)) / math.sqrt(self.cells)
        learned = (self.from_mean(features.mean(2, keepdim=True)) + by_cell).squeeze(2)
        return learned + self.from_statistics(x) if self.from_statistics else learned

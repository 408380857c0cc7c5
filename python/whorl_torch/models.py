"""Builds any built-in model from its architecture. The tensors have the names that Whorl's files give them."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from whorl_torch.backbones import BACKBONES
from whorl_torch.cae import Cae, CaeWithPod
from whorl_torch.parts import (
    Sizes,
    split_parameters,
    with_parameters,
)
from whorl_torch.presets import PRESETS
from whorl_torch.stack import Stack, StackedAutoencoder
from whorl_torch.tasks import Regressor, Surrogate


class LatentDynamics(nn.Module):
    """A reduced-order model. `dynamics` steps the states, which are the autoencoder's latents, centred and scaled."""

    mean: Tensor
    unit: Tensor

    def __init__(self, own: Sizes, autoencoder: dict[str, Any], dynamics: dict[str, Any]) -> None:
        super().__init__()
        self.own, self.autoencoder, self.dynamics = own, create(autoencoder), create(dynamics)
        self.register_buffer("mean", torch.zeros(dynamics["channels"]))
        self.register_buffer("unit", torch.ones(1))

    def forward(self, x: Tensor) -> Tensor:
        frames, parameters = split_parameters(x, self.own.parameters)
        known, mean = parameters[:, : self.autoencoder.conditions], self.mean.view(-1, *[1] * self.own.dimensions)
        latents = (self.autoencoder.encode(with_parameters(one, known)) for one in frames.split(self.own.channels, 1))
        states = torch.cat([(latent - mean) / self.unit for latent in latents], 1)
        latent = self.dynamics(with_parameters(states, parameters)) * self.unit + mean
        return self.autoencoder.decode(with_parameters(latent, known), self.own.field)


def create(design: dict[str, Any]) -> nn.Module:
    """The network that the `architecture` in a model.safetensors describes."""
    name, channels, dimensions = design["model"], design["channels"], design["dimensions"]
    periodic, dense_field = design.get("periodic", [False] * 3), design.get("dense_field", [0] * 3)
    own = Sizes(design)
    if parts := design.get("parts"):
        return LatentDynamics(own, *parts)
    if (layers := design.get("layers")) or name in BACKBONES:
        backbone = Stack(layers, own) if layers else BACKBONES[name](own)
        if layers and any(layer.kind == "latent" for layer in backbone.layers):
            return StackedAutoencoder(backbone)
        if own.targets:
            return Regressor(backbone, own, design.get("fits_statistics", False))
        return Surrogate(backbone, own, design.get("velocity", []), design.get("nudging", 0))
    if design.get("pod_stages"):
        return CaeWithPod(design)
    if name == "cae":
        return Cae(channels, dimensions, design["stages"], periodic, any(dense_field), own.parameters)
    if name not in PRESETS:
        raise ValueError(
            f"there is no model {name}, only cae, {', '.join([*PRESETS, *BACKBONES])} and stacks of layers"
        )
    return PRESETS[name](*([] if name == "aeflow" else [channels]))

"""A stack of listed layers, such as the U-Net."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from whorl_torch.parts import (
    Autoencoder,
    Film,
    Sizes,
    crop,
    pad_input,
    pad_to_stride,
    wrap_round,
)

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "leaky-relu": F.leaky_relu,
    "silu": F.silu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
}


class Layer:
    """One entry of `--layers`, such as "conv 32 stride=2 silu"."""

    def __init__(self, text: str) -> None:
        self.kind, *words = text.split()
        options = {name: int(value) for name, value in (word.split("=") for word in words if "=" in word)}
        self.convolves = self.kind.startswith("conv")
        self.grows = self.kind in ("conv-transpose", "upsample", "upsample-linear")
        self.channels = int(words[0]) if self.convolves and words[0] != "out" else None
        self.stride = options.get("stride", 2 if self.grows or self.kind.endswith("pool") else 1)
        self.kernel = options.get("kernel", 2 * self.stride if self.grows else max(3, self.stride))
        self.groups = options.get("groups", 1)
        self.activation = next((ACTIVATIONS[word] for word in text.split() if word in ACTIVATIONS), None)

    def convolution(self, inputs: int, outputs: int, periodic: Sequence[bool]) -> nn.Module:
        """Where the padding is uneven, the far end has the one cell more."""
        if self.grows:
            padding = (self.kernel - self.stride) // 2  # `Stack` cuts off the far end's further cell
            conv = getattr(nn, f"ConvTranspose{len(periodic)}d")(inputs, outputs, self.kernel, self.stride, padding)
            wrap_round(conv, periodic)
            return conv
        before, after = (self.kernel - 1) // 2, self.kernel // 2
        zeros = [0 if wraps else before for wraps in periodic]
        conv = getattr(nn, f"Conv{len(periodic)}d")(inputs, outputs, self.kernel, self.stride, zeros)
        pad_input(conv, [(before, after) if wraps else (0, 0) for wraps in periodic], "circular")
        pad_input(conv, [(0, 0 if wraps else after - before) for wraps in periodic], "constant")
        return conv

    def resize(self, x: Tensor) -> Tensor:
        dimensions = x.dim() - 2
        if not self.grows:
            pool = getattr(F, f"{'max' if self.kind == 'max-pool' else 'avg'}_pool{dimensions}d")
            return pool(pad_to_stride(x, [self.stride] * dimensions), self.stride)
        mode = "nearest" if self.kind == "upsample" else ("linear", "bilinear", "trilinear")[dimensions - 1]
        with torch.autocast(x.device.type, enabled=False):  # or a GPU would widen the field to float32
            return F.interpolate(x, scale_factor=self.stride, mode=mode)


class Stack(nn.Module):
    """A model's `layers`, named by their place."""

    def __init__(self, layers: Sequence[str], own: Sizes) -> None:
        super().__init__()
        channels, periodic = own.channels, own.periodic
        self.film = nn.ModuleDict()
        self.layers = [Layer(text) for text in layers]
        self.channels = own.inputs  # of the last layer's output
        self.strides: list[int] = []  # the input's cells for each cell of a layer's output, along an axis
        stride, kept = 1, []
        for place, layer in enumerate(self.layers):
            if layer.convolves:
                inputs, self.channels = self.channels, layer.channels or channels
                self.add_module(str(place), layer.convolution(inputs, self.channels, periodic))
                if layer.channels or place == 0:
                    self.film[str(place)] = Film(own.parameters, self.channels)
            elif layer.kind == "batch-norm":
                self.add_module(str(place), getattr(nn, f"BatchNorm{len(periodic)}d")(self.channels))
            elif layer.kind == "group-norm":
                self.add_module(str(place), nn.GroupNorm(layer.groups, self.channels))
            elif layer.kind == "keep":
                kept.append(self.channels)
            elif layer.kind in ("join", "add"):
                self.channels += kept.pop() * (layer.kind == "join")
            stride = stride // layer.stride if layer.grows else stride * layer.stride
            self.strides.append(stride)
        self.stride = stride

    def run(self, places: range, x: Tensor, sizes: Sequence[int], parameters: Tensor | None = None) -> Tensor:
        """Applies the layers at `places`, for a field of these sizes in space."""
        kept = []
        for place in places:
            layer = self.layers[place]
            if layer.convolves or layer.kind.endswith("norm"):
                x = getattr(self, str(place))(x)
                if str(place) in self.film:
                    x = self.film[str(place)](x, parameters)
            elif layer.grows or layer.kind.endswith("pool"):
                x = layer.resize(x)
            elif layer.kind == "keep":
                kept.append(x)
            elif layer.kind == "join":
                x = torch.cat([x, kept.pop()], 1)
            elif layer.kind == "add":
                x = x + kept.pop()
            # Strides round sizes up, so a field that grows again may have cells to spare.
            cells = [-(-size // self.strides[place]) for size in sizes]
            if list(x.shape[2:]) != cells:
                x = crop(x, cells)
            if layer.activation:
                x = layer.activation(x)
        return x

    def forward(self, x: Tensor, parameters: Tensor) -> Tensor:
        return self.run(range(len(self.layers)), x, x.shape[2:], parameters)


class StackedAutoencoder(Autoencoder):
    def __init__(self, layers: Stack) -> None:
        super().__init__()
        self.layers = layers
        self.latent = [layer.kind for layer in layers.layers].index("latent")

    def encode(self, field: Tensor) -> Tensor:
        return self.layers.run(range(self.latent), field, field.shape[2:])

    def decode(self, latent: Tensor, sizes: Sequence[int]) -> Tensor:
        return self.layers.run(range(self.latent, len(self.layers.layers)), latent, sizes)


def unet_layers(width: int = 16, depth: int = 2) -> list[str]:
    layers = [f"conv {width} silu"]
    for level in range(1, depth + 1):
        layers += ["keep", f"conv {width << level} stride=2 silu", f"conv {width << level} silu"]
    for level in reversed(range(depth)):
        layers += [f"conv {width << level} kernel=1", "upsample", "join", f"conv {width << level} silu"]
    return [*layers, "conv out"]

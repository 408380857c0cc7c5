"""Whorl's Fourier neural operator, ConvNeXt U-Net, vision transformer and perceptron in PyTorch.

Each takes fields and (N, P) parameters. For a regression it gives `channels` features at 1 / `stride` of the size.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from whorl_torch.parts import Film, Sizes, crop, pad_to_stride, wrap_round


class SpectralConv(nn.Module):
    """Takes channels last. The weights are (frequencies, 2 outputs, inputs), with the real parts first."""

    def __init__(self, width: int, modes: Sequence[int]) -> None:
        super().__init__()
        self.modes = modes
        frequencies = math.prod(modes) << (len(modes) - 1)
        self.weight = nn.Parameter((2 * torch.rand(frequencies, 2 * width, width) - 1) / math.sqrt(2 * width))

    def forward(self, x: Tensor) -> Tensor:
        # Each axis is cut to its modes before the next is transformed, which saves most of the work.
        last, sizes = len(self.modes), x.shape[1:-1]
        z = torch.fft.rfft(x.float(), dim=last).narrow(last, 0, self.modes[-1])
        for axis, modes in enumerate(self.modes[:-1], 1):
            z = torch.fft.fft(z, dim=axis)
            z = torch.cat([z.narrow(axis, 0, modes), z.narrow(axis, -modes, modes)], axis)
        weights = torch.complex(*self.weight.chunk(2, 1))
        z = torch.einsum("nfi,foi->nfo", z.flatten(1, -2), weights).view(z.shape)
        for axis, modes in enumerate(self.modes[:-1], 1):
            gap = z.new_zeros(*z.shape[:axis], sizes[axis - 1] - 2 * modes, *z.shape[axis + 1 :])
            z = torch.fft.ifft(torch.cat([z.narrow(axis, 0, modes), gap, z.narrow(axis, modes, modes)], axis), dim=axis)
        return torch.fft.irfft(z, sizes[-1], dim=last)


class FourierLayer(nn.Module):
    def __init__(self, own: Sizes, width: int) -> None:
        super().__init__()
        self.spectral = SpectralConv(width, [own.options[f"modes-{axis}"] for axis in range(3 - own.dimensions, 3)])
        self.linear, self.film = nn.Linear(width, width), Film(own.parameters, width, -1)

    def forward(self, x: Tensor, parameters: Tensor) -> Tensor:
        return F.silu(self.film(self.linear(x) + self.spectral(x), parameters))


class Fno(nn.Module):
    def __init__(self, own: Sizes) -> None:
        super().__init__()
        self.own, self.channels, self.stride = own, own.options["width"], 1
        self.lift = nn.Linear(own.inputs, self.channels)
        self.blocks = nn.ModuleList(FourierLayer(own, self.channels) for _ in range(own.options["depth"]))
        if not own.targets:
            self.project = nn.Linear(self.channels, 2 * self.channels)
            self.head = nn.Linear(2 * self.channels, own.channels)

    def forward(self, fields: Tensor, parameters: Tensor) -> Tensor:
        sizes = fields.shape[2:]
        zeros = [0 if wraps or size == 1 else math.ceil(size / 8) for size, wraps in zip(sizes, self.own.periodic)]
        x = F.pad(self.lift(fields.movedim(1, -1)), [0, 0, *(end for cells in reversed(zeros) for end in (0, cells))])
        for block in self.blocks:
            x = block(x, parameters)
        x = x[(slice(None), *map(slice, sizes))]
        return (x if self.own.targets else self.head(F.silu(self.project(x)))).movedim(-1, 1)


def same_size_conv(own: Sizes, inputs: int, outputs: int, kernel: int = 3, groups: int = 1) -> nn.Module:
    conv = getattr(nn, f"Conv{own.dimensions}d")(inputs, outputs, kernel, padding=kernel // 2, groups=groups)
    wrap_round(conv, own.periodic)
    return conv


class ConvNextBlock(nn.Module):
    def __init__(self, own: Sizes, width: int) -> None:
        super().__init__()
        self.depthwise = same_size_conv(own, width, width, 3 if own.dimensions == 3 else 7, width)
        self.norm, self.film = nn.LayerNorm(width), Film(own.parameters, width, -1)
        self.expand, self.shrink = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor, parameters: Tensor) -> Tensor:
        hidden = self.expand(self.film(self.norm(self.depthwise(x).movedim(1, -1)), parameters))
        return x + self.shrink(F.silu(hidden)).movedim(-1, 1)


class ConvNextUnet(nn.Module):
    def __init__(self, own: Sizes) -> None:
        super().__init__()
        conv, transposed = getattr(nn, f"Conv{own.dimensions}d"), getattr(nn, f"ConvTranspose{own.dimensions}d")
        width, depth = own.options["width"], own.options["depth"]
        self.own, self.channels, self.stride = own, width << depth, 1 << depth
        widths = [width << level for level in range(depth)]
        self.stem = same_size_conv(own, own.inputs, width)
        self.encoder = nn.ModuleList(ConvNextBlock(own, channels) for channels in widths)
        self.down = nn.ModuleList(conv(channels, 2 * channels, 2, 2) for channels in widths)
        self.bottom = ConvNextBlock(own, self.channels)
        if not own.targets:
            self.up = nn.ModuleList(transposed(2 * channels, channels, 2, 2) for channels in widths)
            self.decoder = nn.ModuleList(ConvNextBlock(own, channels) for channels in widths)
            self.head = same_size_conv(own, width, own.channels)

    def forward(self, fields: Tensor, parameters: Tensor) -> Tensor:
        x, skips = self.stem(pad_to_stride(fields, [self.stride] * self.own.dimensions)), []
        for block, down in zip(self.encoder, self.down):
            skips.append(block(x, parameters))
            x = down(skips[-1])
        x = self.bottom(x, parameters)
        if self.own.targets:
            return x
        for up, block in zip(reversed(self.up), reversed(self.decoder)):
            x = block(up(x) + skips.pop(), parameters)
        return crop(self.head(x), fields.shape[2:])


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = 1 if width % 32 else width // 32
        self.query, self.value, self.out = (nn.Linear(width, width) for _ in range(3))
        self.key = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        by_head = (
            layer(x).unflatten(2, (self.heads, -1)).transpose(1, 2) for layer in (self.query, self.key, self.value)
        )
        return self.out(F.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2))


class TransformerBlock(nn.Module):
    def __init__(self, own: Sizes, width: int) -> None:
        super().__init__()
        self.norm = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.film = nn.ModuleList(Film(own.parameters, width, -1) for _ in range(2))
        self.attention = Attention(width)
        self.expand, self.shrink = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x: Tensor, parameters: Tensor) -> Tensor:
        x = x + self.attention(self.film[0](self.norm[0](x), parameters))
        return x + self.shrink(F.silu(self.expand(self.film[1](self.norm[1](x), parameters))))


class Vit(nn.Module):
    def __init__(self, own: Sizes) -> None:
        super().__init__()
        conv, transposed = getattr(nn, f"Conv{own.dimensions}d"), getattr(nn, f"ConvTranspose{own.dimensions}d")
        self.own, self.channels, self.stride = own, own.options["width"], own.options["patch"]
        self.embed = conv(own.inputs, self.channels, self.stride, self.stride)
        self.position = nn.Parameter(torch.zeros(1, self.channels, *(math.ceil(n / self.stride) for n in own.field)))
        self.blocks = nn.ModuleList(TransformerBlock(own, self.channels) for _ in range(own.options["depth"]))
        if not own.targets:
            self.head = transposed(self.channels, own.channels, self.stride, self.stride)

    def forward(self, fields: Tensor, parameters: Tensor) -> Tensor:
        x = (self.embed(pad_to_stride(fields, [self.stride] * self.own.dimensions)) + self.position).flatten(2).mT
        for block in self.blocks:
            x = block(x, parameters)
        x = x.mT.unflatten(2, self.position.shape[2:])
        return x if self.own.targets else crop(self.head(x), fields.shape[2:])


class Mlp(nn.Module):
    def __init__(self, own: Sizes) -> None:
        super().__init__()
        self.own, self.channels, self.stride = own, own.options["width"], 1
        inputs = [own.inputs] + [self.channels] * (own.options["depth"] - 1)
        self.hidden = nn.ModuleList(nn.Linear(channels, self.channels) for channels in inputs)
        self.film = nn.ModuleList(Film(own.parameters, self.channels, -1) for _ in inputs)
        if not own.targets:
            self.linear = nn.Linear(own.inputs, own.channels)
            self.head = nn.Linear(self.channels, own.channels, bias=False)

    def forward(self, fields: Tensor, parameters: Tensor) -> Tensor:
        x = cells = fields.movedim(1, -1)
        for layer, film in zip(self.hidden, self.film):
            x = F.silu(film(layer(x), parameters))
        return (x if self.own.targets else self.head(x) + self.linear(cells)).movedim(-1, 1)


BACKBONES: dict[str, Callable[[Sizes], nn.Module]] = {"fno": Fno, "convnext": ConvNextUnet, "vit": Vit, "mlp": Mlp}


class Projection(nn.Module):
    """Adds a change to a frame, and takes the divergence out of its velocity, by the matrices in the model's file."""

    inverse_laplacian: Tensor
    keeps_mean: Tensor

    def __init__(self, own: Sizes, velocity: Sequence[int]) -> None:
        super().__init__()
        self.velocity = velocity
        self.divergence, self.gradient, self.hartley = (
            nn.ParameterList(nn.Parameter(torch.eye(size), requires_grad=False) for size in own.field) for _ in range(3)
        )
        self.register_buffer("inverse_laplacian", torch.zeros(1, 1, *own.field))
        self.register_buffer("keeps_mean", torch.zeros(own.channels))

    def forward(self, frame: Tensor, change: Tensor) -> Tensor:
        def along(axis: int, matrices: nn.ParameterList, field: Tensor) -> Tensor:
            return (field.movedim(axis + 1, -1) @ matrices[axis].T).movedim(-1, axis + 1)

        def transform(field: Tensor) -> Tensor:
            for axis in range(len(self.velocity)):
                field = along(axis, self.hartley, field)
            return field

        drift = self.keeps_mean * change.flatten(2).mean(2)
        x = list((frame + change - drift.view(*drift.shape, *[1] * len(self.velocity))).unbind(1))
        divergence = sum(along(axis, self.divergence, x[channel]) for axis, channel in enumerate(self.velocity))
        potential = transform(transform(divergence) * self.inverse_laplacian[0])
        for axis, channel in enumerate(self.velocity):
            x[channel] = x[channel] - along(axis, self.gradient, potential)
        return torch.stack(x, 1)

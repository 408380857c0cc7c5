"""The published autoencoders that Whorl reproduces."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from whorl_torch.parts import (
    Autoencoder,
    crop,
    pad_to_stride,
)


def leaky(x: Tensor) -> Tensor:
    return F.leaky_relu(x, 0.2)


def double(x: Tensor) -> Tensor:
    mode = "bilinear" if x.dim() == 4 else "trilinear"
    return F.interpolate(x, scale_factor=2, mode=mode, align_corners=True)


def centre_crop(x: Tensor, sizes: Sequence[int]) -> Tensor:
    for axis, size in enumerate(sizes, 2):
        x = x.narrow(axis, (x.shape[axis] - size) // 2, size)
    return x


class Ai4hpc(Autoencoder):
    """CoE RAISE's CAE for planes of a boundary layer: 65,856 parameters at 3 channels, 3:1."""

    def __init__(self, channels: int = 3) -> None:
        super().__init__()
        widths = [channels, 16, 32, 64, 16, 64, 32, 16, channels]
        self.conv = nn.ModuleList(
            nn.Conv2d(widths[i], widths[i + 1], 3, stride=2 if i in (1, 3) else 1, padding=1, bias=False)
            for i in range(8)
        )
        self.norm = nn.ModuleList(nn.BatchNorm2d(width) for width in widths[1:8])

    def encode(self, x: Tensor) -> Tensor:
        for i in range(4):
            x = leaky(self.norm[i](self.conv[i](x)))
        return x

    def decode(self, x: Tensor, sizes: Sequence[int]) -> Tensor:
        for i in range(4, 7):
            x = self.norm[i](self.conv[i](x))
            x = leaky(double(x) if i in (4, 6) else x)
        return centre_crop(self.conv[7](x), sizes)


class Ai4hpc3d(Autoencoder):
    """CoE RAISE's CAE for volumes scaled to [-1, 1], with edges divisible by 4: 3:1."""

    def __init__(self, channels: int = 3) -> None:
        super().__init__()
        widths = [channels, 32, 64, 32, channels]
        self.conv = nn.ModuleList(nn.Conv3d(widths[i], widths[i + 1], 3, padding=1) for i in range(4))
        self.norm = nn.ModuleList(nn.BatchNorm3d(width) for width in (32, 64, 64, 32))

    def encode(self, field: Tensor) -> Tensor:
        x = pad_to_stride(field, (4, 4, 4))
        for i in (0, 1):
            x = F.max_pool3d(self.norm[i](leaky(self.conv[i](x))), 2)
        return x

    def decode(self, x: Tensor, sizes: Sequence[int]) -> Tensor:
        x = leaky(self.conv[2](double(self.norm[2](x))))
        return crop(torch.tanh(self.conv[3](double(self.norm[3](x)))), sizes)


def conv5(inputs: int, outputs: int) -> nn.Conv3d:
    return nn.Conv3d(inputs, outputs, 5, padding=2, bias=False)


class ResidualTrunk(nn.Module):
    """Twelve residual blocks of four channels, inside one long skip."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.ModuleList(conv5(4, 4) for _ in range(25))

    def forward(self, start: Tensor) -> Tensor:
        x = start
        for i in range(0, 24, 2):
            x = x + self.conv[i + 1](F.relu(self.conv[i](x)))
        return start + self.conv[24](x)


class Aeflow(Autoencoder):
    """Glaws, King and Sprague (2020): 321,000 parameters, 64:1, edges divisible by 8.

    Each channel of a field is a sample of its own. Stride-2 layers pad one cell before and two after.
    """

    def __init__(self) -> None:
        super().__init__()
        self.stem, self.encoder_trunk = conv5(1, 4), ResidualTrunk()
        self.down = nn.ModuleList(nn.Conv3d(c, c, 5, stride=2, bias=False) for c in (4, 8, 16))
        self.widen = nn.ModuleList(conv5(*c) for c in ((4, 8), (8, 16), (16, 16)))
        self.to_latent, self.from_latent = conv5(16, 8), conv5(8, 16)
        self.narrow = nn.ModuleList(conv5(*c) for c in ((16, 16), (16, 8), (8, 4)))
        self.up = nn.ModuleList(nn.ConvTranspose3d(c, c, 5, stride=2, padding=1, bias=False) for c in (16, 8, 4))
        self.decoder_trunk, self.head = ResidualTrunk(), conv5(4, 1)

    def encode(self, field: Tensor) -> Tensor:
        x = pad_to_stride(field, (8, 8, 8))
        x = self.encoder_trunk(leaky(self.stem(x.reshape(-1, 1, *x.shape[2:]))))
        for down, widen in zip(self.down, self.widen):
            x = leaky(widen(leaky(down(F.pad(x, (1, 2) * 3)))))
        return self.to_latent(x).reshape(len(field), -1, *x.shape[2:])

    def decode(self, latent: Tensor, sizes: Sequence[int]) -> Tensor:
        x = self.from_latent(latent.reshape(-1, 8, *latent.shape[2:]))
        for narrow, up in zip(self.narrow, self.up):
            x = leaky(up(leaky(narrow(x)))[..., :-1, :-1, :-1])
        return crop(self.head(self.decoder_trunk(x)).reshape(len(latent), -1, *x.shape[2:]), sizes)


PRESETS: dict[str, Callable[..., Autoencoder]] = {"ai4hpc": Ai4hpc, "ai4hpc-3d": Ai4hpc3d, "aeflow": Aeflow}

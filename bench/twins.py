"""The PyTorch twins of the examples vae, film, adversarial and transformer, for planes.

python bench/twins.py EXAMPLE INPUTS.npz WEIGHTS.npz    # takes a step for each row of noise, and replaces the weights
"""

from __future__ import annotations

import sys
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

Step = Callable[[Tensor, Tensor, Tensor], None]  # of the fields, their Reynolds numbers and the noise


def halving(inputs: int, outputs: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, 2, 1)


def doubling(inputs: int, outputs: int) -> nn.Module:
    return nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)


def same(inputs: int, outputs: int) -> nn.Module:
    return nn.Conv2d(inputs, outputs, 3, 1, 1)


def descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    optimizer.step()


class Apply(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


def vae(shape: torch.Size) -> tuple[nn.Module, Step]:
    _, channels, height, width = shape
    coarse = (-(-height // 8), -(-width // 8), 64)
    features = int(np.prod(coarse))
    encoder = nn.Sequential(halving(channels, 16), nn.SiLU(), halving(16, 32), nn.SiLU(), halving(32, 64), nn.SiLU())
    encoder.extend([Apply(lambda x: x.permute(0, 2, 3, 1).flatten(1)), nn.Linear(features, 4)])
    decoder = nn.Sequential(nn.Linear(2, features), Apply(lambda x: x.unflatten(1, coarse).permute(0, 3, 1, 2)))
    decoder.extend([nn.SiLU(), doubling(64, 32), nn.SiLU(), doubling(32, 16), nn.SiLU(), doubling(16, channels)])
    model = nn.ModuleDict({"encoder": encoder, "decoder": decoder})
    sgd = torch.optim.SGD(model.parameters(), lr=0.1)

    def step(x: Tensor, _: Tensor, noise: Tensor) -> None:
        mean, log_variance = encoder(x).chunk(2, 1)
        restored = decoder(mean + torch.exp(0.5 * log_variance) * noise)[..., :height, :width]
        kl = 0.5 * torch.mean(mean * mean + torch.exp(log_variance) - 1 - log_variance)
        descend(sgd, functional.mse_loss(restored, x) + 0.1 * kl)

    return model, step


class Film(nn.Module):
    def __init__(self, conv: nn.Module, channels: int) -> None:
        super().__init__()
        self.conv, self.modulation = conv, nn.Linear(16, 2 * channels)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        scale, shift = self.modulation(condition)[..., None, None].chunk(2, 1)
        return functional.silu(torch.addcmul(shift, self.conv(x), 1 + scale))


def film(shape: torch.Size) -> tuple[nn.Module, Step]:
    c = shape[1]
    model = nn.ModuleDict({"embed": nn.Linear(1, 16), "squeeze": same(64, c), "out": doubling(32, c)})
    model.update({"first": Film(halving(c, 32), 32), "second": Film(halving(32, 64), 64)})
    model.update({"third": Film(same(c, 64), 64), "fourth": Film(doubling(64, 32), 32)})
    rest = {name: weights for name, weights in model.named_parameters() if not name.startswith("embed.")}
    groups = [
        {"params": list(model["embed"].parameters()), "lr": 1e-2},
        {"params": [weights for name, weights in rest.items() if name.endswith(".bias")], "weight_decay": 0},
        {"params": [weights for name, weights in rest.items() if not name.endswith(".bias")]},
    ]
    adam = torch.optim.AdamW(groups, weight_decay=0.01, fused=True)

    def step(x: Tensor, reynolds: Tensor, _: Tensor) -> None:
        condition = functional.silu(model["embed"](torch.log(reynolds[:, None] / 100)))
        latent = model["squeeze"](model["second"](model["first"](x, condition), condition))
        restored = model["out"](model["fourth"](model["third"](latent, condition), condition))
        descend(adam, functional.mse_loss(restored, x))

    return model, step


def adversarial(shape: torch.Size) -> tuple[nn.Module, Step]:
    c = shape[1]
    generator = nn.Sequential(halving(c, 32), nn.SiLU(), halving(32, 64), nn.SiLU(), same(64, c), same(c, 64))
    generator.extend([nn.SiLU(), doubling(64, 32), nn.SiLU(), doubling(32, c)])
    critic = nn.Sequential(halving(c, 32), nn.SiLU(), halving(32, 64), nn.SiLU(), same(64, 1))
    of_generator = torch.optim.Adam(generator.parameters(), betas=(0.5, 0.999), fused=True)
    of_critic = torch.optim.Adam(critic.parameters(), 4e-4, betas=(0.5, 0.999), fused=True)

    def step(x: Tensor, _: Tensor, __: Tensor) -> None:
        critic.requires_grad_(False)
        fake = generator(x)
        descend(of_generator, functional.mse_loss(fake, x) + 0.05 * functional.softplus(-critic(fake)).mean())
        critic.requires_grad_(True)
        with torch.no_grad():
            fake = generator(x)
        descend(of_critic, functional.softplus(-critic(x)).mean() + functional.softplus(critic(fake)).mean())

    return nn.ModuleDict({"generator": generator, "critic": critic}), step


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.value, self.out = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (layer(x).unflatten(2, (2, -1)).transpose(1, 2) for layer in (self.query, self.key, self.value))
        y: Tensor = self.out(functional.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return y


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attend = nn.Sequential(nn.LayerNorm(width), Attention(width))
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = x + self.attend(x)
        change: Tensor = self.mix(y)
        return y + change


class Stack(nn.Module):
    def __init__(self, inputs: int, outputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.embed, self.position = nn.Linear(inputs, width), nn.Conv2d(width, width, 3, 1, 1, groups=width)
        self.blocks = nn.Sequential(*(Block(width) for _ in range(depth)), nn.Linear(width, outputs))

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.embed(x.permute(0, 2, 3, 1))
        tokens = tokens + self.position(tokens.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        y: Tensor = self.blocks(tokens.flatten(1, 2)).unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)
        return y


def transformer(shape: torch.Size, width: int = 16, depth: int = 1, ratio: int = 4) -> tuple[nn.Module, Step]:
    values = 16 * shape[1]
    encoder, decoder = Stack(values, values // ratio, width, depth), Stack(values // ratio, values, width, depth)
    model = nn.ModuleDict({"encoder": encoder, "decoder": decoder})
    sgd = torch.optim.SGD(model.parameters(), lr=0.1)

    def step(x: Tensor, _: Tensor, __: Tensor) -> None:
        restored = functional.pixel_shuffle(decoder(encoder(functional.pixel_unshuffle(x, 4))), 4)
        descend(sgd, functional.mse_loss(restored, x))

    return model, step


TWINS: dict[str, Callable[..., tuple[nn.Module, Step]]] = {
    "vae": vae,
    "film": film,
    "adversarial": adversarial,
    "transformer": transformer,
}


def main() -> None:
    example, inputs_file, weights_file = sys.argv[1:]
    inputs = {name: torch.tensor(values, dtype=torch.float32) for name, values in np.load(inputs_file).items()}
    model, step = TWINS[example](inputs["fields"].shape)
    model.load_state_dict({name: torch.tensor(values) for name, values in np.load(weights_file).items()})
    for noise in inputs["noise"]:
        step(inputs["fields"], inputs["reynolds"], noise)
    np.savez(weights_file, **{name: values.numpy() for name, values in model.state_dict().items()})


if __name__ == "__main__":
    main()

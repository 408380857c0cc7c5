"""Writes expected.safetensors: what float32 PyTorch makes of the cases in pytorch_test.cpp.

    python tests/nn/make_expected.py FOLDER_WITH_THE_PUBLISHED_AEFLOW_WEIGHTS

Weights and data follow from a formula that expected.cpp repeats, and only a spread of each result's values is kept,
so the file stays small.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
from models import PRESETS

STEPS, BATCH, SAMPLES, KEPT = 5, 4, 8, 64


def pattern(stream, shape):
    """Values from -1 to 1."""
    x = (np.arange(np.prod(shape), dtype=np.uint64) + np.uint64(stream << 32)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return torch.from_numpy((x >> np.uint64(40)).astype(np.float64) / 2**23 - 1).reshape(shape)


def floats_of(model):
    return {name: value for name, value in sorted(model.state_dict().items()) if value.is_floating_point()}


def set_weights(model):
    for stream, (name, value) in enumerate(floats_of(model).items(), 1):
        if value.dim() > 1:
            gain = 0.3 if "trunk" in name else 4.75 if value.shape[-1] == 5 else 1  # keeps a signal alive in aeflow
            value.copy_(pattern(stream, value.shape) * (gain * (3 * len(value) / value.numel()) ** 0.5))
        else:
            value.copy_(pattern(stream, value.shape) * 0.1 + name.endswith(("weight", "running_var")))


def spread_of(values):
    flat = values.detach().flatten()
    return flat[[i * 7919 % len(flat) for i in range(min(KEPT, len(flat)))]]  # a prime stride meets every tap


def train(model, data, make_optimizer, loss_of=nn.functional.mse_loss, clip=0):
    set_weights(model)
    before = {name: value.clone() for name, value in floats_of(model).items()}
    optimizer = make_optimizer(model.parameters())
    losses = []
    for step in range(STEPS):
        batch = data[step * BATCH % SAMPLES :][:BATCH]
        optimizer.zero_grad()
        loss = loss_of(model(batch), batch)
        loss.backward()
        if clip:
            nn.utils.clip_grad_norm_(model.parameters(), clip)
        optimizer.step()
        losses.append(loss.item())
    result = {f"update/{name}": spread_of(value - before[name]) for name, value in floats_of(model).items()}
    return {**result, "losses": torch.tensor(losses), "inference": spread_of(model.eval()(data[:2]))}


def train_stably(model, sample_shape, *recipe):
    """Refuses a case in which rounding can tip a value over a ReLU's kink: in fields this small, one would show."""
    shape = (SAMPLES, *sample_shape)
    results = [
        train(
            model.train(), (pattern(0, shape) * (1 + 1e-6 * trial / 8 * pattern(1000 + trial, shape))).float(), *recipe
        )
        for trial in range(16)
    ]
    updates = [torch.cat([v for k, v in result.items() if "update" in k and "running" not in k]) for result in results]
    assert all((update - updates[0]).norm() < 2e-4 * updates[0].norm() for update in updates), type(model)
    return results[0]


def autocast_error(model, sample_shape):
    """The relative L2 distance from the float32 gradient to that under bfloat16 autocast."""
    set_weights(model)
    batch = pattern(0, (SAMPLES, *sample_shape)).float()[:2]
    gradients = []
    for enabled in (False, True):
        model.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            nn.functional.mse_loss(model(batch).float(), batch).backward()
        gradients.append(torch.cat([p.grad.flatten() for p in model.parameters()]))
    return (gradients[1] - gradients[0]).norm() / gradients[0].norm()


def medley():
    """The layers that no preset has."""
    return nn.Sequential(
        nn.Conv2d(3, 6, 3, padding=1, padding_mode="circular", bias=False),
        nn.GroupNorm(2, 6),
        nn.SiLU(),
        nn.AvgPool2d(4),
        nn.Conv2d(6, 5, 3, padding=1, padding_mode="reflect"),
        nn.Sigmoid(),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.ConvTranspose2d(5, 4, 3, padding=1),
        nn.Upsample(scale_factor=2, mode="nearest"),
        nn.Conv2d(4, 3, 3, padding=1, padding_mode="replicate"),
    )


def main():
    shapes = {"ai4hpc": (3, 13, 18), "ai4hpc-3d": (3, 4, 8, 4), "aeflow": (1, 8, 8, 8)}
    cases = {
        name: train_stably(PRESETS[name](), shape, lambda p: torch.optim.SGD(p, 0.01)) for name, shape in shapes.items()
    }
    optimizers = {
        "sgd": lambda p: torch.optim.SGD(p, 0.1, momentum=0.9, weight_decay=0.05),
        "adam": lambda p: torch.optim.Adam(p, 0.01, weight_decay=0.05),
        "adamw": lambda p: torch.optim.AdamW(p, 0.01, weight_decay=0.5),
    }
    for name, make in optimizers.items():
        cases[name] = train_stably(medley(), (3, 8, 12), make, nn.HuberLoss(delta=0.5), 0.05)

    for name, shape in {"ai4hpc": (3, 24, 32), "ai4hpc-3d": (3, 8, 8, 8), "aeflow": (1, 8, 8, 8)}.items():
        cases[name]["autocast_error"] = autocast_error(PRESETS[name](), shape)

    published = PRESETS["aeflow"]()
    published.load_state_dict(load_file(Path(sys.argv[1]) / "weights.safetensors"))
    cases["published"] = {"inference": spread_of(published(pattern(0, (1, 2, 8, 16, 8)).float()))}

    tensors = {f"{case}/{key}": value for case, results in cases.items() for key, value in results.items()}
    save_file(tensors, Path(__file__).with_name("expected.safetensors"), {"torch": torch.__version__})


if __name__ == "__main__":
    main()

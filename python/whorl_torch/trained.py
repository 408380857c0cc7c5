"""A model's file as a PyTorch module, with its normalisation and its conditions."""

from __future__ import annotations

import json
import math
import struct
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor, nn
from xxhash import xxh3_64_intdigest

from whorl_torch.models import create
from whorl_torch.parts import with_parameters

Parameters = dict[str, float | Tensor] | None


def checksum(weights: dict[str, Tensor], metadata: dict[str, str]) -> str:
    """The whorl_checksum of a file's contents, as docs/reference/formats.md defines it."""

    def numbers(*values: int) -> bytes:
        return struct.pack(f"<{len(values)}Q", *values)

    def text(words: str) -> bytes:
        return numbers(len(words.encode())) + words.encode()

    keys = sorted(metadata.keys() - {"whorl_checksum"})
    parts = [numbers(len(keys)), *(text(key) + text(metadata[key]) for key in keys)]
    for name, tensor in sorted(weights.items()):
        if tensor.is_floating_point():
            parts += [text(name), numbers(tensor.dim(), *tensor.shape), tensor.float().numpy().tobytes()]
    return f"{xxh3_64_intdigest(b''.join(parts)):016x}"


def within_range(values: Tensor, lowest: float, highest: float) -> Tensor:
    """A parameter as a model sees it, with its range in training going from -1 to 1."""
    if lowest == highest:
        return torch.zeros_like(values)
    if lowest <= 0 or highest < 2 * lowest:
        return 2 * (values - lowest) / (highest - lowest) - 1
    spread = torch.where(values < lowest, values / lowest - 1, (values.clamp(min=lowest) / lowest).log())
    return 2 * spread / math.log(highest / lowest) - 1


class WhorlModel(nn.Module):
    """A model.safetensors, for fields of shape (N, C, space...) in physical units. `network` is for normalised ones.

    A next-step model takes the frames of its history side by side in the channels, the earliest first.
    A conditioned model also takes `parameters`, each a number or one for each sample, and its `inputs` fields.
    A model that was trained with a mask takes NaN for masked cells, and gives values there too.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118, as it is no dict
        version, stored = metadata.get("whorl_format_version", "1"), metadata.get("whorl_checksum")
        if version not in {"1", "2", "3"} or "architecture" not in metadata:
            raise ValueError(f"{path} is not a model of Whorl's format 1, 2 or 3")
        if (version != "1" or stored) and stored != checksum(weights, metadata):
            raise ValueError(
                f"{path} is damaged. If you changed it on purpose, save it without the metadata whorl_checksum and "
                "whorl_format_version"
            )

        design = json.loads(metadata["architecture"])
        self.channels, dimensions = design["channels"], design["dimensions"]
        self.task = design.get("task", {"kind": "autoencode"})
        self.network = create(design)
        # A model that was trained for bytes also has a prior, which only Whorl's codec uses.
        self.network.load_state_dict({name: value for name, value in weights.items() if not name.startswith("prior.")})
        self.has_mask = json.loads(metadata.get("data", "{}")).get("mask_invalid", False)
        self.eval()

        # The network sees (physical - offset) / scale - profile. Float64 keeps small fluctuations about a large mean.
        normalization = json.loads(metadata["normalization"])
        for name, neutral in ("offset", 0), ("scale", 1):
            values = torch.tensor(normalization[name] or [neutral], dtype=torch.float64)
            self.register_buffer(name, values.reshape(-1, *[1] * dimensions))
        size = normalization.get("profile_size", [1, 1, 1])[-dimensions:]
        self.register_buffer("profile", torch.tensor(normalization.get("profile", 0)).reshape(*size, -1).movedim(-1, 0))

    def normalize(self, fields: Tensor) -> Tensor:
        frames = fields.unflatten(1, (-1, self.channels))
        normalized = ((frames - self.offset) / self.scale - self.profile).flatten(1, 2).float()
        return normalized.nan_to_num(0, 0, 0) if self.has_mask else normalized

    def restore(self, output: Tensor) -> Tensor:
        if self.task["kind"] == "regress":
            return output * output.new_tensor(self.task["scale"]) + output.new_tensor(self.task["offset"])
        return ((output + self.profile) * self.scale + self.offset).float()

    def conditioned(self, x: Tensor, parameters: Parameters, inputs: Tensor | None = None) -> Tensor:
        """Appends the normalised conditions to the channels."""
        if scaling := self.task.get("inputs"):
            if inputs is None:
                raise ValueError(f"the model needs the inputs {', '.join(scaling['channels'])}")
            offset, scale = (x.new_tensor(scaling[key], dtype=torch.float64) for key in ("offset", "scale"))
            normalized = ((inputs.movedim(1, -1) - offset) / scale).movedim(-1, 1).nan_to_num(0).float()
            x = torch.cat([x, normalized.expand(len(x), *normalized.shape[1:])], 1)
        for parameter in self.task.get("parameters", []):
            if parameter["name"] not in (parameters or {}):
                raise ValueError(f"the model needs the parameter {parameter['name']}")
            values = torch.as_tensor((parameters or {})[parameter["name"]], dtype=torch.float64, device=x.device)
            x = with_parameters(x, within_range(values, parameter["lowest"], parameter["highest"]).view(-1, 1).float())
        return x

    def encode(self, fields: Tensor, parameters: Parameters = None) -> Tensor:
        return self.network.encode(self.conditioned(self.normalize(fields), parameters))

    def decode(self, latent: Tensor, size: torch.Size, parameters: Parameters = None) -> Tensor:
        return self.restore(self.network.decode(self.conditioned(latent, parameters), size))

    def forward(self, fields: Tensor, parameters: Parameters = None, inputs: Tensor | None = None) -> Tensor:
        return self.restore(self.network(self.conditioned(self.normalize(fields), parameters, inputs)))

"""Loads one of Whorl's autoencoders in PyTorch, and does what `whorl encode` and `whorl decode` do:

whorl train --data flow.h5 --out run && whorl convert --data flow.h5 --out fields.h5
python load_in_pytorch.py run fields.h5 restored.h5
"""

import argparse
import json
import sys
from pathlib import Path

import h5py
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

sys.path.append(str(Path(__file__).parent / "../../bench"))  # in a checkout; once installed, models.py is beside this
from models import PRESETS, Cae


class WhorlModel(nn.Module):
    """A model.safetensors, for fields of shape (N, C, space...) in physical units."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118, as it is no dict
        if metadata.get("whorl_format_version") != "1" or "architecture" not in metadata:
            raise ValueError(f"{path} is not a model of Whorl's format 1")

        design = json.loads(metadata["architecture"])
        channels, dimensions = design["channels"], design["dimensions"]
        if design["model"] == "cae":
            self.network = Cae(channels, dimensions, design["stages"], design["periodic"], any(design["dense_field"]))
        elif design["model"] in PRESETS:
            self.network = PRESETS[design["model"]](*([] if design["model"] == "aeflow" else [channels]))
        else:
            raise ValueError(f"{path} holds a {design['model']}, but models.py has only cae, {', '.join(PRESETS)}")
        self.network.load_state_dict(weights)
        self.eval()

        # The network sees (physical - offset) / scale - profile. Float64 keeps small fluctuations about a large mean.
        normalization = json.loads(metadata["normalization"])
        for name, neutral in ("offset", 0), ("scale", 1):
            values = torch.tensor(normalization[name] or [neutral], dtype=torch.float64)
            self.register_buffer(name, values.reshape(-1, *[1] * dimensions))
        size = normalization.get("profile_size", [1, 1, 1])[-dimensions:]
        self.register_buffer("profile", torch.tensor(normalization.get("profile", 0)).reshape(*size, -1).movedim(-1, 0))

    def encode(self, fields: Tensor) -> Tensor:
        return self.network.encode(((fields - self.offset) / self.scale - self.profile).float())

    def decode(self, latent: Tensor, size: torch.Size) -> Tensor:
        return ((self.network.decode(latent, size) + self.profile) * self.scale + self.offset).float()

    def forward(self, fields: Tensor) -> Tensor:
        return self.decode(self.encode(fields), fields.shape[2:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path, help="a run's folder, or its model.safetensors")
    parser.add_argument("fields", type=Path, help="a file from whorl convert")
    parser.add_argument("out", type=Path, help="a new file, for /latent and /fields")
    args = parser.parse_args()

    try:
        model = WhorlModel(args.run / "model.safetensors" if args.run.is_dir() else args.run)
        with h5py.File(args.fields) as file:
            fields = torch.from_numpy(file["fields"][...])
        with torch.no_grad():
            latent = model.encode(fields)
            restored = model.decode(latent, fields.shape[2:])
        with h5py.File(args.out, "x") as file:
            file["latent"], file["fields"] = latent.numpy(), restored.numpy()
    except (KeyError, OSError, SafetensorError, ValueError) as error:
        parser.error(str(error))
    print(f"mse {nn.functional.mse_loss(restored, fields):.6g}")


if __name__ == "__main__":
    main()

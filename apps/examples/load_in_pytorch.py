"""Loads any of Whorl's built-in models in PyTorch, and does what `whorl encode` and `decode`, or `predict`, do:

whorl train --data flow.h5 --out run && whorl convert --data flow.h5 --out fields.h5
python load_in_pytorch.py run fields.h5 restored.h5

It needs the packages in requirements.txt, which lies beside it. With Whorl's Python package, `model.to_torch()`
gives the same module.
"""

import argparse
import sys
from pathlib import Path

import h5py
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

sys.path.append(str(Path(__file__).parent / "../../python"))  # in a checkout; once installed, it is beside this
from whorl_torch.parts import Autoencoder
from whorl_torch.trained import Parameters, WhorlModel


@torch.no_grad()
def apply(model: WhorlModel, fields: Tensor, parameters: Parameters = None) -> dict[str, Tensor]:
    """The data sets that Whorl would write."""
    if isinstance(model.network, Autoencoder):
        latent = model.encode(fields, parameters)
        return {"latent": latent, "fields": model.decode(latent, fields.shape[2:], parameters)}
    if model.task["kind"] == "next-step":
        history = fields[:: model.task["stride"]][: model.task["history"]]
        if len(history) < model.task["history"]:
            raise ValueError(f"the model needs {model.task['history']} frames, {model.task['stride']} steps apart")
        return {"fields": model(history.flatten(0, 1)[None], parameters)}
    return {"targets" if model.task["kind"] == "regress" else "fields": model(fields, parameters)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path, help="a run's folder, or its model.safetensors")
    parser.add_argument("fields", type=Path, help="a file from whorl convert")
    parser.add_argument("out", type=Path, help="a new file, for /fields and perhaps /latent, or for /targets")
    parser.add_argument("--set", nargs="*", default=[], metavar="Re=100", help="the parameters of a conditioned model")
    args = parser.parse_args()

    try:
        model = WhorlModel(args.run / "model.safetensors" if args.run.is_dir() else args.run)
        with h5py.File(args.fields) as file:
            fields = torch.from_numpy(file["fields"][...])
        results = apply(
            model, fields, {name: float(value) for name, value in (word.rsplit("=", 1) for word in args.set)}
        )
        with h5py.File(args.out, "x") as file:
            file.update({name: values.numpy() for name, values in results.items()})
    except (KeyError, OSError, SafetensorError, ValueError) as error:
        parser.error(str(error))
    if model.task["kind"] == "autoencode":
        print(f"mse {nn.functional.mse_loss(results['fields'], fields):.6g}")


if __name__ == "__main__":
    main()

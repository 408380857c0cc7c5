"""Takes five plain SGD steps of each preset in Whorl and in PyTorch on real flows, and prints how far they differ.

    python bench/agreement.py build/release/bin/whorl --data FOLDER --device cpu --ranks 1 2 3

FOLDER holds jet/train.h5, hit/train.h5 and aeflow/weights.safetensors. Fails if a limit is passed.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import torch
from models import PRESETS
from safetensors.torch import load_file, save_file

STEPS, BATCH = 5, 4
PLAIN_FLAGS = (
    "--optimizer sgd --momentum 0 --weight-decay 0 --clip 0 --schedule constant --warmup 0 --loss mse"
    " --normalize none --augment none --no-shuffle --validation 0 --precision fp32"
)
Weights = dict[str, torch.Tensor]


class Case(NamedTuple):
    preset: str
    file: str
    fields: str
    box: tuple[int, ...]
    lr: float


class Result(NamedTuple):
    losses: torch.Tensor
    weights: Weights


CASES = (
    Case("ai4hpc", "jet/train.h5", "u,v", (8, 60, 114), 0.01),
    Case("ai4hpc-3d", "hit/train.h5", "u,v,w", (4, 16, 16, 16), 0.01),
    Case("aeflow", "hit/train.h5", "u,v,w", (4, 8, 8, 16), 1e-5),
)


def floats_of(model: torch.nn.Module) -> Weights:
    return {name: value.clone() for name, value in model.state_dict().items() if value.is_floating_point()}


def samples_of(case: Case, data: Path) -> torch.Tensor:
    with h5py.File(data / case.file) as file:
        box = tuple(map(slice, case.box))
        return torch.from_numpy(np.stack([file[name][box] for name in case.fields.split(",")], 1)).float()


def train_in_pytorch(case: Case, model: torch.nn.Module, data: Path) -> Result:
    samples = samples_of(case, data)
    sgd = torch.optim.SGD(model.parameters(), case.lr)
    losses = []
    for step in range(STEPS):
        batch = samples[step * BATCH % len(samples) :][:BATCH]
        sgd.zero_grad()
        loss = torch.nn.functional.mse_loss(model(batch), batch)
        loss.backward()
        sgd.step()
        losses.append(loss.item())
    return Result(torch.tensor(losses), floats_of(model))


def train_in_whorl(case: Case, start: Weights, ranks: int, args: argparse.Namespace, more: str = "") -> Result:
    with tempfile.TemporaryDirectory() as folder:
        init, run = Path(folder, "init.safetensors"), Path(folder, "run")
        save_file(start, init)
        flags = f"--model {case.preset} --fields {case.fields} --axes {'tzyx' if len(case.box) == 4 else 'tyx'}"
        flags += f" --slice {','.join(f':{size}' for size in case.box)} --steps {STEPS} --batch {BATCH} --lr {case.lr}"
        command = ["mpirun", "-n", str(ranks)] * (ranks > 1) + [args.whorl, "train", "--device", args.device]
        command += [
            "--data",
            args.data / case.file,
            "--init",
            init,
            "--out",
            run,
            *f"{flags} {PLAIN_FLAGS} {more}".split(),
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        losses = [json.loads(line)["loss"] for line in (run / "metrics.jsonl").read_text().splitlines()]
        return Result(torch.tensor(losses), load_file(run / "model.safetensors"))


def differences(start: Weights, ours: Result, theirs: Result) -> tuple[float, float, float]:
    """Returns the relative L2 errors of the losses and the update, and the worst tensor's error over its limit."""
    errors = {name: float((ours.weights[name] - theirs.weights[name]).norm()) for name in start}
    updates = {name: float((theirs.weights[name] - start[name]).norm()) for name in start}
    learned = [name for name in start if "running_" not in name]
    whole = float(np.linalg.norm([updates[name] for name in learned]))
    return (
        float((ours.losses - theirs.losses).norm() / theirs.losses.norm()),
        float(np.linalg.norm([errors[name] for name in learned])) / whole,
        float(np.max([errors[name] / (1e-2 * updates[name] + 1e-6 * whole) for name in start])),
    )


def bf16_errors(case: Case, model: torch.nn.Module, args: argparse.Namespace) -> list[float]:
    """The distance of a bf16 gradient from float32 PyTorch's: autocast's, then Whorl's with each convolution."""
    start, batch, gradients = floats_of(model), samples_of(case, args.data)[:BATCH], []
    for enabled in (False, True):
        model.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            torch.nn.functional.mse_loss(model(batch).float(), batch).backward()
        gradients.append(torch.cat([parameter.grad.flatten() for parameter in model.parameters()]))
    for variants in ("conv=cudnn", "conv=tensor_core,fused=tensor_core"):
        after = train_in_whorl(case, start, 1, args, f"--steps 1 --precision bf16 --variant {variants}").weights
        update = torch.cat([(start[name] - after[name]).flatten() for name, _ in model.named_parameters()])
        gradients.append(update / case.lr)
    return [float((gradient - gradients[0]).norm() / gradients[0].norm()) for gradient in gradients[1:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("whorl")
    parser.add_argument("--data", required=True, type=Path)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"])
    parser.add_argument("--ranks", default=[1], type=int, nargs="+")
    parser.add_argument("--bf16", action="store_true", help="compare bf16 gradients with autocast's instead")
    args = parser.parse_args()

    agreed = True
    columns = (
        ("autocast", "cudnn", "tensor_core") if args.bf16 else ("ranks", "losses", "update", "worst tensor / its limit")
    )
    print(f"{'preset':<10}", *(f"{name:>9}" for name in columns))
    for case in CASES:
        torch.manual_seed(0)
        if case.preset == "aeflow":
            model = PRESETS[case.preset]()
            model.load_state_dict(load_file(args.data / "aeflow/weights.safetensors"))
        else:
            model = PRESETS[case.preset](len(case.fields.split(",")))
        if args.bf16:
            errors = bf16_errors(case, model, args)
            print(f"{case.preset:<10}", *(f"{error:>9.1e}" for error in errors), flush=True)
            agreed &= all(error <= 2 * errors[0] for error in errors)
            continue
        start = floats_of(model)
        theirs = train_in_pytorch(case, model, args.data)
        for ranks in args.ranks:
            ours = train_in_whorl(case, start, ranks, args)
            model.load_state_dict(ours.weights)
            losses, update, worst = differences(start, ours, theirs)
            print(f"{case.preset:<10} {ranks:>9} {losses:>9.1e} {update:>9.1e} {worst:>9.3f}", flush=True)
            agreed &= losses <= 1e-3 and update <= 1e-3 and worst <= 1
    if not agreed:
        raise SystemExit("Whorl and PyTorch disagree.")


if __name__ == "__main__":
    main()

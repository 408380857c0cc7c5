"""A user's CUDA file, which must build against every kind of installation."""

import json
import shutil

from user import CUDA, build, run


def test_the_op_passes_its_check(example, whorl):
    gpus = json.loads(run(whorl, "doctor", "--no-trial", "--json").stdout)["gpus"]
    assert gpus or CUDA != "EMULATED"
    devices = ["cpu", "cuda:0"] if gpus else ["cpu"]
    assert run(example("custom_op")).stdout.splitlines() == [f"snake is right on {device}" for device in devices]


def test_a_mistake_in_it_is_found(prefix, home):
    right, wrong, where = {
        "EMULATED": ("args.dx.accumulate ? dx : 0", "0", "on cuda:0, after a second pass"),
    }.get(CUDA, ("1 + std::sin(2 * x[i])", "1 + std::sin(x[i])", "finite differences"))
    source = shutil.copytree(prefix / "share/whorl/examples", home / "mistaken")
    (source / "custom_op.cu").write_text((source / "custom_op.cu").read_text().replace(right, wrong))
    built = build(source, source / "build", f"-DCMAKE_PREFIX_PATH={prefix}", target="custom_op")
    assert where in run(built / "custom_op", status=1).stderr

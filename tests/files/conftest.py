import json
import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared/data"


class Program:
    """`whorl`, in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.random = np.random.default_rng(2026)

    def noise(self, *shape, dtype="f4"):
        return self.random.normal(size=shape).astype(dtype)

    def file(self, name, mode="w", **options):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        return h5py.File(self.folder / name, mode, **options)

    def write(self, name, arrays, **options):
        with self.file(name) as file:
            for path, values in arrays.items():
                file.create_dataset(path, data=values, **options)

    def run(self, *words, ranks=1, status=0, before=()):
        launcher = [os.environ["MPIEXEC"], "-n", str(ranks)] * (ranks > 1)
        command = [*before, *launcher, os.environ["WHORL"], *map(str, words)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)

    def converted(self, *words):
        """The fields and the channels' names."""
        self.run("convert", "--out", "converted.h5", "--overwrite", "--data", *words)
        with self.file("converted.h5", "r") as file:
            assert file["fields"].dtype == np.float32
            return file["fields"][...], file.attrs["channels"].split(",")

    def reads(self, expected, *words, channels=None):
        fields, names = self.converted(*words)
        np.testing.assert_array_equal(fields, np.asarray(expected, "f4"), strict=True)
        assert channels is None or names == channels

    def refuses(self, phrases, *words):
        message = self.run("convert", "--out", "refused.h5", "--data", *words, status=2).stderr
        assert all(phrase in message for phrase in phrases), message
        assert not (self.folder / "refused.h5").exists()


@pytest.fixture
def whorl(tmp_path):
    return Program(tmp_path)


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """Gives an untrained run for fields with so many space axes and channels."""
    whorl = Program(tmp_path_factory.mktemp("runs"))

    def run(dimensions=2, channels=1):
        name = f"run-{dimensions}-{channels}"
        if not (whorl.folder / name).exists():
            whorl.write("flow.h5", {"u": whorl.noise(4, channels, *[8] * dimensions)})
            flags = ["--axes", "nc" + "zyx"[-dimensions:], "--ratio", 1 + dimensions // 2, "--steps", 0, "--no-report"]
            whorl.run("train", "--data", "flow.h5", *flags, "--out", name)
        return whorl.folder / name

    return run


def waves(seed, frames):
    """Narrow waves that travel along x. They have a few degrees of freedom, but are too rough to interpolate."""
    random = np.random.default_rng(seed)
    phase = np.arange(32) * np.pi / 2 + random.uniform(0, 7) + 0.3 * np.arange(frames)[:, None, None]
    size = 1 + np.cumsum(random.normal(size=(frames, 4, 1)), 0).repeat(8, 1) / 20
    pattern = np.tile([1, -1, 2, 0, -2, 1, 1, -1], 4)[:, None]
    return np.stack([size * pattern * np.sin(phase), size * pattern[::-1] * np.cos(phase)], 1).astype("f4")


@pytest.fixture(scope="session")
def trained_for_bytes(tmp_path_factory):
    """Gives a run that was trained on `waves` for a VRMSE of 0.04."""
    whorl = Program(tmp_path_factory.mktemp("bytes"))
    whorl.write("train.h5", dict(zip("uv", waves(1, 200).swapaxes(0, 1), strict=True)))
    flags = ["--fields", "u,v", "--axes", "tyx", "--target-vrmse", 0.04, "--steps", 300, "--batch", 8]
    whorl.run("train", "--data", "train.h5", *flags, "--out", "run")
    return whorl.folder / "run"


@pytest.fixture
def channel(whorl):
    """channel.h5: waves on a mean shear, periodic in x, between walls on a stretched y. Gives (t, c, y, x)."""
    x, y = np.arange(24) * np.pi / 12, -np.cos(np.linspace(0, np.pi, 17))
    weights = whorl.noise(2, 20, 3, 1, 1)
    waves = np.arange(1, 4)[:, None, None] * x
    stream = (weights[0] * np.cos(waves) + weights[1] * np.sin(waves)).sum(1)
    slope = (np.arange(1, 4)[:, None, None] * (weights[1] * np.cos(waves) - weights[0] * np.sin(waves))).sum(1)
    bump = (1 - y**2)[:, None]
    fields = np.stack([5 * bump - 2 * y[:, None] * stream, -bump * slope], 1).astype("f4")
    whorl.write("channel.h5", {"u": fields[:, 0], "v": fields[:, 1], "x": x, "y": y, "t": np.arange(20)})
    return fields


@pytest.fixture
def shared():
    if not SHARED.exists():
        pytest.skip(f"no {SHARED}")
    return SHARED

"""A damaged archive is refused, or decodes as it did."""

import os
import subprocess

import numpy as np
import pytest

FLIPS = int(os.environ.get("WHORL_FLIPS", "40"))


@pytest.fixture
def encode(whorl, channel):
    whorl.write("small.h5", {"u": channel[:2, 0], "v": channel[:2, 1], "x": np.arange(24) / 3})
    whorl.run("train", "--data", "small.h5", "--axes", "tyx", "--steps", "0", "--no-report", "--out", "run")
    return ["encode", "run", "--data", "small.h5", "--out", "archive.h5"]


def contents_of(whorl, name):
    with whorl.file(name, "r") as file:
        return {**{key: item[...].tobytes() for key, item in file.items()}, **file.attrs}


@pytest.mark.parametrize("bound", [[], ["--max-error", "0.1"]])
def test_a_flipped_bit_anywhere(whorl, encode, bound):
    whorl.run(*encode, *bound, "--embed-model")
    whorl.run("decode", "archive.h5", "--out", "whole.h5")
    expected = contents_of(whorl, "whole.h5")
    archive = (whorl.folder / "archive.h5").read_bytes()
    # Half of the flips go to the ends of the file, where most of its metadata is.
    places = [*whorl.random.integers(0, len(archive), FLIPS // 2), *whorl.random.integers(-400, 1200, FLIPS // 2)]
    refused = 0
    for place in places:
        damaged = bytearray(archive)
        damaged[place] ^= 1 << whorl.random.integers(8)
        (whorl.folder / "damaged.h5").write_bytes(damaged)
        command = [os.environ["WHORL"], "decode", "damaged.h5", "--out", "after.h5", "--overwrite", "--threads", "1"]
        done = subprocess.run(command, cwd=whorl.folder, capture_output=True, timeout=60, check=False)
        assert done.returncode in {0, 2}, (place, done.stderr)
        assert done.returncode == 2 or contents_of(whorl, "after.h5") == expected, place
        refused += done.returncode == 2
    assert refused > FLIPS // 4


def test_latents_that_were_overwritten_with_zeros(whorl, encode):
    whorl.run(*encode)
    with whorl.file("archive.h5", "r") as file:
        chunk = file["latent"].id.get_chunk_info(0)
    with (whorl.folder / "archive.h5").open("r+b") as file:
        file.seek(chunk.byte_offset)
        file.write(bytes(chunk.size))
    assert "damaged" in whorl.run("decode", "run", "archive.h5", "--out", "after.h5", status=2).stderr


def test_other_programs_verify_the_checksums_and_can_replace_the_latents(whorl, encode):
    whorl.run(*encode, "--embed-model")
    whorl.run("decode", "archive.h5", "--out", "whole.h5")
    with whorl.file("archive.h5", "r+") as file:
        file["latent"][...] = file["latent"][...][::-1]
    whorl.run("decode", "archive.h5", "--out", "reversed.h5")
    with whorl.file("whole.h5", "r") as whole, whorl.file("reversed.h5", "r") as reverse:
        np.testing.assert_allclose(reverse["fields"], whole["fields"][...][::-1], atol=1e-5)
        assert all(item.fletcher32 for item in whole.values())
        place = whole["fields"].id.get_chunk_info(0).byte_offset
    damaged = bytearray((whorl.folder / "whole.h5").read_bytes())
    damaged[place] ^= 1
    (whorl.folder / "whole.h5").write_bytes(damaged)
    with whorl.file("whole.h5", "r") as file, pytest.raises(OSError, match="filter returned failure"):
        file["fields"][...]
    whorl.refuses(["damaged", "checksum"], "whole.h5")


def test_an_archive_that_does_not_use_its_model_does_not_carry_it(whorl, encode):
    whorl.run(*encode, "--max-error", "0", "--embed-model")
    sizes = [(whorl.folder / name).stat().st_size for name in ("archive.h5", "small.h5", "run/model.safetensors")]
    assert sizes[0] < sizes[1] + sizes[2] / 2
    whorl.run("decode", "archive.h5", "--out", "whole.h5")

"""What was stored in format version 3 must open in every later release. Never make the files in version_3 again.

bounded.h5 and mean.h5 hold version_2/flow.nc. learned.h5 holds `lines`, and the model that was trained for them.
The other models were trained on `scan`, and have what version 2 lacks, such as conditions and parts.
"""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import xarray

STORED = Path(__file__).with_name("version_3")


def lines():
    t, x = np.ogrid[:6000, :256]
    return ((2 + np.sin(t / 30 + x // 16)) * np.sin(x * np.pi / 2 + 0.3 * t + np.sin(t / 7))).astype("f4")


@pytest.mark.parametrize(
    ("archive", "digest"),
    [("bounded.h5", "7422385786608f14"), ("mean.h5", "994de072fea9b369"), ("learned.h5", "55e7be9e37b476d2")],
)
def test_an_archive_decodes_to_the_same_bits(whorl, archive, digest):
    whorl.run("decode", STORED / archive, "--out", "decoded.h5")
    with whorl.file("decoded.h5", "r") as file:
        assert hashlib.sha256(np.nan_to_num(file["fields"][...]).tobytes()).hexdigest()[:16] == digest


def test_a_bounded_archive_gives_the_file_back(whorl):
    whorl.run("decode", STORED / "bounded.h5", "--out", "restored/")
    before = xarray.load_dataset(STORED.with_name("version_2") / "flow.nc")
    after = xarray.load_dataset(whorl.folder / "restored/flow.nc")
    xarray.testing.assert_identical(after.drop_vars(["p", "u"]), before.drop_vars(["p", "u"]))
    np.testing.assert_allclose(after["p"], before["p"], rtol=0, atol=1e-9)
    np.testing.assert_allclose(after["u"], before["u"], rtol=0, atol=0.01)


def test_a_learned_archive_has_its_vrmse_and_a_model_that_still_encodes(whorl):
    whorl.run("decode", STORED / "learned.h5", "--out", "restored/")
    with whorl.file("restored/lines.h5", "r") as file:
        errors = file["u"][...] - lines()
    assert np.mean(np.sqrt(np.mean(errors**2, 1)) / lines().std(1)) == pytest.approx(0.0975, abs=0.0025)
    whorl.write("lines.h5", {"u": lines()})
    assert whorl.json("encode", STORED / "learned.h5", "--data", "lines.h5", "--out", "again.h5")["model_bytes"] > 0


def scan():
    t, y, x = np.ogrid[:12, :8, :8]
    u = np.sin(np.pi * (x + y) / 4 - t / 2) + np.cos(np.pi * y / 2 + t)
    return {"u": u, "v": u[:, ::-1] ** 2, "force": np.cos(x * y + t), "Re": 100 + t.ravel(), "drag": u[:, 1, 2] ** 2}


@pytest.mark.parametrize(
    ("model", "vrmse"), [("fno", 0.929062), ("convnext", 0.967021), ("vit", 0.0156292), ("reduced", 0.69652)]
)
def test_a_surrogate_has_the_same_error(whorl, model, vrmse):
    whorl.write("flow.h5", scan())
    found = whorl.json("eval", STORED / f"{model}.safetensors", "--data", "flow.h5")
    assert found["vrmse"] == pytest.approx(vrmse, rel=1e-4)

"""The bound of `encode --max-error` holds against the values as they are stored, in every type."""

import h5py
import numpy as np
import pytest

T, Y, X = np.ogrid[:3, :12, :20]
WAVES = np.sin(0.3 * X - 0.4 * T) * np.cos(0.2 * Y) + np.random.default_rng(1).normal(0, 0.02, (3, 12, 20))


@pytest.fixture
def decoded(whorl):
    """Gives the function from the flags of `encode` to /fields, with a model of as many channels."""

    def encode_and_decode(*words, channels=1, ranks=1):
        run = f"run{channels}"
        if not (whorl.folder / run).exists():
            whorl.write("train.h5", dict.fromkeys("uv"[:channels], WAVES))
            whorl.run("train", "--data", "train.h5", "--axes", "tyx", "--steps", "0", "--no-report", "--out", run)
        whorl.run("encode", run, *words, "--out", "coded.h5", "--overwrite", ranks=ranks)
        whorl.run("decode", run, "coded.h5", "--out", "decoded.h5", "--overwrite", ranks=ranks)
        with whorl.file("decoded.h5", "r") as file:
            return file["fields"][...]

    return encode_and_decode


def largest_error(fields, truth):
    return np.abs(fields.astype(np.longdouble) - truth.astype(np.longdouble)).max()


def near_an_end(dtype, end):
    """Waves of 50 that touch the lowest or the highest value of an integer type."""
    heights = np.clip(50 * WAVES + 30, 0, None).astype(dtype)
    limits = np.iinfo(dtype)
    return (limits.max - heights if end == "high" else limits.min + heights).astype(dtype)


@pytest.mark.parametrize(
    ("stored", "bound", "expected_type"),
    [
        (WAVES.astype("f2"), 0.002, "f4"),
        (WAVES.astype(">f4"), 1e-3, "f4"),
        (WAVES, 1e-3, "f4"),
        (WAVES, 1e-7, "f4"),
        (WAVES, 1e-13, "f8"),
        ((101325 + 20 * WAVES).astype(">f8"), 1e-4, "f8"),
        (1e300 * WAVES, 1e297, "f8"),
        (1e-300 * WAVES, 1e-303, "f8"),
        (WAVES.astype(np.longdouble) / 3, 1e-12, "f8"),
        (near_an_end("i1", "low"), 3, "f4"),
        (near_an_end(">u2", "high"), 2.5, "f4"),
        (near_an_end("i4", "high"), 2, "f8"),
        (near_an_end("u4", "low"), 2, "f4"),
        (near_an_end(">i8", "low"), 2, "i8"),
        (near_an_end("u8", "high"), 2, "u8"),
        ((2**62 + 1e7 * WAVES).astype("i8") + 1, 2000, "f8"),
    ],
)
def test_the_bound_holds_and_is_used(whorl, decoded, stored, bound, expected_type):
    whorl.write("flow.h5", {"u": stored})
    fields = decoded("--data", "flow.h5", "--max-error", bound)[:, 0]
    assert fields.dtype == expected_type
    assert bound / 4 < largest_error(fields, stored) <= bound


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u8"])
def test_a_bound_of_0_keeps_every_bit(whorl, decoded, dtype):
    width = np.dtype(dtype).itemsize
    bits = np.frombuffer(whorl.random.bytes(WAVES.size * width), f"u{width}").reshape(WAVES.shape).copy()
    infinity, minus_zero = np.array([np.inf, -0.0], f"f{width}").view(bits.dtype)
    bits[0, 0, :6] = [infinity, infinity + 1, infinity + minus_zero + 5, minus_zero, 0, 3]
    np.save(whorl.folder / "u.npy", np.asfortranarray(bits.view(dtype)))
    fields = decoded("--data", "u.npy", "--max-error", "0")[:, 0]
    assert fields.dtype == dtype
    np.testing.assert_array_equal(fields.view(bits.dtype), bits)


def test_channels_and_files_of_mixed_types(whorl, decoded):
    first = {"u": near_an_end("i8", "high"), "v": WAVES.astype("f4")}
    second = {"u": (9 * WAVES).astype("i2"), "v": 1e9 + WAVES}
    whorl.write("in/a.h5", first, chunks=(1, 5, 7))
    whorl.write("in/b.h5", second, compression="gzip", shuffle=True)
    fields = decoded("--data", "in", "--max-error", "1,0.01", channels=2, ranks=2)
    for part, stored in [(fields[:3], first), (fields[3:], second)]:
        assert largest_error(part[:, 0], stored["u"]) == 1
        assert 0.005 < largest_error(part[:, 1], stored["v"]) <= 0.01


@pytest.mark.parametrize("bound", [0, 0.004, 0.05])
def test_packed_values_keep_their_mask_and_their_valid_range(whorl, decoded, bound):
    stored = np.round(40 * WAVES).astype("i2")
    scale, offset = np.float32(0.01), np.float32(280)
    with whorl.file("flow.h5") as file:
        file["u"] = stored
        file["u"].attrs.update(scale_factor=scale, add_offset=offset, _FillValue=np.int16(7))
        file["u"].attrs["valid_range"] = np.int16([-20, 30])
    fields = decoded("--data", "flow.h5", "--max-error", bound)[:, 0]
    valid = stored != 7
    np.testing.assert_array_equal(np.isnan(fields), ~valid)
    assert largest_error(fields[valid], stored[valid] * float(scale) + float(offset)) <= bound
    repacked, stored = np.round((fields[valid].astype("f8") - offset) / scale), stored[valid]
    assert np.abs((repacked.astype("f4") * scale + offset) - (stored * scale + offset)).max() <= bound
    np.testing.assert_array_equal((repacked < -20) | (repacked > 30), (stored < -20) | (stored > 30))
    assert (repacked != stored).any() == (bound > scale)


def test_a_wide_fill_value_masks_only_itself(whorl, decoded):
    stored = near_an_end("i8", "low")
    fill = np.iinfo("i8").min + 40
    with whorl.file("flow.h5") as file:
        file.create_dataset("u", data=stored).attrs["_FillValue"] = np.int64(fill)
    fields = decoded("--data", "flow.h5", "--max-error", "3")[:, 0]
    assert (stored == fill).any()
    np.testing.assert_array_equal(np.isnan(fields), stored == fill)
    assert largest_error(fields[stored != fill], stored[stored != fill]) == 3


def test_unwritten_cells_and_virtual_data_sets(whorl, decoded):
    stored = near_an_end("i4", "high")
    with whorl.file("parts.h5") as file:
        file.create_dataset("part", stored.shape, ">i4", chunks=(1, 12, 20))[:2] = stored[:2]
    layout = h5py.VirtualLayout(stored.shape, "i8")
    layout[...] = h5py.VirtualSource("parts.h5", "part", stored.shape)
    with whorl.file("flow.h5") as file:
        file.create_virtual_dataset("u", layout)
    fields = decoded("--data", "flow.h5", "--mask-invalid", "--max-error", "0")[:, 0]
    np.testing.assert_array_equal(fields[:2], stored[:2])
    assert np.isnan(fields[2]).all()


def test_a_relative_bound_on_a_constant_and_on_wide_integers(whorl, decoded):
    wide = near_an_end("i8", "high")
    whorl.write("flow.h5", {"u": np.full(WAVES.shape, 0.1), "v": wide})
    fields = decoded("--data", "flow.h5", "--max-relative-error", "0.05", channels=2)
    assert (fields[:, 0] == 0.1).all()
    assert largest_error(fields[:, 1], wide) == int(0.05 * np.ptp(wide))


def test_a_bound_that_cannot_be_kept_is_refused(whorl, decoded):
    whorl.write("flow.h5", {"u": WAVES > 0})
    np.testing.assert_array_equal(decoded("--data", "flow.h5", "--max-error", "1")[:, 0], WAVES > 0)
    whorl.write("flow.h5", {"u": WAVES.astype(np.longdouble) / 3})
    done = whorl.run("encode", "run1", "--data", "flow.h5", "--max-error", "0", "--out", "refused.h5", status=2)
    assert "wider than float64" in done.stderr

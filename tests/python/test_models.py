"""Models on arrays, beside the commands on files."""

import pickle
import tracemalloc

import numpy as np
import pytest
from conftest import command, python, stored

FEW = {"steps": 20, "no_report": True, "out": "run"}
SMALL = {"width": 4, "depth": 1, **FEW}


@pytest.mark.parametrize(
    "design",
    [{"ratio": 4}, {"latent_size": 3}, {"model": "ai4hpc"}, {"periodic": "x", "normalize": "profile", "ratio": 2}],
)
def test_latents_and_fields_equal_the_commands_bit_for_bit(whorl, flow, reading, design):
    model = whorl.train(**reading, **design, **FEW)
    command("encode", "run", "--data", "flow.h5", "--out", "latent.h5")
    command("decode", "latent.h5", "--out", "restored.h5")
    latent = model.encode(flow)
    np.testing.assert_array_equal(latent, stored("latent.h5", "latent"), strict=True)
    np.testing.assert_array_equal(model.decode(latent, flow.shape[2:]), stored("restored.h5"), strict=True)
    if "periodic" in design:
        command("encode", "run", "--data", "flow.h5", "--slice", "...,:10", "--out", "part.h5")
        np.testing.assert_array_equal(model.encode(flow[..., :10]), stored("part.h5", "latent"))
        assert model.encode(flow, periodic="none").shape[-1] > latent.shape[-1]


@pytest.mark.parametrize(
    "task", [{"task": "next-step", "history": 2}, {"task": "defilter"}, {"task": "regress", "targets": "drag"}]
)
def test_predictions_equal_the_commands_bit_for_bit(whorl, flow, reading, task):
    model = whorl.train(**reading, **task, **SMALL, parameters="Re", inputs="force")
    steps = {"rollout": 5} if "history" in task else {}
    whorl.predict("run", data="flow.h5", set={"Re": 105}, **steps, out="out.h5")
    force = stored("flow.h5", "force")[:, None]
    given, inputs = (flow[:2], force[1:]) if steps else (flow, force)
    predicted = model.predict(given, *steps.values(), parameters={"Re": 105}, inputs=inputs)
    np.testing.assert_array_equal(
        predicted, stored("out.h5", "targets" if "targets" in task else "fields"), strict=True
    )
    with pytest.warns(UserWarning, match="Re = 500 lies outside"):
        model.predict(given, parameters={"Re": 500}, inputs=force[0])
    for conditions, phrase in [({"inputs": inputs}, "parameter Re"), ({"parameters": {"Re": 105}}, "`inputs`")]:
        with pytest.raises(whorl.InputError, match=phrase):
            model.predict(given, **conditions)


@pytest.mark.parametrize(("kind", "axes"), [("f4", "tyxc"), ("f8", "tcyx"), ("f2", "tcyx"), ("i2", "tcyx")])
def test_larger_fields_of_any_type_with_a_mask_encode_as_their_files_do(whorl, kind, axes):
    fields = (100 + 9 * np.random.default_rng(1).normal(size=(70, 3, 130, 170))).astype(kind)
    if fields.dtype.kind == "f":
        fields[:, :, 3:9, 5] = np.nan
    data = {"data": fields.transpose([*map("tcyx".index, axes)]).copy(), "axes": axes}
    model = whorl.train(**data, mask_invalid=True, network_only=True, **{**FEW, "steps": 3})
    whorl.encode("run", **data, out="latent.h5")
    np.testing.assert_array_equal(model.encode(fields), stored("latent.h5", "latent"))


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_any_order_stride_and_float_type_is_taken(whorl, flow, reading):
    model = pickle.loads(pickle.dumps(whorl.train(**reading, ratio=4, **FEW)))
    flow = flow.astype("f2").astype("f4")
    unaligned = np.frombuffer(b"x" + flow.tobytes(), "f4", offset=1).reshape(flow.shape)
    expected = model.encode(flow)
    for same in [
        np.asfortranarray(flow),
        flow.repeat(2, 3)[..., ::2],
        flow[::-1].copy()[::-1],
        unaligned,
        OnlyDlpack(flow),
        flow.astype(">f4"),
    ]:
        np.testing.assert_array_equal(model.encode(same), expected, strict=True)
    for other in [flow.tolist(), *map(flow.astype, ["f2", "f8", np.longdouble])]:
        np.testing.assert_allclose(model.encode(other), expected, atol=1e-5)
    np.testing.assert_array_equal(model.encode(np.broadcast_to(flow[:1], flow.shape)), expected[[0] * 20])
    assert model.encode(flow[:0]).shape == (0, *expected.shape[1:])

    large = np.tile(flow, (10, 1, 8, 8)).astype("f8").transpose(3, 2, 1, 0).copy().T[:, :, ::2]
    tracemalloc.start()
    latent = model.encode(large)
    assert tracemalloc.get_traced_memory()[1] < 1.1 * latent.nbytes, "the input is not copied"
    tracemalloc.stop()


def test_what_does_not_fit_the_model_is_refused(whorl, flow, reading):
    model = whorl.train(**reading, latent_size=3, **FEW)
    assert model.decode(np.zeros((5, 3)), (12, 16)).shape == (5, 2, 12, 16)
    for call, phrase in [
        (lambda: model.encode(flow[0]), r"takes \(N, C, y, x\)"),
        (lambda: model.encode(flow[:, :1]), "c=2"),
        (lambda: model.encode(flow * np.nan), "NaN"),
        (lambda: model.encode(np.ma.masked_greater(flow, 3)), "NaN"),
        (lambda: model.encode("flow.h5"), "real numbers"),
        (lambda: model.encode(flow, parameters={"Re": 1}), "without parameters"),
        (lambda: model.decode(np.zeros((5, 4)), (12, 16)), "c=3"),
        (lambda: model.decode(np.zeros((5, 3)), (12,)), "`size`"),
        (lambda: model.decode(np.zeros((5, 3)), (-1, 10**12)), "shape"),
        (lambda: model.predict(flow), "cannot predict"),
        (lambda: whorl.load("nowhere"), "no run"),
        (lambda: whorl.load("flow.h5"), "flow.h5"),
        (lambda: whorl.load("run", device="tpu"), "tpu"),
    ]:
        with pytest.raises(whorl.InputError, match=phrase):
            call()


def test_read_gives_the_samples(whorl, flow):
    samples = whorl.read("flow.h5", fields=["v", "u"], axes="tyx", slice=np.s_[2:, ::2])
    expected = flow[2:, ::-1, ::2]
    assert (len(samples), samples.channels, samples.times[0]) == (18, ["v", "u"], 1)
    for found in (samples[:], list(samples), pickle.loads(pickle.dumps(samples))[:], whorl.read(expected)[:]):
        np.testing.assert_array_equal(found, expected, strict=True)
    np.testing.assert_array_equal(samples[np.int64(-1)], expected[-1])
    with pytest.raises(IndexError):
        samples[18]


def test_pytorch_loads_the_samples_in_workers_and_gives_the_models_results(whorl, flow, reading, with_torch):
    whorl.train(**reading, ratio=4, **FEW)
    script = """
import torch, whorl
samples, model = whorl.read("flow.h5", fields="u,v", axes="tyx"), whorl.load("run")
expected = torch.from_numpy(samples[:])
latent = torch.from_numpy(model.encode(expected.clone().requires_grad_()))
for start in ["fork", "spawn"]:
    loader = torch.utils.data.DataLoader(samples, batch_size=4, num_workers=2, multiprocessing_context=start)
    assert torch.equal(torch.cat(list(loader)), expected)
torch.testing.assert_close(model.to_torch().encode(expected), latent, atol=1e-4, rtol=0)
assert (model.encode(expected.bfloat16()) == model.encode(expected.bfloat16().float())).all()
print("same")
"""
    assert python(with_torch + script).stdout == "same\n"

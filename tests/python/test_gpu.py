"""Arrays that stay on the GPU, in the emulated build."""

import numpy as np
import pytest


def test_an_array_on_the_gpu_gives_a_result_there(whorl, flow, reading):
    on_cpu = whorl.train(**reading, ratio=4, steps=5, no_report=True, network_only=True, device="cpu", out="run")
    model = whorl.load("run", device="cuda")
    expected = on_cpu.encode(flow)
    np.testing.assert_allclose(model.encode(flow), expected, atol=1e-4)

    # No array library knows the emulated GPU, so the model's own calls move values there and back.
    core, axes = model._model, "ncyx"
    latent = core.empty(expected.shape, False)
    core.encode(flow, axes, latent, axes)
    restored = model.decode(latent, flow.shape[2:])
    assert restored.__dlpack_device__() == (2, 0)
    again = np.empty_like(expected)
    core.encode(restored, axes, again, axes)
    np.testing.assert_allclose(again, on_cpu.encode(on_cpu.decode(expected, flow.shape[2:])), atol=1e-4)
    with pytest.raises(whorl.InputError, match="model is on the CPU"):
        on_cpu.encode(restored)

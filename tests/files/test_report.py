"""The report, and its numbers against NumPy's."""

import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest

TRAIN = ["train", "--data", "channel.h5", "--periodic", "x", "--out", "run"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data + " "


def test_the_numbers_are_those_of_the_decoded_fields(whorl, channel):
    whorl.run(*TRAIN, "--steps", "5", "--normalize", "profile", "--network-only")
    result = whorl.json("eval", "run", "--data", "channel.h5")
    physics = result["physics"]
    whorl.run("encode", "run", "--data", "channel.h5", "--out", "latent.h5")
    whorl.run("decode", "run", "latent.h5", "--out", "fields.h5")
    with whorl.file("fields.h5", "r") as file:
        restored, y = file["fields"][...], file["y"][...]

    vrmse = np.sqrt(((restored - channel) ** 2).mean((2, 3)) / channel.var((2, 3))).mean()
    assert result["vrmse"] == pytest.approx(vrmse, rel=1e-4) == physics["model"]["vrmse"]
    assert physics["pod"]["ratio"] >= result["ratio"]
    (spectrum,), (profiles,) = physics["spectra"], physics["profiles"]
    assert (spectrum["axis"], profiles["axis"]) == ("x", "y")
    np.testing.assert_allclose(profiles["wall_distance"], 1 - np.abs(y), atol=1e-12)
    for view, fields in [("data", channel), ("model", restored)]:
        energy = (np.abs(np.fft.rfft(fields) / 24) ** 2).sum(1).mean((0, 1))[1:-1]
        np.testing.assert_allclose(spectrum[view][:-1], energy, atol=1e-4)
        mean = fields.mean((0, 3), keepdims=True)
        np.testing.assert_allclose(profiles["mean"][0][view], mean[0, 0, :, 0], atol=1e-4)
        stresses = {stress["name"]: stress[view] for stress in profiles["reynolds_stress"]}
        np.testing.assert_allclose(stresses["u'v'"], (fields - mean).prod(1).mean((0, 2)), atol=1e-4)
        slopes = np.fft.irfft(np.fft.rfft(fields[:, 0]) * 1j * np.arange(13))
        divergence = slopes + np.gradient(fields[:, 1], y, axis=1, edge_order=2)
        assert physics["gradients"]["divergence"][view]["rms"] == pytest.approx(
            np.sqrt((divergence**2).mean()), abs=1e-3
        )
    assert physics["gradients"]["divergence"]["data"]["rms"] < 1e-3


def test_the_page_is_whole_and_says_what_was_held_out_and_who_wins(whorl, channel):
    report = whorl.folder / "run/report.html"
    whorl.run(*TRAIN, "--steps", "3", "--model", "ai4hpc")
    page = Page(report)
    sections = ["Energy spectra", "Reynolds stress u'v'", "wall distance", "PDF of the divergence", "Throughput"]
    for words in ("The model loses to", "held out from training: it is samples 18:20", "model = ", *sections):
        assert words in page.text
    assert page.links
    assert all(link.startswith("data:image/png;base64,") for link in page.links)
    assert not re.search(r"\bnan\b|\binf\b", re.sub(r"base64,[^\"]*", "", report.read_text()))

    whorl.run("convert", "--data", "channel.h5", "--slice", "3:6", "--out", "copy.h5")
    whorl.write("other.h5", {"u": channel[:4, 0, 2:] + 1, "v": channel[:4, 1, 2:]})
    (whorl.folder / "run/pod.safetensors").unlink()
    for data, words in [("channel.h5", "may not be held out"), ("copy.h5", "may not be"), ("other.h5", "was held out")]:
        whorl.run("report", "run", "--data", data, ranks=2 if data == "other.h5" else 1)
        assert words in Page(report).text
    whorl.run(*TRAIN, "--steps", "0", "--validation", "0", "--overwrite")
    assert "Nothing was held out" in Page(report).text


def test_names_stay_text(whorl):
    name = '<script>alert("&")<{}\''
    whorl.write("<img src=x>.h5", {name: whorl.noise(3, 6, 7), "y": np.arange(6)})
    whorl.run(
        "train",
        "--data",
        "<img src=x>.h5",
        "--axes",
        "tyx",
        "--fields",
        name,
        "--ratio",
        "2",
        "--steps",
        "1",
        "--out",
        "<b>",
    )
    page = Page(whorl.folder / "<b>/report.html")
    assert not page.tags & {"script", "img", "b"}
    assert f"Mean of {name}" in page.text

    whorl.run("encode", "<b>", "--data", "<img src=x>.h5", "--out", "latent.h5")
    whorl.run("decode", "<b>", "latent.h5", "--out", "a&b.h5")
    xdmf = ElementTree.parse(whorl.folder / "a&b.xdmf")
    assert xdmf.find(".//Attribute").get("Name") == name
    assert [item.text for item in xdmf.find(".//Geometry")] == ["0 1 2 3 4 5 6", "a&b.h5:/y", "0"]


@pytest.mark.parametrize(
    ("shape", "axes"), [((3, 40), "tx"), ((2, 1, 9), "tyx"), ((1, 5, 4, 6), "txyz"), ((2, 1, 1), "tyx")]
)
def test_any_shape_mask_or_constant_has_a_report(whorl, shape, axes):
    u = whorl.noise(*shape)
    u.flat[0] = np.nan
    whorl.write("flow.h5", {"u": u, "p": np.full(shape, 1e5)})
    flags = ["--fields", "u,p", "--axes", axes, "--mask-invalid", "--ratio", "2", "--steps", "2"]
    assert "Warning" not in whorl.run("train", "--data", "flow.h5", *flags, "--out", "run").stderr
    assert "Error by channel" in Page(whorl.folder / "run/report.html").text


def test_the_gradients_noise_is_logged_and_advises_a_batch(whorl, channel):
    whorl.run(*TRAIN, "--optimizer", "variance-sgd", "--batch", "4", "--micro-batch", "2", "--steps", "20")
    lines = [json.loads(line) for line in (whorl.folder / "run/metrics.jsonl").read_text().splitlines()]
    steps = [line for line in lines if "loss" in line]
    for line in steps:
        layer = line["layers"]["decoder.0.linear"]
        assert layer["variance"] > 0
        assert 0.049 * line["lr"] <= layer["rate"] <= 1.001 * line["lr"]
    median = sorted(line["noise_scale"] or np.inf for line in steps[10:])[5]
    advice = f"is {median:.3g}. Advice: a batch of about" if median < np.inf else "Advice: a batch well above"
    assert advice in Page(whorl.folder / "run/report.html").text

import pytest

import darknet_py as dn
from darknet_py import extras
from darknet_py.engines import choice, onnxruntime, runtimes
from tests.engines import networks
from tests.engines.networks import DENSE, HEAD

DEPTHWISE = f"[conv] filters=16 [conv] filters=16 groups=16 size=3 pad=1 {HEAD}"
WITH_LOCAL = "[conv] filters=16 [conv] filters=16 size=3 [local] filters=2"


@pytest.fixture
def machine(monkeypatch):
    def pretend(cpu="x86_64", missing=(), cuda=False, small=False):
        if not small:
            monkeypatch.setattr(choice, "SMALL_BYTES", 0)
        monkeypatch.setattr(choice.platform, "machine", lambda: cpu)
        monkeypatch.setattr(extras, "find_spec", lambda name: None if name in missing else name)
        monkeypatch.setattr(onnxruntime, "has_cuda", lambda: cuda)

    return pretend


@pytest.mark.parametrize(
    ("layers", "where", "engine"),
    [
        (DENSE, {}, "ncnn"),
        (DENSE.replace("leaky", "mish"), {}, "openvino"),
        (DEPTHWISE, {}, "openvino"),
        (DEPTHWISE, {"small": True}, "onnxruntime"),
        (WITH_LOCAL, {}, "openvino"),
        (DEPTHWISE, {"cpu": "aarch64"}, "ncnn"),
        (WITH_LOCAL, {"cpu": "arm64"}, "onnxruntime"),
        (DENSE, {"missing": ["ncnn"]}, "openvino"),
        (DENSE, {"missing": ["ncnn", "openvino"]}, "onnxruntime"),
        (DENSE, {"cuda": True}, "onnxruntime"),
    ],
)
def test_auto(layers, where, engine, machine):
    machine(**where)
    assert networks.model(layers, "auto").engine == engine


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engine": "tensorrt"}, "no engine 'tensorrt'"),
        ({"engine": "openvino"}, "pip install openvino"),
        ({"engine": "auto", "precision": "bf16"}, "pip install openvino"),
        ({"engine": "ncnn", "precision": "bf16"}, "ncnn does not run in bf16"),
        ({"precision": "int8"}, "dnpy export --int8"),
        ({"threads": 0}, "0 threads"),
    ],
)
def test_refusals_come_at_loading(options, message, machine):
    machine(missing=["openvino"])
    with pytest.raises(dn.DnpyError, match=message):
        networks.model(**options)


def test_bf16_runs_or_is_refused():
    if "BF16" in runtimes.openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        rounded = networks.model(engine="auto", precision="bf16").outputs(networks.photo())[0]
        assert rounded == pytest.approx(networks.model().outputs(networks.photo())[0], abs=0.2)
    else:
        with pytest.raises(dn.DnpyError, match="this CPU has no bf16"):
            networks.model(engine="auto", precision="bf16")

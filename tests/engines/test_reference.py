import cv2
import numpy as np
import onnx
import pytest

import darknet_py as dn
from darknet_py.engines import ENGINES
from darknet_py.export import export_onnx
from tests.reference.cases import (
    CASES,
    assert_close,
    assert_outputs,
    assert_rows,
    each_case,
    recording,
)

pytestmark = pytest.mark.filterwarnings("ignore::darknet_py.DnpyWarning")


def load(cfg, engine="numpy"):
    return dn.load(cfg, cfg.with_suffix(".weights"), engine)


def test_all_recordings_are_here():
    assert len(CASES) == 73


@each_case
@pytest.mark.parametrize("engine", ENGINES)
def test_engine_matches_darknet(cfg, engine):
    x, outputs, rows = recording(cfg)
    if (engine, cfg.stem) == ("ncnn", "local"):
        with pytest.raises(dn.DnpyError, match="ncnn cannot run this network's MatMul"):
            load(cfg, engine)
        return
    model = load(cfg, engine)
    batch = np.concatenate([x[..., ::-1], x])
    assert_outputs([output[1] for output in model.forward(batch)], outputs)
    if rows is not None:
        boxes, scores = model.decode(batch)
        assert_rows(boxes[1], scores[1], rows)


@each_case
@pytest.mark.parametrize("dynamic", [False, True])
def test_export_matches_darknet(cfg, dynamic, tmp_path):
    x, outputs, rows = recording(cfg)
    for name in ("raw", "decoded"):
        export_onnx(load(cfg), tmp_path / f"{name}.onnx", raw=name == "raw", dynamic=dynamic)
        onnx.checker.check_model(tmp_path / f"{name}.onnx", full_check=True)
    assert_outputs(dn.load(tmp_path / "raw.onnx").forward(x), outputs)
    if rows is not None:
        assert_rows(*dn.load(tmp_path / "decoded.onnx").decode(x), rows)


@each_case
@pytest.mark.skipif(cv2.__version__ < "5", reason="exports are promised to run in OpenCV 5")
def test_export_runs_in_opencv(cfg, tmp_path):
    x, outputs, rows = recording(cfg)
    export_onnx(load(cfg), tmp_path / "model.onnx")
    net = cv2.dnn.readNetFromONNX(str(tmp_path / "model.onnx"))
    net.setInput(x)
    if rows is None:
        assert_close(net.forward("output0"), outputs[0])
    else:
        assert_rows(*net.forward(["boxes", "scores"]), rows)


@pytest.mark.parametrize("name", ["yolo-two-heads", "region", "gaussian-yolo"])
def test_dynamic_export_runs_at_another_size(name, tmp_path):
    model = load(CASES[0].with_stem(name))
    export_onnx(model, tmp_path / "model.onnx", dynamic=True)
    x = np.random.default_rng(0).random((2, model.card.shape.c, 80, 48), np.float32)
    assert_outputs(dn.load(tmp_path / "model.onnx").decode(x), model.decode(x))

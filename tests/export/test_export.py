import json

import ncnn
import numpy as np
import onnx
import pytest

import darknet_py as dn
from darknet_py import weights
from darknet_py.dataset import Dataset
from darknet_py.detect.images import write_image
from darknet_py.export import export_ncnn, export_onnx
from darknet_py.export.drift import drift
from darknet_py.metrics import MAP_THRESHOLD, mean_average_precision
from tests.engines import networks
from tests.engines.networks import assert_same_detections, photo
from tests.reference.cases import CASES, assert_close, assert_rows, recording

pytestmark = pytest.mark.filterwarnings("ignore::darknet_py.DnpyWarning")


@pytest.fixture
def files(tmp_path):
    """The words that name a model, and a folder of images."""
    model = networks.model()
    model.network.cfg.write(tmp_path / "net.cfg")
    weights.write(tmp_path / "net.weights", model.network, model.tensors)
    for seed in range(4):
        write_image(tmp_path / "images" / f"{seed}.png", photo(seed))
    return tmp_path / "net.cfg", "-w", tmp_path / "net.weights"


@pytest.mark.parametrize("cfg", [c for c in CASES if c.stem != "local"], ids=lambda path: path.stem)
def test_ncnn_files_match_darknet(cfg, tmp_path):
    x, outputs, rows = recording(cfg)
    export_ncnn(dn.load(cfg, cfg.with_suffix(".weights"), "numpy"), tmp_path / "m.param")
    net = ncnn.Net()
    net.opt.num_threads = 1
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    assert net.load_param(str(tmp_path / "m.param")) == net.load_model(str(tmp_path / "m.bin")) == 0
    extractor = net.create_extractor()
    extractor.input("images", ncnn.Mat(x[0]).clone())
    if rows is None:
        assert_close(np.array(extractor.extract("output0")[1]), outputs[0])
    else:
        assert_rows(*(np.array(extractor.extract(name)[1]) for name in ("boxes", "scores")), rows)


@pytest.mark.parametrize("engine", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("dynamic", [False, True])
def test_an_export_streams_on_both_engines(engine, dynamic, tmp_path):
    export_onnx(networks.model(), tmp_path / "m.onnx", dynamic=dynamic)
    size = (42, 30) if dynamic else None
    exported = dn.load(tmp_path / "m.onnx", engine=engine, size=size, threads=2)
    images = [photo(0), photo(1)[..., 0], photo(2)]
    for image, found in zip(images, exported.stream(images), strict=True):
        assert_same_detections(found, networks.model(size=size).detect(image))


def test_what_an_export_cannot_do_is_refused(tmp_path):
    path = tmp_path / "m.onnx"
    export_onnx(networks.model(), path)
    with pytest.raises(dn.DnpyError, match="--dynamic"):
        dn.load(path, size=(64, 64))
    with pytest.raises(dn.DnpyError, match="--raw"):
        dn.load(path).forward(np.zeros((1, 3, 24, 32)))
    with pytest.raises(dn.DnpyError, match="ncnn cannot run an ONNX file"):
        dn.load(path, engine="ncnn")
    export_onnx(networks.model(), path, raw=True, dynamic=True)
    with pytest.raises(dn.DnpyError, match="not a classifier"):
        dn.load(path).classify(photo())
    with pytest.raises(dn.DnpyError, match="past the limit"):
        dn.load(path, size=(99_999, 99_999))


@pytest.mark.parametrize("engine", ["onnxruntime", "openvino"])
def test_a_size_that_a_dynamic_export_cannot_take(engine, tmp_path):
    layers = f"[conv] [maxpool] size=2 stride=2 [upsample] [route] layers=0,2 {networks.HEAD}"
    export_onnx(networks.model(layers), tmp_path / "m.onnx", dynamic=True)
    with pytest.raises(dn.DnpyError, match="cannot be run at 33"):
        dn.load(tmp_path / "m.onnx", engine=engine, size=(33, 33)).detect(photo())


@pytest.mark.parametrize("engine", ["onnxruntime", "openvino"])
def test_damaged_exports_are_refused(engine, tmp_path):
    path = tmp_path / "m.onnx"
    export_onnx(networks.model(), path)
    whole = path.read_bytes()
    for content in (b"", b"<html>", whole[:1000], whole.replace(b"LeakyRelu", b"LeakyFelu")):
        path.write_bytes(content)
        with pytest.raises(dn.DnpyError, match=r"m\.onnx"):
            dn.load(path, engine=engine).detect(photo())


@pytest.mark.parametrize("in_attributes", [False, True])
def test_an_export_cannot_make_us_read_other_files(in_attributes, tmp_path):
    export_onnx(networks.model(), path := tmp_path / "m.onnx")
    proto = onnx.load(path)
    if in_attributes:
        for tensor in reversed(proto.graph.initializer):
            proto.graph.node.insert(
                0, onnx.helper.make_node("Constant", [], [tensor.name], value=tensor)
            )
        proto.graph.ClearField("initializer")
    onnx.save(proto, path, save_as_external_data=True, convert_attribute=True)
    with pytest.raises(dn.DnpyError, match="tensors in other files"):
        dn.load(path)


@pytest.mark.parametrize(
    "words", [("m.v2.param",), ("m.v2", "--format", "ncnn"), ("m.v2.bin", "--format", "ncnn")]
)
def test_ncnn_from_the_command(words, dnpy, files, tmp_path):
    dnpy("export", *files, "-o", tmp_path / "out" / words[0], *words[1:])
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["m.v2.bin", "m.v2.param"]


def test_ncnn_does_not_overwrite_weights_named_bin(dnpy, files, tmp_path):
    renamed = files[2].rename(tmp_path / "net.bin")
    result = dnpy("export", files[0], "-w", renamed, "-o", tmp_path / "net.param", status=1)
    assert "would be overwritten" in result.stderr


@pytest.mark.parametrize("flags", [(), ("--dynamic",)])
def test_int8_from_the_command(flags, dnpy, files, tmp_path):
    out = tmp_path / "m.onnx"
    result = dnpy("export", *files, "--int8", tmp_path / "images", "-o", out, *flags)
    assert "On the 4 calibration images" in result.stdout
    assert "detections remain" in result.stdout
    onnx.checker.check_model(out, full_check=True)
    assert "QuantizeLinear" in {node.op_type for node in onnx.load(out).graph.node}
    x = np.random.default_rng(0).random((1, 3, 24, 32), np.float32)
    for engine in ("onnxruntime", "openvino"):
        assert_close(dn.load(out, engine=engine).decode(x)[1], networks.model().decode(x)[1], 0.1)


def test_int8_writes_nothing_if_an_image_is_bad(dnpy, files, tmp_path):
    (tmp_path / "images/2.png").write_bytes(b"no")
    out = tmp_path / "m.onnx"
    assert (
        "2.png" in dnpy("export", *files, "--int8", tmp_path / "images", "-o", out, status=1).stderr
    )
    assert not out.exists()


def test_drift_pairs_each_detection_once_within_its_class():
    before = dn.Detections([[0, 0, 10, 10]] * 3, [0.9, 0.8, 0.7], [0, 0, 1])
    after = dn.Detections([[0, 0, 10, 8], [0, 0, 10, 10]], [0.8, 0.7], [0, 2])
    assert str(drift([before, dn.Detections()], [after, dn.Detections()])) == (
        "1 of 3 detections remain, and 1 are new. They overlap their originals by 0.800 on "
        "average, and their scores moved by 0.100, at most 0.100."
    )


@pytest.mark.slow
def test_int8_keeps_the_map_of_a_trained_model(shared, tmp_path):
    (cfg,) = (shared / "data/models/mobilenetv2-yolov3-nano-voc").glob("*.cfg")
    model = dn.load(cfg, cfg.with_suffix(".weights"))
    samples = Dataset.read(shared / "data/voc-100/voc.data").samples("valid")
    images = [sample.image for sample in samples]

    def score(model):
        return mean_average_precision(samples, list(model.stream(images, MAP_THRESHOLD)), 20)

    export_onnx(model, tmp_path / "m.onnx", int8=images)
    for engine in ("onnxruntime", "openvino"):
        assert score(dn.load(tmp_path / "m.onnx", engine=engine)) >= score(model) - 0.02


def test_bench_times_what_can_run_the_model(dnpy, files, tmp_path):
    dnpy("export", *files, "-o", tmp_path / "m.onnx")
    result = dnpy("bench", tmp_path / "m.onnx", "--seconds", 0, "--json")
    rows = json.loads(result.stdout)
    assert [row["engine"] for row in rows] == ["onnxruntime", "openvino"]
    assert sum(row["auto"] for row in rows) == 1
    assert "Left out ncnn" in result.stderr
    table = dnpy("bench", files[0], tmp_path / "images/0.png", "--seconds", 0, "--engine", "numpy")
    assert table.stdout.splitlines()[1].startswith("numpy")

import subprocess
import sys

import numpy as np
import pytest

import darknet_py as dn
from darknet_py.detect.resize import to_input
from darknet_py.engines import ENGINES
from darknet_py.export import export_onnx
from darknet_py.model.decoder import Decoder
from tests.engines import networks
from tests.engines.networks import assert_same_detections, photo
from tests.reference.cases import CASES, assert_outputs, recording

pytestmark = pytest.mark.filterwarnings("ignore::darknet_py.DnpyWarning")


def decoded_whole(model, image, floor):
    boxes, scores = model.decode(to_input(image, model.card.shape, "stretch")[None])
    return dn.Detections.from_scores(boxes[0], scores[0], floor, image.shape[1::-1])


@pytest.mark.parametrize("engine", ENGINES)
def test_a_stream_of_colour_and_grey_is_as_one_at_a_time(engine):
    images = [photo(seed, 30 + seed) for seed in range(9)]
    images += [images[0][..., 0], images[1][..., [2, 2, 2]]]
    model, plain = networks.model(engine=engine, threads=3), networks.model()
    for image, found in zip(images, model.stream(images), strict=True):
        assert_same_detections(found, plain.postprocess()(decoded_whole(plain, image, 0.25)))


@pytest.mark.parametrize("engine", ENGINES)
def test_outputs_are_not_overwritten_by_the_next_run(engine):
    model, x = (
        networks.model(engine=engine),
        to_input(photo(), networks.model().card.shape, "stretch"),
    )
    first = model.forward(x[None])
    before, kept = x.copy(), [output.copy() for output in first]
    model.forward(1 - x[None])
    assert_outputs(first, kept)
    assert np.array_equal(x, before)


@pytest.mark.parametrize(
    "cfg", [cfg for cfg in CASES if recording(cfg)[2] is not None], ids=lambda path: path.stem
)
def test_the_threshold_before_decoding_loses_nothing(cfg):
    x, _, rows = recording(cfg)
    model = dn.load(cfg, cfg.with_suffix(".weights"), "numpy")
    for share in (0.1, 0.5, 0.9):
        floor = np.quantile(rows[:, 4:], share) * 1.001
        boxes, scores = Decoder(model.network.heads)(model.forward(x), floor)
        assert_same_detections(
            dn.Detections.from_scores(boxes[0], scores[0], floor, (1, 1)),
            dn.Detections.from_scores(rows[:, :4], rows[:, 4:], floor, (1, 1)),
        )


def test_an_array_that_is_a_view_or_read_only():
    image = photo()[::-1, ::2, ::-1]
    image.flags.writeable = False
    assert_same_detections(networks.model().detect(image), networks.model().detect(image.copy()))


def test_no_candidate_at_all():
    assert len(networks.model().candidates(photo(), 1)) == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_forward_at_another_size(engine):
    x = np.random.default_rng(0).random((2, 3, 17, 41), np.float32)
    outputs = networks.model(engine=engine).forward(x)
    assert outputs[0].shape == (2, 14, 9, 21)
    assert_outputs(outputs, networks.model(size=(41, 17)).forward(x))


def test_the_digest_follows_all_that_changes_results(tmp_path):
    model = networks.model()
    export_onnx(model, tmp_path / "a.onnx")
    others = [
        model.resized((48, 48)),
        networks.model(networks.DENSE.replace("6,8", "7,8")),
        dn.load(model.network.cfg, networks.tensors(model.network, seed=1)),
        dn.load(tmp_path / "a.onnx"),
    ]
    assert len({each.digest for each in (model, *others)}) == 5
    assert model.digest == networks.model(engine="ncnn").digest


@pytest.mark.parametrize("image", [np.zeros((4, 4)), photo()[..., :2], photo()[:0]])
def test_bad_arrays_are_refused(image):
    with pytest.raises(dn.DnpyError, match="expected uint8"):
        networks.model().detect(image)


@pytest.mark.parametrize(("engine", "unused"), [("onnxruntime", "ncnn"), ("ncnn", "onnxruntime")])
def test_running_imports_nothing_slow(engine, unused):
    code = (
        "import sys; from tests.engines import networks;"
        f"networks.model(engine={engine!r}).detect(networks.photo()); print(*sys.modules)"
    )
    root = CASES[0].parents[3]
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=root).split()
    assert engine in loaded
    assert not {unused, "onnx", "openvino", "lxml", "pydicom", "torch", "rich"} & set(loaded)

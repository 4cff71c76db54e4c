import struct

import numpy as np
import pytest

import darknet_py as dn
from darknet_py import weights
from tests.reference.cases import CASES, each_case

TWO_HEADS = CASES[0].with_stem("yolo-two-heads")
NETWORK = dn.Network.read(TWO_HEADS)
BYTES = TWO_HEADS.with_suffix(".weights").read_bytes()
HEADER, BODY = BYTES[:20], BYTES[20:]
OLD_HEADER = struct.pack("<4i", 0, 1, 0, 7)


def read(tmp_path, data, network=NETWORK, **options):
    (tmp_path / "w.weights").write_bytes(data)
    return weights.read(tmp_path / "w.weights", network, **options)


@each_case
def test_floats_are_written_back_unchanged(cfg, tmp_path):
    network, source = dn.Network.read(cfg), cfg.with_suffix(".weights")
    weights.write(tmp_path / "copy", network, weights.read(source, network), seen=2**33)
    header = struct.pack("<3iQ", 0, 2, 5, 2**33)
    assert (tmp_path / "copy").read_bytes() == header + source.read_bytes()[20:]


def test_the_short_header(tmp_path):
    np.testing.assert_equal(read(tmp_path, OLD_HEADER + BODY), weights.from_bytes(BYTES, NETWORK))
    assert weights.read_header(tmp_path / "w.weights") == (0, 1, 0, 7)


@pytest.mark.parametrize(
    ("layer", "header"),
    [
        ("[conv]\nfilters=2\nflipped=1", HEADER),
        ("[conn]\noutput=2", struct.pack("<4i", 0, 1001, 0, 0)),
    ],
)
def test_transposed_matrices(tmp_path, layer, header):
    network = dn.Network.read(dn.Cfg(f"[net]\nwidth=1\nheight=1\nchannels=3\n{layer}"))
    tensors = read(tmp_path, header + np.arange(8, dtype="<f4").tobytes(), network)
    assert tensors["0.weights"].reshape(2, 3).tolist() == [[2, 4, 6], [3, 5, 7]]
    weights.write(tmp_path / "again", network, tensors)
    np.testing.assert_equal(weights.read(tmp_path / "again", network), tensors)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (BYTES[:-6], f"needs {len(BYTES):,}; the last whole layer is 6"),
        (BYTES + bytes(12), "12 are left over"),
        (BYTES[: 20 + 4 * NETWORK.layers[0].params], "(?s)last whole layer is 0.*backbone"),
        (OLD_HEADER + bytes(4) + BODY, "header of 16 bytes, and its length one of 20"),
        (HEADER[:16] + BODY, "header of 20 bytes, and its length one of 16"),
        (b"\n<!DOCTYPE html><html>Not found</html>", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (BYTES[:-4] + struct.pack("<f", np.nan), "7.weights holds NaN"),
        (TWO_HEADS.read_bytes(), "is text"),
        (b"", "only 0 bytes"),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else value,
)
def test_weights_that_do_not_fit_are_diagnosed(tmp_path, data, message):
    with pytest.raises(dn.DnpyError, match=message):
        read(tmp_path, data)


def test_weights_for_another_class_count_are_recognised(tmp_path):
    text = (
        TWO_HEADS.read_text().replace("classes=2", "classes=5").replace("filters=21", "filters=30")
    )
    with pytest.raises(dn.DnpyError, match="would fit with 2 classes, not 5"):
        read(tmp_path, BYTES, dn.Network.read(dn.Cfg(text)))


def test_a_partial_file_is_read_only_when_asked_for(tmp_path):
    tensors = read(tmp_path, BYTES[: 20 + 4 * NETWORK.layers[0].params], partial=True)
    assert list(tensors) == ["0.bias", "0.scale", "0.mean", "0.variance", "0.weights"]
    with pytest.raises(dn.DnpyError, match=r"1\.bias needs the shape"):
        dn.load(TWO_HEADS, tensors)


@pytest.mark.parametrize("name", ["yolov3-tiny-fire", "yolov3-tiny-3c"])
def test_initial_weights_run_and_find_little(name):
    network = dn.Network.read(name)
    tensors = weights.initial(network, seed=1)
    assert (tensors["0.variance"] == 1).all()
    np.testing.assert_equal(weights.initial(network, seed=1)["0.weights"], tensors["0.weights"])
    x = np.random.default_rng(0).random((1, 3, 96, 96), np.float32)
    boxes, scores = dn.load(name, tensors, "numpy").decode(x)
    assert np.isfinite(boxes).all()
    assert 0 < scores.max() < 0.05

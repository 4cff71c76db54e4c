import math

import numpy as np
import pytest

from darknet_py.detect.detections import Detections
from darknet_py.detect.nms import KINDS, Nms
from darknet_py.errors import DnpyError

SIZE = (640, 200)


def candidates(seed, boxes=60, classes=3, threshold=0.5, ties=False):
    rng = np.random.default_rng(seed)
    centred = np.hstack([rng.uniform(0.3, 0.7, (boxes, 2)), rng.uniform(0.1, 0.4, (boxes, 2))])
    scores = rng.random((boxes, classes)).round(1 if ties else 7)
    return Detections.from_scores(np.float32(centred), np.float32(scores), threshold, SIZE)


def factor(nms, a, b):
    """One pair, straight from the definitions, with boxes as Darknet holds them."""
    (ax, ay, aw, ah), (bx, by, bw, bh) = a, b
    xs = (ax - aw / 2, bx - bw / 2), (ax + aw / 2, bx + bw / 2)
    ys = (ay - ah / 2, by - bh / 2), (ay + ah / 2, by + bh / 2)
    shared = max(min(xs[1]) - max(xs[0]), 0) * max(min(ys[1]) - max(ys[0]), 0)
    iou = shared / (aw * ah + bw * bh - shared)
    diagonal = (max(xs[1]) - min(xs[0])) ** 2 + (max(ys[1]) - min(ys[0])) ** 2
    distance = ((ax - bx) ** 2 + (ay - by) ** 2) / diagonal
    return {
        "default": iou <= nms.threshold,
        "greedynms": iou - distance**0.6 <= nms.threshold,
        "diounms": iou - distance**nms.beta <= nms.threshold,
        "soft-linear": 1 - iou if iou >= nms.threshold else 1,
        "soft-gaussian": math.exp(-(iou**2) / nms.sigma),
    }[nms.kind]


def plain_nms(nms, found, floor):
    boxes, left, kept = found.centred().tolist(), dict(enumerate(found.score.tolist())), {}
    while left := {row: score for row, score in left.items() if score > floor}:
        best = max(left, key=left.get)
        kept[best] = left.pop(best)
        for row in left:
            if found.class_id[row] == found.class_id[best]:
                left[row] *= factor(nms, boxes[best], boxes[row])
    return list(kept), list(kept.values())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("few", [0, 1000])
def test_agrees_with_the_definition(monkeypatch, kind, seed, few):
    monkeypatch.setattr("darknet_py.detect.nms._FEW_ROWS", few)
    nms = Nms(kind, threshold=(0.45, 0.1, 0.7)[seed % 3], beta=1.1)
    found = candidates(seed, classes=(1, 3, 9)[seed // 2], ties=seed % 2 and not nms.soft)
    rows, scores = plain_nms(nms, found, 0.2)
    kept = nms(found, 0.2)
    np.testing.assert_array_equal(kept.xyxy, found.xyxy[rows])
    np.testing.assert_array_equal(kept.class_id, found.class_id[rows])
    np.testing.assert_allclose(kept.score, scores, rtol=1e-4)


@pytest.mark.parametrize(
    "limit", ["nms._MAX_EDGES", "nms._MAX_CELLS", "nms._MAX_PASSES", "rows.PAIRS_AT_ONCE"]
)
@pytest.mark.parametrize("threshold", [0, 0.45, 1])
def test_limits_do_not_change_the_result(monkeypatch, limit, threshold):
    found, nms = candidates(0, boxes=200, classes=80, ties=True), Nms("greedynms", threshold)
    expected = nms(found)
    monkeypatch.setattr(f"darknet_py.detect.{limit}", 3)
    np.testing.assert_array_equal(nms(found).xyxy, expected.xyxy)
    np.testing.assert_array_equal(nms(found).class_id, expected.class_id)


@pytest.mark.parametrize(
    ("nms", "second"),
    [
        (Nms("soft-linear", 0.5), 0.8 * (1 - 0.5)),
        (Nms("soft-linear", 0.7), 0.8),
        (Nms("soft-gaussian"), 0.8 * math.exp(-0.25 / 0.5)),
        (Nms("soft-gaussian", sigma=0.1), 0.8 * math.exp(-0.25 / 0.1)),
        (Nms("hard", 0.5), 0.8),
    ],
)
def test_two_boxes_at_an_iou_of_one_half(nms, second):
    found = Detections([[0, 0, 3, 1], [1, 0, 4, 1]], [0.9, 0.8], [0, 0])
    assert nms(found).score == pytest.approx([0.9, second])


def test_a_suppressed_box_suppresses_nothing():
    chain = [[step, 0, step + 4, 1] for step in range(600)]
    kept = Nms()(Detections(chain, np.linspace(0.9, 0.1, 600), [0] * 600))
    assert kept.xyxy.tolist() == chain[::2]


def test_very_many_equal_boxes():
    count = 50_000
    found = Detections(np.tile([0, 0, 9, 9], (count, 1)), [0.5] * count, np.arange(count) % 2)
    assert Nms()(found).class_id.tolist() == [0, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
def test_empty_and_vast_boxes_overlap_nothing(kind):
    found = Detections([[1, 1, 1, 1]] * 2 + [[0, 0, 1e30, 1e30]] * 2, [0.5] * 4, [0] * 4)
    assert Nms(kind)(found).score.tolist() == [0.5] * 4
    assert len(Nms(kind)(Detections())) == 0


@pytest.mark.parametrize("kind", ["soft-linear", "soft-gaussian"])
@pytest.mark.parametrize("threshold", [0, 0.45, 1])
def test_soft_nms_on_many_boxes_is_the_same_either_way(monkeypatch, kind, threshold):
    found, nms = candidates(1, boxes=300, classes=20, ties=True), Nms(kind, threshold)
    with monkeypatch.context() as patch:
        patch.delattr("darknet_py.detect.nms._by_rounds")
        quick = nms(found, 0.005)
    monkeypatch.setattr("darknet_py.detect.nms._MAX_SOFT_EDGES", -1)
    plain = nms(found, 0.005)
    np.testing.assert_array_equal(quick.xyxy, plain.xyxy)
    np.testing.assert_array_equal(quick.score, plain.score)


@pytest.mark.parametrize(
    "bad", [{"kind": "softest"}, {"threshold": 45}, {"sigma": 0}, {"sigma": math.inf}]
)
def test_bad_settings(bad):
    with pytest.raises(DnpyError):
        Nms(**bad)

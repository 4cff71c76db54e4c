import itertools
import math

import numpy as np
import pytest
import torch

from darknet_py import Cfg, Network
from darknet_py.detect.boxes import centre_distance, iou, shape_iou, to_xyxy
from darknet_py.engines.torch import Module
from darknet_py.train.fast_loss import fast_loss
from darknet_py.train.grid import Grid, overlap
from darknet_py.train.loader import Truths
from darknet_py.train.yolo_loss import IOU_SCALE, yolo_loss

SIZE = 48, 32


def make_network(keys):
    words = (
        "[net] width=48 height=32 channels=16 [maxpool] stride=8 "
        f"[yolo] classes=3 num=3 mask=1,2 anchors=5,5,12,9,20,22 {keys}"
    )
    return Network.read(Cfg("\n".join(words.split())))


def scene(head, seed=0, count=30):
    """The head's input, and truths so many that some share a slot."""
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 0.8, (2, 2, 8, 4, 6))
    x[:, :, 5:] -= 1
    x = 1 / (1 + np.exp(-x)) if head.new_coords else x
    boxes = np.hstack([rng.random((count, 2)) * SIZE, rng.uniform(4, 24, (count, 2))])
    truths = Truths(np.sort(rng.integers(2, size=count)), rng.integers(3, size=count), boxes, SIZE)
    return x.reshape(2, 16, 4, 6), truths


def delta(loss, head, x, truths):
    """The negative gradient at the head, as image × anchor × field × row × column."""
    x = torch.tensor(x, dtype=torch.float32, requires_grad=True)
    sum(loss([Grid(head, x, SIZE)], truths).values()).backward()
    return -x.grad.numpy().reshape(2, 2, 8, 4, 6)


def darknet_delta(head, x, truths):
    """Darknet's δ under mse, slot by slot and truth by truth."""
    out, anchors, s = x.reshape(2, 2, 8, 4, 6).copy(), np.array(head.anchor_sizes), head.scale_x_y
    if not head.new_coords:
        out[:, :, [0, 1, 4, 5, 6, 7]] = 1 / (1 + np.exp(-out[:, :, [0, 1, 4, 5, 6, 7]]))
    out[:, :, :2] = out[:, :, :2] * s - (s - 1) / 2
    d = np.zeros_like(out)
    for n, a, j, i in itertools.product(range(2), range(2), range(4), range(6)):
        o = out[n, a, :, j, i]
        wh = (4 * o[2:4] ** 2 if head.new_coords else np.exp(o[2:4])) * anchors[head.mask[a]]
        box = to_xyxy(np.array([(i + o[0]) * 8, (j + o[1]) * 8, *wh]))
        best = iou(box, to_xyxy(truths.boxes[truths.image == n])).max(initial=0)
        ignored = best > head.ignore_thresh and o[5:].max() > 0.25
        target = (best if head.objectness_smooth else o[4]) if ignored else 0
        d[n, a, 4, j, i] = head.obj_normalizer * (target - o[4])
    for n, c, box in zip(truths.image, truths.class_id, truths.boxes, strict=True):
        fits, (i, j) = shape_iou(box[2:], anchors), (box[:2] // 8).astype(int)
        for a, anchor in enumerate(head.mask):
            if anchor == fits.argmax() or fits[anchor] > head.iou_thresh:
                positive(head, out[n, a, :, j, i], d[n, a, :, j, i], c, box, anchors[anchor])
    if head.iou_thresh < 1:
        d[:, :, :4] /= np.maximum((d[:, :, 5:] > 0).sum(2, keepdims=True), 1)
    return d * head.delta_normalizer


def positive(head, o, d, c, box, anchor):
    counts, eps = head.counters_per_class, head.label_smooth_eps
    factor = min(max(counts) / counts[c], head.max_delta) if counts else 1
    sizes = np.sqrt(box[2:] / anchor / 4) if head.new_coords else np.log(box[2:] / anchor)
    weight = factor * head.iou_normalizer * (2 - box[2] * box[3] / math.prod(SIZE))
    d[:4] += weight * (np.array([*(box[:2] / 8 % 1), *sizes]) - o[:4])
    if not head.objectness_smooth:
        d[4] = factor * head.obj_normalizer * (1 - o[4])
    y, q = np.eye(3)[c], o[5 + c]
    if d[5 + c]:
        d[5 + c] = factor * (1 - eps / 2 - q)
    elif head.focal_loss:
        d[5:] = (y - o[5:]) * -0.5 * (1 - q) * (2 * q * math.log(q) + q - 1)
    else:
        d[5:] = y * (1 - eps) + eps / 2 - o[5:]
        d[5 + c] *= factor * head.cls_normalizer if counts else 1


@pytest.mark.parametrize("count", [0, 30])
@pytest.mark.parametrize(
    "keys",
    [
        "",
        "ignore_thresh=.3 scale_x_y=1.2 iou_normalizer=.4 obj_normalizer=2 cls_normalizer=.3",
        "iou_thresh=.2 label_smooth_eps=.1 delta_normalizer=3",
        "new_coords=1 scale_x_y=2 ignore_thresh=.3",
        "counters_per_class=100,40,5 max_delta=4 cls_normalizer=.5",
        "focal_loss=1 label_smooth_eps=.1",
        "objectness_smooth=1 ignore_thresh=.3",
    ],
)
def test_mse_gradient_is_darknets_delta(keys, count):
    (head,) = make_network(keys).heads
    x, truths = scene(head, count=count)
    expected = darknet_delta(head, x, truths)
    np.testing.assert_allclose(delta(yolo_loss, head, x, truths), expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["iou", "giou", "diou"])
def test_iou_gradient_is_the_true_one_scaled(kind):
    (head,) = make_network(f"iou_loss={kind} iou_normalizer=.07").heads
    x, _ = scene(head)
    truth = np.array([19.0, 13, 11, 10])

    def fit(t):
        centre = (np.array([2, 1]) + 1 / (1 + np.exp(-t[:2]))) * 8
        box = np.array([*centre, *np.exp(t[2:]) * (12, 9)])
        return overlap(torch.tensor(box), torch.tensor(truth), kind).item()

    t = x[0, :4, 1, 2]
    slope = [(fit(t + step) - fit(t - step)) / 2e-6 for step in np.eye(4) * 1e-6]
    truths = Truths(np.array([0]), np.array([0]), truth[None], SIZE)
    found = delta(yolo_loss, head, x, truths)[0, 0, :4, 1, 2]
    np.testing.assert_allclose(found, 0.07 * IOU_SCALE * np.array(slope), atol=1e-4)

    (head,) = make_network(f"iou_loss={kind} iou_normalizer=.07 max_delta=.1").heads
    clipped = delta(yolo_loss, head, x, truths)[0, 0, :4, 1, 2]
    np.testing.assert_allclose(clipped, found.clip(-0.1, 0.1), atol=1e-6)


def test_overlaps():
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 50, 4))
    plain = iou(to_xyxy(a), to_xyxy(b))
    diou = plain - centre_distance(to_xyxy(a), to_xyxy(b))
    v = 4 / np.pi**2 * (np.arctan(a[:, 2] / a[:, 3]) - np.arctan(b[:, 2] / b[:, 3])) ** 2
    for kind, expected in {
        "iou": plain,
        "diou": diou,
        "ciou": diou - v * v / (1 - plain + v),
    }.items():
        found = overlap(torch.tensor(a), torch.tensor(b), kind)
        np.testing.assert_allclose(found, expected, atol=1e-5)
    apart = torch.tensor([[1.0, 1, 2, 2], [7, 1, 2, 2]])
    assert overlap(*apart, "giou").item() == pytest.approx(-0.5)


@pytest.mark.parametrize("keys", ["scale_x_y=3", "new_coords=1 scale_x_y=2"])
def test_training_decodes_boxes_as_inference_does(keys):
    network = make_network(keys)
    images = torch.rand(1, 16, 32, 48, generator=torch.Generator().manual_seed(0))
    (x,) = Module({})(images, network.graph())
    expected, _ = Module({})(images, network.graph(decoded=True))
    grid = Grid(network.heads[0], x, SIZE)
    boxes = grid.boxes(grid.rows, np.arange(len(grid.rows)))
    np.testing.assert_allclose(boxes, expected[0].numpy() * (SIZE * 2), atol=1e-4)


@pytest.mark.parametrize(("reach", "cells"), [(1, 1), (2, 4), (3, 6)])
def test_fast_loss_trains_the_cells_that_can_reach_a_truth(reach, cells):
    (head,) = make_network(f"scale_x_y={reach}").heads
    x, _ = scene(head)
    # Far smaller than any anchor of the mask, so only the nearest takes it.
    truths = Truths(np.array([1]), np.array([2]), np.array([[22.4, 14.4, 2, 2]]), SIZE)
    trained = delta(fast_loss, head, x, truths)[:, :, 7] > 0
    assert trained.sum() == trained[1, 0].sum() == cells
    assert trained[1, 0, 1, 2]


@pytest.mark.parametrize(("size", "second_learns"), [((12, 9), False), ((20, 22), True)])
def test_an_anchor_learns_what_the_one_before_misses(size, second_learns):
    (head,) = make_network("").heads
    # With no input, each anchor predicts its own size in the middle of its cell.
    truths = Truths(np.array([0]), np.array([2]), np.array([[20.5, 12.5, *size]]), SIZE)
    first, second = delta(fast_loss, head, np.zeros((2, 16, 4, 6)), truths)[0, :, :, 1, 2]
    assert first[:4].any()
    assert second[:4].any() == second_learns
    assert (second[4] > 0) == second_learns
    assert (first[4] > 0) != second_learns


def test_fast_loss_with_no_truths_only_lowers_objectness():
    (head,) = make_network("").heads
    found = delta(fast_loss, head, *scene(head, count=0))
    assert (found[:, :, 4] < 0).all()
    assert not np.delete(found, 4, axis=2).any()

"""Darknet's `[yolo]` loss (yolo_layer.c).

Darknet writes down the gradient at the head, and no loss. These are the losses with that gradient,
except for the IoU kinds: see `IOU_SCALE`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from darknet_py.arrays import Doubles, Ints
from darknet_py.detect.boxes import shape_iou
from darknet_py.layers.heads import Yolo
from darknet_py.train.grid import Grid, overlap
from darknet_py.train.loader import Truths

IOU_SCALE = 32
"""Darknet's IoU step leaves out factors of the chain rule, and is 6 to 200 times the gradient.

Stock values of `iou_normalizer` are tuned to that. We take the true gradient, times a constant
near the geometric middle of that range.
"""
SURE_OF_A_CLASS = 0.25
MAX_PAIRS = 1 << 22
"""Of truths and slots that are compared at once."""


class Positives(NamedTuple):
    """A row for each pair of a truth and a slot that must find it. Slots may repeat."""

    slot: Ints
    class_id: Ints
    boxes: Doubles
    weight: Doubles
    """From `counters_per_class`."""


def yolo_loss(grids: Sequence[Grid], truths: Truths) -> dict[str, Tensor]:
    """Each term, summed over heads and images."""
    terms = []
    for grid in grids:
        positives = _assign(grid, truths)
        classes, rising = _class_loss(grid, positives)
        share = 1 / rising.clamp(min=1) if grid.head.iou_thresh < 1 else 1
        box = _box_loss(grid, positives, truths) * share
        confidence = _confidence_loss(grid, positives, truths)
        terms.append(torch.stack([box.sum(), classes, confidence]) * grid.head.delta_normalizer)
    return dict(zip(("box", "class", "confidence"), torch.stack(terms).sum(0), strict=True))


def _assign(grid: Grid, truths: Truths) -> Positives:
    head, mask, sizes = grid.head, list(grid.head.masked), truths.boxes[:, None, 2:]
    chosen = shape_iou(sizes, np.array(head.anchor_sizes)).argmax(1)[:, None] == mask
    if head.iou_thresh < 1:
        a, b = (torch.tensor(np.concatenate([0 * x, x], -1)) for x in (grid.anchors, sizes))
        chosen |= overlap(a, b, head.iou_thresh_kind).numpy() > head.iou_thresh
    truth, anchor = chosen.nonzero()
    boxes, class_id = truths.boxes[truth], truths.class_id[truth]
    cell = (boxes[:, :2] // grid.stride).astype(int)
    slot = grid.slots(truths.image[truth], cell, anchor)
    return Positives(slot, class_id, boxes, _class_weights(head)[class_id])


def _class_weights(head: Yolo) -> Doubles:
    if not head.counters_per_class:
        return np.ones(head.classes)
    counts = np.array(head.counters_per_class, float)
    return np.asarray(np.minimum(counts.max() / counts, head.max_delta))


def _box_loss(grid: Grid, positives: Positives, truths: Truths) -> Tensor:
    """For each positive."""
    head, rows = grid.head, grid.rows[grid.tensor(positives.slot), :4]
    weight = grid.tensor(head.iou_normalizer * positives.weight)
    if head.iou_loss == "mse":
        smallness = 2 - (positives.boxes[:, 2:] / truths.size).prod(1)
        return weight * grid.tensor(smallness) * _squared_error(grid, rows, positives)
    # The gradient is taken here, and not by the caller, since max_delta clips it.
    free = rows.detach().requires_grad_()
    fit = overlap(grid.boxes(free, positives.slot), grid.tensor(positives.boxes), head.iou_loss)
    loss = IOU_SCALE * weight * (1 - fit)
    (gradient,) = torch.autograd.grad(loss.sum(), free)
    gradient = gradient.nan_to_num(0, 0, 0).clamp(-head.max_delta, head.max_delta)
    return loss.detach() + ((rows - rows.detach()) * gradient).sum(1)


def _squared_error(grid: Grid, rows: Tensor, positives: Positives) -> Tensor:
    reach = grid.head.scale_x_y
    offsets = (positives.boxes[:, :2] / grid.stride % 1 + (reach - 1) / 2) / reach
    ratios = positives.boxes[:, 2:] / grid.anchors[positives.slot % len(grid.anchors)]
    sizes = np.sqrt(ratios / 4) if grid.head.new_coords else np.log(ratios)
    place = reach * grid.error(rows[:, :2], grid.tensor(offsets))
    return (place + (rows[:, 2:] - grid.tensor(sizes)).square() / 2).sum(1)


def _class_loss(grid: Grid, positives: Positives) -> tuple[Tensor, Tensor]:
    """The total, and for each positive the number of classes that its slot is told to raise."""
    head = grid.head
    slots, first, row = np.unique(positives.slot, return_index=True, return_inverse=True)
    values = grid.rows[grid.tensor(slots), 5:]
    chances = grid.chance(values.detach())
    own = grid.tensor(np.arange(len(slots))), grid.tensor(positives.class_id[first])
    smoothing = head.label_smooth_eps / 2

    # The first truth in a slot sets every class.
    targets = torch.full_like(chances, 0 if head.focal_loss else smoothing)
    targets[own] = 1 if head.focal_loss else 1 - smoothing
    weights = torch.ones_like(chances)
    if head.focal_loss:
        q = chances[own][:, None] + 1e-15
        weights *= -0.5 * (1 - q) * (2 * q * q.log() + q - 1)
    elif head.counters_per_class:
        weights[own] = grid.tensor(positives.weight[first] * head.cls_normalizer)
    # A later one sets only its own.
    later = np.delete(np.arange(len(row)), first)
    own = grid.tensor(row[later]), grid.tensor(positives.class_id[later])
    targets[own], weights[own] = 1 - smoothing, grid.tensor(positives.weight[later])

    rising = (targets > chances).sum(1)
    return (weights * grid.error(values, targets)).sum(), rising[grid.tensor(row)]


def _confidence_loss(grid: Grid, positives: Positives, truths: Truths) -> Tensor:
    head, fit = grid.head, _best_fit(grid, truths)
    ignored = fit > head.ignore_thresh
    if head.objectness_smooth:
        # Darknet raises a positive only if its gradient is still exactly 0, which it never is.
        targets, weights = fit * ignored, torch.ones_like(fit)
    else:
        targets, weights = torch.zeros_like(fit), (~ignored).float()
        slots = grid.tensor(positives.slot)
        targets[slots], weights[slots] = 1, grid.tensor(positives.weight)
    return head.obj_normalizer * (weights * grid.error(grid.rows[:, 4], targets)).sum()


def _best_fit(grid: Grid, truths: Truths) -> Tensor:
    """For each slot, its box's best IoU with a truth; 0 unless it is sure of some class."""
    rows = grid.rows.detach().reshape(grid.images, -1, grid.rows.shape[1])
    slots = rows.shape[1]
    boxes, best = grid.boxes(rows, np.arange(slots)), torch.zeros_like(rows[..., 0])
    at_once = max(MAX_PAIRS // slots, 1)
    for start in range(0, len(truths.image), at_once):
        image, wanted = (grid.tensor(x[start:][:at_once]) for x in (truths.image, truths.boxes))
        fit = overlap(boxes[image], wanted[:, None])
        best.scatter_reduce_(0, image[:, None].expand_as(fit), fit, "amax")
    return (best * (grid.chance(rows[..., 5:].amax(-1)) > SURE_OF_A_CLASS)).flatten()

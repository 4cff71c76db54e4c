"""The fast preset's loss. It gives each truth several slots, and scores a box by its chance to hit.

A cell's anchors are guesses in turn: each learns only the truths that those before it miss. People
draw the same lesion tightly or loosely, and alike guesses would all miss together.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from darknet_py.arrays import Bools, Doubles, Ints
from darknet_py.train.grid import Grid, overlap
from darknet_py.train.loader import Truths

ANCHOR_RATIO = 3
"""A truth trains the anchor that fits it best, and all whose sides are within this factor."""
SCORING_RADIUS = 1
SCORING_SHARE = 0.35
"""Cells learn to score a truth whose centre is within so many cells, or this share of its side."""
BOX_RADIUS = 1.45
"""Cells this near learn its box, so that what they do score falls to NMS and is no false alarm."""
BOX_WEIGHT = 4
HIT = 0.5
SHARPNESS = 8
"""A score's target rises this steeply with the box's IoU, through a half at `HIT`."""

_NEIGHBOURS = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])


def fast_loss(grids: Sequence[Grid], truths: Truths) -> dict[str, Tensor]:
    """Each term, summed over heads and images."""
    terms = [
        _head_loss(grid, truths, suited)
        for grid, suited in zip(grids, _suited_anchors(grids, truths), strict=True)
    ]
    return dict(zip(("box", "class", "confidence"), torch.stack(terms).sum(0), strict=True))


def _suited_anchors(grids: Sequence[Grid], truths: Truths) -> Iterator[Bools]:
    """For each head, truths × anchors."""
    misfits = [abs(np.log(truths.boxes[:, None, 2:] / grid.anchors)).max(2) for grid in grids]
    most = np.maximum(np.hstack(misfits).min(1, keepdims=True), np.log(ANCHOR_RATIO))
    return (misfit <= most for misfit in misfits)


def _assign(grid: Grid, truths: Truths, suited: Bools) -> tuple[Ints, Ints, Doubles]:
    """Distinct slots, the nearest truth of each, and the distance to it in cells."""
    centres = truths.boxes[:, None, :2] / grid.stride
    cells = centres.astype(int) + _NEIGHBOURS
    distance = np.linalg.norm(cells + 0.5 - centres, axis=2)
    # scale_x_y bounds how far a cell can put a box's centre from its own.
    near = (distance < min(BOX_RADIUS, grid.head.scale_x_y / 2)) | ~_NEIGHBOURS.any(1)
    near &= ((cells >= 0) & (cells < (grid.width, grid.height))).all(2)
    truth, neighbour, anchor = (near[:, :, None] & suited[:, None]).nonzero()
    slots = grid.slots(truths.image[truth], cells[truth, neighbour], anchor)
    distance = distance[truth, neighbour]
    order = distance.argsort(kind="stable")
    kept = order[np.unique(slots[order], return_index=True)[1]]
    return slots[kept], truth[kept], distance[kept]


def _still_missed(grid: Grid, slots: Ints, truth: Ints, hit: Tensor) -> Tensor:
    """For sorted slots: 0 where an earlier anchor of the cell hits the same truth, else 1."""
    cells, missed = slots // len(grid.anchors), torch.ones_like(hit, dtype=torch.float32)
    for back in range(1, len(grid.anchors)):
        same = (cells[back:] == cells[:-back]) & (truth[back:] == truth[:-back])
        missed[back:] *= 1 - grid.tensor(same) * hit[:-back]
    return missed


def _head_loss(grid: Grid, truths: Truths, suited: Bools) -> Tensor:
    slots, truth, distance = _assign(grid, truths, suited)
    side = (truths.boxes[truth, 2:] / grid.stride).min(1)
    scoring = grid.tensor(distance < np.maximum(SCORING_RADIUS, SCORING_SHARE * side))
    index = grid.tensor(slots)
    rows = grid.rows[index]
    boxes, wanted = grid.boxes(rows, slots), grid.tensor(truths.boxes[truth])
    iou = overlap(boxes.detach(), wanted)
    needed = _still_missed(grid, slots, truth, iou > HIT)
    box = BOX_WEIGHT * ((1 - overlap(boxes, wanted, "diou")) * needed * (1 + scoring) / 2).sum()
    one_hot = F.one_hot(grid.tensor(truths.class_id[truth]), grid.head.classes).float()
    objectness = grid.rows[:, 4]
    targets = torch.zeros_like(objectness)
    targets[index] = (SHARPNESS * (iou - HIT)).sigmoid() * scoring * needed
    classes, confidence = grid.error(rows[:, 5:], one_hot), grid.error(objectness, targets)
    return torch.stack([box, classes.sum(), confidence.sum()])

"""COCO's AP, as pycocotools computes it for boxes of all sizes. Ignored boxes are its crowds."""

from typing import NamedTuple

import numpy as np

from darknet_py.arrays import Bools, Doubles, Ints
from darknet_py.detect.boxes import area, intersection
from darknet_py.detect.rows import run_starts
from darknet_py.metrics.curves import average_precision, ratio, recall_levels
from darknet_py.metrics.flat import Found, Truths, cell, equal_keys
from darknet_py.metrics.matching import overlaps

IOUS = np.linspace(0.5, 0.95, 10)
LEVELS = recall_levels(101)
MAX_DETECTIONS = 100
"""For each class of each image."""


class Coco(NamedTuple):
    """Each is classes × the ten IoU thresholds, and 0 for a class with no truths."""

    ap: Doubles
    recall: Doubles


def coco(truths: Truths, found: Found) -> Coco:
    found = found[_place(cell(found, truths.classes)) < MAX_DETECTIONS]
    hit = _hits(truths, found)
    crowd_rows, cover = _crowd_cover(truths, found)
    dropped = (cover >= IOUS[:, None]) & ~hit[:, crowd_rows]
    counts = truths.counts
    ap, hits = np.zeros((2, truths.classes, len(IOUS)))
    for class_id, rows in enumerate(found.class_rows(truths.classes)):
        crowded = slice(*crowd_rows.searchsorted([rows.start, rows.stop]))
        for level in range(len(IOUS) if counts[class_id] else 0):
            places = np.flatnonzero(hit[level, rows])
            skipped = crowd_rows[crowded][dropped[level, crowded]] - rows.start
            ranks = places + 1 - skipped.searchsorted(places)
            so_far = np.arange(1, len(ranks) + 1)
            ap[class_id, level] = average_precision(so_far, ranks, counts[class_id], LEVELS)
            hits[class_id, level] = len(ranks)
    return Coco(ap, ratio(hits, counts[:, None]))


def _place(keys: Ints) -> Ints:
    """How many earlier rows have the same key."""
    rows = np.arange(len(keys))
    order = np.sort(keys * len(keys) + rows) % max(len(keys), 1)
    starts = run_starts(keys[order])
    place = np.empty_like(rows)
    place[order] = rows - starts.repeat(np.diff(starts, append=len(keys)))
    return place


def _hits(truths: Truths, found: Found) -> Bools:
    """Thresholds × detections. Best first, each takes the free truth that it overlaps most.

    Images and classes do not compete, so the n-th claimants of all of them take their turn at once.
    """
    keys = cell(found, truths.classes)
    truth_keys = np.where(truths.ignored, -1, cell(truths, truths.classes))
    row, truth, iou = overlaps(found.xyxy, truths.xyxy, keys, truth_keys, np.nextafter(0.5, 0))
    claimants, claimant = np.unique(row, return_inverse=True)
    turn = _place(keys[claimants])[claimant]
    order = np.lexsort((-truth, -iou, row, turn))

    hit = np.zeros((len(IOUS), len(found)), bool)
    taken = np.zeros((len(IOUS), len(truths.image)), bool)
    for pairs in np.split(order, run_starts(turn[order])[1:]):
        level, free = np.nonzero((iou[pairs] >= IOUS[:, None]) & ~taken[:, truth[pairs]])
        first = run_starts(level * len(found) + row[pairs[free]])
        level, chosen = level[first], pairs[free[first]]
        hit[level, row[chosen]] = taken[level, truth[chosen]] = True
    return hit


def _crowd_cover(truths: Truths, found: Found) -> tuple[Ints, Doubles]:
    """The detections that lie at least half inside an ignored box of their class, and how far."""
    cover = np.zeros(len(found))
    crowds, keys = truths.xyxy[truths.ignored], cell(truths, truths.classes)[truths.ignored]
    for rows, partners in equal_keys(cell(found, truths.classes), keys):
        boxes = found.xyxy[rows]
        share = intersection(boxes, crowds[partners]) / np.maximum(area(boxes), 1e-300)
        np.maximum.at(cover, rows, share)
    rows = np.flatnonzero(cover >= IOUS[0])
    return rows, cover[rows]

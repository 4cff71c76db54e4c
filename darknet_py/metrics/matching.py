"""Which detections are hits, as `darknet detector map` decides it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from darknet_py.arrays import Bools, Doubles, Floats, Ints
from darknet_py.detect.boxes import iou
from darknet_py.detect.rows import run_starts
from darknet_py.metrics.flat import Found, Truths, cell, equal_keys


@dataclass(frozen=True)
class Matches:
    truths: Truths
    found: Found
    """Without the detections of ignored boxes. The arrays below have a row for each."""
    truth: Ints
    """The row of the truth that it is tied to, or -1."""
    iou: Doubles
    hit: Bools
    """Whether it is the best-scoring of those tied to its truth. Any other is a false box."""

    @cached_property
    def class_rows(self) -> list[slice]:
        return self.found.class_rows(self.truths.classes)

    @cached_property
    def truth_score(self) -> Floats:
        """For each truth, the score of its hit, or 0."""
        score = np.zeros(len(self.truths.image), np.float32)
        score[self.truth[self.hit]] = self.found.score[self.hit]
        return score

    def missed(self, threshold: float) -> Bools:
        """Which truths have no hit that scores above the threshold."""
        return (self.truth_score <= threshold) & ~self.truths.ignored

    def false(self, threshold: float) -> Bools:
        """Which detections score above the threshold and are no hit."""
        return (self.found.score > threshold) & ~self.hit


def match(truths: Truths, found: Found, min_iou: float) -> Matches:
    """Tie each detection to the truth of its class that it overlaps most, taken or not."""
    keys = cell(found, truths.classes), cell(truths, truths.classes)
    row, partner, overlap = overlaps(found.xyxy, truths.xyxy, *keys, min_iou)
    best = np.lexsort((-overlap, truths.ignored[partner], row))
    best = best[run_starts(row[best])]
    row, partner, overlap = row[best], partner[best], overlap[best]

    truth, ious, hit = np.full(len(found), -1), np.zeros(len(found)), np.zeros(len(found), bool)
    truth[row], ious[row] = partner, overlap
    hit[row[np.unique(partner, return_index=True)[1]]] = True
    counted = np.ones(len(found), bool)
    counted[row[truths.ignored[partner]]] = False
    return Matches(truths, found[counted], truth[counted], ious[counted], hit[counted])


def overlaps(
    a: Doubles, b: Doubles, a_keys: Ints, b_keys: Ints, min_iou: float
) -> tuple[Ints, Ints, Doubles]:
    """Row in `a`, row in `b` and IoU of the pairs with equal keys and an IoU above `min_iou`."""
    parts = []
    for rows, partners in equal_keys(a_keys, b_keys):
        overlap = iou(a.take(rows, axis=0), b.take(partners, axis=0))
        close = np.flatnonzero(overlap > min_iou)
        parts.append((rows[close], partners[close], overlap[close]))
    rows, partners, overlap = map(np.concatenate, zip(*parts, strict=True))
    return rows, partners, overlap

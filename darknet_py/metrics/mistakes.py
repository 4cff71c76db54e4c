"""What went wrong at one score threshold: which classes are confused, and the worst cases."""

from collections import Counter

import numpy as np

from darknet_py.arrays import Ints
from darknet_py.detect.boxes import area
from darknet_py.detect.rows import ranking
from darknet_py.metrics.matching import Matches, overlaps

BACKGROUND = -1


def confusion(matches: Matches, threshold: float, min_iou: float) -> Counter[tuple[int, int]]:
    """Counts by (labelled class, found class). Each truth and each detection is in one cell.

    The diagonal holds the hits. A false box on a missed truth of another class is a confusion.
    """
    truths, found = matches.truths, matches.found
    missed = np.flatnonzero(matches.missed(threshold))
    false = np.flatnonzero(matches.false(threshold))
    rows, partners, iou = overlaps(
        found.xyxy[false], truths.xyxy[missed], found.image[false], truths.image[missed], min_iou
    )
    labelled_as = np.full(len(false), BACKGROUND)
    explained = np.zeros(len(missed), bool)
    for pair in np.lexsort((-iou, -found.score[false[rows]])):
        row, partner = rows[pair], partners[pair]
        class_id = truths.class_id[missed[partner]]
        free = labelled_as[row] == BACKGROUND and not explained[partner]
        if free and class_id != found.class_id[false[row]]:
            labelled_as[row], explained[partner] = class_id, True

    hits = found.class_id[matches.hit & (found.score > threshold)].tolist()
    counts = Counter(zip(hits, hits, strict=True))
    counts.update(zip(labelled_as.tolist(), found.class_id[false].tolist(), strict=True))
    counts.update((lost, BACKGROUND) for lost in truths.class_id[missed[~explained]].tolist())
    return counts


def worst_misses(matches: Matches, threshold: float, count: int) -> Ints:
    """Rows of truths, one to an image: those with the lowest score, and of those the largest."""
    rows = np.flatnonzero(matches.missed(threshold))
    rows = rows[np.lexsort((-area(matches.truths.xyxy[rows]), matches.truth_score[rows]))]
    return _one_per_image(rows, matches.truths.image)[:count]


def worst_false_boxes(matches: Matches, threshold: float, count: int) -> Ints:
    """Rows of detections, one to an image: those with the highest score."""
    rows = np.flatnonzero(matches.false(threshold))
    return _one_per_image(rows[ranking(matches.found.score[rows])], matches.found.image)[:count]


def _one_per_image(rows: Ints, image: Ints) -> Ints:
    return rows[np.sort(np.unique(image[rows], return_index=True)[1])]

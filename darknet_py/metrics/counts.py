"""The figures at one score threshold: counted by box, and counted by image."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from darknet_py.arrays import Bools, Doubles, Ints
from darknet_py.metrics.curves import geometric_mean, ratio
from darknet_py.metrics.flat import cell
from darknet_py.metrics.matching import Matches


class BoxCounts(NamedTuple):
    tp: int
    fp: int
    fn: int
    iou_sum: float

    def figures(self) -> dict[str, float]:
        tp, fp, fn, iou_sum = self
        return {
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "precision": float(ratio(tp, tp + fp)),
            "recall": float(ratio(tp, tp + fn)),
            "f1": float(ratio(2 * tp, 2 * tp + fp + fn)),
            # Darknet counts each false box as an IoU of 0.
            "mean_iou": float(ratio(iou_sum, tp + fp)),
            "mean_iou_of_hits": float(ratio(iou_sum, tp)),
        }


class ImageCounts(NamedTuple):
    """Whether a class is on an image, against whether it is found there, in whatever place."""

    tp: int
    fp: int
    fn: int
    tn: int

    def figures(self) -> dict[str, float | None]:
        tp, fp, fn, tn = self
        return self._asdict() | {
            "sensitivity": float(ratio(tp, tp + fn)),
            "specificity": tn / (tn + fp) if tn + fp else None,
            "accuracy": float(ratio(tp + tn, sum(self))),
        }


def box_counts(matches: Matches, threshold: float) -> list[BoxCounts]:
    """For each class."""
    truths, class_id = matches.truths, matches.found.class_id
    hit = matches.hit & (matches.found.score > threshold)
    tp = np.bincount(class_id[hit], minlength=truths.classes)
    fp = np.bincount(class_id[matches.false(threshold)], minlength=truths.classes)
    iou_sum = np.bincount(class_id[hit], matches.iou[hit], truths.classes)
    columns = (tp, fp, truths.counts - tp, iou_sum)
    return list(map(BoxCounts, *(column.tolist() for column in columns)))


def image_counts(matches: Matches, threshold: float) -> list[ImageCounts]:
    """For each class. An image that has only ignored boxes of a class is left out of it."""
    truths, classes = matches.truths, matches.truths.classes
    cells = cell(truths, classes)
    positive, labelled = np.unique(cells[~truths.ignored]), np.unique(cells)
    flagged = np.unique(cell(matches.found, classes)[matches.found.score > threshold])

    def per_class(cells: Ints) -> Ints:
        return np.bincount(cells % classes, minlength=classes)

    tp = per_class(flagged[np.isin(flagged, positive)])
    fp = per_class(flagged[~np.isin(flagged, labelled)])
    columns = (tp, fp, per_class(positive) - tp, truths.images - per_class(labelled) - fp)
    return list(map(ImageCounts, *(column.tolist() for column in columns)))


def lesion_free(matches: Matches, threshold: float, lesions: Sequence[int]) -> dict[str, int]:
    """How many images have no label of these classes, and how many of them get such a box."""
    truths, found = matches.truths, matches.found
    free = np.ones(truths.images, bool)
    free[truths.image[np.isin(truths.class_id, lesions)]] = False
    flagged = np.zeros_like(free)
    flagged[found.image[(found.score > threshold) & np.isin(found.class_id, lesions)]] = True
    return {"images": int(free.sum()), "with_false_box": int((free & flagged).sum())}


def miss_rate_by_image(image: Ints, missed: Bools, floor: float) -> float:
    """MIP-MY's Equation 20, given each truth's image: the geometric mean of the images' rates."""
    if not len(image):
        return 1.0
    index = np.unique(image, return_inverse=True)[1]
    rates: Doubles = np.bincount(index, missed) / np.bincount(index)
    return geometric_mean(rates, floor)

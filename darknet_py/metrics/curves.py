"""What is read off a ranking of hits and false boxes: AP, break-even, best F1 and miss rates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darknet_py.arrays import Bools, Doubles, Floats, Ints

CALTECH_POINTS = np.logspace(-2, 0, 9)
"""False boxes per image at which Dollár et al. sample the miss rate."""
CALTECH_FLOOR = 1e-10


def ratio(part: ArrayLike, whole: ArrayLike) -> Doubles:
    """Of counts: 0 where there is nothing to count."""
    return np.asarray(np.divide(part, np.maximum(whole, 1)))


def geometric_mean(rates: Doubles, floor: float) -> float:
    return float(np.exp(np.log(np.maximum(rates, floor)).mean()))


def recall_levels(points: int) -> Doubles | None:
    """Multiples of one step, as in pycocotools, and in Darknet as compiled (its source divides).

    The last bit matters: 3 × 0.1 is just above 3/10, so that recall falls short of its level.
    """
    return np.linspace(0, 1, points) if points else None


def average_precision(
    hits: NDArray[Any], ranks: NDArray[Any], truths: ArrayLike, levels: Doubles | None
) -> Doubles:
    """AP along the last axis, which has for each hit the count of hits and of detections so far.

    It is the area under the precision envelope or, given recall `levels`, its mean there.
    """
    envelope = np.maximum.accumulate(ratio(hits, ranks)[..., ::-1], axis=-1)[..., ::-1]
    reached = ratio(hits, np.expand_dims(truths, -1))
    if levels is not None:
        reached = levels.searchsorted(reached, "right") / len(levels)
    return np.asarray(np.vecdot(np.diff(reached, prepend=0), envelope)).clip(max=1)


@dataclass(frozen=True)
class Curve:
    """Detections by falling score: of one class, or of all together."""

    score: Floats
    hit: Bools
    truths: int
    images: int

    def average_precision(self, points: int = 0) -> float:
        ranks = np.flatnonzero(self.hit) + 1
        hits = np.arange(1, len(ranks) + 1)
        return float(average_precision(hits, ranks, self.truths, recall_levels(points)))

    @cached_property
    def _stops(self) -> tuple[Ints, Ints]:
        """Detections and hits kept by each threshold that differs: none can part equal scores."""
        last = np.flatnonzero(np.diff(self.score, append=-1))
        return last + 1, self.hit.cumsum()[last]

    def precision_recall(self) -> tuple[Doubles, Doubles]:
        """Recall, and the best precision at that recall or more: the corners of the envelope."""
        ranks = np.flatnonzero(self.hit) + 1
        hits = np.arange(1, len(ranks) + 1)
        envelope = np.maximum.accumulate((hits / ranks)[::-1])[::-1]
        corners = np.flatnonzero(np.diff(envelope, append=-1))
        return ratio(hits[corners], self.truths), envelope[corners]

    def break_even(self) -> float:
        """Precision equals recall when as many detections are kept as there are truths."""
        return float(ratio(np.count_nonzero(self.hit[: self.truths]), self.truths))

    def best_f1(self) -> tuple[float, float]:
        """The highest F1, and a short threshold that gives it. Both are 0 if nothing is hit."""
        kept, hits = self._stops
        if not hits.any():
            return 0.0, 0.0
        f1 = 2 * hits / (kept + self.truths)
        count = kept[f1.argmax()]
        lowest_kept = self.score[count - 1]
        highest_left = self.score[count] if count < len(self.score) else lowest_kept * 0.99
        middle = (float(lowest_kept) + float(highest_left)) / 2
        shorts = (round(middle, digits) for digits in range(1, 9))
        fitting = (short for short in shorts if highest_left <= short < lowest_kept)
        return float(f1.max()), next(fitting, float(highest_left))

    def miss_rates(self) -> tuple[Doubles, Doubles]:
        """False boxes per image, and the miss rate from there on, wherever that rate falls."""
        kept, hits = (np.concatenate([[0], counts]) for counts in self._stops)
        falls = np.flatnonzero(np.diff(hits, prepend=-1))
        return (kept - hits)[falls] / self.images, 1 - ratio(hits[falls], self.truths)

    def log_average_miss_rate(self) -> float:
        """The Caltech form: the geometric mean at nine rates of false boxes, from 0.01 to 1."""
        false_rate, miss_rate = self.miss_rates()
        reached = false_rate.searchsorted(CALTECH_POINTS * (1 + 1e-12), "right") - 1
        return geometric_mean(miss_rate[reached], CALTECH_FLOOR)

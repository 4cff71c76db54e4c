"""Intervals for AP, by drawing patients or images with replacement."""

from collections.abc import Sequence

import numpy as np

from darknet_py.arrays import Doubles, Ints
from darknet_py.dataset import Sample
from darknet_py.metrics.curves import average_precision, recall_levels
from darknet_py.metrics.matching import Matches
from darknet_py.metrics.protocol import Protocol

Interval = tuple[float, float]

_CELLS_AT_ONCE = 1 << 18


def independent_units(samples: Sequence[Sample]) -> Ints:
    """A number for each image that is shared by a patient's images, which are much alike."""
    numbers: dict[object, int] = {}
    keys = (sample.info.patient or sample.image for sample in samples)
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)


def resampled_aps(matches: Matches, unit: Ints, protocol: Protocol) -> Doubles:
    """Resamples × classes; NaN where a resample has no truth of the class.

    A resample changes only how often each image counts, so nothing is matched or sorted again.
    """
    truths, units = matches.truths, int(unit.max()) + 1
    rng = np.random.default_rng(protocol.seed)
    weights = np.empty((protocol.resamples, units), np.uint8)
    for row in weights:
        row[:] = np.bincount(rng.integers(units, size=units), minlength=units)

    aps = np.full((protocol.resamples, truths.classes), np.nan)
    levels = recall_levels(protocol.points)
    for class_id in np.flatnonzero(truths.counts):
        rows = matches.class_rows[class_id]
        places = np.flatnonzero(matches.hit[rows])
        # False boxes after the last hit do not change AP.
        ranked = unit[matches.found.image[rows][: places.max(initial=-1) + 1]]
        labelled = unit[truths.image[(truths.class_id == class_id) & ~truths.ignored]]
        step = max(1, _CELLS_AT_ONCE // (len(ranked) + len(labelled)))
        for start in range(0, protocol.resamples, step):
            some = weights[start : start + step]
            drawn = some.take(ranked, axis=1)
            ranks = drawn.cumsum(axis=1, dtype=np.int32).take(places, axis=1)
            hits = drawn.take(places, axis=1).cumsum(axis=1, dtype=np.int32)
            count = some.take(labelled, axis=1).sum(axis=1, dtype=np.int32)
            ap = average_precision(hits, ranks, count, levels)
            aps[start : start + step, class_id] = np.where(count, ap, np.nan)
    return aps


def interval(aps: Doubles) -> Interval:
    """The middle 95% of the mean over these columns of `resampled_aps`.

    A class that a resample happens to lack is left out of its mean, as a 0 would drag it down.
    One that the dataset itself lacks scores 0 throughout, as it does in mAP.
    """
    defined = ~np.isnan(aps)
    usable = defined.any(axis=1)
    if not usable.any():
        return 0.0, 0.0
    means = np.nanmean(aps[usable], axis=1) * defined.any(axis=0).mean()
    low, high = np.percentile(means, [2.5, 97.5]).tolist()
    return low, high

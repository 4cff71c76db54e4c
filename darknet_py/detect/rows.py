"""Ordering and pairing the rows of long arrays, for NMS and for scoring."""

from collections.abc import Iterator

import numpy as np

from darknet_py.arrays import Floats, Ints

PAIRS_AT_ONCE = 1 << 16
"""Few enough that a batch's arrays stay in the cache."""


def ranking(score: Floats) -> Ints:
    """Row numbers by falling score; ties keep their order. Scores are not negative."""
    # Such floats order as their bits do, and a plain sort is far faster than a stable argsort.
    keys = -np.abs(score).view(np.int32).astype(np.int64) << 32 | np.arange(len(score))
    return np.sort(keys) & 0xFFFFFFFF


def pair_batches(first: Ints, counts: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Each row i paired with the `counts[i]` numbers from `first[i]` on, in one batch or more."""
    ends = np.concatenate([[0], counts.cumsum()])
    cuts = ends.searchsorted(np.arange(PAIRS_AT_ONCE, ends[-1], PAIRS_AT_ONCE)).tolist()
    for start, stop in zip([0, *cuts], [*cuts, len(counts)], strict=True):
        count = counts[start:stop]
        shift = (first[start:stop] - ends[start:stop]).repeat(count)
        yield np.arange(start, stop).repeat(count), np.arange(ends[start], ends[stop]) + shift


def run_starts(keys: Ints) -> Ints:
    """Where each run of equal keys begins. Keys are not negative."""
    return np.flatnonzero(np.diff(keys, prepend=-1))

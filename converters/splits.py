"""Dealing patients into splits or folds, so that each gets its share of every class."""

import random
from collections.abc import Sequence

import numpy as np

from darknet_py.arrays import Doubles, Ints

_PATIENCE = 400
_MAX_SWAPS = 40_000


def deal(counts: Doubles, shares: Sequence[float], seed: int) -> list[int]:
    """The part of each patient. `counts` has a row per patient: images, then boxes per class.

    The shares fix how many patients each part gets. From a seeded shuffle, patients are then
    swapped until the counts are about as near to the shares as whole patients allow.
    """
    rng = random.Random(seed)
    sizes = quotas(len(counts), shares)
    parts = [part for part, size in enumerate(sizes) for _ in range(size)]
    rng.shuffle(parts)
    balance = _Balance(counts[:, counts.any(axis=0)], np.array(parts), np.array(sizes))
    misses = 0
    for _ in range(_MAX_SWAPS):
        if not balance.cost.any() or misses > _PATIENCE:
            break
        feature = rng.choice(np.flatnonzero(balance.cost).tolist())
        holders = balance.holders[feature]
        improved = balance.try_swap(holders[rng.randrange(len(holders))], rng.randrange(len(parts)))
        misses = 0 if improved else misses + 1
    return [int(part) for part in balance.parts]


def quotas(patients: int, shares: Sequence[float]) -> list[int]:
    """Patients per part. Each part with a share gets one while they last, the first part first."""
    exact = [patients * share / sum(shares) for share in shares]
    wanted = [part for part, share in enumerate(shares) if share]
    sizes = [int(part in wanted[:patients]) for part in range(len(shares))]
    for _ in range(patients - sum(sizes)):
        sizes[max(wanted, key=lambda part: exact[part] - sizes[part])] += 1
    return sizes


class _Balance:
    def __init__(self, counts: Doubles, parts: Ints, sizes: Ints) -> None:
        self.parts = parts
        self.holders = [np.flatnonzero(column) for column in counts.T]
        self._shares = counts / counts.sum(axis=0)
        self._totals = np.stack([self._shares[parts == p].sum(axis=0) for p in range(len(sizes))])
        self._target = (sizes / sizes.sum())[:, None]
        holders = np.array([len(column) for column in self.holders])
        # Within this slack any deal will do, which leaves the seed a choice.
        self._slack = np.maximum(self._target / 20, 0.3 / holders)
        self._everywhere = (self._target > 0) & (holders >= np.count_nonzero(sizes))
        self._everywhere[0] = sizes[0] > 0  # What is never trained on cannot be found.
        self.cost = self._cost(self._totals)

    def try_swap(self, a: int, b: int) -> bool:
        ours, theirs = self.parts[a], self.parts[b]
        if ours == theirs:
            return False
        totals = self._totals.copy()
        totals[ours] += self._shares[b] - self._shares[a]
        totals[theirs] += self._shares[a] - self._shares[b]
        cost = self._cost(totals)
        if cost.sum() > self.cost.sum() - 1e-12:
            return False
        self.parts[a], self.parts[b], self._totals, self.cost = theirs, ours, totals, cost
        return True

    def _cost(self, totals: Doubles) -> Doubles:
        """Per feature: how far the parts are from their shares, and more if one has none of it."""
        excess = np.maximum(abs(totals - self._target) - self._slack, 0)
        absent = self._everywhere & (totals < 1e-9)
        cost: Doubles = (excess**2 / np.maximum(self._target, 1e-9) + 10 * absent).sum(axis=0)
        return cost

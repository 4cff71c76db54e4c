"""Non-maximum suppression: Darknet's three kinds, and the two of soft-NMS.

Within each class, the best box left weakens the others by how much it overlaps them. `_by_rounds`
does just that, and defines every kind. The other ways give the same result faster: for the hard
kinds, `_by_table` on few candidates and `_by_graph` on many; for the soft kinds, `_by_neighbours`.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from darknet_py.arrays import Bools, Floats, Ints
from darknet_py.detect.boxes import centre_distance, iou
from darknet_py.detect.detections import Detections
from darknet_py.detect.rows import pair_batches, ranking, run_starts
from darknet_py.errors import DnpyError

KINDS = ("default", "greedynms", "diounms", "soft-linear", "soft-gaussian")
ALIASES = {"hard": "default", "cornersnms": "default"}

GREEDY_BETA = 0.6
"""Darknet's greedynms ignores beta_nms (box.c, box_diou)."""

_FEW_ROWS = 160
# Bounds on the graph's memory and time: overlapping pairs, boxes × classes, and length of a chain.
_MAX_EDGES = 1 << 20
_MAX_SOFT_EDGES = 1 << 22
_MAX_CELLS = 1 << 24
_MAX_PASSES = 256


@dataclass(frozen=True)
class Nms:
    """A kind of NMS with its settings. Call it on candidates to get the survivors."""

    kind: str = "default"
    threshold: float = 0.45
    """The overlap at which a box is suppressed or, by soft-linear, weakened."""
    beta: float = GREEDY_BETA
    """The exponent of diounms: a cfg's beta_nms."""
    sigma: float = 0.5
    """The width of soft-gaussian's decay."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "kind", ALIASES.get(self.kind, self.kind))
        if self.kind not in KINDS:
            raise DnpyError(
                f"unknown NMS kind {self.kind!r}", help=f"use hard, {', '.join(KINDS[1:])}"
            )
        if not 0 <= self.threshold <= 1:
            raise DnpyError(f"the NMS threshold is {self.threshold}; it must be from 0 to 1")
        if not 0 < self.sigma < math.inf:
            raise DnpyError(f"the NMS sigma is {self.sigma}; it must be a number above 0")

    @property
    def soft(self) -> bool:
        return self.kind.startswith("soft")

    def __call__(self, candidates: Detections, floor: float = 0.0) -> Detections:
        """The rows whose score is still above `floor` after suppression, best first."""
        passed = candidates.score > floor
        found = candidates if passed.all() else candidates[passed]
        if len(found) < 2:
            return found
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            few = len(found) <= _FEW_ROWS
            if self.soft:
                score = None if few else _by_neighbours(self, found, max(floor, 0))
            else:
                score = _by_table(self, found) if few else _by_graph(self, found)
            if score is None:
                score = _by_rounds(self, found, floor)
        rows = np.flatnonzero(score > 0)
        rows = rows[ranking(score[rows])]
        xyxy = found.xyxy.take(rows, axis=0)
        return Detections(xyxy, score[rows], found.class_id[rows], found.image_size)

    def suppresses(self, a: Floats, b: Floats, image_size: tuple[int, int]) -> Bools:
        """For two N×4 arrays of boxes, whether only one of each pair can survive a hard kind."""
        overlap = iou(a, b)
        close = overlap > self.threshold
        if self.kind != "default":
            # Darknet measures distance in fractions of the image, whatever its aspect.
            scale = np.array(image_size * 2, np.float32)
            rows = np.flatnonzero(close)
            distance = centre_distance(a.take(rows, axis=0) / scale, b.take(rows, axis=0) / scale)
            beta = self.beta if self.kind == "diounms" else GREEDY_BETA
            close[rows] = overlap[rows] - distance**beta > self.threshold
        return close

    def decay(self, best: Floats, other: Floats, image_size: tuple[int, int]) -> Floats | Bools:
        """What each box in `best` multiplies the score of its partner in `other` by."""
        if not self.soft:
            return ~self.suppresses(best, other, image_size)
        overlap = np.nan_to_num(iou(best, other), copy=False)
        if self.kind == "soft-linear":
            return np.where(overlap >= self.threshold, 1 - overlap, 1)
        return np.asarray(np.exp(-overlap * overlap / self.sigma))


def _by_rounds(nms: Nms, found: Detections, floor: float) -> Floats:
    """Each row's final score, or 0. A round settles the best row left of every class."""
    final = np.zeros_like(found.score)
    rows = np.argsort(found.class_id, kind="stable")
    xyxy, score = found.xyxy[rows], found.score[rows]
    counts = np.unique(found.class_id, return_counts=True)[1]
    while len(rows):
        starts = counts.cumsum() - counts
        tops = (score == np.maximum.reduceat(score, starts).repeat(counts)).nonzero()[0]
        best = tops[tops.searchsorted(starts)]
        final[rows[best]] = score[best]
        score *= nms.decay(xyxy[best].repeat(counts, axis=0), xyxy, found.image_size)
        left = score > floor
        left[best] = False
        counts = np.add.reduceat(left, starts, dtype=np.int64)
        counts = counts[counts > 0]
        rows, xyxy, score = rows[left], xyxy.compress(left, axis=0), score[left]
    return final


def _by_neighbours(nms: Nms, found: Detections, floor: float) -> Floats | None:
    """As `_by_rounds`, but a round touches only the boxes near each best one, by known factors.

    None where rounds are the cheaper: if most boxes overlap, or most lack most of the classes.
    """
    box, boxes = _distinct_boxes(found)
    classes, column = np.unique(found.class_id, return_inverse=True)
    if len(boxes) * len(classes) > min(_MAX_CELLS, 16 * len(found)):
        return None
    edges, count = [], 0
    for a, b in _near_pairs(boxes, nms.threshold if nms.kind == "soft-linear" else 0):
        factor = nms.decay(boxes.take(a, axis=0), boxes.take(b, axis=0), found.image_size)
        weakens = factor < 1
        a, b, factor = a[weakens].astype(np.int32), b[weakens].astype(np.int32), factor[weakens]
        if (count := count + len(a)) > _MAX_SOFT_EDGES:
            return None
        edges += [(a, b, factor), (b, a, factor)]
    source, target, factor = map(np.concatenate, zip(*edges, strict=True))
    edges.clear()
    # NumPy sorts narrow integers by radix.
    order = source.astype(np.min_scalar_type(len(boxes))).argsort(kind="stable")
    target, factor = target[order], factor[order]
    ends = [0, *np.bincount(source, minlength=len(boxes)).cumsum().tolist()]

    scores, final = np.zeros((2, len(classes), len(boxes)), np.float32)
    scores[column, box] = found.score
    for score, settled in zip(scores, final, strict=True):
        while score[best := score.argmax()] > floor:
            settled[best], score[best] = score[best], 0
            near = slice(ends[best], ends[best + 1])
            score[target[near]] *= factor[near]
    return np.asarray(final[column, box])


def _by_table(nms: Nms, found: Detections) -> Floats:
    """As `_by_rounds`, but comparing every two rows of a class at once."""
    order = ranking(found.score)
    class_id = found.class_id[order]
    a, b = np.divmod(np.flatnonzero(class_id[:, None] == class_id), len(found))
    better, worse = order[a[a < b]], order[b[a < b]]
    boxes = found.xyxy.take(better, axis=0), found.xyxy.take(worse, axis=0)
    close = nms.suppresses(*boxes, found.image_size)
    final = found.score.tolist()
    for winner, loser in zip(better[close].tolist(), worse[close].tolist(), strict=True):
        if final[winner]:
            final[loser] = 0
    return np.array(final, np.float32)


def _by_graph(nms: Nms, found: Detections) -> Floats | None:
    """As `_by_rounds`, but comparing each two boxes once for all their classes.

    None where rounds are the cheaper. That is so if most boxes overlap, which makes the graph large
    but leaves few survivors, and if very many boxes have few classes in common.
    """
    box, boxes = _distinct_boxes(found)
    column = found.class_id - found.class_id.min()
    width = _padded_width(int(column.max()) + 1)
    if len(boxes) * width > _MAX_CELLS:
        return None
    if len(boxes) ** 2 > _MAX_CELLS + 16 * (np.bincount(column) ** 2).sum():
        return None
    cell = box * width + column
    scores = np.zeros((len(boxes), width), np.float32)
    scores.put(cell, found.score)
    present = _bits(scores > 0)

    edges, count = [], 0
    for a, b in _near_pairs(boxes, nms.threshold):
        shared = present.take(a, axis=0) & present.take(b, axis=0)
        close = nms.suppresses(boxes.take(a, axis=0), boxes.take(b, axis=0), found.image_size)
        a, b, shared = a[close], b[close], shared.compress(close, axis=0)
        count += len(a)
        if count > _MAX_EDGES or count * width > 8 * _MAX_CELLS:
            return None
        # An edge is (winner, loser, the classes in which it wins). A tie goes to the earlier row.
        earlier, later = np.minimum(a, b), np.maximum(a, b)
        wins = _bits(scores.take(earlier, axis=0) >= scores.take(later, axis=0))
        edges += [(earlier, later, shared & wins), (later, earlier, shared & ~wins)]

    kept = _settle(present, *map(np.concatenate, zip(*edges, strict=True)))
    return None if kept is None else found.score * np.unpackbits(kept.view(np.uint8))[cell]


def _distinct_boxes(found: Detections) -> tuple[Ints, Floats]:
    """Each row's box number, and the boxes. A network gives a box's classes one after another."""
    # A row's four flags are read as one word, which is much faster than all(axis=1).
    same = (found.xyxy[1:] == found.xyxy[:-1]).ravel().view(np.uint32) == 0x01010101
    first = np.concatenate([[True], ~(same & (found.class_id[1:] > found.class_id[:-1]))])
    return first.cumsum() - 1, found.xyxy.compress(first, axis=0)


def _near_pairs(boxes: Floats, threshold: float) -> Iterator[tuple[Ints, Ints]]:
    """In batches, pairs of rows that include every pair whose IoU is above the threshold.

    Such boxes overlap by more than that share of either one's width, and likewise in height.
    """
    order = np.argsort(boxes[:, 0])
    left, top, right, bottom = boxes[order].T.astype(np.float64, order="C")
    share = threshold * 0.999  # The IoU itself is rounded to float32.
    reach_x, reach_y = right - share * (right - left), bottom - share * (bottom - top)
    first = np.arange(1, len(boxes) + 1)
    for a, b in pair_batches(first, np.maximum(left.searchsorted(reach_x, "right") - first, 0)):
        near = np.flatnonzero((top[b] <= reach_y[a]) & (top[a] <= reach_y[b]))
        yield order[a[near]], order[b[near]]


def _padded_width(classes: int) -> int:
    """Columns for so many classes that their bits fill whole words."""
    return 8 if classes <= 8 else -(-classes // 32) * 32


def _bits(table: Bools) -> NDArray[np.unsignedinteger]:
    """Each row's flags packed into words, so that one operation serves many classes."""
    width = table.shape[1]
    packed = np.packbits(table.ravel()).reshape(len(table), width // 8)
    return packed if width == 8 else packed.view(np.uint32)


def _settle(
    present: NDArray[np.unsignedinteger],
    winner: Ints,
    loser: Ints,
    classes: NDArray[np.unsignedinteger],
) -> NDArray[np.unsignedinteger] | None:
    """Each box's classes in which no survivor beats it. A pass settles one more link of a chain."""
    order = np.argsort(loser)
    winner, loser, classes = winner[order], loser[order], classes.take(order, axis=0)
    starts = run_starts(loser)
    rivals, kept = loser[starts], present.copy()
    standing = contested = present[rivals]
    for _ in range(_MAX_PASSES):
        beaten = np.bitwise_or.reduceat(kept.take(winner, axis=0) & classes, starts)
        before, standing = standing, contested & ~beaten
        if np.array_equal(standing, before):
            return kept
        kept[rivals] = standing
    return None

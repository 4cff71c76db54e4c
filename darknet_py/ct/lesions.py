"""Linking the boxes on a series' slices into lesions (docs/scan.md gives the rule)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from darknet_py.arrays import Doubles, Ints
from darknet_py.ct.geometry import Geometry, Transform, Vector
from darknet_py.ct.stack import Stack
from darknet_py.detect.boxes import area, holds_centre
from darknet_py.detect.detections import Detections
from darknet_py.iterables import grouped

MISSED_SLICES = 1
MAX_BOXES = 100
"""Per slice. Only an untrained model or a threshold near 0 gives more."""


class SliceBox(NamedTuple):
    slice: int
    """The index in the series, from 0."""
    xyxy: Vector
    """In the slice's own pixels."""
    score: float


class Lesion(NamedTuple):
    class_id: int
    score: float
    """That of its best box."""
    center_mm: Vector | None
    """In patient coordinates. None, like the size, if the slices do not say where they lie."""
    size_mm: Vector | None
    """Along the patient's x, y and z."""
    key: SliceBox
    """The box that shows it best: the greatest in area times score."""
    boxes: tuple[SliceBox, ...]
    """In the order of the slices."""

    @property
    def slices(self) -> range:
        """With those that were bridged."""
        return range(self.boxes[0].slice, self.boxes[-1].slice + 1)


def on_slice(found: Detections, transform: Transform, geometry: Geometry) -> Detections:
    """Boxes on a prepared image as boxes on its slice, cut to the part that both show."""
    size = geometry.width, geometry.height
    image = np.array((transform.width, transform.height) * 2)
    pixels = found.xyxy * (image / (found.image_size * 2))
    xyxy = transform.to_source(pixels.clip(0, image)).clip(0, size * 2)
    return Detections(xyxy, found.score, found.class_id, size)[area(xyxy) > 0]


def link(geometries: Sequence[Geometry], detections: Sequence[Detections]) -> list[Lesion]:
    """The lesions of a series, best first, from the boxes in each slice's own pixels."""
    return Linker(Stack(geometries), detections).lesions()


class Linker:
    """All boxes of a series in rows, best first. A lesion is known by its best box, its leader."""

    def __init__(self, stack: Stack, detections: Sequence[Detections]) -> None:
        score = np.concatenate([found.score for found in detections])
        order = np.argsort(-score, kind="stable")
        self.stack, self.score = stack, score[order]
        self.slice = np.repeat(np.arange(len(detections)), list(map(len, detections)))[order]
        self.class_id = np.concatenate([found.class_id for found in detections])[order]
        self.xyxy = np.concatenate([found.xyxy for found in detections])[order]
        self._placed = stack.place(self.slice, self.xyxy)
        self._leaders = list(range(len(order)))

    def lesions(self) -> list[Lesion]:
        """Take in every row."""
        for _ in self.grow():
            pass
        members = grouped(range(len(self.score)), self.leader)
        return [self._lesion(np.array(rows)) for rows in members.values()]

    def grow(self) -> Iterator[list[int]]:
        """Take in the rows one by one, as a falling threshold would.

        Each step gives the leaders that it puts under a better one. The new row is among them
        unless it starts a lesion.
        """
        better: list[list[int]] = [[] for _ in self._leaders]
        for row, other in self._touching():
            better[row].append(other)
        for row, others in enumerate(better):
            best, *joined = sorted({row, *map(self.leader, others)})
            for leader in joined:
                self._leaders[leader] = best
            yield joined

    def leader(self, row: int) -> int:
        leaders = self._leaders
        while leaders[row] != row:
            leaders[row] = leaders[leaders[row]]
            row = leaders[row]
        return row

    def _lesion(self, rows: Ints) -> Lesion:
        rows = rows[np.argsort(self.slice[rows], kind="stable")]
        columns = self.slice[rows].tolist(), map(tuple, self.xyxy[rows].tolist())
        boxes = tuple(map(SliceBox, *columns, self.score[rows].tolist()))
        key = boxes[np.argmax(area(self.xyxy[rows]) * self.score[rows])]
        centre, size = self._measure(rows) if self.stack.located else (None, None)
        best = rows.min()
        return Lesion(int(self.class_id[best]), float(self.score[best]), centre, size, key, boxes)

    def _measure(self, rows: Ints) -> tuple[Vector, Vector]:
        """The centre and size of the upright box around the lesion.

        Each box, as deep as its slice, stands for the ellipsoid that fills it: on a tilted slice,
        its corners would reach far past what it holds.
        """
        boxes, spans = self._placed[rows], self.stack.spans[self.slice[rows]]
        starts: Doubles = np.column_stack([boxes[:, :2], spans[:, 0]])
        halves = (np.column_stack([boxes[:, 2:], spans[:, 1]]) - starts) / 2
        centres = (starts + halves) @ self.stack.axes
        reach = np.sqrt(np.square(halves) @ np.square(self.stack.axes))
        low, high = (centres - reach).min(axis=0), (centres + reach).max(axis=0)
        return tuple(((low + high) / 2).tolist()), tuple((high - low).tolist())

    def _touching(self) -> Iterator[tuple[int, int]]:
        """Pairs of rows that belong to one lesion, the worse first."""
        order = np.argsort(self.slice, kind="stable")
        on = np.split(order, np.searchsorted(self.slice[order], range(1, len(self.stack.depths))))
        for first, rows in enumerate(on):
            for last, others in enumerate(on[first : first + MISSED_SLICES + 2], first):
                if len(rows) and len(others):
                    hole = self.stack.holes[first:last].max(initial=0)
                    a, b = self._matches(rows, others, hole)
                    yield from zip(
                        np.maximum(a, b).tolist(), np.minimum(a, b).tolist(), strict=True
                    )

    def _matches(self, rows: Ints, others: Ints, hole: float) -> tuple[Ints, Ints]:
        a, b = self._placed[rows, None], self._placed[others]
        same = holds_centre(a, b) | holds_centre(b, a)
        same &= self.class_id[rows, None] == self.class_id[others]
        if hole:
            # What is wider than a hole on both sides of it most likely runs through it.
            same &= np.minimum(a[..., 2:] - a[..., :2], b[:, 2:] - b[:, :2]).min(axis=-1) >= hole
        ours, theirs = np.nonzero(same)
        return rows[ours], others[theirs]

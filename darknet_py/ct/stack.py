"""A series as a solid: one frame of coordinates for all its slices."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from darknet_py.arrays import Doubles
from darknet_py.ct.geometry import Geometry

MAX_PITCH_MM = 10.0
"""No scan is sampled more coarsely than this: slices farther apart are a selection."""
HOLE = 2.5
"""A gap of this many times the usual one has lost more than one slice."""


class Stack:
    """Parallel slices in order along their normal.

    The frame's axes are the image's x, its y and the normal. Under gantry tilt, slices are
    shifted against each other in this frame. Lengths are in mm; but unless the stack is
    `located`, depth is counted in slices.
    """

    def __init__(self, geometries: Sequence[Geometry]) -> None:
        first, count = geometries[0], len(geometries)
        self.located = all(geometry.located for geometry in geometries)
        self.axes: Doubles = np.eye(3)
        """Each row is an axis of the frame, in patient coordinates."""
        self.pixel: Doubles = np.array(first.spacing or (1.0, 1.0))
        self.corners: Doubles = np.outer(np.arange(count), self.axes[2])
        """The top left corner of each slice, in the frame."""
        if self.located:
            self.axes = np.reshape([*(first.orientation or ()), *first.normal], (3, 3))
            corners = np.array([geometry.to_patient((0, 0)) for geometry in geometries])
            self.corners = corners @ np.linalg.inv(self.axes)

        self.depths: Doubles = self.corners[:, 2]
        gaps = np.diff(self.depths)
        usual = _usual(gaps)
        self.holes: Doubles = np.where(gaps > HOLE * usual, gaps, 0)
        """The width of the gap after each slice if slices are missing there, or else 0."""
        halves = np.where(self.holes, usual, gaps) / 2
        reach = np.pad(halves, 1, "edge") if count > 1 else np.full(2, (first.thickness or 0) / 2)
        self.spans: Doubles = np.column_stack([self.depths - reach[:-1], self.depths + reach[1:]])
        """The depths between which each slice stands for the body."""

    def place(self, index: ArrayLike, xyxy: ArrayLike) -> Doubles:
        """Boxes in the pixels of their slices (N×4), as boxes in the frame."""
        corner = self.corners[np.asarray(index, int), :2]
        return np.asarray(xyxy, np.float64) * np.tile(self.pixel, 2) + np.tile(corner, 2)


def _usual(gaps: Doubles) -> Doubles:
    """The median of the gaps around each, since one series may have thin and thick parts."""
    if not len(gaps):
        return gaps
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(gaps, 2, "reflect"), 5)
    return np.asarray(np.minimum(np.median(windows, axis=1), MAX_PITCH_MM))

"""Box arithmetic. A box is the last axis of an array, and leading axes broadcast.

Coordinates are continuous, as in Darknet: a box from 2 to 5 is 3 wide.
"""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Boxes = TypeVar("Boxes", bound=NDArray[np.floating[Any]])


def to_xyxy(centred: Boxes, size: tuple[int, int] = (1, 1)) -> Boxes:
    """Darknet's (centre x, y, width, height) as fractions, to edges in an image of `size`."""
    x, y, width, height = _columns(centred)
    edges = np.stack([x - width / 2, y - height / 2, x + width / 2, y + height / 2], axis=-1)
    return cast(Boxes, edges * np.array(size * 2, edges.dtype))


def to_centred(xyxy: Boxes, size: tuple[int, int] = (1, 1)) -> Boxes:
    """The inverse of `to_xyxy`."""
    left, top, right, bottom = _columns(xyxy)
    box = np.stack([(left + right) / 2, (top + bottom) / 2, right - left, bottom - top], axis=-1)
    return cast(Boxes, box / np.array(size * 2, box.dtype))


def area(xyxy: Boxes) -> Boxes:
    return cast(Boxes, (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1]))


def intersection(a: Boxes, b: Boxes) -> Boxes:
    """The area that two xyxy boxes share."""
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return cast(Boxes, np.maximum(width, 0) * np.maximum(height, 0))


def iou(a: Boxes, b: Boxes) -> Boxes:
    """Intersection over union of xyxy boxes; 0 for empty ones. For all pairs, pass `a[:, None]`."""
    shared = intersection(a, b)
    return _ratio(shared, area(a) + area(b) - shared)


def centre_distance(a: Boxes, b: Boxes) -> Boxes:
    """DIoU's ρ²/c²: the centres' distance over the diagonal of the enclosing box, squared."""
    offset = ((a[..., :2] + a[..., 2:]) - (b[..., :2] + b[..., 2:])) / 2
    span = np.maximum(a[..., 2:], b[..., 2:]) - np.minimum(a[..., :2], b[..., :2])
    offset, span = offset * offset, span * span
    return cast(Boxes, _ratio(offset[..., 0] + offset[..., 1], span[..., 0] + span[..., 1]))


def holds_centre(outer: Boxes, inner: Boxes) -> NDArray[np.bool_]:
    """Whether the centre of `inner` is in `outer` or on its edge; both xyxy."""
    centre = (inner[..., :2] + inner[..., 2:]) / 2
    return np.asarray(((outer[..., :2] <= centre) & (centre <= outer[..., 2:])).all(axis=-1))


def shape_iou(a: Boxes, b: Boxes) -> Boxes:
    """IoU of (width, height) pairs that share a centre: how well an anchor fits a box."""
    shared = np.minimum(a[..., 0], b[..., 0]) * np.minimum(a[..., 1], b[..., 1])
    return cast(Boxes, _ratio(shared, a[..., 0] * a[..., 1] + b[..., 0] * b[..., 1] - shared))


def _ratio(part: Boxes, whole: NDArray[Any]) -> Boxes:
    return cast(Boxes, part / np.maximum(whole, np.finfo(whole.dtype).tiny))


def _columns(boxes: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    return boxes[..., 0], boxes[..., 1], boxes[..., 2], boxes[..., 3]

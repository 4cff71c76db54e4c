"""From an image to the network's input as Darknet does it (image.c), and from boxes back."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import cv2
import numpy as np

from darknet_py.arrays import Floats, Ints, Pixels
from darknet_py.errors import DnpyError
from darknet_py.layers.base import Shape

Fit = Literal["stretch", "letterbox", "crop"]


def to_input(image: Pixels, shape: Shape, fit: Fit) -> Floats:
    """C×H×W, from 0 to 1."""
    planes = to_planes(image, shape, fit)
    return planes if len(planes) == shape.c else planes.repeat(shape.c, 0)


def to_planes(image: Pixels, shape: Shape, fit: Fit) -> Floats:
    """As `to_input`, but with one plane where all would be alike."""
    planes = _distinct_planes(image, shape.c)
    height, width = image.shape[:2]
    w, h = inner_size((width, height), shape, fit)
    # A crop takes the middle of the resized image, which a letterbox puts in the middle.
    left, top = abs(w - shape.w) // 2, abs(h - shape.h) // 2
    x = inner = np.empty((len(planes), shape.h, shape.w), np.float32)
    if fit == "letterbox":
        x.fill(0.5)
        inner, left, top = x[:, top : top + h, left : left + w], 0, 0
    across = _taps(width, w, range(left, left + inner.shape[2]), gain=1 / 255)
    down = _taps(height, h, range(top, top + inner.shape[1]))
    for plane, out in zip(planes, inner, strict=True):
        # OpenCV's own resize aligns pixel centres, and its warps round positions in version 4.
        # Rows are far quicker to gather than columns, hence the transpositions.
        _mix_rows(cv2.transpose(_mix_rows(cv2.transpose(plane), *across)), *down, out)
    return x


def inner_size(image_size: tuple[int, int], shape: Shape, fit: Fit) -> tuple[int, int]:
    """The size that the whole image is resized to."""
    w, h = image_size
    if fit == "stretch":
        return shape.w, shape.h
    wider = shape.w * h < shape.h * w
    if wider == (fit == "letterbox"):
        return shape.w, max(h * shape.w // w, 1)
    return max(w * shape.h // h, 1), shape.h


def to_image_boxes(boxes: Floats, image_size: tuple[int, int], shape: Shape, fit: Fit) -> Floats:
    """M×4 centred boxes, from fractions of the network's input to fractions of the image."""
    if fit == "stretch":
        return boxes
    share = np.divide(inner_size(image_size, shape, fit), shape[:2], dtype=np.float32)
    with np.errstate(over="ignore"):
        return np.hstack([(boxes[:, :2] - (1 - share) / 2) / share, boxes[:, 2:] / share])


def _distinct_planes(image: Pixels, channels: int) -> Sequence[Any]:
    if channels not in (1, 3):
        raise DnpyError(f"the network takes {channels} channels, and images have 1 or 3")
    if image.ndim == 2:
        return [image]
    if channels == 1:
        return [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)]
    red, green, blue = planes = cv2.split(image)
    return [red] if np.array_equal(red, green) and np.array_equal(red, blue) else planes


@lru_cache(64)
def _taps(old: int, new: int, wanted: range, gain: float = 1) -> tuple[Ints, Floats]:
    """For each wanted row of the new length, the two old rows that it lies between, and their
    weights. This is bilinear, with the corners aligned and no smoothing.
    """
    position = np.arange(wanted.start, wanted.stop) * (old - 1) / max(new - 1, 1)
    before = position.astype(np.int64)
    past = position - before
    rows = np.stack([before, np.minimum(before + 1, old - 1)], 1)
    return rows, (np.stack([1 - past, past], 1) * gain).astype(np.float32)


def _mix_rows(plane: Any, rows: Ints, weights: Floats, out: Floats | None = None) -> Any:
    pairs = plane.take(rows, 0).astype(np.float32, copy=False)
    return np.einsum("hk,hkw->hw", weights, pairs, out=out)

"""From an image to the network's input as Darknet does it (image.c), and from boxes back."""

from typing import Any, Literal, cast

import cv2
import numpy as np

from darknet_py.arrays import Floats, Pixels
from darknet_py.errors import DnpyError
from darknet_py.layers.base import Shape

Fit = Literal["stretch", "letterbox", "crop"]


def to_input(image: Pixels, shape: Shape, fit: Fit) -> Floats:
    """C×H×W, from 0 to 1."""
    if shape.c not in (1, 3):
        raise DnpyError(f"the network takes {shape.c} channels, and images have 1 or 3")
    if shape.c == 1 and image.ndim == 3:
        image = cast(Pixels, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    planes = image[None] if image.ndim == 2 else image.transpose(2, 0, 1)
    w, h = inner_size((image.shape[1], image.shape[0]), shape, fit)
    x = np.full((shape.c, shape.h, shape.w), 0.5, np.float32)
    # A crop takes the middle of the resized image, which a letterbox puts in the middle.
    left, top = abs(w - shape.w) // 2, abs(h - shape.h) // 2
    if fit == "crop":
        x[:] = resize(planes, np.arange(shape.w) + left, w, np.arange(shape.h) + top, h)
    else:
        x[:, top : top + h, left : left + w] = resize(planes, np.arange(w), w, np.arange(h), h)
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


def resize(planes: Pixels, columns: Any, w: int, rows: Any, h: int) -> Floats:
    """Some columns and rows of the planes at w × h: bilinear, corners aligned, not smoothed."""

    def along(x: Any, axis: int, wanted: Any, length: int) -> Any:
        last = x.shape[axis] - 1
        position = wanted * last / (length - 1) if length > 1 else wanted * 0.0
        before = position.astype(np.intp)
        weight = (position - before).astype(np.float32).reshape((-1,) + (1,) * (2 - axis))
        near, far = (x.take(np.minimum(before + n, last), axis) for n in (0, 1))
        return near * (1 - weight) + far * weight

    resized: Floats = along(along(planes, 1, rows, h), 2, columns, w) / 255
    return resized

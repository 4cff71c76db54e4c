"""Training images, and examples warped from them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from random import Random
from typing import NamedTuple, cast

import cv2
import numpy as np

from darknet_py.arrays import Doubles, Pixels
from darknet_py.dataset import Sample
from darknet_py.detect.boxes import to_xyxy
from darknet_py.detect.images import read_image
from darknet_py.files import MIB
from darknet_py.network import Size
from darknet_py.train.schedule import Moment

CACHE_BYTES = 2048 * MIB


class Example(NamedTuple):
    image: Pixels
    boxes: Doubles
    """N×5: left, top, right and bottom in pixels, then the class."""

    @property
    def size(self) -> Size:
        return self.image.shape[1], self.image.shape[0]


class Plan(NamedTuple):
    """What the examples of one step have in common."""

    size: Size
    images: int
    mini_batch: int
    """How many go through the network at once."""
    mosaic: bool = False

    @property
    def pixels(self) -> int:
        return self.images * self.size[0] * self.size[1]


class Sampler(ABC):
    """A source of examples. It keeps no state, so a run can be resumed, or shared out."""

    @abstractmethod
    def plan(self, moment: Moment) -> Plan: ...

    @abstractmethod
    def example(self, rng: Random, plan: Plan) -> Example: ...


class Images:
    """The samples as examples at their own size. They stay in memory until the budget is spent."""

    def __init__(self, samples: Sequence[Sample], channels: int, budget: int = CACHE_BYTES) -> None:
        self.samples, self._channels, self._room = samples, channels, budget
        self._cache: dict[int, Example] = {}

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, index: int) -> Example:
        if index in self._cache:
            return self._cache[index]
        sample = self.samples[index]
        image = read_image(sample.image)
        if image.ndim == 3 and self._channels == 1:
            image = cast(Pixels, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
        boxes = to_xyxy(sample.boxes, (image.shape[1], image.shape[0]))
        example = Example(image, np.column_stack([boxes, sample.classes]))
        if image.nbytes <= self._room:
            self._room -= image.nbytes
            self._cache[index] = example
        return example


class Affine(NamedTuple):
    """Takes (x, y), in pixel edges, to (xx·x + xy·y + dx, yx·x + yy·y + dy).

    Plain numbers, since for an image's few boxes NumPy would take longer than the warp itself.
    """

    xx: float = 1
    xy: float = 0
    dx: float = 0
    yx: float = 0
    yy: float = 1
    dy: float = 0

    def __call__(self, x: float, y: float) -> tuple[float, float]:
        return self.xx * x + self.xy * y + self.dx, self.yx * x + self.yy * y + self.dy

    def taking(self, start: tuple[float, float], end: tuple[float, float]) -> "Affine":
        """The same map, shifted so that it takes one point to the other."""
        x, y = self(*start)
        return self._replace(dx=self.dx + end[0] - x, dy=self.dy + end[1] - y)


def warp(
    source: Example, move: Affine, size: Size, fill: Sequence[float] = (0,), visible: float = 0
) -> Example:
    """The part of an example that the map puts within `size`.

    Boxes are clipped. One is dropped if that leaves less than a pixel, or less than the share
    `visible` of it.
    """
    x, y = move(0.5, 0.5)  # OpenCV counts from the middle of the first pixel.
    matrix = np.array([[move.xx, move.xy, x - 0.5], [move.yx, move.yy, y - 0.5]])
    image = cv2.warpAffine(source.image, matrix, size, borderValue=fill)
    boxes = []
    for left, top, right, bottom, class_id in source.boxes.tolist():
        (x, y), w, h = move((left + right) / 2, (top + bottom) / 2), right - left, bottom - top
        # The box of the inscribed ellipse, which unlike that of the corners does not swell.
        w, h = math.hypot(move.xx * w, move.xy * h), math.hypot(move.yx * w, move.yy * h)
        left, right = max(x - w / 2, 0), min(x + w / 2, size[0])
        top, bottom = max(y - h / 2, 0), min(y + h / 2, size[1])
        shown_w, shown_h = right - left, bottom - top
        if min(shown_w, shown_h) >= 1 and shown_w * shown_h >= visible * w * h:
            boxes.append((left, top, right, bottom, class_id))
    return Example(cast(Pixels, image), np.array(boxes, float).reshape(-1, 5))

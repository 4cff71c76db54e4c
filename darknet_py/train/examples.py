"""Training images, and examples warped from them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, cast

import cv2
import numpy as np

from darknet_py.arrays import Doubles, Pixels
from darknet_py.dataset import Sample
from darknet_py.detect.boxes import area, to_xyxy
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
    def example(self, rng: np.random.Generator, plan: Plan) -> Example: ...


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


def warp(
    source: Example, matrix: Doubles, size: Size, fill: Sequence[float], visible: float = 0
) -> Example:
    """The part of an example that a 2×3 affine map of pixel edges puts within `size`.

    Boxes are clipped. One is dropped if that leaves less than a pixel, or less than the share
    `visible` of it.
    """
    linear, shift = matrix[:, :2], matrix[:, 2]
    of_centres = np.column_stack([linear, shift + linear.sum(1) / 2 - 0.5])
    image = cv2.warpAffine(source.image, of_centres, size, borderValue=fill)

    first, last = source.boxes[:, :2], source.boxes[:, 2:4]
    centres = (first + last) / 2 @ linear.T + shift
    # The box of the inscribed ellipse, which unlike that of the corners does not swell on turning.
    halves = np.sqrt(np.square((last - first) / 2) @ np.square(linear).T)
    whole = np.hstack([centres - halves, centres + halves])
    boxes = whole.clip(0, size * 2)
    kept = (boxes[:, 2:] - boxes[:, :2] >= 1).all(1) & (area(boxes) >= visible * area(whole))
    return Example(cast(Pixels, image), np.column_stack([boxes, source.boxes[:, 4]])[kept])


def log_uniform(rng: np.random.Generator, most: float) -> float:
    """A factor from 1/most to most."""
    return float(most ** rng.uniform(-1, 1))

"""The fast preset's examples: crops, most of them around an object, which grow to whole images.

Nearly all of a CT slice is easy background. Small crops spend the arithmetic where there is
something to learn, and the larger ones then teach the context.
"""

import math
from random import Random
from typing import cast

import cv2
import numpy as np

from darknet_py.arrays import Pixels
from darknet_py.errors import DnpyError
from darknet_py.network import Network, Size
from darknet_py.train.examples import Affine, Example, Images, Plan, Sampler, warp
from darknet_py.train.schedule import Moment

SMALLEST_SIDE = 128
FULL_BATCH_SIDE = 160
OBJECTS_PER_SIDE = 3.5
"""A first crop is this many times as wide as all but the largest tenth of the objects."""
STAGES = ((0.65, 1), (0.92, 1.5))
"""Until this progress, crops are this many times as wide as the first. Whole images follow."""
OBJECT_SHARE = 0.6
STRAY = 0.35
"""How far from a crop's middle its object may be, as a share of the crop."""
LEAST_VISIBLE = 0.4

ZOOM, SQUASH, GAIN = 1.2, 1.08, 1.15
DEGREES = 15
SLIP = 0.08
"""How far past the image's edge a crop may reach, as a share of the crop."""


class CropSampler(Sampler):
    def __init__(self, network: Network, images: Images, batch: int) -> None:
        self.images, self.batch, self.net, self.size = images, batch, network.net, network.shape[:2]
        samples = images.samples
        self._objects = [(n, row) for n, s in enumerate(samples) for row in range(len(s.labels))]
        classes = np.concatenate([sample.classes for sample in samples])
        # Rare classes are drawn more often, by the root of their rarity.
        self._odds = np.cumsum(np.bincount(classes)[classes] ** -0.5).tolist()
        extents = np.concatenate([sample.boxes[:, 2:] for sample in samples]) * self.size
        side = max(SMALLEST_SIDE, OBJECTS_PER_SIDE * float(np.quantile(extents.max(1), 0.9)))
        self.stages = [(until, _crop_size(network, side * times)) for until, times in STAGES]

    def plan(self, moment: Moment) -> Plan:
        size = next((size for until, size in self.stages if moment.progress <= until), self.size)
        # Each step costs about the same, but has enough images for a steady gradient.
        images = math.ceil(self.batch * max(FULL_BATCH_SIDE**2 / math.prod(size), 1 / 4))
        return Plan(size, min(images, self.batch), self.batch)

    def example(self, rng: Random, plan: Plan) -> Example:
        width, height = plan.size
        if rng.random() < OBJECT_SHARE:
            ((index, row),) = rng.choices(self._objects, cum_weights=self._odds)
            source, stray = self.images[index], STRAY
            left, top, right, bottom, _ = source.boxes[row].tolist()
            x, y = (left + right) / 2, (top + bottom) / 2
        else:
            source, stray = self.images[rng.randrange(len(self.images))], 0
            x, y = (rng.uniform(0, side) for side in source.size)
        across, down = self._scales(rng, source.size)
        x = _middle(rng, x, stray, width / across, source.size[0])
        y = _middle(rng, y, stray, height / down, source.size[1])
        move = self._turn(rng, across, down).taking((x, y), (width / 2, height / 2))
        fill = (127.5 if self.net.letter_box else 0,) * 3
        image, boxes = warp(source, move, plan.size, fill, LEAST_VISIBLE)
        return Example(cast(Pixels, cv2.convertScaleAbs(image, alpha=_factor(rng, GAIN))), boxes)

    def _scales(self, rng: Random, image: Size) -> tuple[float, float]:
        """Around those that inference will show the image at."""
        across, down = self.size[0] / image[0], self.size[1] / image[1]
        if self.net.letter_box:
            across = down = min(across, down)
        zoom, squash = _factor(rng, ZOOM), _factor(rng, SQUASH)
        return across * zoom * squash, down * zoom / squash

    def _turn(self, rng: Random, across: float, down: float) -> Affine:
        angle = math.radians(rng.triangular(-DEGREES, DEGREES))
        cos, sin = math.cos(angle), math.sin(angle)
        # flip=0 is no matter of tuning: it says that the classes tell left from right.
        if self.net.flip and rng.random() < 0.5:
            across = -across
        return Affine(xx=cos * across, xy=-sin * down, yx=sin * across, yy=cos * down)


def _middle(rng: Random, focus: float, stray: float, crop: float, image: float) -> float:
    """Of a crop along one axis, in the image's pixels: near the focus, but on the image."""
    play = abs(image - crop) / 2 + crop * rng.uniform(0, SLIP)
    middle = focus + crop * rng.uniform(-stray, stray)
    return min(max(middle, image / 2 - play), image / 2 + play)


def _factor(rng: Random, most: float) -> float:
    return math.pow(most, rng.uniform(-1, 1))


def _crop_size(network: Network, side: float) -> Size:
    """The next size that the network takes with the same weights, if it takes any but its own."""
    whole = network.shape[:2]
    w, h = (
        min(math.ceil(side / multiple) * multiple, most)
        for multiple, most in zip(network.multiple, whole, strict=True)
    )
    try:
        return network.resized((w, h)).shape[:2]
    except DnpyError:
        return whole

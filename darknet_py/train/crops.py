"""The fast preset's examples: crops, most of them around an object, which grow to whole images.

Nearly all of a CT slice is easy background. Small crops spend the arithmetic where there is
something to learn, and the larger ones then teach the context, and batch norm its statistics.
"""

import math
from typing import cast

import cv2
import numpy as np

from darknet_py.arrays import Doubles, Pixels
from darknet_py.errors import DnpyError
from darknet_py.network import Network, Size
from darknet_py.train.examples import Example, Images, Plan, Sampler, log_uniform, warp
from darknet_py.train.schedule import Moment

SMALLEST_SIDE = 128
OBJECTS_PER_SIDE = 3
"""A first crop is this many times as wide as all but the largest tenth of the objects."""
STAGES = ((0.5, 1), (0.85, 1.5))
"""Until this progress, crops are this many times as wide as the first. Whole images follow."""
OBJECT_SHARE = 0.6
LEAST_VISIBLE = 0.4

ZOOM, SQUASH, GAIN = 1.2, 1.08, 1.15
DEGREES = 10
SLIP = 0.08
"""How far past the image's edge a crop may reach, as a share of the crop."""


class CropSampler(Sampler):
    def __init__(self, network: Network, images: Images, batch: int) -> None:
        self.images, self.batch, self.net, self.size = images, batch, network.net, network.shape[:2]
        samples = images.samples
        self._objects = [(n, row) for n, s in enumerate(samples) for row in range(len(s.labels))]
        classes = np.concatenate([sample.classes for sample in samples])
        # Rare classes are drawn more often, by the root of their rarity.
        self._odds = np.cumsum(np.bincount(classes)[classes] ** -0.5)
        extents = np.concatenate([sample.boxes[:, 2:] for sample in samples]) * self.size
        side = max(SMALLEST_SIDE, OBJECTS_PER_SIDE * float(np.quantile(extents.max(1), 0.9)))
        self.stages = [(until, _crop_size(network, side * times)) for until, times in STAGES]

    def plan(self, moment: Moment) -> Plan:
        size = next((size for until, size in self.stages if moment.progress <= until), self.size)
        # Each step costs about the same, but has enough images for a steady gradient.
        images = math.ceil(self.batch * max(SMALLEST_SIDE**2 / math.prod(size), 1 / 4))
        return Plan(size, min(images, self.batch), self.batch)

    def example(self, rng: np.random.Generator, plan: Plan) -> Example:
        crop = np.array(plan.size, float)
        if rng.random() < OBJECT_SHARE:
            index, row = self._objects[self._odds.searchsorted(rng.random() * self._odds[-1])]
            source = self.images[index]
            focus = source.boxes[row, :4].reshape(2, 2).mean(0)
            offset = crop * rng.uniform(-0.35, 0.35, 2)
        else:
            source = self.images[int(rng.integers(len(self.images)))]
            focus, offset = rng.random(2) * source.size, np.zeros(2)
        sides = np.array(source.size, float)
        scale = self._scale(rng, sides)
        # From the middle of the scaled image to the middle of the crop, which stays over it.
        play = abs(sides * scale - crop) / 2 + SLIP * crop * rng.random(2)
        centre = sides / 2 + ((focus - sides / 2) * scale + offset).clip(-play, play) / scale
        linear = self._turn(rng) * scale
        matrix = np.column_stack([linear, crop / 2 - linear @ centre])
        fill = (127.5 if self.net.letter_box else 0,) * 3
        image, boxes = warp(source, matrix, plan.size, fill, LEAST_VISIBLE)
        brighter = cv2.convertScaleAbs(image, alpha=log_uniform(rng, GAIN))
        return Example(cast(Pixels, brighter), boxes)

    def _scale(self, rng: np.random.Generator, sides: Doubles) -> Doubles:
        """Around the scale that inference will show the image at."""
        stretch = self.size / sides
        fit = np.full(2, stretch.min()) if self.net.letter_box else stretch
        squash = log_uniform(rng, SQUASH)
        return fit * (squash, 1 / squash) * log_uniform(rng, ZOOM)

    def _turn(self, rng: np.random.Generator) -> Doubles:
        angle = math.radians(rng.triangular(-DEGREES, 0, DEGREES))
        cos, sin = math.cos(angle), math.sin(angle)
        # flip=0 is no matter of tuning: it says that the classes tell left from right.
        mirror = -1 if self.net.flip and rng.random() < 0.5 else 1
        return np.array([[cos * mirror, -sin * mirror], [sin, cos]])


def _crop_size(network: Network, side: float) -> Size:
    """The next size that the network takes with the same weights, if it takes any but its own."""
    whole = network.shape[:2]
    w, h = (
        min(math.ceil(side / multiple) * multiple, most)
        for multiple, most in zip(network.multiple, whole, strict=True)
    )
    try:
        return (w, h) if network.resized((w, h)).stored == network.stored else whole
    except DnpyError:
        return whole

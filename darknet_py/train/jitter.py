"""Examples as Darknet makes them (load_data_detection): jitter, flip, colour and mosaic."""

import math
import warnings
from collections.abc import Iterator
from random import Random
from typing import cast

import cv2
import numpy as np

from darknet_py.arrays import Pixels
from darknet_py.errors import DnpyError, DnpyWarning
from darknet_py.network import Network, Size
from darknet_py.train.examples import Affine, Example, Images, Plan, Sampler, warp
from darknet_py.train.schedule import Moment
from darknet_py.train.settings import Settings

STEPS_PER_SIZE = 10
LAST_AT_LARGEST = 100
USUAL_MINI_BATCH = 4


class JitterSampler(Sampler):
    def __init__(self, network: Network, images: Images, settings: Settings) -> None:
        self.images, self.settings = images, settings
        self.net, self.head, self.size = network.net, network.heads[-1], network.shape[:2]
        self.mini_batch = self.net.batch // self.net.subdivisions
        self.batch = settings.batch or self.mini_batch * self.net.subdivisions
        if self.net.batch == 1:  # As stock cfgs come. Batch norm needs more images at once.
            self.mini_batch = min(self.batch, USUAL_MINI_BATCH)
            if not settings.batch:
                help = "write batch=64 and subdivisions=16, for example, or give --batch"
                place = network.cfg.source, self.net.line_of("batch")
                doubt = DnpyError("batch=1 is meant for inference, and trains badly", *place, help)
                warnings.warn(str(doubt), DnpyWarning, stacklevel=2)
        self._check_sizes(network)

    def plan(self, moment: Moment) -> Plan:
        rng = Random(f"mosaic {self.settings.seed} {moment.step}")
        mosaic = self.net.mosaic and rng.random() < 0.5
        return Plan(self._size(moment), self.batch, self.mini_batch, mosaic)

    def example(self, rng: Random, plan: Plan) -> Example:
        image, boxes = self._mosaic(rng, plan.size) if plan.mosaic else self._one(rng, plan.size)
        return Example(image, boxes[rng.sample(range(len(boxes)), min(len(boxes), self.head.max))])

    def _check_sizes(self, network: Network) -> None:
        for side in self.settings.sizes:
            network.resized((side, side))
        uneven = any(self.net.resize_step % multiple for multiple in network.multiple)
        if self.head.random and not self.settings.sizes and uneven:
            raise DnpyError(
                f"random sizes move in steps of {self.net.resize_step}, which this network refuses",
                network.cfg.source,
                self.head.line_of("random"),
                f"write resize_step={max(network.multiple)} in [net]",
            )

    def _size(self, moment: Moment) -> Size:
        draw = (moment.step - 1) // STEPS_PER_SIZE
        rng = Random(f"size {self.settings.seed} {draw}")
        if self.settings.sizes:
            side = rng.choice(self.settings.sizes)
            return side, side
        if not self.head.random:
            return self.size
        most = 1.4 if self.head.random == 1 else self.head.random
        ending = (1 - moment.progress) * (self.net.max_batches or math.inf) < LAST_AT_LARGEST
        factor = most if ending or not draw else _scale(rng, most)
        step = self.net.resize_step
        w, h = (round(factor * side / step + 1) * step for side in self.size)
        return self.size if factor < 1 and (w > self.size[0] or h > self.size[1]) else (w, h)

    def _mosaic(self, rng: Random, size: Size) -> Example:
        """Four examples that meet corner to corner."""
        w, h = size
        x, y = (int(rng.uniform(0.2, 0.8) * side) for side in size)
        image = np.empty((h, w, 3), np.uint8)
        boxes = []
        for top, bottom, down in ((0, y, y - h), (y, h, 0)):
            for left, right, across in ((0, x, x - w), (x, w, 0)):
                shift = Affine(dx=across, dy=down)
                tile = warp(self._one(rng, size), shift, (right - left, bottom - top))
                image[top:bottom, left:right] = np.atleast_3d(tile.image)
                boxes.append(tile.boxes + np.array([left, top, left, top, 0]))
        return Example(image if self.net.channels == 3 else image[..., 0], np.vstack(boxes))

    def _one(self, rng: Random, size: Size) -> Example:
        source, scaling = self.images[rng.randrange(len(self.images))], self.settings.scaling
        (x, w), (y, h) = self._window(rng)
        across, down = size[0] / (w * source.size[0]), size[1] / (h * source.size[1])
        if self.net.letter_box:
            across = down = min(across, down)
        if self.net.flip and rng.random() < (scaling.chance if scaling else 0.5):
            across = -across
        middle = x * source.size[0], y * source.size[1]
        move = Affine(xx=across, yy=down).taking(middle, (size[0] / 2, size[1] / 2))
        image, boxes = warp(source, move, size, cv2.mean(source.image))
        return Example(self._recolour(rng, image), boxes)

    def _window(self, rng: Random) -> Iterator[tuple[float, float]]:
        """For each axis, the middle and the length of what is shown, as shares of the image."""
        if scaling := self.settings.scaling:
            ratio = rng.uniform(scaling.low, scaling.high) if rng.random() < scaling.chance else 1
            for length in (1 / math.sqrt(ratio), math.sqrt(ratio)):
                yield rng.uniform(length / 2, 1 - length / 2), length
            return
        jitter, resize = self.head.jitter, self.head.resize
        inward = [rng.uniform((1 - resize) / 2, (1 - 1 / resize) / 2) for _ in range(2)]
        for _ in range(2):
            near, far = (edge + rng.uniform(-jitter, jitter) for edge in inward)
            yield (near + 1 - far) / 2, max(1 - far - near, 0.05)

    def _recolour(self, rng: Random, image: Pixels) -> Pixels:
        net, levels, exposure = self.net, np.arange(256), _scale(rng, self.net.exposure)
        if image.ndim == 2 or not (net.hue or net.saturation != 1):
            return cast(Pixels, cv2.convertScaleAbs(image, alpha=exposure))
        hue = (levels + 180 * rng.uniform(-net.hue, net.hue)).clip(0, 179)
        table = np.dstack([hue, levels * _scale(rng, net.saturation), levels * exposure])
        hsv = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), table.clip(0, 255).astype(np.uint8))
        return cast(Pixels, cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB))


def _scale(rng: Random, most: float) -> float:
    """Darknet's rand_scale."""
    factor = 1 + (most - 1) * rng.random()
    return factor if rng.random() < 0.5 else 1 / factor

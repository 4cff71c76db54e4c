"""Examples as Darknet makes them (load_data_detection): jitter, flip, colour and mosaic."""

from typing import cast

import cv2
import numpy as np

from darknet_py.arrays import Doubles, Pixels
from darknet_py.errors import DnpyError
from darknet_py.network import Network, Size
from darknet_py.train.examples import Example, Images, Plan, Sampler, warp
from darknet_py.train.schedule import Moment
from darknet_py.train.settings import Settings

STEPS_PER_SIZE = 10
LAST_AT_LARGEST = 100


class JitterSampler(Sampler):
    def __init__(self, network: Network, images: Images, settings: Settings) -> None:
        self.images, self.settings = images, settings
        self.net, self.head, self.size = network.net, network.heads[-1], network.shape[:2]
        self.mini_batch = self.net.batch // self.net.subdivisions
        self.batch = settings.batch or self.mini_batch * self.net.subdivisions
        self._check_sizes(network)

    def plan(self, moment: Moment) -> Plan:
        rng = np.random.default_rng([self.settings.seed, moment.step])
        mosaic = self.net.mosaic and rng.random() < 0.5
        return Plan(self._size(moment), self.batch, self.mini_batch, mosaic)

    def example(self, rng: np.random.Generator, plan: Plan) -> Example:
        image, boxes = self._mosaic(rng, plan.size) if plan.mosaic else self._one(rng, plan.size)
        return Example(image, rng.permutation(boxes)[: self.head.max])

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
        rng = np.random.default_rng([self.settings.seed, 0, draw])
        if self.settings.sizes:
            side = int(rng.choice(self.settings.sizes))
            return side, side
        if not self.head.random:
            return self.size
        most = 1.4 if self.head.random == 1 else self.head.random
        ending = (1 - moment.progress) * (self.net.max_batches or np.inf) < LAST_AT_LARGEST
        factor = most if ending or not draw else _scale(rng, most)
        step = self.net.resize_step
        w, h = (round(factor * side / step + 1) * step for side in self.size)
        return self.size if factor < 1 and (w > self.size[0] or h > self.size[1]) else (w, h)

    def _mosaic(self, rng: np.random.Generator, size: Size) -> Example:
        """Four examples that meet corner to corner."""
        w, h = size
        x, y = (int(rng.uniform(0.2, 0.8) * side) for side in size)
        image = np.empty((h, w, 3), np.uint8)
        boxes = []
        for top, bottom, down in ((0, y, y - h), (y, h, 0)):
            for left, right, across in ((0, x, x - w), (x, w, 0)):
                shift = np.array([[1.0, 0, across], [0, 1, down]])
                tile = warp(self._one(rng, size), shift, (right - left, bottom - top), (0,))
                image[top:bottom, left:right] = np.atleast_3d(tile.image)
                boxes.append(tile.boxes + np.array([left, top, left, top, 0]))
        return Example(image if self.net.channels == 3 else image[..., 0], np.vstack(boxes))

    def _one(self, rng: np.random.Generator, size: Size) -> Example:
        source, scaling = self.images[int(rng.integers(len(self.images)))], self.settings.scaling
        corner, extent = self._window(rng, np.array(source.size, float))
        if self.net.letter_box:
            wider = np.multiply(size, (extent / size).max())
            corner, extent = corner - (wider - extent) / 2, wider
        matrix = np.column_stack([np.diag(size / extent), -corner * size / extent])
        if self.net.flip and rng.random() < (scaling.chance if scaling else 0.5):
            matrix[0] = (0, 0, size[0]) - matrix[0]
        image, boxes = warp(source, matrix, size, cv2.mean(source.image))
        return Example(self._recolour(rng, image), boxes)

    def _window(self, rng: np.random.Generator, sides: Doubles) -> tuple[Doubles, Doubles]:
        """The corner and the extent of the part of an image that is shown."""
        if scaling := self.settings.scaling:
            ratio = rng.uniform(scaling.low, scaling.high) if rng.random() < scaling.chance else 1
            extent = sides * np.sqrt([1 / ratio, ratio])
            return (sides - extent) * rng.random(2), extent
        jitter, resize = self.head.jitter, self.head.resize
        inward = rng.uniform(-jitter, jitter, (2, 2))
        inward += rng.uniform((1 - resize) / 2, (1 - 1 / resize) / 2, (2, 1))
        return sides * inward[0], sides * np.maximum(1 - inward.sum(0), 0.05)

    def _recolour(self, rng: np.random.Generator, image: Pixels) -> Pixels:
        net, levels = self.net, np.arange(256)
        value = levels * _scale(rng, net.exposure)
        if image.ndim == 2 or not (net.hue or net.saturation != 1):
            return cast(Pixels, cv2.convertScaleAbs(image, alpha=value[1]))
        hue = (levels + 180 * rng.uniform(-net.hue, net.hue)).clip(0, 179)
        table = np.dstack([hue, levels * _scale(rng, net.saturation), value])
        hsv = cv2.LUT(cv2.cvtColor(image, cv2.COLOR_RGB2HSV), table.clip(0, 255).astype(np.uint8))
        return cast(Pixels, cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB))


def _scale(rng: np.random.Generator, most: float) -> float:
    """Darknet's rand_scale."""
    factor = 1 + (most - 1) * rng.random()
    return factor if rng.random() < 0.5 else 1 / factor

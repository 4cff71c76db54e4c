"""The five copies of Sha, Wu and Yu: three rotations and two flips."""

from typing import NamedTuple

import numpy as np

from darknet_py.arrays import Pixels
from darknet_py.dataset import Label


class Turn(NamedTuple):
    """A transposition if asked for, then flips."""

    name: str
    transpose: bool
    flip_x: bool
    flip_y: bool

    def image(self, image: Pixels) -> Pixels:
        turned = image.swapaxes(0, 1) if self.transpose else image
        return np.ascontiguousarray(
            turned[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]
        )

    def label(self, label: Label) -> Label:
        class_id, x, y, width, height = label
        if self.transpose:
            x, y, width, height = y, x, height, width
        return Label(
            class_id, 1 - x if self.flip_x else x, 1 - y if self.flip_y else y, width, height
        )

    def path(self, original: str) -> str:
        """No other name in a dataset has a plus sign."""
        return f"{original.rpartition('.')[0]}+{self.name}.png"


TURNS = (
    Turn("rot90", transpose=True, flip_x=True, flip_y=False),  # Clockwise.
    Turn("rot180", transpose=False, flip_x=True, flip_y=True),
    Turn("rot270", transpose=True, flip_x=False, flip_y=True),
    Turn("hflip", transpose=False, flip_x=True, flip_y=False),
    Turn("vflip", transpose=False, flip_x=False, flip_y=True),
)

"""3×3 convolutions in a quarter of the multiplications, written in ONNX's own operators.

This is F(4×4, 3×3) of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks". The
image is cut into overlapping tiles of 6×6. Tiles and kernels are each transformed to 36 values, so
that convolving them is 36 matrix products, and the products are transformed to 4×4 outputs.
"""

import math
from typing import Any

import numpy as np

from darknet_py.arrays import Floats
from darknet_py.engines.onnx_writer import WeightlessWriter
from darknet_py.graph import ops
from darknet_py.graph.evaluate import constant_value
from darknet_py.graph.nodes import Node

STEP, TILE = 4, 6
MIN_CHANNELS = 64
"""With fewer channels or filters, the transforms take all the time that is saved."""
MIN_TILES = 16
"""With fewer, so does reading the weights, which have grown fourfold."""
PANEL = 16
"""Filters in one product. It is the width of ONNX Runtime's kernel, which then reads in order."""


def _evaluation(terms: int) -> Any:
    """From a polynomial's coefficients to its values at five points and infinity."""
    return np.vstack([np.vander([0, 1, -1, 2, -0.5], terms, increasing=True), np.eye(terms)[-1]])


_TILES = np.linalg.inv(_evaluation(TILE)).T
# The 36 values are ordered by column, then row, as the two passes over the tiles leave them.
_KERNELS = np.einsum("ia,jb->jiab", _evaluation(3), _evaluation(3)).reshape(TILE**2, -1)
_OUTPUTS = np.einsum("ia,jb->abji", _evaluation(STEP), _evaluation(STEP)).reshape(-1, TILE**2)


def pays(node: Node) -> bool:
    if node.op != ops.Conv(padding=1):
        return False
    filters, channels, size, _ = node.inputs[1].shape
    wide = min(filters, channels) >= MIN_CHANNELS and filters % PANEL == 0
    return size == 3 and wide and math.prod(_tiles(node)) >= MIN_TILES


class WinogradWriter(WeightlessWriter):
    """For one image of the graph's own size."""

    def write(self, node: Node) -> str:
        if not pays(node):
            return super().write(node)
        x, weights, *bias = node.inputs
        kernels = self.feed(_transformed(constant_value(weights)))
        y = self.outputs(self.op("MatMul", self.tiles(x), kernels), node)
        if bias:
            y = self.op("Add", y, self.name(bias[0]))
        return self.op("Transpose", y, perm=(0, 3, 1, 2))

    def tiles(self, x: Node) -> str:
        """36 × 1 × tiles × channels. Channels go last, so that a Gather moves whole pixels."""
        (_, channels, height, width), (down, across) = x.shape, _tiles(x)
        padding = self.ints(0, 1, 1, 0, 0, STEP * down + 1 - height, STEP * across + 1 - width, 0)
        y = self.op("Pad", self.op("Transpose", self.name(x), perm=(0, 2, 3, 1)), padding)
        padded_width = STEP * across + 2
        offset, row = np.ogrid[:TILE, :down]
        y = self.mix(_TILES, self.gather(y, padded_width * channels, STEP * row + offset))
        offset, row, column = np.ogrid[:TILE, : TILE * down, :across]
        y = self.mix(_TILES, self.gather(y, channels, row * padded_width + STEP * column + offset))
        return self.reshape(y, TILE**2, 1, down * across, channels)

    def outputs(self, products: str, conv: Node) -> str:
        """From 36 × panels × tiles × `PANEL` to 1 × height × width × filters."""
        (_, filters, height, width), (down, across) = conv.shape, _tiles(conv)
        row, column, panel = np.ogrid[:height, :width, : filters // PANEL]
        places = np.ravel_multi_index(
            (row % STEP, column % STEP, panel, row // STEP, column // STEP),
            (STEP, STEP, filters // PANEL, down, across),
        )
        y = self.gather(self.mix(_OUTPUTS, products), PANEL, places)
        return self.reshape(y, 1, height, width, filters)

    def mix(self, matrix: Any, x: str) -> str:
        return self.op("MatMul", self.tensor(matrix), self.reshape(x, matrix.shape[1], -1))

    def gather(self, x: str, length: int, places: Any) -> str:
        return self.op("Gather", self.reshape(x, -1, length), self.tensor(places, "<i8"))

    def reshape(self, x: str, *dims: int) -> str:
        return self.op("Reshape", x, self.ints(*dims))


def _tiles(node: Node) -> tuple[int, int]:
    return math.ceil(node.shape[2] / STEP), math.ceil(node.shape[3] / STEP)


def _transformed(weights: Floats) -> Floats:
    """36 × panels × channels × `PANEL`."""
    channels = weights.shape[1]
    kernels = weights.reshape(-1, PANEL, channels, 9).transpose(0, 2, 1, 3).reshape(-1, 9)
    transformed: Floats = _KERNELS.astype(np.float32) @ kernels.T
    return transformed.reshape(TILE**2, -1, channels, PANEL)

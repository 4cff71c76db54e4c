"""What both losses need: a head's input as slots, its boxes, and how well two boxes overlap."""

import math

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn import functional as F

from darknet_py.arrays import Ints
from darknet_py.layers.heads import Yolo
from darknet_py.network import Size

MAX_LOG_SIZE = 20
"""Keeps the area of a wild box within float32."""
_TINY = 1e-9


class Grid:
    """The tensor entering a head. Slots are numbered by image, row, column and then anchor."""

    def __init__(self, head: Yolo, x: Tensor, size: Size) -> None:
        self.head = head
        self.images, _, self.height, self.width = x.shape
        self.rows = x.float().permute(0, 2, 3, 1).reshape(-1, head.fields + head.classes)
        """A row per slot: x, y, width, height, objectness, classes."""
        self.stride = np.divide(size, (self.width, self.height))
        self.anchors = np.array(head.anchor_sizes)[list(head.masked)]

    def tensor(self, values: ArrayLike) -> Tensor:
        """Integers stay what they are; the rest becomes float32."""
        array = np.asarray(values)
        typed = array if array.dtype.kind == "i" else array.astype(np.float32)
        return torch.as_tensor(typed, device=self.rows.device)

    def slots(self, image: Ints, cell: Ints, anchor: Ints) -> Ints:
        """`cell` is N×2: column and row. `anchor` counts within the head's mask."""
        cells = (image * self.height + cell[:, 1]) * self.width + cell[:, 0]
        return cells * len(self.anchors) + anchor

    def boxes(self, rows: Tensor, slots: Ints) -> Tensor:
        """The centred boxes, in pixels, that the slots predict with these rows."""
        cells, anchor = np.divmod(slots, len(self.anchors))
        cell = np.column_stack([cells % self.width, cells // self.width % self.height])
        reach, wh = self.head.scale_x_y, rows[..., 2:4]
        xy = self.chance(rows[..., :2]) * reach + self.tensor(cell - (reach - 1) / 2)
        sizes = 4 * wh * wh if self.head.new_coords else wh.clamp(max=MAX_LOG_SIZE).exp()
        pixels = xy * self.tensor(self.stride), sizes * self.tensor(self.anchors[anchor])
        return torch.cat(pixels, -1)

    def chance(self, values: Tensor) -> Tensor:
        """With `new_coords`, the layer before has applied the logistic."""
        return values if self.head.new_coords else values.sigmoid()

    def error(self, values: Tensor, targets: Tensor) -> Tensor:
        """For each value, the loss whose derivative is its `chance` less its target."""
        if self.head.new_coords:
            return (values - targets).square() / 2
        return F.binary_cross_entropy_with_logits(values, targets, reduction="none")


def overlap(a: Tensor, b: Tensor, kind: str = "iou") -> Tensor:
    """IoU, GIoU, DIoU or CIoU of centred boxes, whose leading axes broadcast."""
    a_low, a_high = a[..., :2] - a[..., 2:] / 2, a[..., :2] + a[..., 2:] / 2
    b_low, b_high = b[..., :2] - b[..., 2:] / 2, b[..., :2] + b[..., 2:] / 2
    shared = _area((a_high.minimum(b_high) - a_low.maximum(b_low)).clamp(min=0))
    union = _area(a[..., 2:]) + _area(b[..., 2:]) - shared + _TINY
    iou = shared / union
    if kind == "iou":
        return iou
    span = a_high.maximum(b_high) - a_low.minimum(b_low)
    if kind == "giou":
        return iou - 1 + union / (_area(span) + _TINY)
    diou = iou - (a[..., :2] - b[..., :2]).square().sum(-1) / (span.square().sum(-1) + _TINY)
    if kind == "diou":
        return diou
    turn = a[..., 2].atan2(a[..., 3]) - b[..., 2].atan2(b[..., 3])
    aspect = (turn * 2 / math.pi).square()
    return diou - aspect * (aspect / (1 - iou + aspect + 1e-6)).detach()


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]

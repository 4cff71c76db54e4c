"""Layers that pool, enlarge, cut or rearrange the image."""

from typing import ClassVar, Literal

from darknet_py.cfg.options import NATURAL, NEWER, OLDER, PJREDDIE, POSITIVE, Flag, Float, Int
from darknet_py.graph import ops
from darknet_py.graph.nodes import Node
from darknet_py.layers.base import Layer
from darknet_py.layers.convolution import Strided


class Pooling(Strided):
    reduction: ClassVar[Literal["max", "mean"]]

    size = Int(0, within=POSITIVE)
    """The stride, unless given."""
    padding = Int(-1, within=NATURAL)
    """Of both sides together; the size less one, unless given."""

    @property
    def side(self) -> int:
        return self.size or self.stride

    def lower(self, x: Node) -> Node:
        return self.pool(x, self.strides)

    def pool(self, x: Node, strides: tuple[int, int]) -> Node:
        total = self.side - 1 if self.padding < 0 else self.padding
        before, after = total // 2, total - total // 2
        if after >= self.side:
            message = f"with padding={total}, some windows lie wholly outside the image"
            self.fault("padding", "out-of-range", "wrong", message, "remove the padding line")
        return self.counted(Node(ops.Pool(self.reduction, self.side, strides, (before, after)), x))

    def counted(self, y: Node) -> Node:
        self.operations = self.side**2 * self.x.shape[1] * y.shape[2] * y.shape[3]
        return y

    def window(self) -> tuple[float, float, float]:
        return self.side, *self.strides[::-1]

    def describe(self) -> tuple[str, str]:
        return "", self.describe_window(self.side)


class MaxPool(Pooling):
    names = ("maxpool", "max")
    unsupported = (*Layer.unsupported, "maxpool_zero_nonmax")
    reduction = "max"

    maxpool_depth = Flag(NEWER)
    out_channels = Int(1, NEWER, within=POSITIVE)
    antialiasing = Int(0, NEWER)
    maxpool_zero_nonmax = Flag(NEWER)

    def lower(self, x: Node) -> Node:
        if self.maxpool_depth:
            y = self.counted(self._over_channels(x))
            if self.antialiasing:
                message = "with maxpool_depth, Darknet sizes this layer for a blur that it omits"
                self.fault("antialiasing", "out-of-range", "wrong", message, "remove this line")
        else:
            y = self.pool(x, (1, 1) if self.antialiasing else self.strides)
        return self.blur(y, self.antialiasing) if self.antialiasing else y

    def _over_channels(self, x: Node) -> Node:
        _, channels, h, w = x.shape
        if self.out_channels > channels:
            raise ops.ShapeError(f"cannot make {self.out_channels} channels out of {channels}")
        # The last round of channels may be short. Repeating some changes no maximum.
        whole = channels // self.out_channels * self.out_channels
        if whole < channels:
            x = Node(ops.Concat(1), x, x.slice(1, channels - whole, self.out_channels))
        return x.reshape(-1, self.out_channels, h * w).reduce("max", 1).reshape(-1, h, w)

    def window(self) -> tuple[float, float, float]:
        return (1, 1, 1) if self.maxpool_depth else super().window()


class LocalAvgPool(Pooling):
    names = ("local_avgpool", "local_avg")
    forks = NEWER
    reduction = "mean"


class AvgPool(Layer):
    names = ("avgpool", "avg")

    def lower(self, x: Node) -> Node:
        return x.reduce("mean", 2, 3)

    def window(self) -> tuple[float, float, float]:
        return float("inf"), 1, 1


class Upsample(Layer):
    names = ("upsample",)

    stride = Int(2, within=range(-POSITIVE.stop, POSITIVE.stop))
    """If negative, the layer sums blocks of that side."""
    scale = Float(1)

    def lower(self, x: Node) -> Node:
        side = abs(self.stride)
        if not side:
            raise ops.ShapeError("has stride=0")
        if self.stride > 0:
            return Node(ops.Upsample(side), x * self.scale)
        if x.shape[2] % side or x.shape[3] % side:
            message = f"{side} does not divide the sides of {self.in_shape}, so Darknet misreads it"
            self.fault("stride", "out-of-range", "wrong", message, "change the input size")
        return Node(ops.Pool("mean", side, (side, side), (0, 0)), x) * (side * side * self.scale)

    def window(self) -> tuple[float, float, float]:
        side = abs(self.stride) or 1
        return (1, 1 / side, 1 / side) if self.stride > 0 else (side, side, side)

    def describe(self) -> tuple[str, str]:
        return "", f"{self.stride}×" if self.stride > 0 else f"1/{-self.stride}×"


class Reorg3d(Layer):
    """Moves each stride × stride block into channels. `reverse` undoes the shape, not the order."""

    names: ClassVar[tuple[str, ...]] = ("reorg3d",)
    forks: ClassVar[tuple[str, ...]] = NEWER

    stride = Int(1, within=POSITIVE)
    reverse = Flag()

    def lower(self, x: Node) -> Node:
        (_, c, h, w), s = x.shape, self.stride
        if not self.reverse:
            h, w = h // s, w // s
            return x.reshape(c, h, s, w, s).transpose(3, 5, 1, 2, 4).reshape(-1, h, w)
        # reorg_cpu is given the output's sizes where it expects the input's.
        c, h, w = self._depth(c), h * s, w * s
        if c % s**2:
            message = f"Darknet overruns its buffers unless {s**2} divides the {c} output channels"
            help = f"give it a multiple of {s**4} channels, or use [upsample]"
            self.fault("reverse", "out-of-range", "wrong", message, help)
            return x.reshape(c, h, w)
        return self._spread(x, h, w).reshape(c, h, w)

    def _spread(self, x: Node, h: int, w: int) -> Node:
        """Channels moved into blocks, with the values of `x` taken as planes of h × w."""
        return x.reshape(self.stride, self.stride, -1, h, w).transpose(3, 4, 1, 5, 2)

    def _depth(self, channels: int) -> int:
        if channels % self.stride**2:
            raise ops.ShapeError(f"needs a multiple of {self.stride**2} channels, not {channels}")
        return channels // self.stride**2

    def window(self) -> tuple[float, float, float]:
        s = self.stride
        return (1, 1 / s, 1 / s) if self.reverse else (s, s, s)

    def describe(self) -> tuple[str, str]:
        return "", f"{self.stride}×" if self.reverse else f"/{self.stride}"


class Reorg(Reorg3d):
    """YOLOv2's: the same shape, in the scrambled order that its weights were trained on."""

    names = ("reorg",)
    forks = OLDER
    unsupported = (*Layer.unsupported, "flatten", "extra")

    flatten = Flag(PJREDDIE)
    extra = Int(0, PJREDDIE)

    def lower(self, x: Node) -> Node:
        # reorg_cpu is given the input's sizes where it expects the output's.
        (_, c, h, w), s = x.shape, self.stride
        depth = self._depth(c)
        if self.reverse:
            return self._spread(x, h, w).reshape(depth, h * s, w * s)
        y = x.reshape(depth, h, s, w, s).transpose(3, 5, 1, 2, 4)
        return y.reshape(c * s * s, h // s, w // s)


class Crop(Layer):
    names = ("crop",)
    forks = OLDER

    crop_height = Int(1, within=POSITIVE)
    crop_width = Int(1, within=POSITIVE)
    noadjust = Flag()

    # Training only.
    flip = Flag()
    angle = Float(0)
    saturation = Float(1)
    exposure = Float(1)
    shift = Float(0)

    def lower(self, x: Node) -> Node:
        for axis, side in ((2, self.crop_height), (3, self.crop_width)):
            start = (x.shape[axis] - side) // 2
            x = x.slice(axis, start, start + side)
        return x if self.noadjust else x * 2 - 1

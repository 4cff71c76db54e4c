"""The op set, and the shape that each op gives.

Tensors are float32. Images are N×C×H×W, and shapes are derived for N = 1: no op moves or
resizes axis 0, so a graph runs on any batch. `evaluate.py` defines what each op computes.
"""

import math
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

Dims = tuple[int, ...]

EPSILON = 1e-5
"""Added to batch norm's variance, inside the root."""


class ShapeError(Exception):
    """The inputs of an op do not fit it."""


class Op:
    def shape(self, *inputs: Dims) -> Dims:
        return inputs[0]


@dataclass(frozen=True)
class Source(Op):
    dims: Dims

    def shape(self, *inputs: Dims) -> Dims:
        return self.dims


class Input(Source):
    """The images."""


@dataclass(frozen=True)
class Stored(Source):
    """A tensor of the weights file, such as `12.bias`."""

    name: str
    transposed: Literal["never", "always", "by-header"] = "never"
    """When the file holds it as a matrix with its first axis last."""


@dataclass(frozen=True)
class Constant(Source):
    values: Any
    """A number, a flat tuple or an array."""


@dataclass(frozen=True)
class Conv(Op):
    """Of (x, weights[n, C/groups, k, k]) and perhaps bias[n]. Zero padding on every side."""

    stride: tuple[int, int] = (1, 1)
    """Down, then across."""
    padding: int = 0
    dilation: int = 1
    groups: int = 1

    def shape(self, *inputs: Dims) -> Dims:
        x, (filters, _, size, _) = inputs[:2]
        span = (size - 1) * self.dilation + 1
        return (x[0], filters, *_slide(x, span, self.stride, 2 * self.padding))


@dataclass(frozen=True)
class BatchNorm(Op):
    """Of (x, bias, scale, mean, variance), by channel."""


@dataclass(frozen=True)
class Pool(Op):
    """The largest or the mean of the cells of a window that lie within the image."""

    kind: Literal["max", "mean"]
    size: int
    stride: tuple[int, int]
    padding: tuple[int, int]
    """Before and after, on both axes."""

    def shape(self, *inputs: Dims) -> Dims:
        (x,) = inputs
        return (*x[:2], *_slide(x, self.size, self.stride, sum(self.padding)))


@dataclass(frozen=True)
class Upsample(Op):
    """Nearest neighbour."""

    factor: int

    def shape(self, *inputs: Dims) -> Dims:
        ((n, c, h, w),) = inputs
        return n, c, h * self.factor, w * self.factor


Function = Literal["sigmoid", "tanh", "exp", "log", "floor", "swish", "mish"]


@dataclass(frozen=True)
class Unary(Op):
    function: Function


@dataclass(frozen=True)
class Leaky(Op):
    """x where it is positive, else slope·x."""

    slope: float


@dataclass(frozen=True)
class Clip(Op):
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Dropout(Op):
    """Does nothing, except in training."""

    probability: float


@dataclass(frozen=True)
class Binary(Op):
    """Broadcasts as NumPy does."""

    function: Literal["add", "sub", "mul", "div"]

    def shape(self, *inputs: Dims) -> Dims:
        a, b = inputs
        pairs = list(zip_longest(reversed(a), reversed(b), fillvalue=1))
        if any(m != n and 1 not in (m, n) for m, n in pairs):
            raise ShapeError(f"cannot combine {describe(a)} with {describe(b)}")
        return tuple(map(max, reversed(pairs)))


@dataclass(frozen=True)
class MatMul(Op):
    """Over the last two axes. The second input gives the leading ones."""

    def shape(self, *inputs: Dims) -> Dims:
        a, b = inputs
        return (*b[:-2], a[-2], b[-1])


@dataclass(frozen=True)
class Reduce(Op):
    """The axes stay, with length 1."""

    kind: Literal["sum", "mean", "max"]
    axes: tuple[int, ...]

    def shape(self, *inputs: Dims) -> Dims:
        return tuple(1 if axis in self.axes else n for axis, n in enumerate(inputs[0]))


@dataclass(frozen=True)
class Softmax(Op):
    """Over the last axis."""


@dataclass(frozen=True)
class Concat(Op):
    axis: int

    def shape(self, *inputs: Dims) -> Dims:
        if len({_with(dims, self.axis, 0) for dims in inputs}) > 1:
            raise ShapeError(f"cannot join {' and '.join(map(describe, inputs))}")
        return _with(inputs[0], self.axis, sum(dims[self.axis] for dims in inputs))


@dataclass(frozen=True)
class Slice(Op):
    axis: int
    start: int
    stop: int
    step: int = 1

    def shape(self, *inputs: Dims) -> Dims:
        (x,) = inputs
        if not 0 <= self.start < self.stop <= x[self.axis]:
            raise ShapeError(f"asks for more than its {describe(x)} input holds")
        return _with(x, self.axis, len(range(self.start, self.stop, self.step)))


@dataclass(frozen=True)
class Pad(Op):
    """With zeros."""

    axis: int
    before: int
    after: int

    def shape(self, *inputs: Dims) -> Dims:
        (x,) = inputs
        return _with(x, self.axis, self.before + x[self.axis] + self.after)


@dataclass(frozen=True)
class Reshape(Op):
    dims: Dims
    """Of the axes after the batch. One may be -1."""

    def shape(self, *inputs: Dims) -> Dims:
        (x,) = inputs
        size, known = math.prod(x[1:]), abs(math.prod(self.dims))
        dims = tuple(size // max(known, 1) if n == -1 else n for n in self.dims)
        if math.prod(dims) != size:
            raise ShapeError(f"cannot divide its {describe(x)} input evenly")
        return (x[0], *dims)


@dataclass(frozen=True)
class Transpose(Op):
    axes: tuple[int, ...]

    def shape(self, *inputs: Dims) -> Dims:
        return tuple(inputs[0][axis] for axis in self.axes)


@dataclass(frozen=True)
class Priors(Op):
    """Where a head's candidates start from, given only the sizes of (grid, frame).

    A row per cell and anchor: the cell's column and row, the grid's width and height, and the
    anchor's width and height as fractions of the frame's.
    """

    anchors: tuple[tuple[float, float], ...]

    def shape(self, *inputs: Dims) -> Dims:
        *_, h, w = inputs[0]
        return 1, h * w * len(self.anchors), 6


def describe(dims: Dims) -> str:
    """As Darknet prints a shape: width × height × channels."""
    return "×".join(map(str, reversed(dims[1:])))


def _with(dims: Dims, axis: int, length: int) -> Dims:
    return (*dims[:axis], length, *dims[axis + 1 :])


def _slide(x: Dims, span: int, stride: tuple[int, int], padding: int) -> Dims:
    if min(x[2:]) + padding < span:
        raise ShapeError(f"has a {span}×{span} window, larger than its {describe(x)} input")
    return tuple((n + padding - span) // step + 1 for n, step in zip(x[2:], stride, strict=True))

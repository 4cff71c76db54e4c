"""What each op computes, in plain NumPy. Other engines are tested against this."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from darknet_py.arrays import Floats
from darknet_py.graph import ops
from darknet_py.graph.nodes import Graph, Node


def _sigmoid(x: Floats) -> Any:
    return 1 / (1 + np.exp(-x))


def _mish(x: Floats) -> Any:
    # tanh(log(1 + e)) is n / (n + 2), with n = e·(e + 2): one exponential in place of three.
    e = np.exp(np.minimum(x, 20))
    n = e * (e + 2)
    return x * (n / (n + 2))


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sigmoid": _sigmoid,
    "tanh": np.tanh,
    "exp": np.exp,
    "log": np.log,
    "floor": np.floor,
    "swish": lambda x: x * _sigmoid(x),
    "mish": _mish,
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "sum": np.sum,
    "mean": np.mean,
    "max": np.max,
}


def evaluate(graph: Graph, x: Floats) -> list[Floats]:
    """The outputs of a graph with no `Stored` op. Each value is freed after its last use."""
    values, uses = {graph.input: x}, dict(graph.uses)
    # exp() overflows on the way to a sigmoid of 0, and in the boxes of untrained weights.
    with np.errstate(all="ignore"):
        for node in graph.nodes[1:]:
            values[node] = compute(node.op, *[values[source] for source in node.inputs])
            for source in node.inputs:
                uses[source] -= 1
                if not uses[source]:
                    del values[source]
    return [values[node] for node in graph.outputs.values()]


def constant_value(node: Node) -> Floats:
    return compute(node.op)


def compute_priors(node: Node) -> Floats:
    """The value of a `Priors` node at the graph's own size."""
    return compute(node.op, *(np.broadcast_to(np.float32(0), x.shape) for x in node.inputs))


def compute(op: ops.Op, *inputs: Floats) -> Floats:
    """The result of an op. No input is changed."""
    result: Floats = _compute(op, *inputs) if inputs else _constant(op)
    return result


def _constant(op: ops.Op) -> Floats:
    if not isinstance(op, ops.Constant):
        raise NotImplementedError(f"{op} has no value of its own")
    values = np.asarray(op.values, np.float32)
    return values.reshape(op.dims) if values.ndim else np.full(op.dims, values)


def _compute(op: ops.Op, x: Floats, *rest: Floats) -> Any:
    match op:
        # These come first since decoding is made of them, on arrays so small that matching counts.
        case ops.Binary(function) | ops.Unary(function):
            return FUNCTIONS[function](x, *rest)
        case ops.Slice(axis, start, stop, step):
            return x[(slice(None),) * axis + (slice(start, stop, step),)]
        case ops.Conv():
            return _convolve(op, x, *rest)
        case ops.BatchNorm():
            bias, scale, mean, variance = (values[:, None, None] for values in rest)
            return (x - mean) / np.sqrt(variance + ops.EPSILON) * scale + bias
        case ops.Pool(kind="max"):
            return _pool(op, x, np.maximum, -np.inf)
        case ops.Pool():
            return _pool(op, x, np.add, 0) / _pool(op, np.ones_like(x[:1, :1]), np.add, 0)
        case ops.Upsample(factor):
            return x.repeat(factor, 3).repeat(factor, 2)
        case ops.Leaky(slope):
            return np.maximum(x, x * slope if slope else 0)
        case ops.Clip(low, high):
            return x.clip(low, high)
        case ops.Dropout():
            return x
        case ops.MatMul():
            return x @ rest[0]
        case ops.Reduce(kind, axes):
            return FUNCTIONS[kind](x, axes, keepdims=True)
        case ops.Softmax():
            powers = np.exp(x - x.max(-1, keepdims=True))
            return powers / powers.sum(-1, keepdims=True)
        case ops.Concat(axis):
            return np.concatenate((x, *rest), axis)
        case ops.Pad(axis, before, after):
            return np.pad(x, [(before, after) if n == axis else (0, 0) for n in range(x.ndim)])
        case ops.Reshape(dims):
            return x.reshape(len(x), *dims)
        case ops.Transpose(axes):
            return x.transpose(axes)
        case ops.Priors(anchors):
            return _priors(np.array(anchors), x.shape, rest[0].shape)
    raise NotImplementedError(op)


def _padded(x: Floats, before: int, after: int, fill: float) -> Floats:
    if not before + after:
        return x
    return np.pad(x, ((0, 0), (0, 0), (before, after), (before, after)), constant_values=fill)


def _convolve(op: ops.Conv, x: Floats, weights: Floats, bias: Floats | None = None) -> Any:
    """Gather each position's patch into a column, so that BLAS does the rest."""
    filters, _, size, _ = weights.shape
    span = (size - 1) * op.dilation + 1
    windows = sliding_window_view(_padded(x, op.padding, op.padding, 0), (span, span), (2, 3))
    patches = windows[:, :, :: op.stride[0], :: op.stride[1], :: op.dilation, :: op.dilation]
    batch, _, h, w = patches.shape[:4]
    columns = patches.transpose(0, 1, 4, 5, 2, 3).reshape(batch, op.groups, -1, h * w)
    y = (weights.reshape(op.groups, filters // op.groups, -1) @ columns).reshape(batch, -1, h, w)
    if bias is not None:
        y += bias[:, None, None]
    return y


def _pool(op: ops.Pool, x: Floats, combine: Callable[..., Any], fill: float) -> Any:
    """Down, then across, which takes 2·size passes rather than size²."""

    def shifts(x: Floats, axis: int, step: int) -> Iterator[Floats]:
        positions = x.shape[axis] - op.size + 1
        return (compute(ops.Slice(axis, n, n + positions, step), x) for n in range(op.size))

    rows = reduce(combine, shifts(_padded(x, *op.padding, fill), 2, op.stride[0]))
    return reduce(combine, shifts(rows, 3, op.stride[1]))


def _priors(anchors: Any, grid: ops.Dims, frame: ops.Dims) -> Floats:
    *_, h, w = grid
    priors = np.empty((h, w, len(anchors), 6), np.float32)
    priors[..., 0] = np.arange(w)[:, None]
    priors[..., 1] = np.arange(h)[:, None, None]
    priors[..., 2:4] = w, h
    priors[..., 4:] = anchors / (frame[3], frame[2])
    return priors.reshape(1, -1, 6)

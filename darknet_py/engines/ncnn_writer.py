"""A graph in ncnn's format: a `.param` text that lists the layers, and a `.bin` of their weights.

ncnn has no batch axis, and names a tensor's other axes, from the last: w, h, then c or d and c.
Its layers take numbered parameters, which its docs/developer-guide/operators.md explains.
"""

import math
from collections.abc import Sequence
from itertools import pairwise, permutations
from typing import Any, NamedTuple

import numpy as np

from darknet_py.arrays import Floats
from darknet_py.engines.base import UnsupportedError
from darknet_py.graph import ops
from darknet_py.graph.evaluate import constant_value
from darknet_py.graph.nodes import Graph, Node
from darknet_py.graph.rewrites import Shared, constant

MAGIC = 7767517
MAX_RANK = 5
"""With the batch."""

WINOGRAD_CHANNELS = 8
"""The fewest input channels over which Winograd's transforms pay for themselves."""

_NO_WINOGRAD = {31: 1 << 6}
_FLOAT32 = np.zeros(1, np.float32)
"""The tag before weights that are not compressed."""
_LAYERS = {"sigmoid": "Sigmoid", "tanh": "TanH", "swish": "Swish", "mish": "Mish"}
_UNARY = {"floor": 2, "exp": 7, "log": 8}
_BINARY = {"add": 0, "sub": 1, "mul": 2, "div": 3}
_REDUCTION = {"sum": 0, "mean": 3, "max": 4}

Parameters = dict[int, Any]


class _Layer(NamedTuple):
    kind: str
    inputs: Sequence[Node]
    parameters: Parameters
    weights: Sequence[Floats] = ()


def to_ncnn(graph: Graph) -> tuple[str, bytes]:
    """The input is named `images`; the outputs keep the graph's names."""
    graph = _adapted(graph)
    layers = _layers(graph)
    readers: dict[Node, list[str]] = {node: [] for node in layers}
    for name, node in graph.outputs.items():
        readers[node].append(name)
    sources = {
        node: _new_blobs(layer, n, readers) for n, (node, layer) in enumerate(layers.items())
    }

    lines, blobs = [], 0
    for n, (node, layer) in enumerate(layers.items()):
        # A blob may be read only once, so a Split hands each further reader its own.
        direct = len(readers[node]) == 1 and node is not graph.input
        made = readers[node] if direct else ["images" if node is graph.input else f"x{n}"]
        lines.append(_line(layer.kind, n, sources[node], made, layer.parameters))
        if not direct:
            lines.append(_line("Split", n, made, readers[node], {}))
        blobs += len(readers[node]) + (not direct)
    weights = (np.ascontiguousarray(w, "<f4") for layer in layers.values() for w in layer.weights)
    text = "\n".join([str(MAGIC), f"{len(lines)} {blobs}", *lines, ""])
    return text, b"".join(values.data for values in weights)


def check(graph: Graph) -> None:
    """Raise an `UnsupportedError` unless ncnn has all that the graph needs."""
    _layers(_adapted(graph))


def _adapted(graph: Graph) -> Graph:
    return graph.rewritten(_without_step).rewritten(_with_fewer_axes).rewritten(_with_batch_axis)


def _lacks(what: str) -> UnsupportedError:
    return UnsupportedError(f"ncnn cannot run {what}", help="use ONNX Runtime or OpenVINO")


def _without_step(node: Node, _: Shared) -> Node | None:
    """ncnn's slices take every element, so fold the axis and take its first column."""
    if not isinstance(op := node.op, ops.Slice) or op.step == 1:
        return None
    (x,), axis, count = node.inputs, op.axis, node.shape[op.axis]
    x = x.slice(axis, op.start, op.start + (count - 1) * op.step + 1)
    x = x.reshape(math.prod(x.shape[1:axis]), x.shape[axis], -1).pad(2, 0, op.step - 1)
    return x.reshape(x.shape[1], count, op.step, -1).slice(3, 0, 1).reshape(*node.shape[1:])


def _with_fewer_axes(node: Node, _: Shared) -> Node | None:
    """Axes that stay neighbours through a transposition can be one. That lets ncnn run reorg."""
    if not isinstance(node.op, ops.Reshape):
        return None
    (y,) = node.inputs
    if not isinstance(y.op, ops.Transpose) or len(y.shape) <= MAX_RANK:
        return None
    (x,), axes = y.inputs, y.op.axes[1:]
    leaders = [axis for n, axis in enumerate(axes) if not n or axis != axes[n - 1] + 1]
    starts = sorted(leaders)
    dims = [math.prod(x.shape[a:b]) for a, b in pairwise([*starts, len(x.shape)])]
    source = x.inputs[0] if isinstance(x.op, ops.Reshape) else x
    order = [starts.index(axis) + 1 for axis in leaders]
    return source.reshape(*dims).transpose(*order).reshape(*node.shape[1:])


def _with_batch_axis(node: Node, _: Shared) -> Node | None:
    """ncnn lines up tensors of unequal rank by their first axes, and NumPy by their last."""
    if isinstance(node.op, ops.Binary) and 0 < len(node.inputs[1].shape) < len(node.shape):
        x, y = node.inputs
        return Node(node.op, x, constant(np.array(constant_value(y), ndmin=len(node.shape))))
    return None


def _new_blobs(layer: _Layer, number: int, readers: dict[Node, list[str]]) -> list[str]:
    """Name a blob for each input of the layer, and list it among the readers of its source."""
    names = [f"x{number}_{n}" for n in range(len(layer.inputs))]
    for source, name in zip(layer.inputs, names, strict=True):
        readers[source].append(name)
    return names


def _line(kind: str, n: int, inputs: list[str], outputs: list[str], parameters: Parameters) -> str:
    def number(value: float) -> str:
        most = float(np.finfo(np.float32).max)
        return f"{min(max(value, -most), most):.8e}" if isinstance(value, float) else f"{value:d}"

    def setting(key: int, value: Any) -> str:
        if isinstance(value, list):
            return f"{-23300 - key}={','.join(map(number, [len(value), *value]))}"
        return f"{key}={number(value)}"

    head = f"{kind} {kind.lower()}{n} {len(inputs)} {len(outputs)}"
    return " ".join([head, *inputs, *outputs, *map(setting, parameters, parameters.values())])


def _layers(graph: Graph) -> dict[Node, _Layer]:
    """The layer that gives each node, for the nodes that are not merged into a later one."""
    layers: dict[Node, _Layer] = {}
    needed = {graph.input, *graph.outputs.values()}
    for node in reversed(graph.nodes):
        if node not in needed:
            continue
        if len(node.shape) > MAX_RANK:
            raise _lacks(f"this network's tensor of {len(node.shape) - 1} axes")
        activation = _activation(node.op)
        if activation and isinstance((x := node.inputs[0]).op, ops.Conv) and graph.uses[x] == 1:
            layers[node] = _layer(x)
            layers[node].parameters.update(activation)
        else:
            layers[node] = _layer(node)
        needed.update(layers[node].inputs)
    return dict(reversed(layers.items()))


def _activation(op: ops.Op) -> Parameters:
    """The op as a convolution's own activation, if it can be one."""
    match op:
        case ops.Leaky(slope):
            return {9: 2, 10: [float(slope)]} if slope else {9: 1}
        case ops.Clip(low, high):
            return {9: 3, 10: [float(low), float(high)]}
        case ops.Unary("mish"):
            return {9: 5}
    return {}


def _layer(node: Node) -> _Layer:
    inputs, rank = node.inputs, len(node.shape) - 1
    match op := node.op:
        case ops.Input():
            return _Layer("Input", (), _sides(node.shape[1:]))
        case ops.Constant():
            return _Layer("MemoryData", (), _sides(node.shape[1:]), [constant_value(node)])
        case ops.Conv():
            return _convolution(op, *inputs)
        case ops.Pool(kind, size, (down, across), (before, after)):
            window = {0: int(kind == "mean"), 1: size, 2: across, 12: down, 5: 1}
            return _Layer("Pooling", inputs, window | {3: before, 13: before, 14: after, 15: after})
        case ops.Upsample(factor):
            return _Layer("Interp", inputs, {0: 1, 1: float(factor), 2: float(factor)})
        case ops.Unary(function) if function in _LAYERS:
            return _Layer(_LAYERS[function], inputs, {})
        case ops.Unary(function):
            return _Layer("UnaryOp", inputs, {0: _UNARY[function]})
        case ops.Leaky(slope):
            return _Layer("ReLU", inputs, {0: float(slope)})
        case ops.Clip(low, high):
            return _Layer("Clip", inputs, {0: float(low), 1: float(high)})
        case ops.Binary(function) if not inputs[1].shape:
            scalar = float(constant_value(inputs[1]))
            return _Layer("BinaryOp", inputs[:1], {0: _BINARY[function], 1: 1, 2: scalar})
        case ops.Binary(function):
            return _Layer("BinaryOp", inputs, {0: _BINARY[function]})
        case ops.Reduce(kind, axes):
            over = [axis - 1 for axis in axes]
            return _Layer("Reduction", inputs, {0: _REDUCTION[kind], 1: 0, 3: over, 4: 1, 5: 1})
        case ops.Softmax():
            return _Layer("Softmax", inputs, {0: rank - 1, 1: 1})
        case ops.Concat(axis):
            return _Layer("Concat", inputs, {0: axis - 1})
        case ops.Slice(axis, start, stop):
            return _Layer("Crop", inputs, {9: [start], 10: [stop], 11: [axis - 1]})
        case ops.Pad(axis, before, after) if rank == 3:
            key = {1: 7, 2: 0, 3: 2}[axis]
            return _Layer("Padding", inputs, {key: before, key + 1: after})
        case ops.Reshape():
            return _Layer("Reshape", inputs, _sides(node.shape[1:]))
        case ops.Transpose(axes):
            orders = list(permutations(range(1, rank + 1)))
            return _Layer("Permute", inputs, {0: orders.index(axes[1:])})
    raise _lacks(f"this network's {type(op).__name__} op")


def _convolution(op: ops.Conv, x: Node, weights: Node, *bias: Node) -> _Layer:
    filters, channels, size, _ = weights.shape
    down, across = op.stride
    parameters = {0: filters, 1: size, 2: op.dilation, 3: across, 13: down, 4: op.padding}
    parameters |= {5: len(bias), 6: weights.size}
    tensors = [_FLOAT32, *map(constant_value, (weights, *bias))]
    if op.groups == 1:
        # ncnn would use Winograd's method even on the image itself, at up to thrice the time.
        parameters |= _NO_WINOGRAD if channels < WINOGRAD_CHANNELS else {}
        return _Layer("Convolution", [x], parameters, tensors)
    return _Layer("ConvolutionDepthWise", [x], parameters | {7: op.groups}, tensors)


def _sides(dims: ops.Dims) -> Parameters:
    keys = (0, 1, 11, 2) if len(dims) == 4 else (0, 1, 2)
    return dict(zip(keys, reversed(dims), strict=False))

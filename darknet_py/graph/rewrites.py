"""Changes to a graph that leave its outputs as they were. Each is one function."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from darknet_py.arrays import Floats
from darknet_py.graph import ops
from darknet_py.graph.evaluate import compute, compute_priors, constant_value
from darknet_py.graph.nodes import Graph, Node, concat

Shared = Callable[[Node], bool]


def constant(values: Floats) -> Node:
    return Node(ops.Constant(values.shape, values))


def bind(graph: Graph, tensors: Mapping[str, Floats]) -> Graph:
    """Put in the values of the stored tensors."""

    def rule(node: Node, _: Shared) -> Node | None:
        return constant(tensors[node.op.name]) if isinstance(node.op, ops.Stored) else None

    return graph.rewritten(rule)


def drop_dropout(node: Node, _: Shared) -> Node | None:
    return node.inputs[0] if isinstance(node.op, ops.Dropout) else None


def fold_constants(node: Node, _: Shared) -> Node | None:
    if node.inputs and all(isinstance(source.op, ops.Constant) for source in node.inputs):
        return constant(compute(node.op, *map(constant_value, node.inputs)))
    return None


def fold_batch_norm(node: Node, shared: Shared) -> Node | None:
    """Into the convolution before it, or else into a product and a sum."""
    if not isinstance(node.op, ops.BatchNorm):
        return None
    x, *statistics = node.inputs
    bias, scale, mean, variance = map(constant_value, statistics)
    factor = scale / np.sqrt(variance + np.float32(ops.EPSILON))
    shift = bias - mean * factor
    if not isinstance(x.op, ops.Conv) or shared(x):
        return x * constant(factor.reshape(1, -1, 1, 1)) + constant(shift.reshape(1, -1, 1, 1))
    source, weights, *old_bias = x.inputs
    if old_bias:
        shift += constant_value(old_bias[0]) * factor
    scaled = constant_value(weights) * factor.reshape(-1, 1, 1, 1)
    return Node(x.op, source, constant(scaled), constant(shift))


def fold_priors(node: Node, _: Shared) -> Node | None:
    """For a graph that will run at one size only."""
    return constant(compute_priors(node)) if isinstance(node.op, ops.Priors) else None


def trim_pool_padding(node: Node, _: Shared) -> Node | None:
    """Darknet pads even a 2×2 pool of an even side, which sends engines down their slow paths."""
    if not isinstance(op := node.op, ops.Pool):
        return None
    (x,), (before, after) = node.inputs, op.padding
    axes = zip(x.shape[2:], node.shape[2:], op.stride, strict=True)
    reached = max(0, *((out - 1) * step + op.size - before - side for side, out, step in axes))
    return Node(replace(op, padding=(before, reached)), x) if reached < after else None


def pool_before_activation(node: Node, shared: Shared) -> Node | None:
    """An activation that never falls keeps the maximum, and after the pool has less to do."""
    if isinstance(node.op, ops.Pool) and node.op.kind == "max" and node.op.stride != (1, 1):
        (y,) = node.inputs
        if isinstance(y.op, ops.Leaky | ops.Clip) and not shared(y):
            return Node(y.op, Node(node.op, *y.inputs))
    return None


def upsample_last(node: Node, shared: Shared) -> Node | None:
    """Work on single pixels is done before an upsample repeats them."""
    pointwise = isinstance(node.op, ops.Leaky | ops.Clip | ops.Unary) or (
        node.op == ops.Conv() and node.inputs[1].shape[2] == 1
    )
    if pointwise and isinstance((y := node.inputs[0]).op, ops.Upsample) and not shared(y):
        return Node(y.op, Node(node.op, *y.inputs, *node.inputs[1:]))
    return None


def merge_convolutions(node: Node, shared: Shared) -> Node | None:
    """With no activation between them, a convolution and a 1×1 after it are one."""
    if node.op != ops.Conv() or node.inputs[1].shape[2] != 1:
        return None
    y, outer, *outer_bias = node.inputs
    if not isinstance(y.op, ops.Conv) or y.op.groups > 1 or shared(y):
        return None
    x, inner, *inner_bias = y.inputs
    filters, between = outer.shape[:2]
    if filters * (inner.size // between) > inner.size + outer.size:  # A bottleneck is cheaper.
        return None
    mix = constant_value(outer).reshape(filters, between)
    shifts = [*map(constant_value, outer_bias), *(mix @ constant_value(b) for b in inner_bias)]
    weights = np.tensordot(mix, constant_value(inner), 1)
    return Node(y.op, x, constant(weights), constant(sum(shifts, np.zeros(filters, np.float32))))


def expand_mish(node: Node, _: Shared) -> Node | None:
    """For runtimes whose softplus is slow: tanh(softplus(x)) = 2 / (1 + sigmoid(−x)²) − 1."""
    if node.op != ops.Unary("mish"):
        return None
    (x,) = node.inputs
    s = (x * -1).apply("sigmoid")
    return (x + x) / (s * s + 1) - x


def slice_first(node: Node, _: Shared) -> Node | None:
    """A function is applied only to the values that are kept."""
    if isinstance(node.op, ops.Slice) and isinstance((y := node.inputs[0]).op, ops.Unary):
        return Node(y.op, Node(node.op, *y.inputs))
    return None


def folded(graph: Graph, tensors: Mapping[str, Floats], fixed_size: bool = True) -> Graph:
    """What any exporter gives: no Stored, BatchNorm or Dropout, nor Priors at a fixed size."""
    graph = bind(graph, tensors)
    if fixed_size:
        graph = graph.rewritten(fold_priors)
    return graph.rewritten(drop_dropout).rewritten(fold_constants).rewritten(fold_batch_norm)


def for_inference(graph: Graph, tensors: Mapping[str, Floats], fixed_size: bool = True) -> Graph:
    """The graph that engines run: `folded`, and with less work to do."""
    graph = folded(graph, tensors, fixed_size)
    if fixed_size:
        graph = graph.rewritten(trim_pool_padding)
    graph = graph.rewritten(merge_convolutions)
    return graph.rewritten(upsample_last).rewritten(pool_before_activation)


def for_grey(graph: Graph) -> Graph:
    """The graph for images whose channels are all alike, which takes only one of them."""
    _, channels, height, width = graph.input.shape
    grey = Node(ops.Input((1, 1, height, width)))
    repeated = concat([grey] * channels, 1)

    def rule(node: Node, _: Shared) -> Node | None:
        if isinstance(node.op, ops.Conv) and node.op.groups == 1 and node.inputs[0] is repeated:
            weights = constant_value(node.inputs[1]).sum(1, keepdims=True)
            return Node(node.op, grey, constant(weights), *node.inputs[2:])
        return repeated if node is graph.input else None

    return Graph(grey, graph.rewritten(rule).outputs)

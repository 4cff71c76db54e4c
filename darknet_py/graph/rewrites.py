"""Changes to a graph that leave its outputs as they were. Each is one function."""

from collections.abc import Callable, Mapping

import numpy as np

from darknet_py.arrays import Floats
from darknet_py.graph import ops
from darknet_py.graph.evaluate import compute, constant_value
from darknet_py.graph.nodes import Graph, Node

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
    if isinstance(node.op, ops.Priors):
        sized = (np.broadcast_to(np.float32(0), source.shape) for source in node.inputs)
        return constant(compute(node.op, *sized))
    return None


def for_inference(graph: Graph, tensors: Mapping[str, Floats], fixed_size: bool = True) -> Graph:
    """The graph that engines run: no Stored, BatchNorm or Dropout, nor Priors at a fixed size."""
    graph = bind(graph, tensors)
    if fixed_size:
        graph = graph.rewritten(fold_priors)
    for rule in (drop_dropout, fold_constants, fold_batch_norm):
        graph = graph.rewritten(rule)
    return graph

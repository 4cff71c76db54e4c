"""Nodes, which record ops as arithmetic is done on them, and the graph that they form."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Literal

from darknet_py.graph import ops


class Node:
    """The result of one op. Nodes never change, and are equal only to themselves."""

    __slots__ = ("inputs", "op", "shape")

    def __init__(self, op: ops.Op, *inputs: "Node") -> None:
        self.op, self.inputs = op, inputs
        self.shape: ops.Dims = op.shape(*[node.shape for node in inputs])

    def __repr__(self) -> str:
        return f"<{type(self.op).__name__} {self.shape}>"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __add__(self, other: "Node | float") -> "Node":
        return self._binary("add", other, identity=0)

    def __sub__(self, other: "Node | float") -> "Node":
        return self._binary("sub", other, identity=0)

    def __mul__(self, other: "Node | float") -> "Node":
        return self._binary("mul", other, identity=1)

    def __truediv__(self, other: "Node | float") -> "Node":
        return self._binary("div", other, identity=1)

    def _binary(
        self, function: Literal["add", "sub", "mul", "div"], other: "Node | float", identity: int
    ) -> "Node":
        if other == identity:
            return self
        right = other if isinstance(other, Node) else Node(ops.Constant((), other))
        return Node(ops.Binary(function), self, right)

    def apply(self, function: ops.Function) -> "Node":
        return Node(ops.Unary(function), self)

    def leaky(self, slope: float) -> "Node":
        return Node(ops.Leaky(slope), self)

    def clip(self, low: float = -math.inf, high: float = math.inf) -> "Node":
        return Node(ops.Clip(low, high), self)

    def reduce(self, kind: Literal["sum", "mean", "max"], *axes: int) -> "Node":
        return Node(ops.Reduce(kind, axes), self)

    def softmax(self) -> "Node":
        return Node(ops.Softmax(), self)

    def slice(self, axis: int, start: int, stop: int, step: int = 1) -> "Node":
        whole = (start, stop, step) == (0, self.shape[axis], 1)
        return self if whole else Node(ops.Slice(axis, start, stop, step), self)

    def pad(self, axis: int, before: int, after: int) -> "Node":
        return Node(ops.Pad(axis, before, after), self) if before or after else self

    def reshape(self, *dims: int) -> "Node":
        """`dims` leaves out the batch axis, and so do the `axes` of `transpose`."""
        return Node(ops.Reshape(dims), self)

    def transpose(self, *axes: int) -> "Node":
        return Node(ops.Transpose((0, *axes)), self)


def concat(nodes: Sequence[Node], axis: int) -> Node:
    return nodes[0] if len(nodes) == 1 else Node(ops.Concat(axis), *nodes)


class Graph:
    """An input, named outputs, and the nodes between them."""

    def __init__(self, input: Node, outputs: Mapping[str, Node]) -> None:
        self.input, self.outputs = input, dict(outputs)

    @cached_property
    def nodes(self) -> list[Node]:
        """The input, then every node that an output needs, each after its own inputs."""
        done = {self.input: None}
        # A stack, since a deep network would pass Python's limit on recursion.
        stack = list(reversed(self.outputs.values()))
        while stack:
            waiting = [node for node in reversed(stack[-1].inputs) if node not in done]
            if waiting:
                stack += waiting
            else:
                done[stack.pop()] = None
        return list(done)

    @cached_property
    def uses(self) -> Counter[Node]:
        """How often each node is read. Being an output counts once."""
        reads = [source for node in self.nodes for source in node.inputs]
        return Counter([*reads, *self.outputs.values()])

    def rewritten(self, rule: Callable[[Node, Callable[[Node], bool]], Node | None]) -> "Graph":
        """A graph with each node replaced by what `rule` gives for it, if anything.

        The rule sees a node whose inputs are already rewritten, and a function that tells whether
        such an input is shared with another reader.
        """
        new: dict[Node, Node] = {}
        uses: Counter[Node] = Counter()
        for old in self.nodes:
            inputs = tuple(new[source] for source in old.inputs)
            node = old if inputs == old.inputs else Node(old.op, *inputs)
            new[old] = rule(node, lambda source: uses[source] > 1) or node
            uses[new[old]] += self.uses[old]
        return Graph(new[self.input], {name: new[node] for name, node in self.outputs.items()})

"""How large a network may be. Every limit is checked on shapes, before anything is allocated."""

import math

from darknet_py.graph import ops
from darknet_py.graph.nodes import Node
from darknet_py.layers.base import Layer, Shape

MAX_LAYERS = 10_000
MAX_OPS = 200_000
MAX_TENSOR = 1 << 30
"""Values in any one tensor, for one image."""
MAX_PARAMS = 500_000_000
"""Just under the 2 GB that an ONNX file can hold."""

_PAST = f"is past the limit of {MAX_TENSOR:,} values"


class Budget:
    """Follows a network as it grows. Its methods say which limit was passed, or give ""."""

    def __init__(self) -> None:
        self._params = 0
        self._nodes: set[Node] = set()
        self.spent = ""

    def admit(self, image: Node) -> str:
        if image.size > MAX_TENSOR:
            self.spent = f"an input of {Shape.of(image)} {_PAST}"
        return self.spent

    def charge(self, layer: Layer) -> str:
        self._params += layer.params
        largest = max(map(_values_held, self._take_new(layer.node)), default=0)
        if layer.node.size > MAX_TENSOR:
            self.spent = f"an output of {layer.out_shape} {_PAST}"
        elif self._params > MAX_PARAMS:
            self.spent = f"here the weights pass the limit of {MAX_PARAMS:,} values"
        elif largest > MAX_TENSOR:
            self.spent = f"a tensor inside this layer, such as its padded input, {_PAST}"
        elif len(self._nodes) > MAX_OPS:
            self.spent = f"here the layers pass the limit of {MAX_OPS:,} operations"
        return self.spent

    def _take_new(self, result: Node) -> list[Node]:
        new, stack = [], [result]
        while stack:
            if (node := stack.pop()) not in self._nodes:
                self._nodes.add(node)
                new.append(node)
                stack += node.inputs
        return new


def _values_held(node: Node) -> int:
    """In an op's result, or in its input once padded."""
    if not isinstance(node.op, ops.Conv | ops.Pool):
        return node.size
    margin = 2 * node.op.padding if isinstance(node.op, ops.Conv) else sum(node.op.padding)
    _, channels, *sides = node.inputs[0].shape
    return max(node.size, channels * math.prod(side + margin for side in sides))

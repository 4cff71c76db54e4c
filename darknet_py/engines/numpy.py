"""The engine that needs only NumPy."""

import numpy as np

from darknet_py.arrays import Floats
from darknet_py.engines import Runner
from darknet_py.graph.evaluate import compute
from darknet_py.graph.nodes import Graph


def compile(graph: Graph) -> Runner:
    def run(images: Floats) -> list[Floats]:
        values, uses = {graph.input: images}, graph.uses.copy()
        # exp() overflows on the way to a sigmoid of 0, and in the boxes of untrained weights.
        with np.errstate(all="ignore"):
            for node in graph.nodes[1:]:
                values[node] = compute(node.op, *[values[source] for source in node.inputs])
                for source in node.inputs:
                    uses[source] -= 1
                    if not uses[source]:
                        del values[source]
        return [values[node] for node in graph.outputs.values()]

    return run

"""The engine that needs only NumPy."""

from functools import partial

from darknet_py.engines import Runner
from darknet_py.engines.base import Settings
from darknet_py.graph.evaluate import evaluate
from darknet_py.graph.nodes import Graph


def compile(graph: Graph, _: Settings) -> Runner:
    return partial(evaluate, graph)

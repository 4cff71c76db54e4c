"""Ways to run a graph. An engine sees ops, never layers."""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from darknet_py.errors import DnpyError

if TYPE_CHECKING:
    from darknet_py.arrays import Floats
    from darknet_py.graph.nodes import Graph

Runner = Callable[["Floats"], list["Floats"]]
"""From a batch of images to the graph's outputs, in order."""

ENGINES = {"onnxruntime": "onnx", "numpy": "numpy"}
DEFAULT = "onnxruntime"


def compile(graph: "Graph", engine: str) -> Runner:
    """Prepare a graph from `rewrites.for_inference` to be run."""
    if engine not in ENGINES:
        raise DnpyError(f"there is no engine {engine!r}", help=f"use {' or '.join(ENGINES)}")
    runner: Runner = import_module(f"{__name__}.{ENGINES[engine]}").compile(graph)
    return runner

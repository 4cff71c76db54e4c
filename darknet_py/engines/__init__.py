"""Ways to run a graph. An engine sees ops, never layers.

Each is a module named after it, with a function `compile(graph, settings)`.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from darknet_py.arrays import Floats
    from darknet_py.engines.base import Settings
    from darknet_py.graph.nodes import Graph

Runner = Callable[["Floats"], list["Floats"]]
"""From a batch of images to the graph's outputs, in order. Several threads may call it at once."""

ENGINES = ("onnxruntime", "openvino", "ncnn", "numpy")
DEFAULT = "auto"
PRECISIONS = ("float32", "bf16")


def compile(graph: "Graph", engine: str = DEFAULT, settings: "Settings | None" = None) -> Runner:
    """Prepare a graph from `rewrites.for_inference` to be run."""
    from darknet_py.engines.base import Settings
    from darknet_py.engines.choice import for_graph

    settings = settings or Settings()
    module = import_module(f"{__name__}.{for_graph(graph, engine, settings.precision)}")
    runner: Runner = module.compile(graph, settings)
    return runner

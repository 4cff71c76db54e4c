"""Ways to run a graph. An engine sees ops, never layers.

Each is a module named after it, with a function `compile(graph, settings)`.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from darknet_py.arrays import Floats

Runner = Callable[["Floats"], list["Floats"]]
"""From a batch of images to the graph's outputs, in order. Several threads may call it at once."""

ENGINES = ("onnxruntime", "openvino", "ncnn", "numpy")
DEFAULT = "auto"
PRECISIONS = ("float32", "bf16")

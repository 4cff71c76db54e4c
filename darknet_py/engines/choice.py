"""Which engine runs a model.

`auto` goes by rule and times nothing, so it costs no start-up and always gives the same answer.
"""

import platform
from collections.abc import Callable
from importlib import import_module

from darknet_py.engines import (
    DEFAULT,
    ENGINES,
    PRECISIONS,
    Runner,
    ncnn_writer,
    onnxruntime,
    openvino,
)
from darknet_py.engines.base import Settings, UnsupportedError
from darknet_py.errors import DnpyError
from darknet_py.extras import installed, require
from darknet_py.files import MIB
from darknet_py.graph import ops
from darknet_py.graph.nodes import Graph, Node

WINOGRAD_SHARE = 0.3
"""The share of its arithmetic in 3×3 convolutions from which a network is fastest on ncnn."""
SMALL_BYTES = 4 * MIB
"""With fewer weights than this, OpenVINO does not win back its longer start."""


def compile(graph: Graph, engine: str = DEFAULT, settings: Settings | None = None) -> Runner:
    """Prepare a graph from `rewrites.for_inference` to be run."""
    settings = settings or Settings()
    module = import_module(f"darknet_py.engines.{for_graph(graph, engine, settings.precision)}")
    runner: Runner = module.compile(graph, settings)
    return runner


def for_graph(graph: Graph, engine: str, precision: str = "float32") -> str:
    """The engine to use. One that was asked for by name is checked."""
    is_free = engine == "auto" and precision == "float32" and not onnxruntime.has_cuda()
    if is_free and installed("ncnn") and (_is_arm() or _suits_ncnn(graph)) and _runs_on_ncnn(graph):
        return "ncnn"
    values = sum(node.size for node in graph.nodes if isinstance(node.op, ops.Constant))
    chosen = _choose(engine, precision, 4 * values)
    if chosen == "ncnn":
        ncnn_writer.check(graph)
    return chosen


def for_onnx(file_bytes: int, engine: str, precision: str = "float32") -> str:
    """As `for_graph`, for an exported file."""
    if engine in ("ncnn", "numpy"):
        raise DnpyError(f"{engine} cannot run an ONNX file", help="give the cfg and its weights")
    return _choose(engine, precision, file_bytes)


def share_of_work(graph: Graph, counts: Callable[[Node], bool]) -> float:
    """How much of the graph's multiplying is done by the convolutions that `counts` picks."""
    work = {
        node: node.inputs[1].size * node.shape[2] * node.shape[3]
        for node in graph.nodes
        if isinstance(node.op, ops.Conv)
    }
    return sum(work[node] for node in work if counts(node)) / max(sum(work.values()), 1)


def _choose(engine: str, precision: str, weights_bytes: int) -> str:
    if engine not in ("auto", *ENGINES):
        raise DnpyError(f"there is no engine {engine!r}", help=f"use auto, {', '.join(ENGINES)}")
    if precision not in PRECISIONS:
        help = f"use {' or '.join(PRECISIONS)}; for int8, see `dnpy export --int8`"
        raise DnpyError(f"there is no precision {precision!r}", help=help)
    if precision == "bf16":
        if engine not in ("auto", "openvino"):
            raise DnpyError(f"{engine} does not run in bf16", help="use --engine openvino")
        require("openvino")
        openvino.require_bf16()
        return "openvino"
    if engine == "auto":
        faster = weights_bytes >= SMALL_BYTES and not _is_arm() and not onnxruntime.has_cuda()
        return "openvino" if faster and installed("openvino") else "onnxruntime"
    if engine in ("openvino", "ncnn"):
        require(engine)
    return engine


def _suits_winograd(conv: Node) -> bool:
    _, channels, size, _ = conv.inputs[1].shape
    plain = conv.op in (ops.Conv(), ops.Conv(padding=1))
    return plain and size == 3 and channels >= ncnn_writer.WINOGRAD_CHANNELS


def _suits_ncnn(graph: Graph) -> bool:
    """It has the best Winograd kernels, but takes seven passes over a tensor for mish."""
    has_mish = any(node.op == ops.Unary("mish") for node in graph.nodes)
    return not has_mish and share_of_work(graph, _suits_winograd) >= WINOGRAD_SHARE


def _runs_on_ncnn(graph: Graph) -> bool:
    try:
        ncnn_writer.check(graph)
    except UnsupportedError:
        return False
    return True


def _is_arm() -> bool:
    return platform.machine().lower().startswith(("arm", "aarch"))

"""The ONNX Runtime engine."""

from typing import Any

from darknet_py.engines import Runner, runtimes
from darknet_py.graph.nodes import Graph


def compile(graph: Graph) -> Runner:
    from darknet_py.engines.onnx_writer import to_onnx

    return runner(session(to_onnx(graph).SerializeToString()))


def session(model: bytes) -> Any:
    onnxruntime = runtimes.onnxruntime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors reach us as exceptions.
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def runner(session: Any) -> Runner:
    return lambda images: session.run(None, {"images": images})

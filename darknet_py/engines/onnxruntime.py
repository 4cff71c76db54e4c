"""The ONNX Runtime engine, which is always installed."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from darknet_py.arrays import Floats
from darknet_py.engines import Runner, runtimes
from darknet_py.engines.base import Settings, one_by_one
from darknet_py.graph.nodes import Graph
from darknet_py.graph.rewrites import expand_mish


def compile(graph: Graph, settings: Settings) -> Runner:
    from darknet_py.engines.onnx_writer import to_onnx
    from darknet_py.engines.winograd import WinogradWriter

    graph = graph.rewritten(expand_mish)
    if has_cuda():
        return load(to_onnx(graph).SerializeToString(), settings)
    # It has fast convolutions only for weights that it knows to be constant.
    writer = WinogradWriter(graph, keep_constants=True)
    return one_by_one(load(writer.model.SerializeToString(), settings, **writer.fed))


def load(onnx: bytes, settings: Settings, **fed: Floats) -> Runner:
    onnxruntime = runtimes.onnxruntime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors reach us as exceptions.
    options.intra_op_num_threads = settings.threads
    # TF32, the default on recent GPUs, keeps only 10 bits of each factor.
    gpu = [("CUDAExecutionProvider", {"use_tf32": 0})] if has_cuda() else []
    session = onnxruntime.InferenceSession(onnx, options, [*gpu, "CPUExecutionProvider"])
    return lambda images: session.run(None, {"images": images, **fed})


def has_cuda() -> bool:
    """Told from the package's files, to spare the import when another engine will run."""
    package: Any = find_spec("onnxruntime")
    return any(Path(package.origin).parent.glob("capi/*onnxruntime_providers_cuda.*"))

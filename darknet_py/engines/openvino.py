"""The OpenVINO engine."""

import threading

from darknet_py.arrays import Floats
from darknet_py.engines import Runner, runtimes
from darknet_py.engines.base import Settings, one_by_one
from darknet_py.errors import DnpyError
from darknet_py.graph.nodes import Graph


def compile(graph: Graph, settings: Settings) -> Runner:
    from darknet_py.engines.onnx_writer import to_onnx

    return one_by_one(load(to_onnx(graph, any_batch=False).SerializeToString(), settings))


def load(onnx: bytes, settings: Settings) -> Runner:
    core = runtimes.openvino().Core()
    config = {
        # Left to itself, OpenVINO takes bf16 or float16 wherever the CPU has them.
        "INFERENCE_PRECISION_HINT": "bf16" if settings.precision == "bf16" else "f32",
        "NUM_STREAMS": settings.callers,
        "INFERENCE_NUM_THREADS": settings.callers * settings.threads,
        "ENABLE_CPU_PINNING": False,
    }
    compiled = core.compile_model(core.read_model(onnx), "CPU", config)
    own = threading.local()

    def run(images: Floats) -> list[Floats]:
        if not hasattr(own, "request"):
            own.request = compiled.create_infer_request()
        return list(own.request.infer(images, share_inputs=True).to_tuple())

    return run


def require_bf16() -> None:
    if "BF16" not in runtimes.openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        raise DnpyError(
            "this CPU has no bf16 arithmetic",
            help="leave out --precision, or try `dnpy export --int8`",
        )

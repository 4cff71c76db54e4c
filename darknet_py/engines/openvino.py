"""The OpenVINO engine."""

import threading
from functools import cache
from typing import Any

from darknet_py.arrays import Floats
from darknet_py.engines import Runner, runtimes
from darknet_py.engines.base import Settings, one_by_one
from darknet_py.errors import DnpyError
from darknet_py.graph.nodes import Graph


def compile(graph: Graph, settings: Settings) -> Runner:
    from darknet_py.engines.onnx_writer import WeightlessWriter
    from darknet_py.engines.winograd import WinogradWriter

    # Winograd's transforms magnify rounding errors, for which bf16 has no bits to spare.
    writer = WeightlessWriter(graph) if settings.precision == "bf16" else WinogradWriter(graph)
    return one_by_one(load(writer.model.SerializeToString(), settings, **writer.fed))


def load(onnx: bytes, settings: Settings, **fed: Floats) -> Runner:
    model = _core().read_model(onnx)
    for parameter in model.get_parameters():
        if (values := fed.get(parameter.friendly_name)) is not None:
            constant = runtimes.openvino().op.Constant(values, shared_memory=True)
            parameter.output(0).replace(constant.output(0))
            model.remove_parameter(parameter)
    config = {
        # Left to itself, OpenVINO takes bf16 or float16 wherever the CPU has them.
        "INFERENCE_PRECISION_HINT": "bf16" if settings.precision == "bf16" else "f32",
        "NUM_STREAMS": settings.callers,
        "INFERENCE_NUM_THREADS": settings.callers * settings.threads,
        "ENABLE_CPU_PINNING": False,
        # Otherwise it allows no more streams than there are real cores.
        "ENABLE_HYPER_THREADING": settings.callers > 1,
    }
    compiled = _core().compile_model(model, "CPU", config)
    own = threading.local()

    def run(images: Floats) -> list[Floats]:
        if not hasattr(own, "request"):
            own.request = compiled.create_infer_request()
        return list(own.request.infer(images, share_inputs=True).to_tuple())

    return run


def require_bf16() -> None:
    if "BF16" not in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
        raise DnpyError(
            "this CPU has no bf16 arithmetic",
            help="leave out --precision, or try `dnpy export --int8`",
        )


@cache
def _core() -> Any:
    """One for the process. Each sets a signal stack, and freeing two can leave a dangling one."""
    return runtimes.openvino().Core()

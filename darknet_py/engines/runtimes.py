"""Imports that need care.

This is the only place that imports ONNX Runtime or OpenVINO, as both report usage over the network.
"""

import os
import sys
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from darknet_py.extras import require


@cache
def onnx_schema() -> Any:
    """ONNX's protobuf classes. The package around them takes twenty times as long to import."""
    package: Any = find_spec("onnx")
    spec: Any = PathFinder.find_spec("onnx.onnx_ml_pb2", package.submodule_search_locations)
    schema = module_from_spec(spec)
    spec.loader.exec_module(schema)
    return schema


def onnxruntime() -> Any:
    # Read once, when the library loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def onnx_quantization() -> Any:
    onnxruntime()
    return import_module("onnxruntime.quantization")


def ncnn() -> Any:
    require("ncnn")
    if "ncnn" in sys.modules or os.environ.keys() & {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"}:
        return import_module("ncnn")
    # Its threads would spin for milliseconds at the end of each layer, which on a busy machine
    # makes it ten times slower. Its own copy of OpenMP reads this once, as it loads.
    os.environ["GOMP_SPINCOUNT"] = "10000"
    try:
        return import_module("ncnn")
    finally:
        os.environ.pop("GOMP_SPINCOUNT", None)


def openvino() -> Any:
    require("openvino")
    if "openvino" not in sys.modules:
        # Importing the model converter sends an analytics event. OpenVINO does without the
        # converter when its import fails, which a None in sys.modules brings about.
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        try:
            import openvino  # noqa: F401
        finally:
            del sys.modules["openvino.tools.ovc"]
    return sys.modules["openvino"]

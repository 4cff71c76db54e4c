"""The only place that imports ONNX Runtime or OpenVINO, as both report usage over the network."""

import os
import sys
from typing import Any

from darknet_py.extras import require


def onnxruntime() -> Any:
    # Read once, when the library loads.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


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

"""Read, count and run Darknet networks.

Names are imported on first use, so that work on a cfg alone never loads NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from darknet_py import dnn, weights
    from darknet_py.cfg.builder import Builder
    from darknet_py.cfg.document import Cfg
    from darknet_py.detect.detections import Detections
    from darknet_py.detect.nms import Nms
    from darknet_py.detect.rules import Rules
    from darknet_py.errors import DnpyError, DnpyWarning
    from darknet_py.model import Model, load
    from darknet_py.network import Network

__version__ = "0.1.0"

__all__ = [
    "Builder",
    "Cfg",
    "Detections",
    "DnpyError",
    "DnpyWarning",
    "Model",
    "Network",
    "Nms",
    "Rules",
    "dnn",
    "load",
    "weights",
]

_HOMES = {
    "Builder": "cfg.builder",
    "Cfg": "cfg.document",
    "Detections": "detect.detections",
    "DnpyError": "errors",
    "DnpyWarning": "errors",
    "Model": "model",
    "Network": "network",
    "Nms": "detect.nms",
    "Rules": "detect.rules",
    "load": "model",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

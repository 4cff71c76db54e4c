"""A network with its weights, ready to run: from a cfg, or from an ONNX file that we exported."""

from collections.abc import Mapping
from pathlib import Path

from darknet_py import engines
from darknet_py.arrays import Floats
from darknet_py.cfg.document import Cfg
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath
from darknet_py.model.base import Image, Model
from darknet_py.model.darknet import DarknetModel, load_darknet
from darknet_py.model.exported import ExportedModel, load_exported
from darknet_py.network import Size

__all__ = [
    "DarknetModel",
    "ExportedModel",
    "Image",
    "Model",
    "load",
    "load_darknet",
    "load_exported",
]


def is_exported(path: StrPath) -> bool:
    return Path(path).suffix.lower() == ".onnx"


def load(
    model: Cfg | StrPath,
    weights: StrPath | Mapping[str, Floats] | None = None,
    engine: str = engines.DEFAULT,
    *,
    names: StrPath | None = None,
    size: Size | None = None,
    precision: str = "float32",
    threads: int | None = None,
) -> Model:
    """Load a cfg with its weights (a file, or tensors by name), or an exported `.onnx` alone.

    It runs on every core, unless `threads` sets a number.
    """
    if isinstance(model, Cfg) or not is_exported(model):
        return load_darknet(
            model, weights, engine, names=names, size=size, precision=precision, threads=threads
        )
    if weights is not None:
        raise DnpyError("holds its own weights", model, help="leave out -w")
    return load_exported(
        model, engine, names=names, size=size, precision=precision, threads=threads
    )

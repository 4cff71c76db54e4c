"""A model from an ONNX file that we exported."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from darknet_py import engines
from darknet_py.arrays import Floats
from darknet_py.card import Card, class_names
from darknet_py.engines import Runner, choice, onnxruntime, openvino, runtimes
from darknet_py.engines.base import Settings, one_by_one
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, read_bytes
from darknet_py.layers.limits import MAX_TENSOR
from darknet_py.model.base import Model
from darknet_py.network import Size

MAX_FILE_BYTES = 2048 * MIB


class ExportedModel(Model):
    def __init__(
        self,
        onnx: Any,
        card: Card,
        source: str,
        engine: str = engines.DEFAULT,
        precision: str = "float32",
        threads: int | None = None,
    ) -> None:
        """`onnx` is a `ModelProto`."""
        super().__init__(card, source, precision, threads)
        if min(card.shape) < 1 or math.prod(card.shape) > MAX_TENSOR:
            message = (
                f"an input of {card.shape} is empty, or past the limit of {MAX_TENSOR:,} values"
            )
            raise DnpyError(message, source, help="check the input size")
        self._onnx, self._engine = onnx, choice.for_onnx(onnx.ByteSize(), engine, precision)

    @property
    def engine(self) -> str:
        return self._engine

    @property
    def is_detector(self) -> bool:
        return [output.name for output in self._onnx.graph.output] == ["boxes", "scores"]

    def resized(self, size: Size) -> "ExportedModel":
        if size != self.size and not _input_dims(self._onnx)[-1].dim_param:
            message = f"takes only {self.card.shape}"
            raise DnpyError(message, self.source, help="export it with --dynamic or --size")
        card = replace(self.card, shape=self.card.shape._replace(w=size[0], h=size[1]))
        return ExportedModel(
            self._onnx, card, self.source, self.engine, self.precision, self.threads
        )

    def forward(self, x: ArrayLike) -> list[Floats]:
        if self.is_detector:
            raise DnpyError("gives only boxes", self.source, help="export it with --raw")
        return super().forward(x)

    def _content(self) -> Iterator[bytes]:
        yield self._onnx.graph.SerializeToString()

    def _compile(self, channels: int, settings: Settings) -> Runner:
        # Runtimes are faster when they know every size.
        fixed = type(self._onnx)()
        fixed.CopyFrom(self._onnx)
        for dim, length in zip(_input_dims(fixed), (1, *self.card.shape[::-1]), strict=True):
            dim.dim_value = length
        if self.engine == "openvino":
            _round_only_after_leaky(fixed.graph)
        load = openvino.load if self.engine == "openvino" else onnxruntime.load
        return one_by_one(load(fixed.SerializeToString(), settings))

    def _run(self, images: Floats) -> list[Floats]:
        try:
            return super()._run(images)
        except Exception as error:  # The runtimes' errors share no base class.
            message = f"cannot be run at {self.card.shape}: {str(error).strip()}"
            help = "check the input size, or export it again"
            raise DnpyError(message, self.source, help=help) from error

    def _decoded(self, outputs: list[Floats], floor: float | None) -> tuple[Floats, Floats]:
        boxes, scores = outputs
        if boxes.shape != (*scores.shape[:2], 4):
            raise DnpyError("has boxes that do not fit its scores", self.source)
        if scores.shape[2:] != (len(self.names),):
            raise DnpyError(
                "has names that do not fit its scores", self.source, help="export it again"
            )
        return boxes, scores


def load_exported(
    path: StrPath,
    engine: str = engines.DEFAULT,
    *,
    names: StrPath | None = None,
    size: Size | None = None,
    precision: str = "float32",
    threads: int | None = None,
) -> ExportedModel:
    onnx = _read(path)
    card = Card.from_metadata({entry.key: entry.value for entry in onnx.metadata_props}, path)
    if len(onnx.graph.input) != 1 or len(_input_dims(onnx)) != 4:
        raise DnpyError("does not take one batch of images", path, help="export it again")
    if _may_name_other_files(onnx):
        message = "has been changed since its export, and may keep tensors in other files"
        raise DnpyError(message, path, help="export it again, or save it as one file")
    if names:
        card = replace(card, names=class_names(names, len(card.names)), files=(Path(names),))
    model = ExportedModel(onnx, card, str(path), engine, precision, threads)
    return model.resized(size) if size else model


def _read(path: StrPath) -> Any:
    from google.protobuf.message import DecodeError

    try:
        return runtimes.onnx_schema().ModelProto.FromString(read_bytes(path, MAX_FILE_BYTES))
    except DecodeError as error:
        message = "is not a usable ONNX model: it is cut short, or another kind of file"
        raise DnpyError(message, path, help="export it again") from error


def _input_dims(onnx: Any) -> Any:
    return onnx.graph.input[0].type.tensor_type.shape.dim


def _may_name_other_files(onnx: Any) -> bool:
    """A runtime would read those from the working folder, whatever they hold."""
    graph = onnx.graph
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    tensors = [*graph.initializer, *(attribute.t for attribute in attributes)]
    nested = any(a.HasField("g") or a.HasField("sparse_tensor") for a in attributes)
    external = any(tensor.external_data for tensor in tensors)
    return external or nested or bool(onnx.functions or graph.sparse_initializer)


def _round_only_after_leaky(graph: Any) -> None:
    """An int8 model also rounds before each leaky, for ONNX Runtime. OpenVINO is slowed by that."""
    quantizers = ("QuantizeLinear", "DequantizeLinear")
    unrounded: dict[str, str] = {}
    convolved = {node.output[0] for node in graph.node if node.op_type == "Conv"}
    for node in graph.node:
        if node.op_type in quantizers:
            unrounded[node.output[0]] = unrounded.get(node.input[0], node.input[0])
        elif node.op_type == "LeakyRelu" and unrounded.get(node.input[0]) in convolved:
            node.input[0] = unrounded[node.input[0]]

"""Quantisation to 8 bits, in the QuantizeLinear form that both ONNX Runtime and OpenVINO run."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import onnx

from darknet_py.arrays import Floats
from darknet_py.engines import runtimes
from darknet_py.errors import DnpyError


def quantize(model: bytes, samples: Iterator[Floats]) -> bytes:
    """`samples` are batches of input, on which the range of each tensor is measured."""
    quantization = runtimes.onnx_quantization()
    first = next(samples, None)
    if first is None:
        raise DnpyError("int8 needs images to calibrate on")
    feeds = ({"images": batch} for batch in chain([first], samples))
    proto = onnx.load_from_string(model)
    # Says that batch norm is already folded, which the quantiser would otherwise warn about.
    quantization.quant_utils.add_pre_process_metadata(proto)
    # Depthwise kernels do not overflow, and are the ones that most need the eighth bit.
    whole_range = {name: [{"axis": 0, "reduce_range": False}] for name in _depthwise(proto.graph)}
    with TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        quantization.quantize_static(
            proto,
            path,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            per_channel=True,
            # Weights keep 7 bits, since CPUs without VNNI overflow on the sum of two full products.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=_tail(proto.graph),
            extra_options={"TensorQuantOverrides": whole_range},
        )
        return path.read_bytes()


def _depthwise(graph: Any) -> Iterator[str]:
    """The names of the weights that have one filter for each channel."""
    dims = {tensor.name: tensor.dims[:2] for tensor in graph.initializer}
    for node in graph.node:
        groups = next((entry.i for entry in node.attribute if entry.name == "group"), 1)
        if groups > 1 and dims[node.input[1]] == [groups, 1]:
            yield node.input[1]


def _tail(graph: Any) -> list[str]:
    """The last convolutions and all that follows them. Boxes need more than 8 bits."""
    tail, convolved_later = [], set[str]()
    for node in reversed(graph.node):
        inner = not convolved_later.isdisjoint(node.output)
        if inner or node.op_type == "Conv":
            convolved_later.update(node.input)
        if not inner:
            tail.append(node.name)
    return tail

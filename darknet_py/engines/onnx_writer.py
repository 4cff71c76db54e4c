"""A graph as an ONNX model, in standard operators."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from darknet_py import __version__
from darknet_py.graph import ops
from darknet_py.graph.evaluate import constant_value
from darknet_py.graph.nodes import Graph, Node

# Old enough for TensorRT 8, OpenCV 4 and most boards' converters.
OPSET = 13
IR_VERSION = 7


def to_onnx(
    graph: Graph,
    any_batch: bool = True,
    any_size: bool = False,
    metadata: Mapping[str, str] | None = None,
) -> ModelProto:
    """The input is named `images`; the outputs keep the graph's names."""

    def declare(name: str, node: Node) -> Any:
        dims: list[int | str] = ["batch" if any_batch else 1, *node.shape[1:]]
        if any_size and len(dims) == 4:
            prefix = "" if node is graph.input else f"{name}_"
            dims[2:] = f"{prefix}height", f"{prefix}width"
        elif any_size:
            dims[1] = "candidates"
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, dims)

    model = helper.make_model(
        helper.make_graph(
            [],
            "darknet",
            [declare("images", graph.input)],
            [declare(name, node) for name, node in graph.outputs.items()],
        ),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="dnpy",
        producer_version=__version__,
    )
    helper.set_model_props(model, dict(metadata or {}))
    writer, names = _Writer(model), {graph.input: "images"}
    for node in graph.nodes[1:]:
        names[node] = writer.write(node, *[names[source] for source in node.inputs])
    for name, node in graph.outputs.items():
        model.graph.node.append(helper.make_node("Identity", [names[node]], [name], name))
    return model


class _Writer:
    """Appends to a model. Each method gives the name of the value that it made."""

    def __init__(self, model: ModelProto) -> None:
        self.graph = model.graph

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def tensor(self, values: Any, dtype: type = np.float32) -> str:
        name = f"tensor_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def ints(self, *values: int) -> str:
        return self.tensor(values, np.int64)

    def write(self, node: Node, x: str = "", *rest: str) -> str:
        match op := node.op:
            case ops.Constant():
                return self.tensor(constant_value(node))
            case ops.Conv(stride, padding, dilation, groups):
                window = {"kernel_shape": node.inputs[1].shape[2:], "dilations": [dilation] * 2}
                return self.op(
                    "Conv", x, *rest, strides=stride, pads=[padding] * 4, group=groups, **window
                )
            case ops.Pool(kind, size, stride, (before, after)):
                name, pads = (
                    "MaxPool" if kind == "max" else "AveragePool",
                    [before, before, after, after],
                )
                return self.op(name, x, kernel_shape=[size] * 2, strides=stride, pads=pads)
            case ops.Upsample(factor):
                scales = self.tensor([1, 1, factor, factor])
                rounding = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
                return self.op("Resize", x, "", scales, mode="nearest", **rounding)
            case ops.Unary("swish"):
                return self.op("Mul", x, self.op("Sigmoid", x))
            case ops.Unary("mish"):
                return self.op("Mul", x, self.op("Tanh", self.op("Softplus", x)))
            case ops.Unary(function) | ops.Binary(function):
                return self.op(function.capitalize(), x, *rest)
            case ops.Leaky(slope):
                return self.op("LeakyRelu", x, alpha=slope) if slope else self.op("Relu", x)
            case ops.Clip(low, high):
                most = float(np.finfo(np.float32).max)
                return self.op(
                    "Clip", x, self.tensor(max(low, -most)), self.tensor(min(high, most))
                )
            case ops.MatMul():
                return self.op("MatMul", x, *rest)
            case ops.Reduce("mean", (2, 3)):
                return self.op("GlobalAveragePool", x)
            case ops.Reduce("sum", axes):
                return self.op("ReduceSum", x, self.ints(*axes))
            case ops.Reduce(kind, axes):
                return self.op(f"Reduce{kind.capitalize()}", x, axes=axes)
            case ops.Softmax():
                return self.op("Softmax", x, axis=len(node.shape) - 1)
            case ops.Concat(axis):
                return self.op("Concat", x, *rest, axis=axis)
            case ops.Slice(axis, start, stop, step):
                return self.op("Slice", x, *map(self.ints, (start, stop, axis, step)))
            case ops.Pad(axis, before, after):
                axes = tuple(range(len(node.shape)))
                pads = [side * (n == axis) for side in (before, after) for n in axes]
                return self.op("Pad", x, self.ints(*pads))
            case ops.Reshape(dims):
                return self.op("Reshape", x, self.ints(0, *dims))
            case ops.Transpose(axes):
                return self.op("Transpose", x, perm=axes)
            case ops.Priors(anchors):
                return self.priors(anchors, x, *rest)
        raise NotImplementedError(op)

    def priors(self, anchors: tuple[tuple[float, float], ...], grid: str, frame: str) -> str:
        """Each column of the result is spread from its own shape into height × width × anchors."""

        def sides(x: str) -> str:
            size = self.op("Gather", self.op("Shape", x), self.ints(3, 2))
            return self.op("Cast", size, to=TensorProto.FLOAT)

        def count(axis: int, *dims: int) -> str:
            stop = self.op("Gather", cells, self.tensor(axis, np.int64))
            numbers = self.op("Range", self.tensor(0), stop, self.tensor(1))
            return self.op("Reshape", numbers, self.ints(*dims))

        cells = sides(grid)
        columns, rows = count(0, 1, -1, 1, 1), count(1, -1, 1, 1, 1)
        zeros = self.op("Mul", self.op("Add", columns, rows), self.tensor([[0]] * len(anchors)))
        parts = (columns, rows, cells, self.op("Div", self.tensor(anchors), sides(frame)))
        table = self.op("Concat", *[self.op("Add", zeros, part) for part in parts], axis=3)
        return self.op("Reshape", table, self.ints(1, -1, 6))

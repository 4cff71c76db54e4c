"""A graph as an ONNX model, in standard operators."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from darknet_py import __version__
from darknet_py.engines import runtimes
from darknet_py.graph import ops
from darknet_py.graph.evaluate import constant_value
from darknet_py.graph.nodes import Graph, Node

# Old enough for TensorRT 8, OpenCV 4 and most boards' converters.
OPSET = 13
IR_VERSION = 7

schema = runtimes.onnx_schema()
FLOAT = schema.TensorProto.FLOAT
_TYPES = {"<f4": FLOAT, "<i8": schema.TensorProto.INT64}


def to_onnx(
    graph: Graph,
    any_batch: bool = True,
    any_size: bool = False,
    metadata: Mapping[str, str] | None = None,
) -> Any:
    """A `ModelProto`. The input is named `images`; the outputs keep the graph's names."""

    def declare(value: Any, node: Node) -> None:
        dims: list[int | str] = ["batch" if any_batch else 1, *node.shape[1:]]
        if any_size and len(dims) == 4:
            prefix = "" if node is graph.input else f"{value.name}_"
            dims[2:] = f"{prefix}height", f"{prefix}width"
        elif any_size:
            dims[1] = "candidates"
        value.type.tensor_type.elem_type = FLOAT
        for dim in dims:
            key = "dim_param" if isinstance(dim, str) else "dim_value"
            value.type.tensor_type.shape.dim.add(**{key: dim})

    model = schema.ModelProto(
        ir_version=IR_VERSION,
        opset_import=[{"domain": "", "version": OPSET}],
        producer_name="dnpy",
        producer_version=__version__,
        metadata_props=[{"key": key, "value": text} for key, text in (metadata or {}).items()],
        graph={"name": "darknet"},
    )
    declare(model.graph.input.add(name="images"), graph.input)
    writer, names = _Writer(model.graph), {graph.input: "images"}
    for node in graph.nodes[1:]:
        names[node] = writer.write(node, *[names[source] for source in node.inputs])
    for name, node in graph.outputs.items():
        model.graph.node.add(op_type="Identity", input=[names[node]], output=[name], name=name)
        declare(model.graph.output.add(name=name), node)
    return model


def _attribute(name: str, value: Any) -> dict[str, Any]:
    match value:
        case int():
            return {"name": name, "type": "INT", "i": value}
        case float():
            return {"name": name, "type": "FLOAT", "f": value}
        case str():
            return {"name": name, "type": "STRING", "s": value.encode()}
    return {"name": name, "type": "INTS", "ints": value}


class _Writer:
    """Appends to a `GraphProto`. Each method gives the name of the value that it made."""

    def __init__(self, graph: Any) -> None:
        self.graph = graph

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}_{len(self.graph.node)}"
        listed = [_attribute(*item) for item in attributes.items()]
        self.graph.node.add(op_type=kind, input=inputs, output=[name], name=name, attribute=listed)
        return name

    def tensor(self, values: Any, dtype: str = "<f4") -> str:
        name, array = f"tensor_{len(self.graph.initializer)}", np.asarray(values, dtype)
        self.graph.initializer.add(
            name=name, data_type=_TYPES[dtype], dims=array.shape, raw_data=array.tobytes()
        )
        return name

    def ints(self, *values: int) -> str:
        return self.tensor(values, "<i8")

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
                return self.op("LeakyRelu", x, alpha=float(slope)) if slope else self.op("Relu", x)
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
            return self.op("Cast", size, to=FLOAT)

        def count(axis: int, *dims: int) -> str:
            stop = self.op("Gather", cells, self.tensor(axis, "<i8"))
            numbers = self.op("Range", self.tensor(0), stop, self.tensor(1))
            return self.op("Reshape", numbers, self.ints(*dims))

        cells = sides(grid)
        columns, rows = count(0, 1, -1, 1, 1), count(1, -1, 1, 1, 1)
        zeros = self.op("Mul", self.op("Add", columns, rows), self.tensor([[0]] * len(anchors)))
        parts = (columns, rows, cells, self.op("Div", self.tensor(anchors), sides(frame)))
        table = self.op("Concat", *[self.op("Add", zeros, part) for part in parts], axis=3)
        return self.op("Reshape", table, self.ints(1, -1, 6))

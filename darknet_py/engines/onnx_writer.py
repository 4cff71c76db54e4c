"""A graph as an ONNX model, in standard operators."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from darknet_py import __version__
from darknet_py.arrays import Floats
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
    model = Writer(graph, any_batch, any_size).model
    for key, text in (metadata or {}).items():
        model.metadata_props.add(key=key, value=text)
    return model


def _declare(value: Any, dims: Sequence[int | str]) -> None:
    value.type.tensor_type.elem_type = FLOAT
    for dim in dims:
        key = "dim_param" if isinstance(dim, str) else "dim_value"
        value.type.tensor_type.shape.dim.add(**{key: dim})


def _attribute(name: str, value: Any) -> dict[str, Any]:
    match value:
        case int():
            return {"name": name, "type": "INT", "i": value}
        case float():
            return {"name": name, "type": "FLOAT", "f": value}
        case str():
            return {"name": name, "type": "STRING", "s": value.encode()}
    return {"name": name, "type": "INTS", "ints": value}


class Writer:
    """Makes `model` from a graph. Each method gives the name of the value that it added."""

    def __init__(self, graph: Graph, any_batch: bool = False, any_size: bool = False) -> None:
        def dims(node: Node, prefix: str) -> list[int | str]:
            dims: list[int | str] = ["batch" if any_batch else 1, *node.shape[1:]]
            if any_size and len(dims) == 4:
                dims[2:] = f"{prefix}height", f"{prefix}width"
            elif any_size:
                dims[1] = "candidates"
            return dims

        self.model = schema.ModelProto(
            ir_version=IR_VERSION,
            opset_import=[{"domain": "", "version": OPSET}],
            producer_name="dnpy",
            producer_version=__version__,
            graph={"name": "darknet"},
        )
        self.graph, self._names = self.model.graph, {graph.input: "images"}
        _declare(self.graph.input.add(name="images"), dims(graph.input, ""))
        for node in graph.nodes:
            if node.inputs:
                self.name(node)
        for name, node in graph.outputs.items():
            self.graph.node.add(
                op_type="Identity", input=[self.name(node)], output=[name], name=name
            )
            _declare(self.graph.output.add(name=name), dims(node, f"{name}_"))

    def name(self, node: Node) -> str:
        """Writes the node on first use, so that a constant that nothing reads is left out."""
        if node not in self._names:
            self._names[node] = self.write(node)
        return self._names[node]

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

    def write(self, node: Node) -> str:
        if not node.inputs:
            return self.tensor(constant_value(node))
        x, *rest = map(self.name, node.inputs)
        match op := node.op:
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


class WeightlessWriter(Writer):
    """Keeps the convolutions' weights out of the model, where they would be copied many times.

    They become further inputs, whose values are in `fed`. With `keep_constants`, that goes only
    for the tensors that a subclass gives to `feed`.
    """

    def __init__(self, graph: Graph, keep_constants: bool = False) -> None:
        self.fed: dict[str, Floats] = {}
        self._keep_constants = keep_constants
        super().__init__(graph)

    def feed(self, values: Floats) -> str:
        name = f"fed_{len(self.fed)}"
        self.fed[name] = np.require(values, requirements=("C", "W"))
        _declare(self.graph.input.add(name=name), values.shape)
        return name

    def write(self, node: Node) -> str:
        if not node.inputs and len(node.shape) == 4 and not self._keep_constants:
            return self.feed(constant_value(node))
        return super().write(node)

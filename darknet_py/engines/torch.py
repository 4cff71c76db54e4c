"""The PyTorch engine. Stored tensors are its parameters, so any graph can be trained."""

from collections.abc import Callable, Collection, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from darknet_py.arrays import Floats
from darknet_py.engines import Runner
from darknet_py.graph import ops
from darknet_py.graph.evaluate import compute
from darknet_py.graph.nodes import Graph, Node

_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "exp": torch.exp,
    "log": torch.log,
    "floor": torch.floor,
    "swish": F.silu,
    "mish": F.mish,
    "add": torch.add,
    "sub": torch.sub,
    "mul": torch.mul,
    "div": torch.div,
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
}


class Module(nn.Module):
    """A network's tensors, which run its graph at any input size.

    Batch norm uses the batch's statistics in training mode, unless its scale is frozen.
    """

    def __init__(self, tensors: Mapping[str, Floats]) -> None:
        super().__init__()
        self.momentum = 0.05
        """A batch's share of the rolling statistics. Darknet's is 0.1 on a CPU, 0.01 on a GPU."""
        self._constants: dict[Node, Tensor] = {}
        for name, values in tensors.items():
            tensor = _channels_last(torch.tensor(values))
            if name.endswith((".mean", ".variance")):
                self.register_buffer(_attribute(name), tensor)
            else:
                self.register_parameter(_attribute(name), nn.Parameter(tensor))

    def __getitem__(self, name: str) -> Tensor:
        """By its name in a weights file, such as `0.weights`."""
        tensor: Tensor = getattr(self, _attribute(name))
        return tensor

    def forward(self, images: Tensor, graph: Graph, detached: Collection[str] = ()) -> list[Tensor]:
        """The graph's outputs for N×C×H×W images. The `detached` tensors get no gradient."""
        values, uses = {graph.input: _channels_last(images)}, graph.uses.copy()
        for node in graph.nodes[1:]:
            inputs = [values[source] for source in node.inputs]
            match node.op:
                case ops.Stored(name=name):
                    values[node] = self[name].detach() if name in detached else self[name]
                case ops.Constant() | ops.Priors():
                    values[node] = self._constant(node, images.device)
                case ops.BatchNorm():
                    values[node] = self._normalize(node, *inputs)
                case ops.Dropout(probability):
                    values[node] = F.dropout(inputs[0], probability, self.training)
                case ops.Leaky(slope):
                    values[node] = F.leaky_relu(inputs[0], slope, _may_overwrite(node, graph))
                case op:
                    values[node] = _compute(op, *inputs)
            for source in node.inputs:
                uses[source] -= 1
                if not uses[source]:
                    del values[source]
        return [values[node] for node in graph.outputs.values()]

    def _constant(self, node: Node, device: torch.device) -> Tensor:
        if node not in self._constants:
            sized = (np.broadcast_to(np.float32(0), source.shape) for source in node.inputs)
            self._constants[node] = _channels_last(torch.tensor(compute(node.op, *sized)))
        self._constants[node] = self._constants[node].to(device)
        return self._constants[node]

    def _normalize(self, node: Node, x: Tensor, *stored: Tensor) -> Tensor:
        bias, scale, mean, variance = stored
        source = node.inputs[2].op
        learns = isinstance(source, ops.Stored) and self[source.name].requires_grad
        # One value a channel, as after a global pool on one image, has no variance.
        by_batch = self.training and learns and x.numel() > x.shape[1]
        return F.batch_norm(x, mean, variance, scale, bias, by_batch, self.momentum, ops.EPSILON)


def compile(graph: Graph, device: torch.device) -> Runner:
    """For a graph from `rewrites.for_inference`."""
    module = Module({}).eval()

    def run(images: Floats) -> list[Floats]:
        with torch.no_grad():
            return [y.cpu().numpy() for y in module(torch.tensor(images, device=device), graph)]

    return run


def _attribute(name: str) -> str:
    return name.replace(".", "_")


def _channels_last(x: Tensor) -> Tensor:
    return x.to(memory_format=torch.channels_last) if x.ndim == 4 else x


def _may_overwrite(node: Node, graph: Graph) -> bool:
    """Whether nothing else needs the node's input, not even the backward pass that made it."""
    (source,) = node.inputs
    return graph.uses[source] == 1 and isinstance(source.op, ops.BatchNorm | ops.Conv)


def _compute(op: ops.Op, x: Tensor, *rest: Tensor) -> Tensor:
    match op:
        case ops.Conv(stride, padding, dilation, groups):
            bias = rest[1] if len(rest) > 1 else None
            return F.conv2d(x, rest[0], bias, stride, padding, dilation, groups)
        case ops.Pool():
            return _pool(op, x)
        case ops.Upsample(factor):
            return F.interpolate(x, scale_factor=factor)
        case ops.Unary(function) | ops.Binary(function):
            return _FUNCTIONS[function](x, *rest)
        case ops.Clip(low, high):
            return x.clamp(low, high)
        case ops.MatMul():
            return x @ rest[0]
        case ops.Reduce(kind, axes):
            return _FUNCTIONS[kind](x, axes, keepdim=True)
        case ops.Softmax():
            return x.softmax(-1)
        case ops.Concat(axis):
            return torch.cat((x, *rest), axis)
        case ops.Slice(axis, start, stop, step):
            return x[(slice(None),) * axis + (slice(start, stop, step),)]
        case ops.Pad(axis, before, after):
            return F.pad(x, (0, 0) * (x.ndim - 1 - axis) + (before, after))
        case ops.Reshape(dims):
            return x.reshape(len(x), *dims)
        case ops.Transpose(axes):
            return x.permute(axes)
    raise NotImplementedError(op)


def _pool(op: ops.Pool, x: Tensor) -> Tensor:
    before, after = op.padding
    # PyTorch pads both ends alike, which serves unless one more window would fit at the far end.
    alike = 2 * before <= op.size and all(
        (side + 2 * before - op.size) // step == (side + before + after - op.size) // step
        for side, step in zip(x.shape[2:], op.stride, strict=True)
    )
    if op.kind == "max":
        x = x if alike else F.pad(x, op.padding * 2, value=-torch.inf)
        return F.max_pool2d(x, op.size, op.stride, before if alike else 0)
    if alike:
        return F.avg_pool2d(x, op.size, op.stride, before, count_include_pad=False)
    total, cells = (
        F.avg_pool2d(F.pad(y, op.padding * 2), op.size, op.stride)
        for y in (x, torch.ones_like(x[:1, :1]))
    )
    return total / cells

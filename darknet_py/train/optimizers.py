"""Darknet's SGD and Adam, and the fast preset's Muon with AdamW.

Each group of parameters has a `factor`, by which the schedule's rate is multiplied.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim import SGD, Adam, AdamW, Optimizer

from darknet_py.engines.torch import Module
from darknet_py.layers.base import Layer
from darknet_py.network import Network

USUAL_FAN_IN = 256
"""Weights start smaller where a filter has more inputs, so past this many they move slower too."""
MUON_SHARE = 0.2
"""The most that Muon adds to a step's arithmetic. The layers where it costs most go to AdamW."""
NEWTON_SCHULZ_ROUNDS = 5


class Member(NamedTuple):
    tensor: Tensor
    factor: float
    decay: float


def darknet_optimizers(network: Network, module: Module, batch: int) -> list[Optimizer]:
    net = network.net
    groups = _groups(
        Member(tensor, layer.learning_rate, net.decay * (net.adam or role == "weights"))
        for layer, role, tensor in _learning(network, module)
    )
    if net.adam:
        # Darknet adds eps to the gradient of a batch's sum, and ours is that of its mean.
        return [Adam(groups, betas=(net.B1, net.B2), eps=net.eps / batch, fused=True)]
    return [SGD(groups, momentum=net.momentum, foreach=True)]


def fast_optimizers(network: Network, module: Module, pixels: int, decay: float) -> list[Optimizer]:
    """`pixels` are those of one step's images."""
    feeders = {head.feeder for head in network.heads}
    # The backward pass costs twice the forward one.
    room = MUON_SHARE * 3e9 * network.conv_bflops * pixels / math.prod(network.shape[:2])
    matrices, others = list[Member](), list[Member]()
    for layer, role, tensor in sorted(_learning(network, module), key=lambda x: _muon_cost(x[2])):
        fan_in = tensor[0].numel()
        factor = layer.learning_rate * min(1, math.sqrt(USUAL_FAN_IN / fan_in))
        decays = role == "weights" and layer.stopbackward != 1  # No gradient would restore those.
        member = Member(tensor, factor, decay * decays)
        hidden = role == "weights" and layer not in feeders and min(tensor.shape[:2]) > 1
        room -= _muon_cost(tensor) * hidden
        (matrices if hidden and room >= 0 else others).append(member)
    adam = AdamW(_groups(others), betas=(0.9, 0.99), fused=True)
    return [adam, Muon(_groups(matrices))] if matrices else [adam]


def _muon_cost(weights: Tensor) -> int:
    short, long = sorted((len(weights), weights[0].numel()))
    return NEWTON_SCHULZ_ROUNDS * short * short * (4 * long + 2 * short)


class Muon(Optimizer):
    """Momentum with every singular value of a layer's step made about 1 (Jordan et al., 2024).

    Steps are scaled to the size of AdamW's, so the two share a rate. PyTorch's own Muon takes no
    convolutions, and computes in bfloat16, which most CPUs only emulate.
    """

    MOMENTUM = 0.9

    def __init__(self, groups: list[dict[str, Any]]) -> None:
        super().__init__(groups, {"lr": 0.0})

    def step(self, closure: Any = None) -> Any:
        with torch.no_grad():
            for group in self.param_groups:
                for weights in group["params"]:
                    self._update(weights, weights.grad, group["lr"], group["weight_decay"])

    def _update(self, weights: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[weights]
        if not state:
            state["velocity"] = torch.zeros_like(weights)
        velocity = state["velocity"].lerp_(gradient, 1 - self.MOMENTUM)
        ahead = gradient.lerp(velocity, self.MOMENTUM).movedim(1, -1)
        matrix = _orthogonal(ahead.flatten(1))
        size = 0.2 * math.sqrt(max(matrix.shape))
        weights.mul_(1 - rate * decay)
        weights.sub_(matrix.reshape(ahead.shape).movedim(-1, 1), alpha=rate * size)


def _orthogonal(matrix: Tensor) -> Tensor:
    """A Newton–Schulz iteration, with coefficients that trade exactness for few rounds."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    x: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(NEWTON_SCHULZ_ROUNDS):
        gram = x @ x.T
        x = x.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def _learning(network: Network, module: Module) -> Iterator[tuple[Layer, str, Tensor]]:
    for layer in network.layers:
        for stored in layer.stored:
            if module[stored.name].requires_grad:
                yield layer, stored.name.rpartition(".")[2], module[stored.name]


def _groups(members: Iterable[Member]) -> list[dict[str, Any]]:
    alike = defaultdict(list)
    for tensor, factor, decay in members:
        alike[factor, decay].append(tensor)
    return [
        {"params": tensors, "factor": factor, "weight_decay": decay}
        for (factor, decay), tensors in alike.items()
    ]

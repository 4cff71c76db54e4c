"""The fast preset's starting weights. Darknet's are made for runs with hours to settle."""

import math

from darknet_py import weights
from darknet_py.layers.convolution import Convolutional
from darknet_py.layers.merging import Shortcut
from darknet_py.network import Network

DEEP = 40
"""Convolutions. Through more than these, an untrained network's gradient is mostly noise."""


def fast_initial(network: Network, seed: int) -> weights.Tensors:
    tensors, feeders = weights.initial(network, seed), {head.feeder for head in network.heads}
    convolutions = [x for x in network.layers if isinstance(x, Convolutional) and x.stored]
    branch_ends = {layer.previous for layer in network.layers if isinstance(layer, Shortcut)}
    deep = len(convolutions) > DEEP
    for layer in convolutions:
        if layer in feeders:
            tensors[f"{layer.index}.weights"] *= 0.25 if deep else 1
        elif not layer.normalized:
            # Darknet's start has a third of He's variance, so the signal fades with each layer.
            tensors[f"{layer.index}.weights"] *= math.sqrt(3)
        elif deep and layer in branch_ends:
            tensors[f"{layer.index}.scale"] *= 0.1
        elif deep and layer.activation != "linear":
            # Most inputs then fall on the activation's straight part.
            tensors[f"{layer.index}.bias"] += 1
    return tensors

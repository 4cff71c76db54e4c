"""Cutting a network's weights down to a backbone."""

from darknet_py.errors import DnpyError
from darknet_py.network import Network
from darknet_py.weights import Tensors


def first_layers(network: Network, tensors: Tensors, count: int) -> Tensors:
    """The tensors of layers 0 to `count - 1`, as `darknet partial` keeps them."""
    source, layers = network.cfg.source, network.layers
    if not 0 < count <= len(layers):
        message = f"has {len(layers)} layers, so the first {count} cannot be kept"
        raise DnpyError(message, source, help=f"use 1 to {len(layers)}")
    wanted = [(layer, stored.name) for layer in layers[:count] for stored in layer.stored]
    if not wanted:
        raise DnpyError(f"has no weights before layer {count}", source, help="keep more layers")
    for layer, name in wanted:
        if name not in tensors:
            help = f"keep {layer.index} layers at most"
            raise DnpyError(f"the weights end before layer {layer.index}", help=help)
    return {name: tensors[name] for _, name in wanted}

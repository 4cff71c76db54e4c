"""One layer's share of a mapping of tensors."""

import numpy as np

from darknet_py.arrays import Floats
from darknet_py.graph.ops import EPSILON
from darknet_py.layers.base import Layer
from darknet_py.weights import Tensors


def by_role(layer: Layer, tensors: Tensors) -> Tensors:
    """A layer's tensors, not copied, named without its index: `weights`, `bias`, `scale`…"""
    names = (stored.name for stored in layer.stored if stored.name in tensors)
    return {name.partition(".")[2]: tensors[name] for name in names}


def normalizing_gain(own: Tensors) -> Floats:
    """What batch norm multiplies each channel by."""
    gain: Floats = own["scale"] / np.sqrt(own["variance"] + np.float32(EPSILON))
    return gain

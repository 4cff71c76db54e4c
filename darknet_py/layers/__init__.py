"""One class per Darknet layer: its options, its cost, and its lowering to ops."""

from darknet_py.layers import convolution, heads, merging, pointwise, recurrent, resampling
from darknet_py.layers.base import Layer

LAYERS: dict[str, type[Layer]] = {
    name: member
    for module in (convolution, heads, merging, pointwise, recurrent, resampling)
    for member in vars(module).values()
    if isinstance(member, type) and issubclass(member, Layer)
    for name in vars(member).get("names", ())
}
"""By section name and alias."""

"""Replacing convolutions with fire modules, which do the same job with fewer weights."""

from collections.abc import Iterable

from darknet_py.cfg.document import Cfg
from darknet_py.cfg.expand import expand
from darknet_py.cfg.selection import checked
from darknet_py.cfg.splice import Splice, splice
from darknet_py.cfg.verify import verified
from darknet_py.errors import DnpyError
from darknet_py.layers.base import Layer
from darknet_py.layers.convolution import Convolutional
from darknet_py.network import Network

FILTERS_PER_SQUEEZE = 8
FEWEST_FILTERS = 128
"""Narrower layers save little and would be squeezed to under 16 channels, SqueezeNet's least."""


def replace_with_fire(
    cfg: Cfg,
    layers: Iterable[int] | None = None,
    style: str = "parallel",
    squeeze: int | None = None,
    blocks: bool = False,
    force: bool = False,
) -> Cfg:
    """Each module expands to half its convolution's filters, and squeezes to an eighth of them.

    So a parallel module keeps the layer's shape, and a chain halves its channels. With no
    `layers`, every wide 3×3 convolution that would shrink is replaced. The result is plain
    Darknet, unless `blocks` is set or the cfg holds blocks already.
    """
    network = Network.read(cfg)
    feeders = {head.feeder for head in network.heads}
    if layers is None:
        layers = [
            index
            for index, layer in enumerate(network.outputs)
            if not _obstacle(layer, feeders) and _shrinks(layer, style, squeeze)
        ]
    splices = []
    for index in sorted(set(layers)):
        layer = network.outputs[checked(cfg, index)]
        if obstacle := _obstacle(layer, feeders):
            message = f"layer {index} cannot become a fire module: it {obstacle}"
            raise DnpyError(message, cfg.source, layer.section.line, "choose other layers")
        splices.append(Splice(index, index + 1, _module(layer, style, squeeze)))
    if not splices:
        raise DnpyError("has no convolution that a fire module would shrink", cfg.source)
    edited = verified(cfg, splice(cfg, splices), force)
    return edited if blocks or network.blocks else expand(edited)


def _obstacle(layer: Layer, feeders: set[Layer | None]) -> str:
    if layer.block or not isinstance(layer, Convolutional):
        return "is not a convolution"
    if layer in feeders:
        return "feeds a head"
    if layer.filters % 2:
        return "has an odd number of filters"
    if special := layer.changed(("groups", "dilation", "antialiasing", "share_index", "xnor")):
        return f"sets {special[0]}"
    if layer.strides != (1, 1) or layer.in_shape[:2] != layer.out_shape[:2]:
        return "changes the image's size"
    return ""


def _widths(layer: Layer, squeeze: int | None) -> tuple[int, int]:
    filters = layer.out_shape.c
    return squeeze or max(filters // FILTERS_PER_SQUEEZE, 1), filters // 2


def _shrinks(layer: Layer, style: str, squeeze: int | None) -> bool:
    narrow, wide = _widths(layer, squeeze)
    weights = narrow * (layer.in_shape.c + wide) + 9 * wide * (wide if style == "chain" else narrow)
    return layer.out_shape.c >= FEWEST_FILTERS and layer.window()[0] == 3 and weights < layer.params


def _module(layer: Layer, style: str, squeeze: int | None) -> str:
    assert isinstance(layer, Convolutional)
    narrow, wide = _widths(layer, squeeze)
    return (
        f"[fire]\nsqueeze={narrow}\nexpand={wide}\nstyle={style}\n"
        f"batch_normalize={layer.normalized:d}\nactivation={layer.activation}"
    )

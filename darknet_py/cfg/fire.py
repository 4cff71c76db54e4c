"""Replacing convolutions with fire modules, which do the same job with fewer weights."""

from collections.abc import Iterable

from darknet_py.cfg.document import Cfg
from darknet_py.cfg.edit import class_layer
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

_CARRIED_KEYS = {"filters", "size", "stride", "pad", "padding", "batch_normalize", "activation"}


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
    feeders = {head.feeder for head in network.heads} | {class_layer(network)}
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
        return "puts out the classes"
    if layer.filters % 2:
        return "has an odd number of filters"
    if special := layer.changed(sorted(layer.given.keys() - _CARRIED_KEYS)):
        return f"sets {special[0]}"
    if tuple(-(-side // layer.stride) for side in layer.in_shape[:2]) != layer.out_shape[:2]:
        return "is not padded as with pad=1"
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
    stride = f"stride={layer.stride}\n" if layer.stride > 1 else ""
    return (
        f"[fire]\nsqueeze={narrow}\nexpand={wide}\nstyle={style}\n{stride}"
        f"batch_normalize={layer.batch_normalize:d}\nactivation={layer.activation}"
    )

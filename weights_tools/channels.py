"""Following each channel from an old network into its edited form.

A channel map has, for each new channel, the index of the old one that it continues, or `NEW`.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence

from darknet_py.layers.base import Layer
from darknet_py.layers.convolution import Convolutional
from darknet_py.layers.merging import Route, ScaleChannels
from darknet_py.layers.pointwise import BatchNorm
from darknet_py.network import Network

NEW = -1

Labels = Sequence[Hashable]
"""An identity for each channel, which is equal in the two networks where the channel is."""


def match(old: Labels, new: Labels) -> list[int]:
    """The channel map between two lists. Repeated labels are paired in their order."""
    places: dict[Hashable, deque[int]] = defaultdict(deque)
    for place, label in enumerate(old):
        places[label].append(place)
    return [places[label].popleft() if places[label] else NEW for label in new]


def take_over(channels: list[int]) -> list[int]:
    """New channels that stand exactly in the place of lost ones take over from them."""
    taken = set(channels)
    return [n if at == NEW and n not in taken else at for n, at in enumerate(channels)]


def by_position(old: int, new: int) -> list[int]:
    return [place if place < old else NEW for place in range(new)]


def is_channelwise(layer: Layer) -> bool:
    """Whether each output channel comes from the input channel in the same place."""
    if isinstance(layer, Convolutional):
        return 1 < layer.groups == layer.filters == layer.in_shape.c
    return isinstance(layer, BatchNorm) or (not layer.stored and _keeps_channels(layer))


class Tracer:
    """Labels the channels of both networks, so that routes may be reordered, cut or extended."""

    def __init__(self, old: Network, origins: Mapping[Layer, Layer]) -> None:
        self._labels: dict[Layer, Labels] = {}
        survivors = set(origins.values())
        for layer in old.layers:
            if layer in survivors:
                self.follow(layer, layer, range(layer.out_shape.c))
            else:
                self.follow(layer)

    def inputs(self, old: Layer, new: Layer) -> list[int]:
        """The channel map of what a pair of layers reads."""
        columns = match(self._input(old), self._input(new))
        return take_over(columns) if old.in_shape.c == new.in_shape.c else columns

    def follow(self, layer: Layer, origin: Layer | None = None, rows: Sequence[int] = ()) -> None:
        """Take in the next layer. `rows` maps its output to that of `origin`, if it has one."""
        labels: Labels
        if isinstance(layer, Route):
            labels = [label for source in layer.sources for label in self._group(layer, source)]
        elif origin:
            labels = [(layer, n) if row == NEW else (origin, row) for n, row in enumerate(rows)]
        elif _keeps_channels(layer):
            labels = self._input(layer)
        else:
            labels = [(layer, n) for n in range(layer.out_shape.c)]
        self._labels[layer] = labels

    def _input(self, layer: Layer) -> Labels:
        source = _main_source(layer)
        return self._labels[source] if source else [("image", n) for n in range(layer.in_shape.c)]

    def _group(self, route: Route, source: Layer) -> Labels:
        width = source.out_shape.c // route.groups
        return self._labels[source][route.group_id * width :][:width]


def _main_source(layer: Layer) -> Layer | None:
    return layer.sources[-1 if isinstance(layer, ScaleChannels) else 0] if layer.sources else None


def _keeps_channels(layer: Layer) -> bool:
    source = _main_source(layer)
    return layer.out_shape.c == (source.out_shape if source else layer.in_shape).c

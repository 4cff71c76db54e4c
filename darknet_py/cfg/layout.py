"""Where a network's layers and links go on a page, in rows, columns and lanes.

Layers run down each column. A link leaves its layer to the left and follows a lane in the gutter;
one that reaches a later column passes under the columns between.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping
from itertools import accumulate, pairwise
from typing import TypeVar

from darknet_py.layers.base import Layer
from darknet_py.network import Network

K = TypeVar("K", bound=Hashable)

ROWS_PER_COLUMN = 42
"""The usual most, for a figure that fits a page."""


class Layout:
    def __init__(self, network: Network, columns: int | None = None) -> None:
        layers = network.layers
        self.readers: dict[Layer, list[Layer]] = defaultdict(list)
        """For each layer with links, those that read it other than as its next neighbour."""
        for layer in layers:
            for source in dict.fromkeys(layer.sources):
                if source is not layer.previous:
                    self.readers[source].append(layer)

        count = min(columns or _fitting(len(layers)), len(layers))
        self.columns = [layers[a:b] for a, b in pairwise(self._breaks(layers, count))]
        self.rows = max(map(len, self.columns))
        self.place = {
            layer: (column, row)
            for column, members in enumerate(self.columns)
            for row, layer in enumerate(members)
        }

        gutters: list[dict[Layer, tuple[float, float]]] = [{} for _ in self.columns]
        underpasses: dict[Layer, tuple[float, float]] = {}
        for source, readers in self.readers.items():
            (first, top), (last, bottom) = self.place[source], self.place[readers[-1]]
            # A link leaves below a row's middle and arrives above it, so two can share a lane.
            gutters[first][source] = top + 0.2, (bottom - 0.2 if first == last else math.inf)
            for column, row in (self.place[reader] for reader in readers):
                gutters[column].setdefault(source, (row - 0.2, math.inf))
            if first != last:
                underpasses[source] = first, last
        self.lanes = [_lanes(spans) for spans in gutters]
        """By column, the lane of each layer's link. Lane 0 is nearest to the layers."""
        self.underpasses = _lanes(underpasses)

    def _breaks(self, layers: list[Layer], count: int) -> list[int]:
        """Near to even columns, moved a little where that cuts fewer links and no block."""
        changes = [0] * (len(layers) + 1)
        for source, readers in self.readers.items():
            changes[source.index + 1] += 1
            changes[readers[-1].index + 1] -= 1
        cuts = list(accumulate(changes))
        for before, after in pairwise(layers):
            cuts[after.index] += bool(after.block and after.block is before.block)

        slack = len(layers) // count // 6
        evens = (len(layers) * column // count for column in range(1, count))
        nudges = sorted(range(-slack, slack + 1), key=abs)
        inner = (min((even + nudge for nudge in nudges), key=cuts.__getitem__) for even in evens)
        return [0, *inner, len(layers)]


def _fitting(layers: int) -> int:
    """Past four columns, they grow longer as well as more."""
    return min(math.ceil(layers / ROWS_PER_COLUMN), math.ceil(math.sqrt(layers / 12)))


def _lanes(spans: Mapping[K, tuple[float, float]]) -> dict[K, int]:
    """No two spans in a lane overlap, and one that lies within another is in an inner lane."""
    ends: list[float] = []
    lanes = {}
    for key, (start, end) in sorted(spans.items(), key=lambda item: (item[1][1], -item[1][0])):
        lane = next((n for n, taken in enumerate(ends) if taken < start), len(ends))
        ends[lane : lane + 1] = [end]
        lanes[key] = lane
    return lanes

"""Which layer of an edited network is which layer of the original.

Layers keep their order, so this is sequence alignment: the pairs with the greatest total likeness.
"""

from collections.abc import Hashable, Mapping
from functools import cache
from typing import NamedTuple

from darknet_py.cfg.options import References
from darknet_py.errors import DnpyError
from darknet_py.layers.base import Layer
from darknet_py.network import Network

MAX_PAIRS = 2000 * 2000

_PINNED = 1 << 40


class Pair(NamedTuple):
    """One layer in both networks. `old` is None if it was added, and `new` if it was removed."""

    old: Layer | None
    new: Layer | None


class Alignment(NamedTuple):
    pairs: list[Pair]
    """Every layer of both networks once, in order."""
    doubtful: list[Layer]
    """New layers with weights that another alignment, just as good, would pair differently."""

    @property
    def origins(self) -> dict[Layer, Layer]:
        """The old layer for each new one that has one."""
        return {new: old for old, new in self.pairs if old and new}


class _Traits(NamedTuple):
    """What can show that two layers are the same one. None of it depends on the input size."""

    kind: str
    window: float
    feeds_head: bool
    tensors: Hashable
    settings: Hashable
    outputs: int
    inputs: Hashable
    stride: Hashable
    named_by: Hashable
    text: Hashable


_EVIDENCE = {
    "feeds_head": 12,
    "tensors": 12,
    "settings": 12,
    "outputs": 6,
    "stride": 6,
    "inputs": 4,
    "window": 4,
    "named_by": 3,
    "text": 1,
}
"""What it is worth that two layers share a trait."""


def align(old: Network, new: Network, pinned: Mapping[int, int] | None = None) -> Alignment:
    """`pinned` gives, by old index, new layers that are known to be the same."""
    if len(old.layers) * len(new.layers) > MAX_PAIRS:
        message = "has too many layers to compare: the limit is about 2,000 in each network"
        raise DnpyError(message, new.cfg.source)
    pinned = pinned or {}
    likeness = cache(_likeness)
    new_traits = _traits(new)
    scores = [[likeness(a, b) for b in new_traits] for a in _traits(old)]
    for i, j in pinned.items():
        exist = 0 <= i < len(old.layers) and 0 <= j < len(new.layers)
        if exist and old.layers[i].kind == new.layers[j].kind:
            scores[i][j] = _PINNED

    best = _best_totals(scores, len(new.layers))
    pairs, others = (_walk(old, new, scores, best, eager) for eager in (True, False))
    found = {(a.index, b.index) for a, b in pairs if a and b}
    for i, j in pinned.items() - found:
        help = "pair layers of one kind, in the same order in both networks"
        raise DnpyError(f"old layer {i} cannot be paired with new layer {j}", help=help)
    changed = set(pairs) - set(others)
    return Alignment(pairs, [p.new for p in pairs if p in changed and p.new and p.new.stored])


def settings(layer: Layer) -> dict[str, object]:
    """The values that differ from their defaults, less the references, which move with edits."""
    options = (layer.options[key] for key in sorted(layer.changed(layer.given)))
    return {o.key: getattr(layer, o.attribute) for o in options if not isinstance(o, References)}


def _traits(network: Network) -> list[_Traits]:
    feeders = {head.feeder for head in network.heads}
    named_by: dict[Layer, list[str]] = {layer: [] for layer in network.layers}
    for layer in network.layers:
        for source in layer.sources:
            if source is not layer.previous:
                named_by[source].append(layer.kind)
    return [
        _Traits(
            layer.kind,
            layer.window()[0],
            layer in feeders,
            tuple(stored.dims for stored in layer.stored),
            tuple(settings(layer).items()),
            layer.out_shape.c,
            tuple(source.out_shape.c for source in layer.sources),
            network.strides[layer.index],
            tuple(named_by[layer]),
            tuple((entry.key, entry.typed) for entry in layer.section.entries),
        )
        for layer in network.layers
    ]


def _likeness(a: _Traits, b: _Traits) -> int:
    """Negative for layers that cannot be paired. Cubed, so one sure pair beats two vague ones."""
    if a.kind != b.kind or (a.tensors and a.window != b.window and a.outputs != b.outputs):
        return -1
    shared = (worth for trait, worth in _EVIDENCE.items() if getattr(a, trait) == getattr(b, trait))
    return (1 + sum(shared)) ** 3


def _best_totals(scores: list[list[int]], columns: int) -> list[list[int]]:
    """`[i][j]` is the best total for the old layers from `i` on and the new ones from `j` on."""
    best = [[0] * (columns + 1)]
    for row in reversed(scores):
        below, totals = best[-1], [0] * (columns + 1)
        for j in reversed(range(columns)):
            totals[j] = max(row[j] + below[j + 1], below[j], totals[j + 1])
        best.append(totals)
    return best[::-1]


def _walk(
    old: Network, new: Network, scores: list[list[int]], best: list[list[int]], eager: bool
) -> list[Pair]:
    """One best alignment. Where several tie, an eager walk pairs layers as early as it can."""
    pairs, i, j = [], 0, 0
    while i < len(old.layers) or j < len(new.layers):
        has_old, has_new = i < len(old.layers), j < len(new.layers)
        removed = has_old and best[i + 1][j] == best[i][j]
        added = has_new and best[i][j + 1] == best[i][j]
        paired = has_old and has_new and scores[i][j] + best[i + 1][j + 1] == best[i][j]
        if paired and (eager or not (removed or added)):
            pairs.append(Pair(old.layers[i], new.layers[j]))
            i, j = i + 1, j + 1
        elif removed:
            pairs.append(Pair(old.layers[i], None))
            i += 1
        else:
            pairs.append(Pair(None, new.layers[j]))
            j += 1
    return pairs

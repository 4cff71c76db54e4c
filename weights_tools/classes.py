"""Which filters of a network put out which class, so that classes can be followed by name."""

import warnings
from collections.abc import Mapping, Sequence

from darknet_py.cfg.edit import class_layer
from darknet_py.errors import DnpyError, DnpyWarning
from darknet_py.layers.base import Layer
from darknet_py.layers.heads import Detection, Head, Masked
from darknet_py.network import Network
from darknet_py.wording import did_you_mean
from weights_tools.channels import Labels, match, take_over

Names = Sequence[str] | None


def class_meanings(
    old: Network, new: Network, before: Names, after: Names, origins: Mapping[Layer, Layer]
) -> dict[Layer, Labels]:
    """A label for each filter of the layers that put out classes, in both networks."""
    before, after = _comparable(old, new, before, after)
    return _labels(old, before, {}) | _labels(new, after, origins)


def class_count(network: Network) -> int:
    if layer := class_layer(network):
        return layer.out_shape.c
    return network.heads[0].classes if network.heads else 0


def _comparable(old: Network, new: Network, before: Names, after: Names) -> tuple[Names, Names]:
    """Names that are equal where two classes are the same. None pairs classes by number."""
    for network, names in ((old, before), (new, after)):
        if names and len(names) != class_count(network):
            message = f"has {class_count(network)} classes, but {len(names)} names are given"
            help = f"correct the names, or use `dnpy cfg set --classes {len(names)}`"
            raise DnpyError(message, network.cfg.source, help=help)
    if before and after:
        spellings = {name.casefold(): name for name in before} | {name: name for name in before}
        after = [spellings.get(name) or spellings.get(name.casefold(), name) for name in after]
        if unknown := [name for name in after if name not in spellings]:
            meant = did_you_mean(unknown[0], before)
            hint = f" (did you mean {meant}?)" if meant else ""
            _warn(f"classes that start untrained: {', '.join(unknown[:20])}{hint}")
        return before, after
    if class_count(old) == class_count(new):
        return None, None
    if class_count(old) and class_count(new):
        needed = "--classes" if before else "--names and --classes"
        _warn(f"every class starts untrained; to keep some, name them with {needed}")
    return [f"old {n}" for n in range(class_count(old))], None


def _labels(network: Network, names: Names, origins: Mapping[Layer, Layer]) -> dict[Layer, Labels]:
    labels: dict[Layer, Labels] = {}
    if layer := class_layer(network):
        labels[layer] = names or range(layer.out_shape.c)
    for head in network.heads:
        if head.feeder and head.feeder.out_shape.c == head.needed:
            classes = names if names and len(names) == head.classes else range(head.classes)
            labels[head.feeder] = _head_labels(head, _slots(head, origins.get(head)), classes)
    return labels


def _slots(head: Head, origin: Layer | None) -> Labels:
    """Which of its origin's anchors each of a head's is. A refitted one keeps its place."""
    if not (isinstance(head, Masked) and isinstance(origin, Masked)):
        return range(head.slots)
    old, new = (_anchors(each) for each in (origin, head))
    return take_over(match(old, new))


def _anchors(head: Masked) -> Labels:
    sizes = dict(enumerate(head.anchor_sizes))
    return [sizes.get(n) for n in head.masked]


def _head_labels(head: Head, slots: Labels, classes: Labels) -> Labels:
    if isinstance(head, Detection):
        cells = head.side**2
        boxes = [("box", place) for place in range(head.needed - cells * head.classes)]
        return [*((cell, "class", name) for cell in range(cells) for name in classes), *boxes]
    fields = [(head.fields, place) for place in range(head.fields)]
    fields_and_classes = [*fields, *(("class", name) for name in classes)]
    return [(slot, *field) for slot in slots for field in fields_and_classes]


def _warn(message: str) -> None:
    warnings.warn(message, DnpyWarning, stacklevel=5)

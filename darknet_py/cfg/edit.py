"""Edits that keep a cfg right. Each gives a new document, and changes no line that it need not.

Layers count from 0, and a block counts as one. An edit that would break the network raises a
`DnpyError`, unless it is given `force`.
"""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence

from darknet_py.cfg.document import Cfg, Section
from darknet_py.cfg.selection import checked, select
from darknet_py.cfg.splice import Setting, Splice, references, set_values, splice
from darknet_py.cfg.verify import verified
from darknet_py.errors import DnpyError, DnpyWarning
from darknet_py.layers.base import Layer
from darknet_py.layers.convolution import Connected, Convolutional
from darknet_py.layers.net import Net
from darknet_py.layers.pointwise import Softmax
from darknet_py.network import Network, Size
from darknet_py.wording import quoted

BATCHES_PER_CLASS = 2000
FEWEST_BATCHES = 6000


def change(
    cfg: Cfg,
    values: Mapping[str, object] | None = None,
    *,
    classes: int | None = None,
    size: Size | None = None,
    channels: int | None = None,
    force: bool = False,
) -> Cfg:
    """Set values, and keep the filters before each head in step with its classes and mask.

    `values` is keyed by `LAYERS.KEY`, as in `12.filters`, `yolo.random` or `net.batch`. A value
    of `None` removes the key.
    """
    inputs = {"width": size and size[0], "height": size and size[1], "channels": channels}
    wanted = {f"net.{key}": value for key, value in inputs.items() if value} | dict(values or {})
    before = Network(cfg)
    settings = [*_class_settings(before, classes)] if classes else []
    settings += [s for target, value in wanted.items() for s in _settings(cfg, target, value)]

    after = Network(set_values(cfg, settings))
    given = {(setting.section.line, setting.key) for setting in settings}
    follow = []
    for old, new in zip(before.heads, after.heads, strict=False):
        if old.feeder and new.feeder and (classes or old.needed != new.needed):
            width = _width_setting(new.feeder, new.needed)
            if (old.feeder.section.line, width.key) not in given:
                follow.append(width)
    return verified(cfg, set_values(after.cfg, follow), force)


def insert(cfg: Cfg, index: int, text: str, reroute: bool = False, force: bool = False) -> Cfg:
    """Add the sections of `text`, so that the first becomes layer `index`.

    The layer after them reads the last of them. Other references to layer `index - 1` stay with
    it, or with `reroute`, go to the last new layer too.
    """
    if index:
        checked(cfg, index - 1)
    new = Cfg(text)
    if new.strays or not new.sections or not cfg.sections:
        message = "the new text must start with a layer, such as [convolutional], and follow [net]"
        raise DnpyError(message, cfg.source)
    # A route is the one layer that does not read its neighbour unless it names it.
    next_route = [index] if [s.name for s in cfg.sections[index + 1 :][:1]] == ["route"] else []
    readers = range(index, len(cfg.sections)) if reroute else next_route
    return verified(cfg, splice(cfg, [Splice(index, index, text, readers)]), force)


def remove(cfg: Cfg, layers: Iterable[int], force: bool = False) -> Cfg:
    """Take layers out. What read the last of a run of them now reads the layer before the run."""
    runs: list[Splice] = []
    for index in sorted({checked(cfg, index) for index in layers}):
        start = runs.pop().start if runs and runs[-1].stop == index else index
        runs.append(Splice(start, index + 1))
    edited = verified(cfg, splice(cfg, runs), force)
    for message in _redirections(cfg, runs):
        warnings.warn(message, DnpyWarning, stacklevel=2)
    return edited


def new(
    template: Cfg,
    classes: int,
    size: Size | None = None,
    channels: int | None = None,
    images: int = 0,
) -> Cfg:
    """A cfg ready to train on `images` images, with the schedule that Darknet's manual advises."""
    batches = max(classes * BATCHES_PER_CLASS, FEWEST_BATCHES, images)
    schedule = {
        "net.batch": 64,
        "net.subdivisions": 16,
        "net.max_batches": batches,
        "net.policy": "steps",
        "net.steps": f"{batches * 8 // 10},{batches * 9 // 10}",
        "net.scales": ".1,.1",
    }
    return change(template, schedule, classes=classes, size=size, channels=channels)


def class_layer(network: Network) -> Layer | None:
    """The layer whose filters are a classifier's classes."""
    if network.heads or not any(isinstance(layer, Softmax) for layer in network.layers):
        return None
    layers = reversed(network.layers)
    return next((layer for layer in layers if isinstance(layer, Convolutional | Connected)), None)


def _class_settings(network: Network, classes: int) -> Iterator[Setting]:
    if layer := class_layer(network):
        if layer.block:
            message = "its classes are the output of a block"
            raise DnpyError(message, network.cfg.source, help="set that block's own keys")
        yield _width_setting(layer, classes)
    elif not network.heads:
        raise DnpyError("has no head and no [softmax], so it has no classes", network.cfg.source)
    for head in network.heads:
        yield Setting(head.section, "classes", classes)


def _width_setting(layer: Layer, width: int) -> Setting:
    return Setting(layer.section, "output" if isinstance(layer, Connected) else "filters", width)


def _settings(cfg: Cfg, target: str, value: object) -> list[Setting]:
    layers, _, key = (part.strip() for part in target.rpartition("."))
    if not layers or not key.isidentifier():
        message = f"{quoted(target)} does not name a layer and a key"
        help = "write it as in 12.filters=64 or net.batch=32"
        raise DnpyError(message, help="use --classes" if target == "classes" else help)
    if any(char in str(value) for char in "\r\n\0"):
        raise DnpyError(f"the value of {target} must fit on one line")
    sections: Sequence[Section]
    if layers.lower().strip("[]") in Net.names:
        sections = cfg.sections[:1]
    else:
        sections = [cfg.sections[index + 1] for index in select(cfg, layers)]
    if value is None and not any(e.key == key for section in sections for e in section.entries):
        warnings.warn(f"there is no {target} to remove", DnpyWarning, stacklevel=2)
    return [Setting(section, key, value) for section in sections]


def _redirections(cfg: Cfg, runs: list[Splice]) -> Iterator[str]:
    stand_ins = {run.stop - 1: run.start - 1 for run in runs}
    gone = {index for run in runs for index in range(run.start, run.stop)}
    for index, section in enumerate(cfg.sections[1:]):
        numbers = [n for _, numbers in references(section) for n in numbers if index not in gone]
        for target in (n if n >= 0 else index + n for n in numbers):
            if target in stand_ins and target != index - 1:
                yield (
                    f"layer {index} read layer {target}, and now reads layer {stand_ins[target]} "
                    "(numbered as before the edit)"
                )

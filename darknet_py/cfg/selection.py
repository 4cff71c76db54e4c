"""Naming a cfg's layers as a user types them: `12`, `3-7`, `yolo`, or several with commas."""

import re

from darknet_py import tables
from darknet_py.cfg.document import Cfg
from darknet_py.errors import DnpyError
from darknet_py.layers import LAYERS
from darknet_py.network import Network
from darknet_py.summary import label
from darknet_py.wording import quoted

_RANGE = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")


def select(cfg: Cfg, layers: str) -> list[int]:
    """The indices, in order and each once. Layers count from 0, and a block counts as one."""
    found: set[int] = set()
    for item in "".join(layers.split()).split(","):
        if match := _RANGE.fullmatch(item):
            ends = [checked(cfg, int(end)) for end in match.groups(match[1])]
            found.update(range(min(ends), max(ends) + 1))
        else:
            found.update(_of_kind(cfg, item))
    return sorted(found)


def listing(network: Network) -> str:
    """A table of the layers as edits count them, beside the plain layers that each stands for."""
    rows, first = [], 0
    for index, last in enumerate(network.outputs):
        section = network.cfg.sections[index + 1]
        plain = f"{first}-{last.index}" if first < last.index else first
        name = section.header if last.block else label(last)
        rows.append((index, section.line, name, last.out_shape, plain))
        first = last.index + 1
    header = ("No.", "Line", "Layer", "Output", "Plain layers")[: 5 if network.blocks else 4]
    return tables.render(header, [row[: len(header)] for row in rows])


def checked(cfg: Cfg, index: int) -> int:
    count = len(cfg.sections) - 1
    if not 0 <= index < count:
        help = f"use 0 to {count - 1}" if count > 0 else "add one after [net]"
        raise DnpyError(f"has no layer {index}", cfg.source, help=help)
    return index


def _of_kind(cfg: Cfg, name: str) -> list[int]:
    kinds = [_kind(section.name) for section in cfg.sections[1:]]
    wanted = _kind(name.strip("[]"))
    if wanted not in kinds:
        help = f"give an index, a range such as 3-7, or one of {', '.join(sorted(set(kinds)))}"
        raise DnpyError(f"has no layer {quoted(name)}", cfg.source, help=help)
    return [index for index, kind in enumerate(kinds) if kind == wanted]


def _kind(name: str) -> str:
    """One spelling for a section's aliases, in any case."""
    name = name.lower()
    return LAYERS[name].names[0] if name in LAYERS else name

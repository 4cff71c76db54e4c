"""Whether an edit leaves a network as sound as it found it."""

import warnings
from collections import Counter

from darknet_py.cfg.document import Cfg
from darknet_py.cfg.options import Fault, shorten
from darknet_py.errors import DnpyError, DnpyWarning
from darknet_py.layers.base import Layer
from darknet_py.layers.heads import Head
from darknet_py.layers.pointwise import Cost
from darknet_py.network import Network


def verified(old: Cfg, new: Cfg, force: bool = False) -> Cfg:
    """The edited cfg, unless it has a fault that the old one had not. With `force` that only warns.

    Old faults are let through, so that a broken cfg can be mended step by step.
    """
    before, after = Network(old), Network(new)
    for fault in before.faults:
        if fault.code == "missing-net":  # Layers cannot be counted then.
            raise fault.finding(old.source).error()
    for problem, help in _new_problems(before, after):
        if not force:
            help += ". To write it all the same, add --force"
            raise DnpyError(f"after this edit, {problem}", old.source, help=help)
        _warn(problem)
    if after.complete:
        _advise(before, after)
    return new


def _new_problems(before: Network, after: Network) -> list[tuple[str, str]]:
    faults = (fault for fault in _new_faults(before, after) if fault.effect != "unsupported")
    problems = [(_placed(after, fault), fault.help) for fault in faults]
    for layer in _after_heads(after)[len(_after_heads(before)) :]:
        help = "follow a head with a [route] to the layer that the next branch starts from"
        problems.append((f"layer {layer.index} reads the output of a head", help))
    return problems


def _new_faults(before: Network, after: Network) -> list[Fault]:
    """Lines and layer numbers move, so a fault is known by its code and its line's text."""
    added = Counter(f.code for f in after.faults) - Counter(f.code for f in before.faults)
    known = {(fault.code, _line(before, fault)) for fault in before.faults}
    suspects = [fault for fault in after.faults if fault.code in added]
    return [
        fault for fault in suspects if (fault.code, _line(after, fault)) not in known
    ] or suspects


def _line(network: Network, fault: Fault) -> str:
    return network.cfg.lines[fault.line - 1].strip() if fault.line else ""


def _placed(network: Network, fault: Fault) -> str:
    """The edited file may never be written, so its line is quoted and not numbered."""
    return fault.message + (f" (at {shorten(_line(network, fault))})" if fault.line else "")


def _advise(before: Network, after: Network) -> None:
    for fault in _new_faults(before, after):
        if fault.effect == "unsupported":
            _warn(_placed(after, fault))
    if any(fault.effect == "wrong" for fault in after.faults):
        _warn("the cfg still has errors; `dnpy lint` lists them")
    if len(unread := _unread(after)) > len(_unread(before)):
        _warn(f"nothing reads the output of layer {', '.join(map(str, unread))}")
    (width, height), (across, down) = after.shape[:2], after.multiple
    if after.heads and before.shape[:2] != (width, height) and (width % across or height % down):
        _warn(f"{width}×{height} is not a multiple of the network's stride, {across}×{down}")
    if len({h.classes for h in after.heads}) > max(len({h.classes for h in before.heads}), 1):
        _warn("the heads now differ in their number of classes; --classes sets them all")
    for head in after.heads:
        if len(getattr(head, "counters_per_class", ())) not in (0, head.classes):
            _warn(f"counters_per_class of layer {head.index} needs {head.classes} values")


def _after_heads(network: Network) -> list[Layer]:
    layers = (layer for layer in network.layers if not isinstance(layer, Cost))
    return [layer for layer in layers if any(isinstance(s, Head) for s in layer.sources)]


def _unread(network: Network) -> list[int]:
    read = {source for layer in network.layers for source in layer.sources}
    inner = network.layers if network.heads else network.layers[:-1]
    return [layer.index for layer in inner if layer not in read and not isinstance(layer, Head)]


def _warn(message: str) -> None:
    warnings.warn(message, DnpyWarning, stacklevel=2)

"""Whether an edit leaves a network as sound as it found it."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from darknet_py.cfg.document import Cfg
from darknet_py.cfg.options import Fault
from darknet_py.errors import DnpyError, DnpyWarning, Finding
from darknet_py.layers.base import Layer
from darknet_py.layers.heads import Head
from darknet_py.layers.pointwise import Cost
from darknet_py.lint.cfg import check_network
from darknet_py.network import Network
from darknet_py.wording import quoted

Found = TypeVar("Found", Fault, Finding)


def verified(old: Cfg, new: Cfg, force: bool = False) -> Cfg:
    """The edited cfg, unless it has a fault that the old one had not. With `force` that only warns.

    Old faults are let through, so that a broken cfg can be mended step by step. What lint
    would newly say of a network that still runs is a warning.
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
    faults = (fault for fault in _added(before, after, _faults) if fault.effect != "unsupported")
    problems = [(_placed(after, fault), fault.help) for fault in faults]
    for layer in _after_heads(after)[len(_after_heads(before)) :]:
        help = "follow a head with a [route] to the layer that the next branch starts from"
        problems.append((f"layer {layer.index} reads the output of a head", help))
    return problems


def _advise(before: Network, after: Network) -> None:
    for fault in _added(before, after, _faults):
        if fault.effect == "unsupported":
            _warn(_placed(after, fault))
    if any(fault.effect == "wrong" for fault in after.faults):
        _warn("the cfg still has errors; `dnpy lint` lists them")
    for finding in _added(before, after, check_network):
        _warn(f"{_placed(after, finding)}; {finding.help}")


def _added(
    before: Network, after: Network, check: Callable[[Network], Sequence[Found]]
) -> list[Found]:
    """Lines and layer numbers move, so a fault is known by its code and its line's text."""
    old, new = check(before), check(after)
    added = Counter(fault.code for fault in new) - Counter(fault.code for fault in old)
    known = {(fault.code, _line(before, fault)) for fault in old}
    suspects = [fault for fault in new if fault.code in added]
    return [
        fault for fault in suspects if (fault.code, _line(after, fault)) not in known
    ] or suspects


def _faults(network: Network) -> Sequence[Fault]:
    return network.faults


def _line(network: Network, fault: Fault | Finding) -> str:
    return network.cfg.lines[fault.line - 1].strip() if fault.line else ""


def _placed(network: Network, fault: Fault | Finding) -> str:
    """The edited file may never be written, so its line is quoted and not numbered."""
    return fault.message + (f" (at {quoted(_line(network, fault))})" if fault.line else "")


def _after_heads(network: Network) -> list[Layer]:
    layers = (layer for layer in network.layers if not isinstance(layer, Cost))
    return [layer for layer in layers if any(isinstance(s, Head) for s in layer.sources)]


def _warn(message: str) -> None:
    warnings.warn(message, DnpyWarning, stacklevel=2)

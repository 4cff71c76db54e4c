"""A cfg's findings: the faults met while building it, as the fork takes them, and the advice."""

from darknet_py.cfg.options import Fault
from darknet_py.errors import Finding
from darknet_py.layers import LAYERS
from darknet_py.layers.net import Net
from darknet_py.lint.rules import forks, heads, settings, structure
from darknet_py.lint.rules.text import check_text
from darknet_py.network import Network

RULES = (
    structure.InputSize,
    structure.UnusedLayer,
    heads.HeadActivation,
    heads.HeadClasses,
    heads.ClassCounters,
    heads.MaskCoverage,
    heads.AnchorCount,
    heads.AnchorsDiffer,
    settings.Subdivisions,
    settings.StepScales,
    settings.Schedule,
    settings.DetectorAngle,
)
FORK_RULES = (
    forks.ForkBlocks,
    forks.ForkLayer,
    forks.ForkKey,
    forks.ForkActivation,
    forks.ForkSyntax,
    forks.ForkMeaning,
)

_FATAL_IN_HANK_AI = ("unknown-key", "duplicate-key", "unknown-activation", "junk-after-number")
_SAFE_IN_HANK_AI = ("comment-in-value", "stray-comma")
_MISREAD = ("comment-in-value", "unknown-value")
_ALL_KEYS = set(Net.options).union(*(layer.options for layer in LAYERS.values()))


def check_cfg(network: Network, fork: str | None) -> list[Finding]:
    """In the order of their lines."""
    # What dnpy cannot run is still sound Darknet.
    faults = [fault for fault in network.faults if fault.effect != "unsupported"]
    in_blocks = {fault for block in network.blocks for fault in block.faults}
    found = [
        *check_text(network.cfg.source, fork, bytes(network.cfg)),
        *(_judged(fault, network, fork, fault in in_blocks) for fault in faults),
        *check_network(network),
        *(finding for rule in FORK_RULES for finding in rule.check(network, fork)),
    ]
    return sorted(dict.fromkeys(found), key=lambda finding: finding.line or 0)


def check_network(network: Network) -> list[Finding]:
    """What is amiss in a network that builds, whichever fork reads it."""
    return [finding for rule in RULES for finding in rule.check(network)]


def _judged(fault: Fault, network: Network, fork: str | None, in_block: bool) -> Finding:
    """Running forgives what changes no output. Lint also counts what would spoil training."""
    file, line, code, severity, message, help = fault.finding(network.cfg.source)
    text = network.cfg.lines[line - 1] if line else ""
    near_miss = code == "unknown-key" and help.startswith("write")
    if near_miss and text.partition("=")[0].strip() in _ALL_KEYS:
        help = "remove it"  # It is no misspelling, but a key of another kind of section.
    elif near_miss or code in _MISREAD:
        severity = "error"
    if in_block:  # No fork ever sees this line.
        return Finding(file, line, code, severity, message, help)
    if _hank_ai_stops(fault, text):
        message += "; hank-ai's fork stops at it"
        severity = "error" if fork == "hank-ai" else severity
    elif code in _SAFE_IN_HANK_AI and ";" not in text.partition("#")[0]:
        message += "; only hank-ai's fork reads it as meant"
        severity = "warning" if fork == "hank-ai" else severity
    return Finding(file, line, code, severity, message, help)


def _hank_ai_stops(fault: Fault, line: str) -> bool:
    """It skips a line with no value, cuts a fraction to an integer, and picks through a list."""
    value = line.partition("#")[0].partition("=")[2].strip()
    if fault.code == "junk-after-number":
        is_list = line.lstrip().startswith(("anchors", "mask", "steps", "scales", "layers", "from"))
        return not is_list and bool(value.strip("-.0123456789"))
    return fault.code in _FATAL_IN_HANK_AI and bool(value)

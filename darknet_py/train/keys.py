"""What a cfg may not ask of training. A key is honoured or refused, never ignored."""

import math
from collections.abc import Iterator, Mapping

from darknet_py.cfg.options import Options
from darknet_py.errors import DnpyError
from darknet_py.layers.heads import Yolo
from darknet_py.network import Network
from darknet_py.train.settings import MAX_BATCH

_NET_KEYS = (
    *("time_steps", "seq_scales", "mixup", "mosaic_bound", "blur", "gaussian_noise"),
    *("clip", "track", "sequential_subdivisions", "try_fix_nan", "weights_reject_freq"),
    *("equidistant_point", "badlabels_rejection_percentage", "num_sigmas_reject_badlabels"),
    *("contrastive", "unsupervised", "attention", "adversarial_lr"),
)
_HEAD_KEYS = ("truth_thresh", "map", "embedding_layer")
_LAYER_KEYS = (
    *("onlyforward", "dont_update", "burnin_update", "train_only_bn", "clip", "truth", "smooth"),
    *("dontsave", "cbn", "assisted_excitation", "sway", "rotate", "stretch", "stretch_sway"),
    *("grad_centr", "dot", "dropblock", "flip", "saturation", "exposure", "shift"),
)

_RATE = (0, math.inf)
_SHARE = (0, 1)
_FACTOR = (0.01, 100)
_NET_RANGES = {
    "batch": (1, MAX_BATCH),
    "max_batches": _RATE,
    "learning_rate": _RATE,
    "momentum": _SHARE,
    "decay": _RATE,
    "B1": (0, 0.99999),
    "B2": (0, 0.99999),
    "eps": _RATE,
    "ema_alpha": _SHARE,
    "burn_in": _RATE,
    "power": (0, 100),
    "step": (1, math.inf),
    "sgdr_cycle": _RATE,
    "sgdr_mult": (1, 1000),
    "hue": _SHARE,
    "saturation": _FACTOR,
    "exposure": _FACTOR,
    "resize_step": (1, 1024),
}
_HEAD_RANGES = {
    "jitter": (0, 0.5),
    "resize": (1, 10),
    "random": (0, 4),
    "max": (1, math.inf),
    "max_delta": _RATE,
}


def yolo_heads(network: Network) -> list[Yolo]:
    """The heads of a network whose layers can be trained, whatever the method."""
    source = network.cfg.source
    for head in network.heads:
        if not isinstance(head, Yolo):
            message = f"dnpy trains [yolo] heads, and this is a [{head.kind}]"
            raise DnpyError(message, source, head.section.line, "train it in Darknet")
    if not network.heads:
        raise DnpyError("has no [yolo] head to train", source, help="give a detector's cfg")
    if network.shape.c not in (1, 3):
        message = f"the network takes {network.shape.c} channels, and images have 1 or 3"
        raise DnpyError(message, source, network.net.line_of("channels"))
    for layer in network.layers:
        _raise_first(network, layer, _unsupported(layer, _LAYER_KEYS), "remove the line")
        ranges = {"learning_rate": _RATE, "probability": _SHARE, "scale_x_y": _FACTOR}
        _raise_first(network, layer, _out_of_range(layer, ranges))
    heads = [head for head in network.heads if isinstance(head, Yolo)]
    for head in heads:
        if min(map(min, head.anchor_sizes)) <= 0:
            raise DnpyError("an anchor has no size", source, head.line_of("anchors"))
    return heads


def check_training_keys(network: Network) -> None:
    """The keys that a preset replaces, and so has no need to refuse."""
    net, help = network.net, "remove the line, or use --preset fast"
    _raise_first(network, net, _unsupported(net, _NET_KEYS), help)
    _raise_first(network, net, _out_of_range(net, _NET_RANGES | {"subdivisions": (1, net.batch)}))
    if net.policy == "steps" and not 0 < len(net.steps) <= len(net.scales):
        message = "policy=steps needs `steps`, and as many `scales`"
        raise DnpyError(message, network.cfg.source, net.line_of("scales", "steps", "policy"))
    for head in yolo_heads(network):
        _raise_first(network, head, _unsupported(head, _HEAD_KEYS), help)
        _raise_first(network, head, _out_of_range(head, _HEAD_RANGES))
        counters = head.counters_per_class
        if counters and (len(counters) != head.classes or min(counters) < 1):
            message = f"counters_per_class needs {head.classes} counts above 0"
            raise DnpyError(message, network.cfg.source, head.line_of("counters_per_class"))


def _unsupported(section: Options, keys: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for key in section.changed(keys):
        yield key, f"dnpy cannot train with {key}={section.given[key].value}"


def _out_of_range(
    section: Options, ranges: Mapping[str, tuple[float, float]]
) -> Iterator[tuple[str, str]]:
    for key in section.changed(ranges):
        (low, high), value = ranges[key], getattr(section, key)
        if not low <= value <= high:
            span = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            yield key, f"{key} is {value:g}; it must be {span}"


def _raise_first(
    network: Network, section: Options, faults: Iterator[tuple[str, str]], help: str = ""
) -> None:
    for key, message in faults:
        raise DnpyError(message, network.cfg.source, section.line_of(key), help)

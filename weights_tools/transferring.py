"""Carrying weights over to an edited network, so that it computes as much as it can of the same."""

import warnings
from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from darknet_py import weights
from darknet_py.cfg.align import align
from darknet_py.errors import DnpyWarning
from darknet_py.layers.base import Layer
from darknet_py.layers.convolution import Connected, Convolutional
from darknet_py.layers.pointwise import BatchNorm
from darknet_py.network import Network
from darknet_py.weights import Tensors
from weights_tools.channels import NEW, Labels, Tracer, by_position, is_channelwise, match
from weights_tools.classes import Names, class_meanings
from weights_tools.tensors import by_role, normalizing_gain


class Outcome(NamedTuple):
    """What became of one layer with weights. `kept` counts the values that came from `old`."""

    old: Layer | None
    new: Layer | None
    status: Literal["kept", "adapted", "new", "dropped"]
    kept: int = 0
    note: str = ""

    @property
    def layer(self) -> Layer:
        layer = self.new or self.old
        assert layer
        return layer


class Transfer(NamedTuple):
    tensors: Tensors
    outcomes: list[Outcome]


def transfer(
    old: Network,
    tensors: Tensors,
    new: Network,
    old_names: Names = None,
    new_names: Names = None,
    pinned: Mapping[int, int] | None = None,
    seed: int = 0,
) -> Transfer:
    """Whole weights for `new`, from those of `old`, which may stop after any layer.

    Classes are followed by name if both lists are given. `pinned` gives, by old index, layers
    known to be the same. What has no counterpart starts as in `weights.initial`.
    """
    alignment = align(old, new, pinned)
    if doubtful := alignment.doubtful:
        message = (
            f"layers {doubtful[0].index} to {doubtful[-1].index} of {new.cfg.source} fit the old "
            "ones in several ways, and the edit is taken to be at their end; if not, give --pair"
        )
        warnings.warn(message, DnpyWarning, stacklevel=2)
    origins = alignment.origins
    meanings = class_meanings(old, new, old_names, new_names, origins)
    tracer, result = Tracer(old, origins), weights.initial(new, seed)

    def continued(source: Layer, layer: Layer) -> Outcome:
        columns = tracer.inputs(source, layer)
        rows = _rows(source, layer, meanings, columns)
        have, want = by_role(source, tensors), by_role(layer, result)
        outcome = _carry(source, layer, have, want, rows, columns)
        tracer.follow(layer, None if outcome.status == "new" else source, rows)
        return outcome

    def added(layer: Layer) -> Outcome:
        tracer.follow(layer)
        # A further head needs its usual start, which has a low objectness.
        new_head = layer in meanings and origins.get(layer.previous or layer) not in meanings
        return Outcome(None, layer, "new", 0, "" if new_head else _start_as_identity(layer, result))

    outcomes = []
    for source, layer in alignment.pairs:
        if layer:
            outcomes.append(continued(source, layer) if source else added(layer))
        else:
            outcomes.append(Outcome(source, None, "dropped"))
    return Transfer(result, [outcome for outcome in outcomes if outcome.layer.stored])


def _rows(
    old: Layer, new: Layer, meanings: Mapping[Layer, Labels], columns: list[int]
) -> list[int]:
    """The channel map of a layer's output, given that of its input."""
    if old in meanings and new in meanings:
        return match(meanings[old], meanings[new])
    if is_channelwise(old) and is_channelwise(new):
        return columns
    return by_position(old.out_shape.c, new.out_shape.c)


def _carry(
    old: Layer, new: Layer, have: Tensors, want: Tensors, rows: list[int], columns: list[int]
) -> Outcome:
    """Fill `want` from `have`, given the channel maps of the layer's output and input."""
    if want and not have:
        return Outcome(old, new, "new", note="the old weights do not hold it")
    same_shapes = [t.dims for t in old.stored] == [t.dims for t in new.stored]
    in_place = rows == list(range(len(rows))) and columns == list(range(len(columns)))
    if same_shapes and (in_place or not _has_filters(old, new)):
        for role, tensor in want.items():
            tensor[...] = have[role]
        return Outcome(old, new, "kept", new.params)
    if not _has_filters(old, new):
        return Outcome(old, new, "new", note="its shape changed")
    return _adapt(old, new, dict(have), want, rows, columns)


def _adapt(
    old: Layer, new: Layer, have: Tensors, want: Tensors, rows: list[int], columns: list[int]
) -> Outcome:
    notes = []
    if "scale" in have and "scale" not in want:
        have = _folded(have)
        notes.append("batch norm folded in")
    elif "scale" in want and "scale" not in have:
        notes.append("batch norm added")
    kept_rows = [place for place, row in enumerate(rows) if row != NEW]
    if "weights" in want and not is_channelwise(new):
        kernel = have["weights"].reshape(len(have["weights"]), old.in_shape.c, -1)
        if _reads_image(old) and _reads_image(new) and old.in_shape.c != new.in_shape.c:
            # A grey picture then gives the same sums, however many channels it is copied to.
            shares = kernel.sum(axis=1, keepdims=True) / new.in_shape.c
            kernel = shares.repeat(new.in_shape.c, axis=1)
            notes.append(f"{old.in_shape.c} image channels to {new.in_shape.c}")
        elif set(columns) == {NEW}:
            return Outcome(old, new, "new", note="its inputs are all new")
        else:
            # New inputs count for nothing at first, so that they disturb no trained result.
            kernel = kernel[:, columns] * (np.array(columns) != NEW)[:, None]
            notes += _describe("inputs", columns, old.in_shape.c)
        have["weights"] = kernel.reshape(len(kernel), *want["weights"].shape[1:])

    kept = 0
    for role in want.keys() & have.keys():
        want[role][kept_rows] = values = have[role][[rows[place] for place in kept_rows]]
        kept += values.size
    notes += _describe("filters", rows, old.out_shape.c)
    return Outcome(old, new, "adapted" if kept else "new", kept, ", ".join(notes))


def _has_filters(old: Layer, new: Layer) -> bool:
    """Whether the weights of both are a row per output, which can be rearranged by channel."""
    if isinstance(old, Convolutional) and isinstance(new, Convolutional):
        depthwise = is_channelwise(old) and is_channelwise(new)
        return old.size == new.size and (depthwise or old.groups == new.groups == 1)
    if isinstance(new, Connected):
        return old.in_shape[:2] == new.in_shape[:2]
    return isinstance(new, BatchNorm)


def _reads_image(layer: Layer) -> bool:
    while layer.previous and not layer.previous.stored:
        layer = layer.previous
    return layer.previous is None


def _folded(own: Tensors) -> Tensors:
    gain = normalizing_gain(own)
    kernel = own["weights"] * gain[:, None, None, None]
    return {"weights": kernel, "bias": own["bias"] - own["mean"] * gain}


def _start_as_identity(layer: Layer, tensors: Tensors) -> str:
    """A new linear convolution that keeps its input's shape can pass it through unchanged."""
    if not isinstance(layer, Convolutional) or layer.activation != "linear":
        return ""
    if layer.in_shape != layer.out_shape or layer.size % 2 == 0:
        return ""
    own, filters, centre = by_role(layer, tensors), np.arange(layer.filters), layer.size // 2
    kernel = own["weights"]
    kernel[...] = own["bias"][...] = 0
    kernel[filters, filters % kernel.shape[1], centre, centre] = 1
    return "starts as the identity"


def _describe(what: str, channels: list[int], before: int) -> list[str]:
    found = sum(channel != NEW for channel in channels)
    if found == before == len(channels):
        return [] if channels == sorted(channels) else [f"{what} reordered"]
    added = f", {len(channels) - found} new" if found < len(channels) else ""
    return [f"{found} of {before} {what} kept{added}"]

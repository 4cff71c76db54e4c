"""What the numbers in a weights file look like, layer by layer."""

import os
from typing import Any, NamedTuple

import numpy as np

from darknet_py import tables, weights
from darknet_py.files import StrPath
from darknet_py.layers.base import Layer
from darknet_py.layers.convolution import Connected, Convolutional
from darknet_py.layers.pointwise import BatchNorm
from darknet_py.network import Network
from darknet_py.summary import label
from darknet_py.weights import Header, Tensors
from weights_tools.tensors import by_role, normalizing_gain

DEAD_GAIN = 1e-6
"""A channel is dead if no input moves it by more than this much per unit."""


class LayerStatistics(NamedTuple):
    """`mean`, `std` and `largest` (in magnitude) are of the finite values of the main tensor."""

    layer: Layer
    mean: float
    std: float
    largest: float
    non_finite: int
    """NaNs and infinities, in all of the layer's tensors."""
    dead_channels: int


class Inspection(NamedTuple):
    """`layers` is empty without a network, as the file alone does not say where layers end."""

    header: Header
    size: int
    network: Network | None
    layers: list[LayerStatistics]

    def to_dict(self) -> dict[str, Any]:
        layers = [
            {"index": row.layer.index, "type": row.layer.kind, "params": row.layer.params}
            | dict(zip(row._fields[1:], row[1:], strict=True))
            for row in self.layers
        ]
        return {"header": self.header._asdict(), "bytes": self.size, "layers": layers}

    def __str__(self) -> str:
        major, minor, revision, seen = self.header
        lines = [
            f"Version     {major}.{minor}.{revision}, with a header of {self.header.size} bytes",
            f"Trained on  {seen:,} images",
            f"Size        {self.size:,} bytes, {(self.size - self.header.size) // 4:,} values",
        ]
        if not self.network:
            return "\n".join(lines)
        if len(self.layers) < sum(bool(layer.stored) for layer in self.network.layers):
            lines.append(f"Partial     it ends after layer {self.layers[-1].layer.index}")
        lines.append(f"NaN or Inf  {sum(row.non_finite for row in self.layers):,} values")
        lines.append(f"Dead        {sum(row.dead_channels for row in self.layers):,} channels")
        header = ("No.", "Layer", "Parameters", "Mean", "Std", "Largest", "NaN or Inf", "Dead")
        return "\n".join([tables.render(header, [*map(_row, self.layers)]), "", *lines])


def inspect(path: StrPath, network: Network | None = None) -> Inspection:
    """Weights that are partial, or that hold NaN, are described and not refused."""
    header, layers = weights.read_header(path), []
    if network:
        layers = statistics(network, weights.read(path, network, partial=True, check=False))
    return Inspection(header, os.path.getsize(path), network, layers)


def statistics(network: Network, tensors: Tensors) -> list[LayerStatistics]:
    """For each layer that has its tensors in the mapping."""
    return [_measure(layer, own) for layer in network.layers if (own := by_role(layer, tensors))]


def _row(row: LayerStatistics) -> tables.Row:
    layer = row.layer
    numbers = (
        f"{n:z.4f}" if abs(n) < 1e4 else f"{n:.1e}" for n in (row.mean, row.std, row.largest)
    )
    faults = (row.non_finite or "", row.dead_channels or "")
    return layer.index, label(layer), f"{layer.params:,}", *numbers, *faults


def _measure(layer: Layer, own: Tensors) -> LayerStatistics:
    main = own.get("weights", own.get("scale", max(own.values(), key=np.size)))
    finite = main[np.isfinite(main)]
    values = finite if finite.size else np.zeros(1, np.float32)
    return LayerStatistics(
        layer,
        float(values.mean(dtype=np.float64)),
        float(values.std(dtype=np.float64)),
        float(np.abs(values).max()),
        sum(int(np.count_nonzero(~np.isfinite(tensor))) for tensor in own.values()),
        _dead_channels(own) if isinstance(layer, Convolutional | Connected | BatchNorm) else 0,
    )


def _dead_channels(own: Tensors) -> int:
    with np.errstate(all="ignore"):  # Diverged weights are what this is for.
        gain = np.abs(normalizing_gain(own)) if "scale" in own else np.ones_like(own["bias"])
        if "weights" in own:
            gain *= np.abs(own["weights"]).max(axis=(1, 2, 3), initial=0)
        return int(np.count_nonzero(gain <= DEAD_GAIN))

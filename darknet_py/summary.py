"""A network's shapes and costs, as tables and as data."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from darknet_py import tables
from darknet_py.layers.base import Layer
from darknet_py.layers.heads import Head
from darknet_py.layers.merging import Merge, Route
from darknet_py.network import Network

_COLUMNS = ("No.", "Layer", "Filters", "Size", "Input", "Output", "BFLOPs", "Parameters")


def table(network: Network, format: str = "text") -> str:
    """A row per layer, and one of totals."""
    total = ("", "total", "", "", "", "", f"{network.total_bflops:.3f}", network.params)
    rows = [*map(_row, network.layers), total]
    grouping = "" if format == "csv" else ","
    counted = [(*cells, f"{params:{grouping}}" if params else "") for *cells, params in rows]
    return tables.render(_COLUMNS, counted, format)


def _row(layer: Layer) -> tuple[Any, ...]:
    return (
        layer.index,
        _short_kind(layer),
        *layer.describe(),
        "" if isinstance(layer, Route) else layer.in_shape,
        "" if isinstance(layer, Head) else layer.out_shape,
        f"{layer.bflops:.3f}" if layer.bflops else "",
        layer.params,
    )


def label(layer: Layer) -> str:
    """Such as `conv 256, 3×3/1` or `route 19, 8`."""
    if isinstance(layer, Route | Merge):
        parts = layer.describe()[1].split()
        if isinstance(layer, Route) and layer.groups > 1:
            parts.append(f"part {layer.group_id + 1} of {layer.groups}")
    else:
        parts = [part for part in layer.describe() if part]
    return f"{_short_kind(layer)} {', '.join(parts)}".rstrip()


def _short_kind(layer: Layer) -> str:
    return "conv" if layer.kind == "convolutional" else layer.kind


def totals(network: Network) -> list[str]:
    """The sentences under the table."""
    lines = [
        f"Total BFLOPs {network.total_bflops:.3f} (convolutions {network.conv_bflops:.3f})",
        f"Parameters   {network.params:,}",
        f"Weights file {network.weights_bytes:,} bytes ({network.weights_bytes / 1e6:.1f} MB)",
    ]
    for head in _heads(network):
        field = head["receptive_field"]
        sees = f"{_pair(field)} pixels" if field else "the whole image"
        stride = _pair(head["stride"])
        lines.append(f"Head {head['index']:<7} stride {stride}, receptive field {sees}")
    return lines


def comparison(networks: Sequence[Network], format: str = "text") -> str:
    """A column of totals per network, each later one followed by its ratio to the first."""
    names = [Path(network.cfg.source).stem for network in networks]
    if len(set(names)) < len(names):
        names = [network.cfg.source for network in networks]
    count = "d" if format == "csv" else ",d"
    measures: dict[str, tuple[str, Sequence[float]]] = {
        "Layers": (count, [len(network.layers) for network in networks]),
        "Convolution BFLOPs": (".3f", [network.conv_bflops for network in networks]),
        "Total BFLOPs": (".3f", [network.total_bflops for network in networks]),
        "Parameters": (count, [network.params for network in networks]),
        "Weights file, bytes": (count, [network.weights_bytes for network in networks]),
    }

    def row(label: str, cells: Sequence[object], ratios: Sequence[str]) -> list[object]:
        return [label, cells[0], *(x for pair in zip(cells[1:], ratios, strict=True) for x in pair)]

    rows = [row("Input", [network.shape for network in networks], [""] * len(names[1:]))]
    for label, (spec, values) in measures.items():
        ratios = [f"{value / values[0]:.2f}×" if values[0] else "" for value in values[1:]]
        rows.append(row(label, [f"{value:{spec}}" for value in values], ratios))
    return tables.render(row("", names, ["ratio"] * len(names[1:])), rows, format)


def to_dict(network: Network) -> dict[str, Any]:
    return {
        "file": network.cfg.source,
        "layers": [
            {
                "index": layer.index,
                "type": layer.kind,
                "input": layer.in_shape,
                "output": layer.out_shape,
                "bflops": layer.bflops,
                "params": layer.params,
            }
            for layer in network.layers
        ],
        "heads": _heads(network),
        "conv_bflops": network.conv_bflops,
        "total_bflops": network.total_bflops,
        "params": network.params,
        "weights_bytes": network.weights_bytes,
    }


def receptive_fields(network: Network) -> list[tuple[float, float]]:
    """For each layer, the width and height of input that can reach one of its cells.

    They are infinite behind a global pool or a connected layer.
    """
    fields: list[tuple[float, float]] = []
    for layer in network.layers:
        paths = [(fields[s.index], network.strides[s.index]) for s in layer.sources]
        growth = layer.window()[0] - 1
        across, down = (
            max(
                field[axis] + growth * stride[axis] for field, stride in paths or [((1, 1), (1, 1))]
            )
            for axis in (0, 1)
        )
        fields.append((across, down))
    return fields


def _heads(network: Network) -> list[dict[str, Any]]:
    fields = receptive_fields(network)
    return [
        {
            "index": head.index,
            "stride": network.strides[head.index],
            "receptive_field": field if math.isfinite(sum(field := fields[head.index])) else None,
        }
        for head in network.heads
    ]


def _pair(values: tuple[float, float]) -> str:
    across, down = values
    return f"{across:g}" if across == down else f"{across:g}×{down:g}"

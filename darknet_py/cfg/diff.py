"""What changed between two networks, layer by layer, and what it costs."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from darknet_py import tables
from darknet_py.cfg.align import Pair, align
from darknet_py.cfg.options import Options, References
from darknet_py.layers.base import Layer
from darknet_py.network import Network
from darknet_py.summary import label

Status = Literal["same", "reshaped", "changed", "added", "removed"]
"""A reshaped layer is written as before, but has another input or output shape."""

_MARKS = {"same": "", "reshaped": "", "changed": "~", "added": "+", "removed": "-"}


class Change(NamedTuple):
    key: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.key} {self.old} → {self.new}"


class Row(NamedTuple):
    old: Layer | None
    new: Layer | None
    status: Status
    changes: list[Change]

    @property
    def layer(self) -> Layer:
        layer = self.new or self.old
        assert layer
        return layer

    @property
    def bflops(self) -> float:
        return (self.new.bflops if self.new else 0) - (self.old.bflops if self.old else 0)

    @property
    def params(self) -> int:
        return (self.new.params if self.new else 0) - (self.old.params if self.old else 0)


class Diff:
    """`net` lists the changes to `[net]`, and `rows` every layer of either network."""

    def __init__(self, old: Network, new: Network) -> None:
        self.old, self.new = old, new
        alignment = align(old, new)
        origins = alignment.origins
        self.net = _changes(old.net, new.net)
        self.rows = [_row(pair, origins) for pair in alignment.pairs]

    def table(self, everything: bool = False, format: str = "text") -> str:
        """The layers that differ, or `everything`. Empty if there is nothing to show.

        Another input size reshapes every layer, which is not worth a row each.
        """
        resized = self.old.shape[:2] != self.new.shape[:2]
        dull = {"same", "reshaped"} if resized else {"same"}
        grouping = "" if format == "csv" else ","
        rows: list[tables.Row] = [("~", "", "", "net", "", "", "", change) for change in self.net]
        rows += [
            (
                _MARKS[row.status],
                row.old.index if row.old else "",
                row.new.index if row.new else "",
                label(row.layer),
                row.layer.out_shape,
                f"{row.bflops:+.3f}" if round(row.bflops, 3) else "",
                f"{row.params:+{grouping}}" if row.params else "",
                "; ".join(map(str, row.changes)),
            )
            for row in self.rows
            if everything or row.params or row.status not in dull
        ]
        header = ("", "Old", "New", "Layer", "Output", "BFLOPs", "Parameters", "Change")
        return tables.render(header, rows, format) if rows else ""

    def to_dict(self) -> dict[str, Any]:
        return {
            "old": _costs(self.old),
            "new": _costs(self.new),
            "net": [change._asdict() for change in self.net],
            "layers": [
                {
                    "old": row.old.index if row.old else None,
                    "new": row.new.index if row.new else None,
                    "type": row.layer.kind,
                    "status": row.status,
                    "changes": [change._asdict() for change in row.changes],
                    "bflops_change": row.bflops,
                    "params_change": row.params,
                }
                for row in self.rows
            ],
        }


def totals(old: Network, new: Network) -> str:
    """Three lines, such as `BFLOPs  7.257 → 4.034 (-44.4%)`."""

    def line(name: str, before: float, after: float, spec: str) -> str:
        if before == after:
            return f"{name:<11}{after:{spec}}"
        share = f" ({after / before - 1:+.1%})" if before else ""
        return f"{name:<11}{before:{spec}} → {after:{spec}}{share}"

    return "\n".join(
        [
            line("Layers", len(old.layers), len(new.layers), "d"),
            line("BFLOPs", old.total_bflops, new.total_bflops, ".3f"),
            line("Parameters", old.params, new.params, ",d"),
        ]
    )


def _costs(network: Network) -> dict[str, Any]:
    return {
        "file": network.cfg.source,
        "total_bflops": network.total_bflops,
        "params": network.params,
    }


def _row(pair: Pair, origins: Mapping[Layer, Layer]) -> Row:
    old, new = pair
    if not old or not new:
        return Row(old, new, "added" if new else "removed", [])
    changes = _changes(old, new) + _rewirings(old, new, origins)
    if changes:
        return Row(old, new, "changed", changes)
    if (old.in_shape, old.out_shape) == (new.in_shape, new.out_shape):
        return Row(old, new, "same", [])
    return Row(old, new, "reshaped", [Change("input", str(old.in_shape), str(new.in_shape))])


def _changes(old: Options, new: Options) -> list[Change]:
    """By value, so that `.1` is `0.10`, and a key left out is its default."""
    options = (new.options[key] for key in old.given | new.given)
    return [
        Change(option.key, _written(old, option.key), _written(new, option.key))
        for option in options
        if getattr(old, option.attribute) != getattr(new, option.attribute)
        and not isinstance(option, References)
    ]


def _rewirings(old: Layer, new: Layer, origins: Mapping[Layer, Layer]) -> list[Change]:
    """References that lead elsewhere. Those that were only renumbered are no change."""
    changes = []
    for key in old.given | new.given:
        if isinstance(option := new.options[key], References):
            before, after = (_named(layer, option) for layer in (old, new))
            # Reading whichever layer comes just before is no change either: all layers do that.
            if len(before) != len(after) or not all(
                origins.get(b) is a or (a, b) == (old.previous, new.previous)
                for a, b in zip(before, after, strict=True)
            ):
                changes.append(Change(key, _indices(before), _indices(after)))
    return changes


def _named(layer: Layer, option: References) -> list[Layer]:
    numbers = getattr(layer, option.attribute)
    return layer.resolve(option.key, numbers) if numbers else []


def _indices(layers: list[Layer]) -> str:
    return ",".join(str(layer.index) for layer in layers) or "unset"


def _written(section: Options, key: str) -> str:
    return section.given[key].value.partition("#")[0] if key in section.given else "unset"

"""How far a run has come, and its log of loss and mAP."""

from dataclasses import dataclass, field
from typing import NamedTuple

from darknet_py import tables
from darknet_py.metrics.plots import chart, picture


class Row(NamedTuple):
    step: int
    seconds: float
    images: int
    rate: float
    loss: float
    """Per image, over the steps since the row before."""
    map: float | None


@dataclass
class History:
    step: int = 0
    progress: float = 0
    seconds: float = 0
    """Wall time, from the start of the run."""
    stepping: float = 0
    """The part of `seconds` spent in training steps."""
    loading: float = 0
    """The part spent waiting for their images."""
    images: int = 0
    pixels: int = 0
    losses: list[float] = field(default_factory=list)
    """Since the last row."""
    rows: list[Row] = field(default_factory=list)
    logged_progress: float = 0
    validated_pixels: int = 0
    """The values of `progress` at the last row, and of `pixels` at the last validation."""

    @property
    def loss(self) -> float | None:
        if self.losses:
            return sum(self.losses) / len(self.losses)
        return self.rows[-1].loss if self.rows else None

    @property
    def maps(self) -> list[float]:
        return [row.map for row in self.rows if row.map is not None]

    def log(self, rate: float, map: float | None) -> None:
        self.rows.append(Row(self.step, self.seconds, self.images, rate, self.loss or 0, map))
        self.losses, self.logged_progress = [], self.progress

    def csv(self) -> str:
        cells = [
            ["" if x is None else x if isinstance(x, int) else f"{x:.6g}" for x in row]
            for row in self.rows
        ]
        return tables.render(Row._fields, cells, "csv") + "\n"

    def svg(self) -> bytes:
        scored = [row for row in self.rows if row.map is not None]
        with chart() as axes:
            axes.plot([row.step for row in self.rows], [row.loss for row in self.rows], "C0")
            axes.set(xlabel="step", yscale="log")
            axes.set_ylabel("loss per image", color="C0")
            axes.grid()
            if scored:
                right = axes.twinx()
                right.plot([row.step for row in scored], self.maps, "C1.-")
                right.set_ylabel("validation mAP", color="C1")
                right.set_ylim(0, 1.02)
                right.spines.right.set_visible(True)
            return picture(axes)

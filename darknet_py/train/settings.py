"""The choices of a run that Darknet has no cfg key for, or that replace the cfg's."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from darknet_py.errors import DnpyError

TERMS = ("box", "class", "confidence")
MAX_BATCH = 65_536


class Scaling(NamedTuple):
    """With this chance an image's width-to-height ratio is multiplied by `low` to `high`.

    It is mirrored with the same chance.
    """

    chance: float
    low: float
    high: float


@dataclass(frozen=True)
class Settings:
    """Everything but the cfg, the data and the starting weights that decides a run's result."""

    preset: Literal["fast"] | None = None
    steps: int | None = None
    minutes: float | None = None
    """The schedule is fitted into `steps` or into `minutes`. With neither, it is the cfg's."""
    seed: int = 0
    batch: int | None = None
    """Images a step, over all processes."""
    rate: float | None = None
    cosine: bool = False
    sizes: tuple[int, ...] = ()
    """Sides of square inputs, one of which is drawn every ten steps."""
    scaling: Scaling | None = None
    without: tuple[str, ...] = ()
    """The `TERMS` to leave out of the loss."""

    def __post_init__(self) -> None:
        for name in ("steps", "minutes", "batch", "rate"):
            value = getattr(self, name)
            _need(value is None or 0 < value < math.inf, f"--{name} must be above 0, not {value}")
        _need(self.preset in (None, "fast"), f"there is no preset {self.preset!r}; use fast")
        _need(not (self.steps and self.minutes), "give --steps or --minutes, not both")
        _need(0 <= self.seed < 1 << 32, f"--seed must be from 0 to {(1 << 32) - 1}")
        _need((self.batch or 0) <= MAX_BATCH, f"--batch is past the limit of {MAX_BATCH:,}")
        _need(set(self.without) < set(TERMS), f"--without takes one or two of {', '.join(TERMS)}")
        if self.scaling:
            chance, low, high = self.scaling
            usable = 0 <= chance <= 1 and 0.1 <= low <= high <= 10
            _need(usable, "--scaling takes a chance from 0 to 1, then rising ratios from 0.1 to 10")
        if self.preset:
            own = self.sizes or self.scaling
            _need(not own, "--preset fast does its own scaling: leave out --sizes and --scaling")


def _need(condition: object, message: str) -> None:
    if not condition:
        raise DnpyError(message)

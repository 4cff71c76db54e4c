"""The learning rate over a run, which may be measured in steps or in time."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from darknet_py.layers.net import Net

MAX_BURN_IN = 0.1
"""The share of a run that burn-in may take when the schedule is fitted into another length."""
MAX_RATE = 1e30
"""Within float32, so that an absurd rate ends as a NaN loss, like any other that is too high."""


class Moment(NamedTuple):
    step: int
    """From 1."""
    progress: float
    """The share of the run that is done, up to 1."""


@dataclass(frozen=True)
class Schedule:
    rate: float
    policy: Callable[[float], float]
    """From progress to the factor on `rate`."""
    burn_in: int
    power: float
    fitted: bool

    def __call__(self, moment: Moment) -> float:
        warmth = self.through(self.burn_in, moment)
        factor: float = warmth**self.power if warmth < 1 else self.policy(moment.progress)
        return min(self.rate * factor, MAX_RATE)

    def through(self, steps: int, moment: Moment) -> float:
        """How far the run is through an opening of this many steps. From 1 on, it is over."""
        share = moment.step / steps if steps else 1
        return max(share, moment.progress / MAX_BURN_IN) if self.fitted else share


def cosine(progress: float, floor: float = 0) -> float:
    return floor + (1 - floor) * (1 + math.cos(math.pi * progress)) / 2


def darknet_policy(net: Net, iterations: int, progress: float) -> float:
    """The cfg's policy (get_current_rate), for a schedule of this many iterations."""
    t = round(progress * iterations)
    match net.policy:
        case "steps":
            pairs = zip(net.steps, net.scales, strict=False)
            return math.prod(scale for step, scale in pairs if step <= t)
        case "step":
            return _power(net.scale, t // net.step)
        case "exp":
            return _power(net.gamma, t)
        case "poly":
            return math.pow(1 - progress, net.power)
        case "random":
            return math.pow(random.Random(progress).random(), net.power)
        case "sigmoid":
            return (1 - math.tanh(net.gamma * (t - net.step) / 2)) / 2
        case "sgdr":
            floor = net.learning_rate_min / (net.learning_rate or 1)
            cycle = net.sgdr_cycle
            while 0 < cycle < t:
                t, cycle = t - cycle, cycle * net.sgdr_mult
            return cosine(t / cycle if cycle else progress, floor)
    return 1


def counts_steps(net: Net) -> bool:
    """Whether the policy's keys are in iterations, and not in shares of the run."""
    cycles = net.policy == "sgdr" and net.sgdr_cycle > 0
    return cycles or net.policy in ("steps", "step", "exp", "sigmoid")


def _power(base: float, exponent: int) -> float:
    try:
        return math.pow(base, exponent)
    except OverflowError:
        return MAX_RATE

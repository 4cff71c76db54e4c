"""From examples to the mini-batches of a step."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

from darknet_py.arrays import Doubles, Ints, Pixels
from darknet_py.detect.boxes import to_centred
from darknet_py.network import Size
from darknet_py.train.examples import Example, Plan, Sampler
from darknet_py.train.schedule import Moment
from darknet_py.train.world import World


class Truths(NamedTuple):
    """A row for each box of a mini-batch."""

    image: Ints
    class_id: Ints
    boxes: Doubles
    """Centre x, y, width and height, in pixels."""
    size: Size
    """Of the images."""


class MiniBatch(NamedTuple):
    images: Pixels
    """N×H×W×C."""
    truths: Truths


class Batch(NamedTuple):
    plan: Plan
    parts: list[MiniBatch]
    """This process's share."""


class Loader:
    """Each example is a function of the seed, the step and its place in the batch.

    So neither threads, nor processes, nor an interruption change what a step is given.
    """

    def __init__(
        self, sampler: Sampler, channels: int, seed: int, world: World, pool: Executor | None = None
    ) -> None:
        self.sampler, self.channels, self.seed = sampler, channels, seed
        self.world, self.pool = world, pool

    def order(self, moment: Moment) -> Callable[[], Batch]:
        """A function that gives the step's batch. With a pool, work on it starts at once."""
        plan = self.sampler.plan(moment)
        plan = plan._replace(images=max(plan.images, self.world.size))
        places = range(self.world.rank, plan.images, self.world.size)
        make = partial(self._example, moment.step, plan)
        examples = self.pool.map(make, places) if self.pool else map(make, places)
        return lambda: self._batch(plan, list(examples))

    def _example(self, step: int, plan: Plan, place: int) -> Example:
        return self.sampler.example(Random(f"{self.seed} {step} {place}"), plan)

    def _batch(self, plan: Plan, examples: list[Example]) -> Batch:
        starts = range(0, len(examples), plan.mini_batch)
        groups = (examples[start : start + plan.mini_batch] for start in starts)
        return Batch(plan, [collate(group, self.channels) for group in groups])


def collate(examples: Sequence[Example], channels: int) -> MiniBatch:
    planes = (np.atleast_3d(example.image) for example in examples)
    images = np.stack([x if x.shape[2] == channels else np.dstack([x] * channels) for x in planes])
    rows = np.vstack([example.boxes for example in examples])
    owners = np.repeat(np.arange(len(examples)), [len(example.boxes) for example in examples])
    truths = Truths(owners, rows[:, 4].astype(int), to_centred(rows[:, :4]), examples[0].size)
    return MiniBatch(images, truths)

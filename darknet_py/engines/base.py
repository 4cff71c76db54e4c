"""What all engines share."""

from typing import NamedTuple

import numpy as np

from darknet_py.arrays import Floats
from darknet_py.engines import Runner
from darknet_py.errors import DnpyError


class Settings(NamedTuple):
    threads: int = 0
    """For each call. With 0 the runtime decides, as it can tell real cores from hyperthreads."""
    callers: int = 1
    """How many calls there will be at a time."""
    precision: str = "float32"


class UnsupportedError(DnpyError):
    """The engine or format lacks an op of this graph."""


def one_by_one(run: Runner) -> Runner:
    """A runner for any batch, from one that takes a single image."""

    def run_batch(images: Floats) -> list[Floats]:
        if len(images) == 1:
            return run(images)
        results = [run(image[None]) for image in images]
        return [np.concatenate(parts) for parts in zip(*results, strict=True)]

    return run_batch

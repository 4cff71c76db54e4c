"""How long a model takes on this machine, from pixels to answers."""

import statistics
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from darknet_py import weights
from darknet_py.arrays import Pixels
from darknet_py.cpu import cores
from darknet_py.files import StrPath
from darknet_py.model import Model, is_exported, load
from darknet_py.network import Network, Size


class Timing(NamedTuple):
    """In seconds."""

    first: float
    """The first image, which waits for the engine to start."""
    single: float
    """An image that has all the cores to itself."""
    streamed: float
    """Each of many images, one on each core."""


def loader(path: StrPath, source: StrPath | None, **options: Any) -> Callable[[str], Model]:
    """A function from an engine to a new model. A cfg with no `source` gets random weights."""
    given = source or is_exported(path)
    tensors = source if given else weights.initial(Network.read(path, options.get("size")))
    return lambda engine: load(path, tensors, engine, **options)


def noise(size: Size) -> Pixels:
    return np.random.default_rng(0).integers(0, 256, (size[1], size[0], 3), np.uint8)


def measure(model: Model, image: Pixels, seconds: float) -> Timing:
    """`single` and `streamed` take about `seconds` each. Give a model that has not yet run."""
    work: Callable[[Pixels], object] = model.detect if model.is_detector else model.outputs
    first = _time(lambda: work(image))
    single = statistics.median(_repeat(lambda: work(image), seconds))

    threads = model.threads or cores()
    count = threads * max(round(seconds / single / threads), 1)
    list(model.map(work, [image] * threads))
    streamed = _time(lambda: sum(1 for _ in model.map(work, [image] * count)))
    return Timing(first, single, streamed / count)


def _time(work: Callable[[], object]) -> float:
    start = perf_counter()
    work()
    return perf_counter() - start


def _repeat(work: Callable[[], object], seconds: float) -> Iterator[float]:
    end = perf_counter() + seconds
    yield _time(work)
    while perf_counter() < end:
        yield _time(work)

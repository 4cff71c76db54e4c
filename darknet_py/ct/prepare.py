"""Turning the slices of a series into a network's input: the one path for training and use."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from typing import NamedTuple, cast

import cv2
import numpy as np

from darknet_py.arrays import Floats, Pixels
from darknet_py.ct.dicom import Slice
from darknet_py.ct.geometry import Transform
from darknet_py.ct.pixels import read_hu
from darknet_py.ct.recipe import Recipe
from darknet_py.ct.series import Series
from darknet_py.ct.steps import Array, Neighbours, Slab
from darknet_py.errors import DnpyError
from darknet_py.files import MIB

CACHE_BYTES = 64 * MIB


class Prepared(NamedTuple):
    number: int
    """The slice's index in its series."""
    slice: Slice
    image: Pixels
    transform: Transform


def prepare(series: Series, recipe: Recipe) -> Iterator[Prepared | DnpyError]:
    """Each slice's image in order, or the reason it has none. Memory is bounded."""
    reader = SeriesReader(series)
    for index in range(len(series.slices)):
        try:
            yield reader.prepare(index, recipe)
        except DnpyError as error:
            yield error


class SeriesReader:
    """Reads a series in any order, keeping the few slices that slabs and neighbours share."""

    def __init__(self, series: Series) -> None:
        self.slices = dict(enumerate(series.slices))
        self.count, self.depths = len(series.slices), series.depths
        self._thicknesses = [slice.geometry.thickness for slice in series.slices]
        self._cache: dict[int, Floats] = {}
        self._capacity = 1

    def narrowed(self, indices: Iterable[int], recipe: Recipe) -> "SeriesReader":
        """A reader for these slices alone, which is small enough to send to a worker."""
        needed = {i for index in indices for slab in self._slabs(index, recipe) for i in slab}
        part = copy(self)
        part.slices = {i: self.slices[i] for i in needed}
        part._cache = {}
        return part

    def hu(self, index: int) -> Floats:
        """A slice's HU, read-only."""
        hu = self._cache.pop(index, None)
        if hu is None:
            hu = read_hu(self.slices[index])
            hu.flags.writeable = False
        self._cache[index] = hu
        while len(self._cache) > max(1, min(self._capacity, CACHE_BYTES // hu.nbytes)):
            del self._cache[next(iter(self._cache))]
        return hu

    def prepare(self, index: int, recipe: Recipe) -> Prepared:
        slice = self.slices[index]
        try:
            transform = recipe.transform(slice.geometry)
        except DnpyError as error:
            raise DnpyError(error.message, slice.path) from None
        slabs = self._slabs(index, recipe)
        self._capacity = 2 * (max(slabs[-1]) - min(slabs[0])) + 1
        self.hu(index)  # Its own failure is an error; a neighbour's is reported in its turn.
        planes = [self._average(weights, index) for weights in slabs]
        hu = planes[0] if len(planes) == 1 else np.dstack(planes)
        return Prepared(index, slice, recipe.apply(hu, slice.geometry), transform)

    def _slabs(self, index: int, recipe: Recipe) -> list[dict[int, float]]:
        """For each channel, the slices that it averages and their weights."""
        centres = self._channels(index, recipe.find(Neighbours))
        return [self._slab(centre, recipe.find(Slab)) for centre in centres]

    def _channels(self, index: int, step: Neighbours | None) -> list[int]:
        """The slice of each channel. At an end of the series, a slice is its own neighbour."""
        if step is None:
            return [index]
        before, after = max(index - 1, 0), min(index + 1, self.count - 1)
        if depths := self.depths:
            low, high = depths[index] - step.distance, depths[index] + step.distance
            before, after = min(before, _nearest(depths, low)), max(after, _nearest(depths, high))
        return [before, index, after]

    def _slab(self, index: int, step: Slab | None) -> dict[int, float]:
        """How many mm of the slab about a slice each slice fills."""
        if step is None or not self.depths or self._thickness(index) >= step.thickness - 1e-3:
            return {index: 1.0}
        depths, half = self.depths, step.thickness / 2
        low, high = depths[index] - half, depths[index] + half
        weights = {}
        for other in range(bisect_left(depths, low - half), bisect_right(depths, high + half)):
            reach = self._thickness(other) / 2
            overlap = min(depths[other] + reach, high) - max(depths[other] - reach, low)
            if overlap > 1e-3:
                weights[other] = overlap
        return weights if index in weights else {index: 1.0}

    def _thickness(self, index: int) -> float:
        if thickness := self._thicknesses[index]:
            return thickness
        near = (self.depths or [])[max(index - 1, 0) : index + 2]
        return float(min(np.diff(near), default=np.inf))

    def _average(self, weights: dict[int, float], onto: int) -> Floats:
        total: Array | None = None
        filled = 0.0
        for index, weight in weights.items():
            with suppress(DnpyError):
                plane = self._aligned(index, onto)
                if len(weights) == 1:
                    return plane
                total = plane * weight if total is None else cv2.scaleAdd(plane, weight, total)
                filled += weight
        return self.hu(onto) if total is None else cast(Floats, total / filled)

    def _aligned(self, index: int, onto: int) -> Floats:
        """A slice on another's grid: under gantry tilt, neighbours are shifted in their plane."""
        hu, source, target = self.hu(index), self.slices[index].geometry, self.slices[onto].geometry
        if index == onto or not source.located:
            return hu
        x, y = target.to_image(source.position or ()) - 0.5
        if max(abs(x), abs(y)) < 0.05:
            return hu
        shift = np.array([[1, 0, x], [0, 1, y]])
        size = target.width, target.height
        return cast(Floats, cv2.warpAffine(hu, shift, size, borderMode=cv2.BORDER_REPLICATE))


def _nearest(depths: list[float], depth: float) -> int:
    after = min(bisect_left(depths, depth), len(depths) - 1)
    return min(max(after - 1, 0), after, key=lambda index: abs(depths[index] - depth))

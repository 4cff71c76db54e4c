"""Assembling slices into series by their geometry, and series into patients."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from darknet_py.ct.dicom import Slice
from darknet_py.ct.geometry import Geometry
from darknet_py.ct.pseudonyms import pseudonym
from darknet_py.iterables import grouped

SAME_PLACE_MM = 0.01


@dataclass(frozen=True)
class Series:
    """Parallel slices of one size and spacing, in order along their normal, each place once."""

    patient: str
    study: str
    name: str
    """All three are pseudonyms."""
    slices: tuple[Slice, ...]

    @cached_property
    def depths(self) -> list[float] | None:
        """Each slice's position along the normal in mm, ascending; None if any is unknown."""
        return _depths(self.slices)

    @property
    def has_gaps(self) -> bool:
        """Whether slices seem to be missing: a wide gap, unless the numbering runs on across it."""
        steps = [
            abs(b.number - a.number) if a.number is not None and b.number is not None else None
            for a, b in pairwise(self.slices)
        ]
        if self.depths is None:
            return any(step and step > 1 for step in steps)
        gaps = [b - a for a, b in pairwise(self.depths)]
        return any(
            step != 1 and gap > 1.5 * min(gaps[max(index - 1, 0) : index + 2])
            for index, (gap, step) in enumerate(zip(gaps, steps, strict=True))
        )

    def stem(self, index: int) -> str:
        """A file name for a slice's prepared image."""
        return f"{self.patient}_{self.name}_{index:04}"

    def labelling_stem(self, index: int) -> str:
        """A file name by which XML finds its slice again, in any archive that holds the file.

        The image must be on the slice's own grid: see `Recipe.for_labelling`.
        """
        return f"{self.stem(index)}_{pseudonym('slice', [self.slices[index].secret])}"


def patient_of(slice: Slice) -> str:
    """The best evidence of whose slice this is. It may be a name: never write it out."""
    origin = slice.origin
    named = (origin.patient_id or origin.patient_name.strip("^ ")).casefold()
    return named or origin.study_uid or os.path.dirname(os.path.abspath(slice.path))


def assemble(slices: Iterable[Slice], patient: Callable[[Slice], str] = patient_of) -> list[Series]:
    """Series in the order of their pseudonyms, whatever the order of the slices."""
    series: list[Series] = []
    for own in grouped(slices, patient).values():
        name = _name("patient", own)
        for visit in grouped(own, lambda slice: slice.origin.study_uid).values():
            study = _name("study", visit)
            series += (Series(name, study, _name("series", s), tuple(s)) for s in _stacks(visit))
    return sorted(series, key=lambda one: (one.patient, one.name))


def _name(kind: str, slices: list[Slice]) -> str:
    # With the origin, since one image may have been exported under two patients or series.
    return pseudonym(kind, (slice.secret + ascii(tuple(slice.origin)).encode() for slice in slices))


def _stacks(study: list[Slice]) -> list[list[Slice]]:
    def declared(slice: Slice) -> Hashable:
        return slice.origin.series_uid or (slice.origin.series_number, os.path.dirname(slice.path))

    grids = (grid for series in grouped(study, declared).values() for grid in _by_grid(series))
    return [stack for grid in grids for stack in _by_pass(grid)]


def _by_grid(slices: list[Slice]) -> list[list[Slice]]:
    grids: list[list[Slice]] = []
    for slice in sorted(slices, key=lambda slice: slice.secret):
        grid = next((g for g in grids if _same_grid(g[0].geometry, slice.geometry)), None)
        if grid is None:
            grids.append([slice])
        else:
            grid.append(slice)
    return grids


def _same_grid(a: Geometry, b: Geometry) -> bool:
    def numbers(geometry: Geometry) -> tuple[float, ...]:
        return *(geometry.spacing or ()), *(geometry.orientation or ())

    if (a.width, a.height, not a.position) != (b.width, b.height, not b.position):
        return False
    ours, theirs = numbers(a), numbers(b)
    return ours == theirs or (
        len(ours) == len(theirs)
        and all(abs(x - y) < 1e-3 for x, y in zip(ours, theirs, strict=True))
    )


def _depths(slices: Iterable[Slice]) -> list[float] | None:
    slices = list(slices)
    if not slices[0].geometry.position:
        return None
    normal = slices[0].geometry.normal
    return [slice.depth(normal) for slice in slices]


def _by_pass(slices: list[Slice]) -> list[list[Slice]]:
    """Order a grid's slices. Where places repeat, as in a series with two phases, divide it."""
    slices = sorted(slices, key=lambda s: (s.number or 0, os.path.basename(s.path), s.frame))
    depths = _depths(slices)
    if depths is None:
        return [slices]
    places: list[list[int]] = []
    for index in sorted(range(len(slices)), key=depths.__getitem__):
        if places and depths[index] - depths[places[-1][0]] < SAME_PLACE_MM:
            places[-1].append(index)
        else:
            places.append([index])
    phases = Counter(slice.phase for slice in slices)
    repeats = max(map(len, places))
    if 1 < len(phases) <= repeats:
        parts = grouped(slices, lambda slice: slice.phase).values()
        return [stack for part in parts for stack in _by_pass(part)]
    stacks: list[list[Slice]] = [[] for _ in range(repeats)]
    for place in places:
        for stack, index in zip(stacks, sorted(place), strict=False):
            stack.append(slices[index])
    return stacks

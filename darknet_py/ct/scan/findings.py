"""What the search of one series found, and its entry in lesions.json."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from darknet_py.ct.geometry import Vector
from darknet_py.ct.lesions import MAX_BOXES, Lesion, link
from darknet_py.ct.scan.pictures import picture, viewing_window
from darknet_py.ct.scan.search import Search, Searched
from darknet_py.ct.scan.sources import Source
from darknet_py.ct.series import Series
from darknet_py.detect.detections import Detections
from darknet_py.errors import DnpyError

Entry = dict[str, Any]
"""A series as plain data, free of paths and identifiers. docs/scan.md lists the keys."""

FOUND, NOTHING_FOUND, INCOMPLETE, UNREADABLE = "found", "nothing-found", "incomplete", "unreadable"


@dataclass(frozen=True)
class Findings:
    search: Search
    series: Series
    lesions: list[Lesion]
    pictures: Sequence[bytes | None]
    """A JPEG of each slice that could be read."""
    faults: list[DnpyError]
    crowded: int
    """How many slices had more than `MAX_BOXES`."""

    @classmethod
    def of(
        cls,
        search: Search,
        series: Series,
        classes: Sequence[int] = (),
        damaged: Sequence[DnpyError] = (),
        advance: Callable[[int], None] = lambda slices: None,
    ) -> Self:
        """Search a series for `classes`, or for all. `damaged` are files that it seems to lack."""
        window = viewing_window(search.recipe)

        def keep(slice: Searched) -> tuple[Detections, bytes | None, bool]:
            found = slice.found
            rows = np.flatnonzero(np.isin(found.class_id, classes or found.class_id))
            return found[rows[:MAX_BOXES]], picture(slice.hu, window), len(rows) > MAX_BOXES

        slices, faults = [], list(damaged)
        for result in search.run(series, keep):
            if isinstance(result, DnpyError):
                faults.append(result)
                result = Detections(), None, False
            slices.append(result)
            advance(1)
        boxes, pictures, crowded = zip(*slices, strict=True)
        lesions = link([slice.geometry for slice in series.slices], boxes)
        return cls(search, series, lesions, pictures, faults, sum(crowded))

    @property
    def status(self) -> str:
        if not any(self.pictures):
            return UNREADABLE
        if self.faults or self.series.has_gaps:
            return INCOMPLETE
        return FOUND if self.lesions else NOTHING_FOUND

    @cached_property
    def image_numbers(self) -> list[int]:
        """As a PACS shows them or, if the files' own do not tell the slices apart, from 1."""
        own = [slice.number for slice in self.series.slices if slice.number is not None]
        count = len(self.series.slices)
        return own if len(set(own)) == count else list(range(1, count + 1))

    @cached_property
    def searched_area(self) -> Vector | None:
        """The box of each slice that the model sees, if the recipe cuts anything off."""
        geometry = self.series.slices[0].geometry
        transform = self.search.recipe.transform(geometry)
        whole = 0, 0, geometry.width, geometry.height
        area = transform.to_source((0, 0, *transform[:2]))[0].clip(0, whole[2:] * 2)
        return None if np.allclose(area, whole, atol=0.5) else tuple(area.tolist())

    def entry(self) -> Entry:
        return {
            "patient": self.series.patient,
            "series": self.series.name,
            "status": self.status,
            "notes": list(self._notes()),
            "slices": len(self.series.slices),
            "lesions": [self._lesion(lesion) for lesion in self.lesions],
            "report": None,
            "dicom": [],
        }

    def _notes(self) -> Iterator[str]:
        yield from _fault_notes(self.faults)
        if self.series.has_gaps:
            yield "Slices are missing from the series."
        if self.status == UNREADABLE:
            return
        if not all(slice.geometry.located for slice in self.series.slices):
            yield "The files do not say where the slices lie, so nothing is measured in mm."
        if self.searched_area:
            yield "The recipe crops the slices: only the area inside the dashed line was searched."
        if self.crowded:
            yield f"On {self.crowded} of the slices, only the best {MAX_BOXES} boxes were kept."

    def _lesion(self, lesion: Lesion) -> Entry:
        return {
            "class": self.search.model.names[lesion.class_id],
            "score": round(lesion.score, 4),
            "center_mm": lesion.center_mm and _rounded(lesion.center_mm),
            "size_mm": lesion.size_mm and _rounded(lesion.size_mm),
            "slices": list(lesion.slices),
            "key_slice": lesion.key.slice,
            "key_image": self.image_numbers[lesion.key.slice],
            "boxes": [
                {"slice": box.slice, "xyxy": _rounded(box.xyxy), "score": round(box.score, 4)}
                for box in lesion.boxes
            ],
        }


def unreadable_entry(source: Source) -> Entry:
    return {
        "patient": None,
        "series": source.name,
        "status": UNREADABLE,
        "notes": list(_fault_notes(source.faults)),
        "slices": 0,
        "lesions": [],
        "report": None,
        "dicom": [],
    }


def _fault_notes(faults: Iterable[DnpyError]) -> Iterator[str]:
    for cause, count in Counter(fault.message for fault in faults).items():
        yield f"One input {cause}." if count == 1 else f"Each of {count} inputs {cause}."


def _rounded(values: Vector) -> list[float]:
    return [round(value, 2) + 0.0 for value in values]

"""Choosing an archive's slices that are worth labelling, with a model's boxes to start from."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from converters.voc import Annotation, Box, write_annotation
from darknet_py.ct.prepare import SeriesReader
from darknet_py.ct.pseudonyms import LABELLING_STEM
from darknet_py.ct.scan import Search, Source, Sources
from darknet_py.ct.scan.journal import Journal, protect_foreign, written_settings
from darknet_py.ct.scan.search import Searched
from darknet_py.ct.series import Series
from darknet_py.dataset import write_names
from darknet_py.detect.detections import Detections
from darknet_py.detect.images import write_image
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, write_text

VERSION = 1
SETTINGS, CLASSES = "pick.json", "predefined_classes.txt"


class Picked(NamedTuple):
    source: Source
    stems: dict[str, str]
    """Each picked slice's file name without its suffix, and its source."""
    unread: list[DnpyError]
    """One for each slice of the series that could not be read."""
    reused: bool = False

    @property
    def faults(self) -> list[DnpyError]:
        return [*self.source.faults, *self.unread]


class PickFolder:
    """People correct the XML in place, so no slice that is in the folder is ever written again."""

    def __init__(self, path: StrPath, search: Search, required: Collection[int]) -> None:
        self.path, self.search, self.required = Path(path), search, set(required)
        names = search.model.names
        self.settings = search.settings | {"require": [names[i] for i in sorted(self.required)]}
        self._journal = Journal(self.path, _decisive(self.settings))
        matches = (LABELLING_STEM.fullmatch(xml.stem) for xml in self.path.glob("*.xml"))
        self._present = {match["slice"]: match for match in matches if match}
        earlier = written_settings(self.path / SETTINGS) or {}
        if self._present and _decisive(earlier) != _decisive(self.settings):
            message = "holds slices that were picked with another model, recipe or setting"
            raise DnpyError(message, path, help="name a new folder; this one may hold corrections")
        protect_foreign(self.path / SETTINGS, self.path / CLASSES)

    def pick(
        self, sources: Sources, advance: Callable[[int], None] = lambda slices: None
    ) -> Iterator[Picked]:
        """Go through each series. `advance` is told how many more slices are done."""
        document = {"version": VERSION, "settings": self.settings}
        write_text(self.path / SETTINGS, json.dumps(document, indent=1) + "\n")
        if not (self._present and (self.path / CLASSES).exists()):
            write_names(self.path / CLASSES, self.search.model.names)
        patients = self._earlier_patients(sources)
        for source in sources.items:
            if source.series is None:
                yield Picked(source, {}, [])
            else:
                patient = patients.get(source.series.patient, source.series.patient)
                yield self._pick(source, replace(source.series, patient=patient), advance)

    def _earlier_patients(self, sources: Sources) -> dict[str, str]:
        """A new series may change its patient's pseudonym, and one patient would pass for two."""
        return {
            series.patient: self._present[key]["patient"]
            for series in sources.series
            if self._present
            for index in range(len(series.slices))
            if (key := _slice_key(series, index)) in self._present
        }

    def _pick(self, source: Source, series: Series, advance: Callable[[int], None]) -> Picked:
        if (chosen := self._journal.recall(series)) is not None:
            advance(len(series.slices))
            return Picked(source, self._stems(series, chosen), [], reused=True)
        chosen, faults, reader = [], [], SeriesReader(series)
        for result in self.search.run(series, lambda slice: slice):
            if isinstance(result, DnpyError):
                faults.append(result)
            elif self.required <= set(result.found.class_id.tolist()):
                self._write(self._stem(series, result.number), reader, result)
                chosen.append(result.number)
            advance(1)
        if not faults:
            self._journal.record(series, chosen)
        return Picked(source, self._stems(series, chosen), faults)

    def _write(self, stem: str, reader: SeriesReader, slice: Searched) -> None:
        png, xml = self.path / f"{stem}.png", self.path / f"{stem}.xml"
        if xml.exists():
            return
        recipe, boxes = self.search.recipe.for_labelling(), tuple(self._boxes(slice.found))
        write_image(png, reader.prepare(slice.number, recipe).image)
        annotation = Annotation(png.name, slice.found.image_size, boxes, model_labelled=True)
        write_annotation(xml, annotation, recipe.channels)

    def _stems(self, series: Series, chosen: list[int]) -> dict[str, str]:
        return {self._stem(series, index): series.slices[index].source for index in chosen}

    def _boxes(self, found: Detections) -> Iterator[Box]:
        """In whole pixels, as LabelImg would cut off any fraction."""
        for class_id, edges in zip(found.class_id, np.rint(found.xyxy).tolist(), strict=True):
            left, top, right, bottom = edges
            if left < right and top < bottom:
                yield Box(self.search.model.names[class_id], left, top, right, bottom)

    def _stem(self, series: Series, index: int) -> str:
        present = self._present.get(_slice_key(series, index))
        return present[0] if present else series.labelling_stem(index)


def _slice_key(series: Series, index: int) -> str:
    """The part of a slice's file name that does not depend on the rest of the archive."""
    return series.labelling_stem(index).rpartition("_")[2]


def _decisive(settings: dict[str, Any]) -> dict[str, Any]:
    """A renamed model or a newer dnpy may go on with a folder."""
    return {key: settings[key] for key in settings if key not in ("model", "dnpy")}

"""The images that a conversion may use, each with its XML."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from converters.ledger import WITH_ITS_XML, Entry, Ledger
from converters.options import Options
from converters.pairing import pair_by_stem, stem
from converters.pictures import Picture
from converters.survey import Survey
from converters.voc import Annotation, Box
from darknet_py.ct.dicom import Slice
from darknet_py.ct.pseudonyms import LABELLING_STEM, pseudonym
from darknet_py.ct.recipe import missing_recipe
from darknet_py.ct.series import Series
from darknet_py.dataset import Label
from darknet_py.errors import DnpyError
from darknet_py.wording import counted

Claims = dict[str, "set[Item | None]"]
"""For each XML, the images that it may belong to. None is a file that cannot be used."""

_UNUSABLE_XML = "has XML that cannot be used"


@dataclass(slots=True, eq=False)
class Item:
    """A slice of a series, or an ordinary image. Each stage of planning fills in its fields."""

    source: str
    series: Series | None = None
    number: int = 0
    picture: Picture | None = None
    xml: str | None = None
    annotation: Annotation | None = None
    boxes: tuple[Box, ...] = ()
    """Those that are kept, on the image that is written."""
    labels: tuple[Label, ...] = ()
    """The same, as Darknet has them."""
    patient: str | None = None
    path: str = ""
    """From the output folder."""
    split: str | None = None
    """None for an image that is written for labelling."""
    fold: int | None = None

    @property
    def slice(self) -> Slice:
        assert self.series
        return self.series.slices[self.number]

    @property
    def model_labelled(self) -> bool:
        return bool(self.annotation and self.annotation.model_labelled)

    def leave_out(self, ledger: Ledger, reason: str, detail: str = "") -> None:
        """Account for the image, its XML and its boxes."""
        ledger.leave_out(self.source, reason, detail)
        if self.xml:
            _leave_xml(ledger, self.xml, self.boxes, "labels an image that is left out")

    def leave_out_with_xml(self, ledger: Ledger, fault: Entry) -> None:
        """The same, where the fault is the XML's."""
        ledger.leave_out(self.source, _UNUSABLE_XML)
        _leave_xml(ledger, fault.file, self.boxes, fault.reason, fault.detail, fault.line)


def find_items(found: Survey, options: Options, ledger: Ledger) -> list[Item]:
    """The images to convert. Every other file is entered in the ledger."""
    archive = found.archive
    for error in (*found.strays, *archive.skipped, *archive.damaged):
        ledger.refuse(error)
    for copy, kept in archive.copies:
        ledger.leave_out(copy.source, "is a copy of another slice", kept.source)
    ledger.boxes = sum(len(_boxes(annotation)) for annotation in found.annotations.values())

    items, claims = _choose_kind(found, options, ledger)
    doubtful = _attach(claims, found, ledger)
    kept_items = []
    for item in items:
        if item in doubtful and (item.xml or not options.unlabelled):
            item.leave_out(ledger, doubtful[item])
        elif not item.xml and options.negatives and _has_label_file(item.source):
            item.leave_out(ledger, "has no XML, but a .txt file", "save its boxes as PascalVOC")
        elif item.xml or options.negatives or options.unlabelled:
            kept_items.append(item)
        else:
            item.leave_out(ledger, "has no XML", "--negatives takes it as empty; --all writes it")
    left_over = sum(
        not images and bool(_boxes(found.annotations[x])) for x, images in claims.items()
    )
    if options.negatives and left_over:
        files = counted(left_over, "XML file with boxes matches", "XML files with boxes match")
        ledger.warnings.append(
            f"{files} no image: if their images are here under "
            "other names, --negatives has taken those as empty"
        )
    return kept_items


def _has_label_file(image: str) -> bool:
    """LabelImg saves one in place of XML when its format is set to YOLO."""
    label = f"{os.path.splitext(image)[0]}.txt"
    return os.path.isfile(label) and os.path.getsize(label) > 0


def _choose_kind(found: Survey, options: Options, ledger: Ledger) -> tuple[list[Item], Claims]:
    """A dataset is of slices or of ordinary images: exported PNGs have lost window and patient."""
    slices = [
        Item(slice.source, series, number, patient=series.patient)
        for series in found.archive.series
        for number, slice in enumerate(series.slices)
    ]
    claims = _claim_slices(slices, found)
    labelled = any(any(images) for images in claims.values())
    if slices and (options.recipe or labelled or not found.pictures):
        if not options.recipe:
            raise missing_recipe(slices[0].source)
        for path in found.pictures:
            ledger.leave_out(path, "is an ordinary image among CT slices, which are used instead")
        return slices, claims
    for item in slices:
        item.leave_out(ledger, "is a CT slice among ordinary images, with no XML and no recipe")
    if not found.pictures:
        return [], claims
    pictures = [Item(path) for path in found.pictures]
    named: Iterator[tuple[str, Item | None]] = ((item.source, item) for item in pictures)
    return pictures, dict(pair_by_stem(found.annotations, named, numbered=False))


def _claim_slices(items: list[Item], found: Survey) -> Claims:
    """By the name that `--all` gave, else by UID, else by stem."""
    stems = set(map(stem, found.annotations))
    keys = {m["slice"]: name for name in stems if (m := LABELLING_STEM.search(name))}
    copies = defaultdict(list)
    for copy, kept in found.archive.copies:
        copies[id(kept)].append(copy)

    def files() -> Iterator[tuple[Slice, Item]]:
        for item in items:
            for slice in (item.slice, *copies.get(id(item.slice), ())):
                yield slice, item

    identified: dict[str, set[Item | None]] = defaultdict(set)
    for slice, item in files():
        if slice.sop_uid in stems:
            identified[slice.sop_uid].add(item)
        if keys and (name := keys.get(pseudonym("slice", [slice.secret]))):
            identified[name].add(item)
    claims = {
        xml: images
        for xml in found.annotations
        if len(images := identified.get(stem(xml), set())) == 1
    }
    named: list[tuple[str, Item | None]] = [(slice.path, item) for slice, item in files()]
    named += ((str(e.file), None) for e in (*found.archive.skipped, *found.archive.damaged))
    rest = [xml for xml in found.annotations if xml not in claims]
    for xml, images in pair_by_stem(rest, named, numbered=True):
        claims[xml] = images or identified.get(stem(xml), images)
    return claims


def _attach(claims: Claims, found: Survey, ledger: Ledger) -> dict[Item, str]:
    """Give each image its XML. Returns the images whose labels are in doubt, with the reason."""
    doubtful: dict[Item, str] = {}
    suspected: set[Item] = set()
    for xml, annotation in found.annotations.items():
        images, boxes = claims[xml], _boxes(annotation)
        usable = sorted(filter(None, images), key=lambda item: item.source)
        if isinstance(annotation, DnpyError):
            ledger.refuse(annotation)
            suspected.update(usable)
        elif not usable:
            reason = "labels an image that is left out" if images else "matches no image"
            _leave_xml(ledger, xml, boxes, reason)
        elif len(usable) == 1 < len(images):
            _leave_xml(
                ledger,
                xml,
                boxes,
                "may label an image that is missing or left out",
                _ambiguity(usable),
            )
            suspected.update(usable)
        elif len(images) > 1:
            _leave_xml(ledger, xml, boxes, "matches several images", _ambiguity(usable))
            suspected.update(usable)
        elif (item := usable[0]).annotation is None:
            item.xml, item.annotation, item.boxes = xml, annotation, boxes
        elif _content(item.annotation) == _content(annotation):
            _leave_xml(ledger, xml, boxes, "repeats another XML", str(item.xml))
        else:
            _leave_xml(ledger, xml, boxes, "contradicts another XML", str(item.xml))
            doubtful[item] = "has several XML files that differ"
    return doubtful | {item: _UNUSABLE_XML for item in suspected if not item.xml}


def _ambiguity(items: list[Item]) -> str:
    if items[0].series and items[0].slice.encoding.frames > 1:
        return f"the frames of {items[0].slice.path}: label the images that --all writes"
    fix = "put it beside its image, or name it by the slice's UID"
    return f"{', '.join(item.source for item in items[:3])}: {fix}"


def _boxes(annotation: Annotation | DnpyError) -> tuple[Box, ...]:
    return annotation.boxes if isinstance(annotation, Annotation) else ()


def _content(annotation: Annotation) -> object:
    return annotation.size, {box._replace(line=None) for box in annotation.boxes}


def _leave_xml(
    ledger: Ledger,
    xml: str,
    boxes: tuple[Box, ...],
    reason: str,
    detail: str = "",
    line: int | None = None,
) -> None:
    ledger.files_left_out.append(Entry(xml, line, reason, detail))
    ledger.boxes_left_out += (Entry(xml, box.line, WITH_ITS_XML) for box in boxes)

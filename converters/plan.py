"""Deciding everything about a dataset before any of it is written."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from converters import boxes, naming, pictures
from converters.augment import TURNS, Turn
from converters.classes import number_classes
from converters.division import divide
from converters.grouping import Grouping
from converters.items import Item, find_items
from converters.ledger import Entry, Ledger
from converters.options import Options, Progress
from converters.patients import assign_patients, inseparable
from converters.survey import survey
from darknet_py.ct.geometry import Transform
from darknet_py.ct.pseudonyms import LABELLING_STEM
from darknet_py.ct.recipe import Recipe
from darknet_py.dataset import Label
from darknet_py.errors import DnpyError
from darknet_py.iterables import batches
from darknet_py.workers import Workers


@dataclass
class Plan:
    options: Options
    ledger: Ledger
    names: list[str]
    items: list[Item]
    """In the order of their paths."""

    @property
    def samples(self) -> Iterator[Item]:
        """The items of the dataset: not those written for labelling."""
        return (item for item in self.items if item.split)

    def turns(self, item: Item) -> Sequence[Turn]:
        """The copies to make: of whatever is trained on, by the split or by some fold."""
        return TURNS if self.options.augment and (item.split == "train" or item.fold) else ()

    def paths(self, item: Item) -> list[str]:
        return [item.path, *(turn.path(item.path) for turn in self.turns(item))]


def make_plan(paths: list[str], options: Options, workers: Workers, progress: Progress) -> Plan:
    ledger, grouping = Ledger(files=len(paths)), Grouping(options.group_by)
    items = find_items(survey(paths, grouping, workers, progress), options, ledger)
    if items and not items[0].series:
        items = _inspect_pictures(items, options, ledger, workers, progress)
    spellings = Counter(box.name for item in items for box in item.boxes)
    names, numbers = number_classes(spellings, options.classes, ledger)
    items = [item for item in items if _fit(item, numbers, options, ledger)]

    samples = [item for item in items if item.xml or options.negatives]
    if items and items[0].series:
        for item in items:
            naming.name_slice(item, for_labelling=not (item.xml or options.negatives))
    else:
        assign_patients(items, grouping, ledger)
        naming.name_pictures(items, options.keep_names)
    if samples and not names:
        raise DnpyError("no image has a box, so there are no classes", help="give --classes")
    if samples:
        divide(inseparable(samples, grouping, ledger), len(names), options, ledger)
    return Plan(options, ledger, names, sorted(items, key=lambda item: item.path))


def layout(item: Item, recipe: Recipe | None) -> tuple[tuple[int, int], Transform]:
    """The size of an item's source, and how it maps to the image in the dataset."""
    if item.picture:
        return item.picture.size, Transform(*item.picture.size)
    assert recipe
    geometry = item.slice.geometry
    return (geometry.width, geometry.height), recipe.transform(geometry)


def _inspect_pictures(
    items: list[Item], options: Options, ledger: Ledger, workers: Workers, progress: Progress
) -> list[Item]:
    if not options.negatives:
        for item in items:
            if not item.xml:
                item.leave_out(ledger, "has no XML", "LabelImg can open it where it is")
        items = [item for item in items if item.xml]
    requests = [(item.source, item.annotation.size if item.annotation else None) for item in items]
    results = workers.map(partial(_inspect_all, options.recipe), batches(requests, 16))
    with progress("Checking") as report:
        for done, result in enumerate(one for many in results for one in many):
            report(done + 1, len(items))
            if isinstance(result, DnpyError):
                items[done].leave_out(ledger, result.message, result.help)
            else:
                items[done].picture = result
    if any(LABELLING_STEM.search(item.source) for item in items):
        ledger.warnings.append(
            "these images were made from CT slices: add the DICOM to SRC, with --recipe, "
            "for a dataset that records its recipe and geometry"
        )
    elif options.recipe and not any(item.picture and item.picture.window for item in items):
        ledger.warnings.append("the recipe is not used: there are no CT slices, only 8-bit images")
    return [item for item in items if item.picture]


def _inspect_all(
    recipe: Recipe | None, requests: Sequence[tuple[str, tuple[int, int] | None]]
) -> list[pictures.Picture | DnpyError]:
    results: list[pictures.Picture | DnpyError] = []
    for path, size in requests:
        try:
            results.append(pictures.inspect(path, size, recipe))
        except DnpyError as error:
            results.append(DnpyError(*error.args))
    return results


def _fit(item: Item, numbers: dict[str, int], options: Options, ledger: Ledger) -> bool:
    """Give an item its labels, or leave it out."""
    try:
        size, transform = layout(item, options.recipe)
    except DnpyError as error:
        item.leave_out(ledger, error.message)
        return False
    if not (item.xml and item.annotation):
        return True
    try:
        fitted = boxes.fit(item.annotation, size, transform, numbers, options.one_based)
    except DnpyError as error:
        item.leave_out_with_xml(ledger, Entry(item.xml, error.line, error.message, error.help))
        return False
    ledger.boxes_left_out += (Entry(item.xml, box.line, why) for box, why in fitted.dropped)
    ledger.changes += (Entry(item.xml, box.line, change) for box, change in fitted.changed)
    item.boxes = tuple(fitted.boxes)
    if fitted.dropped and not fitted.boxes:
        item.leave_out_with_xml(ledger, Entry(item.xml, None, "has lost all its boxes"))
        return False
    item.labels = tuple(
        Label.from_xyxy(numbers[box.name], box.xyxy, transform.width, transform.height)
        for box in item.boxes
    )
    return True

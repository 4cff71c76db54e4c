"""Which images are one patient's, and so must stay on one side of a split."""

import os
from collections.abc import Hashable, Iterable, Iterator
from itertools import takewhile
from pathlib import PurePath

from converters.grouping import Grouping, names_nobody
from converters.items import Item
from converters.ledger import Ledger
from converters.naming import secret
from darknet_py.ct.pseudonyms import LABELLING_STEM, pseudonym
from darknet_py.iterables import grouped

_SPLIT_FOLDERS = {"train", "training", "trainval", "val", "valid", "validation", "test", "testing"}


def assign_patients(pictures: list[Item], grouping: Grouping, ledger: Ledger) -> None:
    """Give each ordinary image its patient's pseudonym, unless it stands alone."""
    for item in pictures:
        if match := LABELLING_STEM.fullmatch(PurePath(item.source).stem):
            item.patient = match["patient"]
    unknown = [item for item in pictures if not item.patient]
    if grouping.unit == "file":
        return
    if grouping.rule:
        patients = list(grouped(unknown, lambda item: grouping.of_path(item.source)).values())
    else:
        patients = _patient_folders(unknown, ledger)
    for own in patients:
        name = pseudonym("patient", map(secret, own))
        for item in own:
            item.patient = name


def inseparable(samples: list[Item], grouping: Grouping, ledger: Ledger) -> list[list[Item]]:
    """Groups of patients that may be one person, in an order that does not depend on the files'."""
    nameless = [item for item in samples if item.series and names_nobody(item.slice)]
    folders = {} if grouping.rule else _top_folders(nameless)
    studies = set() if grouping.pattern else {i.slice.origin.study_uid for i in nameless} - {""}
    if nameless and not grouping.rule:
        ledger.warnings.append(
            f"{len(nameless)} slices name no patient, so those that share a top folder, study or "
            "placeholder stay together; --group-by takes the patient from the path instead"
        )
    elif not grouping.pattern and _one_id_in_several_studies(samples):
        ledger.warnings.append(
            "all studies have one patient ID; if they are several people's, give --group-by "
            "a regular expression that finds the patient in the path"
        )

    def ties(item: Item) -> Iterator[Hashable]:
        yield secret(item)
        if folders.get(item):
            yield "folder", folders[item]
        # A study may lie in a folder per series, or have lost its ID in some files.
        if item.series and (study := item.slice.origin.study_uid) in studies:
            yield "study", study

    return _joined((item, ties(item)) for item in samples)


def _one_id_in_several_studies(samples: list[Item]) -> bool:
    visits = {(item.patient, item.series.study) for item in samples if item.series}
    return len({patient for patient, _ in visits}) == 1 < len(visits)


def _joined(tied: Iterable[tuple[Item, Iterable[Hashable]]]) -> list[list[Item]]:
    """Each patient's images, together with those of any patient who shares a tie."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.setdefault(name, name)) != name:
            parents[name] = parents[parent]
            name = parent
        return name

    owners: dict[Hashable, str] = {}
    items = []
    for item, ties in tied:
        items.append(item)
        own = item.patient or item.path
        for tie in ties:
            first, second = sorted((root(own), root(owners.setdefault(tie, own))))
            parents[second] = first
    groups = grouped(items, lambda item: root(item.patient or item.path))
    return [groups[name] for name in sorted(groups)]


def _patient_folders(pictures: list[Item], ledger: Ledger) -> list[list[Item]]:
    """The images of each top folder, unless the folders evidently sort them by split or class."""
    tops = _top_folders(pictures)
    folders = grouped((item for item in pictures if tops[item]), tops.__getitem__)
    if len(folders) < 2:
        return []
    homes = {(box.name, tops[item]) for item in pictures for box in item.boxes}
    by_class = len(homes) == len({name for name, _ in homes})
    if by_class or {name.casefold() for name in folders} <= _SPLIT_FOLDERS:
        ledger.warnings.append(
            f"the {len(folders)} folders seem to be classes or splits, so their images are split "
            "one by one; --group-by names the patients"
        )
        return []
    ledger.warnings.append(
        f"each of the {len(folders)} top folders is taken as one patient; "
        "if they are not, give --group-by: file splits the images one by one"
    )
    return list(folders.values())


def _top_folders(items: list[Item]) -> dict[Item, str]:
    """The first folder in which each path differs from some other; "" for a file above those."""
    folders = {os.path.dirname(item.source) for item in items}
    parts = {folder: PurePath(os.path.abspath(folder)).parts for folder in folders}
    above = {own[:depth] for own in parts.values() for depth in range(len(own))}
    levels = zip(*(own for own in parts.values() if own not in above), strict=False)
    depth = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {item: "".join(parts[os.path.dirname(item.source)][depth:][:1]) for item in items}

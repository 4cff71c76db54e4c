"""Each image's patient and its path in the output, from which no source can be told."""

import os
import re
from collections import Counter
from pathlib import PurePath

from converters.grouping import Grouping
from converters.items import Item
from darknet_py.ct.pseudonyms import LABELLING_STEM, pseudonym
from darknet_py.ct.series import grouped
from darknet_py.dataset.paths import is_portable

DATASET_FOLDER = "obj"
LABELLING_FOLDER = "unlabelled"

_PLAIN = re.compile(r"\w[\w.-]{0,120}", re.ASCII)


def name_slice(item: Item, for_labelling: bool) -> None:
    assert item.series
    if for_labelling:
        item.path = (
            f"{LABELLING_FOLDER}/{item.patient}/{item.series.labelling_stem(item.number)}.png"
        )
    else:
        item.path = f"{DATASET_FOLDER}/{item.patient}/{item.series.stem(item.number)}.png"


def name_pictures(items: list[Item], grouping: Grouping, rename: bool) -> None:
    """An ordinary image keeps its stem if every fork can read it, less what names its patient."""
    stems = {}
    for group, members in grouped(items, lambda item: grouping.of_picture(item.source)).items():
        patient = pseudonym("patient", map(secret, members)) if group else None
        for item in members:
            stem = PurePath(item.source).stem
            item.patient = group if LABELLING_STEM.fullmatch(stem) else patient
            if group and item.patient:
                word = re.escape(os.path.basename(group))
                stem = re.sub(word, item.patient, stem, count=1, flags=re.IGNORECASE)
            stem = stem.replace(" ", "_")
            plain = _PLAIN.fullmatch(stem) and is_portable(f"{stem}.png") and not rename
            stems[item] = stem if plain else pseudonym("image", [secret(item)])
    uses = Counter(stem.lower() for stem in stems.values())
    taken: Counter[str] = Counter()
    for item in sorted(items, key=lambda item: (secret(item), item.labels, item.source)):
        assert item.picture
        stem = stems[item]
        taken[stem.lower()] += 1
        if uses[stem.lower()] > 1:
            stem += f"~{taken[stem.lower()]}"
        item.path = f"{DATASET_FOLDER}/{stem}{'.jpg' if item.picture.verbatim else '.png'}"


def secret(item: Item) -> bytes:
    return item.picture.secret if item.picture else item.slice.secret

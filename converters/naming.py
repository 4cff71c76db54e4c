"""Each image's path in the output, from which no source can be told."""

import re
from collections import Counter
from pathlib import PurePath

from converters.items import Item
from converters.layout import DATASET_FOLDER, LABELLING_FOLDER
from darknet_py.ct.pseudonyms import pseudonym
from darknet_py.dataset.paths import is_portable

_PLAIN = re.compile(r"\w[\w.-]{0,120}", re.ASCII)


def name_slice(item: Item, for_labelling: bool) -> None:
    assert item.series
    if for_labelling:
        item.path = (
            f"{LABELLING_FOLDER}/{item.patient}/{item.series.labelling_stem(item.number)}.png"
        )
    else:
        item.path = f"{DATASET_FOLDER}/{item.patient}/{item.series.stem(item.number)}.png"


def name_pictures(items: list[Item], keep_names: bool) -> None:
    """By pseudonym. If asked, an image keeps a stem that every fork can read."""
    stems = {}
    for item in items:
        stem = PurePath(item.source).stem.replace(" ", "_")
        plain = keep_names and _PLAIN.fullmatch(stem) and is_portable(f"{stem}.png")
        words = item.patient, pseudonym("image", [secret(item)])
        stems[item] = stem if plain else "_".join(filter(None, words))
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

"""Transferring a weights file, together with the class names and the recipe that go with it."""

from collections.abc import Mapping
from pathlib import Path

from darknet_py import weights
from darknet_py.card import Card
from darknet_py.dataset import read_names, write_names
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, protect_inputs, write_text
from darknet_py.network import Network
from weights_tools.classes import class_count
from weights_tools.transferring import Outcome, transfer


def transfer_file(
    old: Network,
    path: StrPath,
    new: Network,
    out: StrPath,
    names: StrPath | None = None,
    classes: str | None = None,
    pinned: Mapping[int, int] | None = None,
    seed: int = 0,
) -> list[Outcome]:
    """Write `out`, and beside it the names and recipe, where `load` finds them.

    `names` is the file of the old classes. `classes` lists the new ones with commas, or is their
    file; without it, they are in the file named after the new cfg, or else are the old ones.
    """
    out = Path(out)
    card = Card.find(old, path, names)
    old_names = card.names if card.names != tuple(map(str, range(len(card.names)))) else None
    new_file = _names_file(new, classes)
    listed = [name.strip() for name in (classes or "").split(",") if name.strip()]
    new_names = read_names(new_file) if new_file else listed or None
    if classes and not old_names and not all(name in card.names for name in new_names or ()):
        raise DnpyError("its class names are not known", path, help="give their file with --names")

    inputs = [path, old.cfg.source, new.cfg.source, new_file, *card.files]
    protect_inputs(out, inputs)
    tensors = weights.read(path, old, partial=True)
    known = card.names if classes else old_names
    result = transfer(old, tensors, new, known, new_names, pinned, seed)

    if not new_names and class_count(old) == class_count(new):
        new_names = list(old_names or ())
    names_out, recipe_out = (out.with_name(out.stem + end) for end in (".names", ".recipe.toml"))
    # A file that is there already may be an input, which is kept if it says the same.
    if new_names and not (names_out.is_file() and read_names(names_out) == new_names):
        protect_inputs(names_out, inputs)
        write_names(names_out, new_names)
    if card.recipe and card.recipe.channels in (1, new.shape.c) and recipe_out not in card.files:
        write_text(recipe_out, card.recipe.to_toml())
    weights.write(out, new, result.tensors)
    return result.outcomes


def _names_file(new: Network, classes: str | None) -> Path | None:
    if classes is None:
        beside = Path(new.cfg.source).with_suffix(".names")
        return beside if beside.is_file() else None
    is_file = classes.lower().endswith((".names", ".txt", ".list"))
    return Path(classes) if is_file else None

"""Transferring a weights file, together with the class names and the recipe that go with it."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from darknet_py import weights
from darknet_py.card import Card
from darknet_py.dataset import read_names, write_names
from darknet_py.dataset.names import names_file
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, protect_inputs, write_text
from darknet_py.network import Network
from weights_tools.classes import class_count
from weights_tools.transferring import Outcome, transfer


class Report(NamedTuple):
    outcomes: list[Outcome]
    used: list[Path]
    """Where names and the recipe were read."""
    written: list[Path]


def transfer_file(
    old: Network,
    path: StrPath,
    new: Network,
    out: StrPath,
    names: StrPath | None = None,
    classes: str | None = None,
    pinned: Mapping[int, int] | None = None,
    seed: int = 0,
) -> Report:
    """Write `out`, and beside it the names and the recipe, unless `load` finds them already.

    `names` is the file of the old classes. `classes` lists the new ones with commas, or is their
    file; without it, they are in the file named after the new cfg, or else are the old ones.
    """
    card = Card.find(old, path, names)
    numbered = card.names == tuple(map(str, range(len(card.names))))
    new_names, new_file = _new_names(new, classes)
    if classes and numbered and not set(new_names) & set(card.names):
        raise DnpyError("its class names are not known", path, help="give their file with --names")
    used = [*card.files, *filter(None, [new_file])]
    inputs = [path, old.cfg.source, new.cfg.source, *used]
    protect_inputs(out, inputs)

    tensors = weights.read(path, old, partial=True)
    old_names = None if numbered and not classes else card.names
    result = transfer(old, tensors, new, old_names, new_names, pinned, seed)
    if not new_names and old_names and class_count(old) == class_count(new):
        new_names = old_names

    companions = _write_companions(new, Path(out), new_names, card, inputs)
    weights.write(out, new, result.tensors)
    return Report(result.outcomes, used, [Path(out), *companions])


def _new_names(new: Network, classes: str | None) -> tuple[Sequence[str], Path | None]:
    if not classes:
        path = Path(new.cfg.source).with_suffix(".names")
        return (read_names(path), path) if path.is_file() else ((), None)
    if file := names_file(classes):
        return read_names(file), file
    names = [name.strip() for name in classes.split(",") if name.strip()]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DnpyError(f"--classes has {repeated[0]!r} twice", help="name each class once")
    return names, None


def _write_companions(
    new: Network, out: Path, names: Sequence[str], old: Card, inputs: list[StrPath]
) -> list[Path]:
    found_names, found_recipe = None, None
    with suppress(DnpyError):  # What an earlier transfer left here may no longer fit.
        card = Card.find(new, out)
        found_names, found_recipe = card.names, card.recipe
    names_out, recipe_out = (out.with_name(out.stem + end) for end in (".names", ".recipe.toml"))
    writers: dict[Path, Callable[[Path], None]] = {}
    if names and tuple(names) != found_names:
        writers[names_out] = lambda path: write_names(path, names)
    if (recipe := old.recipe) and recipe != found_recipe and recipe.channels in (1, new.shape.c):
        writers[recipe_out] = lambda path: write_text(path, recipe.to_toml())
    for path in writers:
        protect_inputs(path, inputs)
        # Only what belongs to the weights that are being replaced may be replaced with them.
        if path.exists() and not out.exists():
            hint = ", or give it with --classes" if path == names_out else ""
            message = f"would be overwritten, as it has the stem of {out.name}"
            raise DnpyError(message, path, help=f"name another output{hint}")
    for path, write in writers.items():
        write(path)
    return list(writers)

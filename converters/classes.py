"""Numbering the classes, whatever the order of the files."""

from collections import Counter
from collections.abc import Sequence

from converters.ledger import Ledger
from converters.voc import class_name
from darknet_py.errors import DnpyError
from darknet_py.iterables import grouped
from darknet_py.wording import counted, did_you_mean


def number_classes(
    spellings: Counter[str], wanted: Sequence[str] | None, ledger: Ledger
) -> tuple[list[str], dict[str, int]]:
    """The names in order, and the number of each spelling that is kept.

    Without `wanted` the order is alphabetical, and a class goes by its commonest spelling.
    """
    if wanted is None:
        variants = grouped(sorted(spellings), str.casefold)
        names = [max(variants[key], key=spellings.__getitem__) for key in sorted(variants)]
    else:
        names = [class_name(name) for name in wanted]
        if not all(names) or len(set(names)) < len(names):
            raise DnpyError("--classes has an empty or repeated name", help="list each class once")
    exact = {name: number for number, name in enumerate(names)}
    folded = {name.casefold(): number for name, number in reversed(exact.items())}
    numbers = {}
    for spelling, count in sorted(spellings.items()):
        number = exact.get(spelling, folded.get(spelling.casefold()))
        boxes = counted(count, f"box of class {spelling!r} is", f"boxes of class {spelling!r} are")
        if number is None:
            near = did_you_mean(spelling, names)
            ledger.warnings.append(
                f"{boxes} left out, as --classes does not list it"
                + (f"; is it {near!r}, misspelt?" if near else "")
            )
            continue
        numbers[spelling] = number
        if spelling != names[number]:
            ledger.warnings.append(
                f"{boxes} taken as {names[number]!r}, which "
                "differs only in letter case; to keep them apart, list both in --classes"
            )
    return names, numbers

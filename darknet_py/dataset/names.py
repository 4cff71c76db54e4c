"""Names files: one class per line, class 0 first."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from darknet_py.dataset.faults import Report, strict
from darknet_py.dataset.lines import numbered_lines
from darknet_py.errors import DnpyError, Finding, Severity
from darknet_py.files import StrPath, suffix_of, write_text
from darknet_py.wording import quoted, suggestion

MAX_CLASSES = 1_000_000


def read_names(path: StrPath, report: Report = strict) -> list[str]:
    """The class names, without the spaces around them or the blank lines after the last."""

    def fault(line: int | None, code: str, severity: Severity, message: str, help: str) -> None:
        report(Finding(str(path), line, code, severity, message, help))

    first_seen: dict[str, int] = {}
    names: list[str] = []
    last = 0
    for number, line in numbered_lines(path):
        if number > MAX_CLASSES:
            raise DnpyError(f"has more lines than the limit of {MAX_CLASSES:,} classes", path)
        name = line.strip()
        if not name:
            continue
        if number > last + 1:
            message = "Darknet counts a blank line as a class, which shifts the names after it"
            help = "remove the line, or give the unused class a name"
            fault(last + 1, "blank-name", "error", message, help)
        if any("\udc80" <= char <= "\udcff" for char in name):
            fault(number, "unreadable", "error", "the name is not UTF-8", "save the file as UTF-8")
        if (earlier := first_seen.setdefault(name.casefold(), number)) != number:
            message = f"{quoted(name)} repeats the name on line {earlier}"
            help = "give each class its own name, or merge the two in the labels"
            fault(number, "duplicate-name", "warning", message, help)
        names.append(name)
        last = number
    if not names:
        fault(None, "blank-name", "error", "holds no names", "write one class name per line")
    return names


def write_names(path: StrPath, names: Sequence[str]) -> None:
    for name in names:
        if not name.strip() or any(char in name for char in "\r\n\0"):
            raise DnpyError(f"{quoted(name)} cannot be a class name: it must fill one line", path)
    write_text(path, "".join(f"{name}\n" for name in names))


def names_file(text: str) -> Path | None:
    """The file that a value of `--classes` stands for, or None if it lists the names itself."""
    is_file = os.path.isfile(text) or suffix_of(text) in (".names", ".txt", ".list")
    return Path(text) if is_file else None


def class_ids(
    wanted: Iterable[str], names: Sequence[str], owner: str = "the dataset"
) -> tuple[int, ...]:
    """The ids of classes given by name; several may be joined by commas."""
    words = [
        word.strip() for text in wanted for word in ([text] if text in names else text.split(","))
    ]
    for word in filter(None, words):
        if word not in names:
            raise DnpyError(f"{owner} has no class {word!r}", help=suggestion(word, names))
    return tuple(index for index, name in enumerate(names) if name in words)

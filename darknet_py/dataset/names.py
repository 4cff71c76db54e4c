"""Names files: one class per line, class 0 first."""

from collections.abc import Sequence

from darknet_py.dataset.faults import Report, strict
from darknet_py.dataset.lines import numbered_lines
from darknet_py.errors import DnpyError, Finding, Severity
from darknet_py.files import StrPath, write_text
from darknet_py.wording import quoted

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

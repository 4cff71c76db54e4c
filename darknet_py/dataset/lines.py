"""The lines of a text file, read as they are needed."""

from collections.abc import Iterator

from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, not_text, unreadable

MAX_LINE = 8192
"""Characters in a line; twice the longest path that Darknet holds."""


def numbered_lines(path: StrPath) -> Iterator[tuple[int, str]]:
    """(number from 1, line without its end), for any line ends and with or without a BOM."""
    try:
        with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                if "\0" in line:
                    raise not_text(path)
                if len(line) == MAX_LINE:
                    raise DnpyError(
                        f"the line is longer than the limit of {MAX_LINE} characters",
                        path,
                        number,
                        "check that this is the file you meant",
                    )
                yield number, line.removesuffix("\n")
    except OSError as error:
        raise unreadable(path, error) from error

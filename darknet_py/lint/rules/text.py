"""Any text file."""

import codecs
from collections.abc import Iterator

from darknet_py.errors import Finding
from darknet_py.lint.rule import Lines, Rule, Upstream, each_line

SNIFFED_BYTES = 1 << 16


class Unreadable(Rule):
    """A file is missing, is not UTF-8 text, or is not of the kind that its place calls for.

    Nothing else in it can be checked. The limits on size are far above what real files reach.

    ```diff
    -$ dnpy lint nte.cfg
    +$ dnpy lint net.cfg
    ```
    """


class Bom(Upstream):
    """A file starts with a byte order mark, which Windows editors add.

    No fork skips it. A cfg does not load, the first key of a `.data` file and the first path of a
    list are lost, and a label file is read as empty without a word.

    ```diff
    --- a.txt
    -<BOM>0 0.5 0.5 0.2 0.2
    +0 0.5 0.5 0.2 0.2
    ```
    """

    @classmethod
    def check(cls, start: bytes, file: str, fork: str | None) -> Iterator[Finding]:
        if start.startswith(codecs.BOM_UTF8):
            message = "Darknet reads the byte order mark as part of the first line"
            yield cls.on(fork, file, 1, message, "save the file as UTF-8 without a BOM")

    @staticmethod
    def edit(lines: Lines, findings: list[Finding]) -> Lines:
        return {0: ""}


class LineEnds(Upstream):
    """Lines end in CRLF, which pjreddie's fork cannot read, or in CR alone, which none can.

    Label files are safe with either. `--fix` changes line ends only for a fork that is named.

    ```diff
    --- obj.names
    -cat<CR>
    -dog<CR>
    +cat
    +dog
    ```
    """

    @classmethod
    def check(cls, start: bytes, file: str, fork: str | None) -> Iterator[Finding]:
        help = "save the file with LF line ends"
        if b"\r" in start and b"\n" not in start:
            yield cls.on(fork, file, None, "no fork reads lines that end in CR alone", help)
        elif b"\r\n" in start and fork in (None, "pjreddie"):
            message = "pjreddie's fork cannot read CRLF line ends"
            yield cls.on(fork, file, None, message, help)

    @classmethod
    def has_fix(cls, severity: str = "error") -> bool:
        return severity == "error"

    @staticmethod
    def edit(lines: Lines, findings: list[Finding]) -> Lines:
        return each_line(lines, lambda text, end: text + (end and "\n"))


def check_text(file: str, fork: str | None, start: bytes | None = None) -> Iterator[Finding]:
    """For a file that its parser has already read. `start` spares reading it again."""
    if start is None:
        with open(file, "rb") as stream:
            start = stream.read(SNIFFED_BYTES)
    yield from Bom.check(start, file, fork)
    yield from LineEnds.check(start, file, fork)

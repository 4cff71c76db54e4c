"""Tables of text, for a terminal, a manual, a spreadsheet or a paper."""

import io
import re
from collections.abc import Sequence
from unicodedata import east_asian_width

FORMATS = ("text", "markdown", "csv", "latex")

Row = Sequence[object]

_NUMBER = re.compile(r"[-+]?[\d,.]+(e[-+]?\d+| ± [\d.]+)?[%×]?|[-–]?")
_LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "×": r"$\times$",
        "±": r"$\pm$",
    }
)


def render(header: Row, rows: Sequence[Row], format: str = "text") -> str:
    """The table, without a final newline. Columns of numbers are set to the right."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    if format == "csv":
        return _csv(cells)
    numeric = [all(map(_NUMBER.fullmatch, column[1:])) for column in zip(*cells, strict=True)]
    if format == "text":
        return "\n".join("  ".join(row).rstrip() for row in _padded(cells, numeric))
    if format == "markdown":
        escaped = [[re.sub(r"([\\|<>&*`\[])", r"\\\1", cell) for cell in row] for row in cells]
        head, *body = _padded(escaped, numeric)
        rule = [
            "-" * max(len(cell) - 1, 1) + (":" if right else "-")
            for cell, right in zip(head, numeric, strict=True)
        ]
        return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))
    first, *rest = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in cells)
    columns = "".join("r" if right else "l" for right in numeric)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", first, r"\hline", *rest, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}"])


def _csv(cells: list[list[str]]) -> str:
    import csv

    def inert(cell: str) -> str:
        """A spreadsheet would run text that starts like a formula."""
        formula = cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not _NUMBER.fullmatch(cell)
        return f"'{cell}" if formula else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in cells)
    return text.getvalue().removesuffix("\n")


def _padded(cells: list[list[str]], numeric: list[bool]) -> list[list[str]]:
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def pad(cell: str, width: int, right: bool) -> str:
        space = " " * (width - _width(cell))
        return space + cell if right else cell + space

    return [list(map(pad, row, widths, numeric)) for row in cells]


def _width(cell: str) -> int:
    return len(cell) if cell.isascii() else sum(1 + (east_asian_width(c) in "WF") for c in cell)

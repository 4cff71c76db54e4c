"""What a rule is: a code, a page of the manual, and sometimes a fix."""

import re
from collections.abc import Callable
from typing import ClassVar

from darknet_py.errors import Finding, Severity

Lines = dict[int, str]
"""A file's lines by number, with their ends. Line 0 is the byte order mark, or empty."""

OWNERS = {"alexeyab": "AlexeyAB's", "pjreddie": "pjreddie's", "hank-ai": "hank-ai's"}


class Rule:
    """One kind of fault. The code is the class's name, and the docstring is its manual.

    A docstring gives the fault, its effect, and an example as a diff from bad to good, which the
    tests run. Faults that a parser meets are reported by that parser, under the same code.
    A fault with one right answer overrides `edit` or `repair`.
    """

    code: ClassVar[str]
    severity: ClassVar[Severity] = "error"
    waits_for: ClassVar[tuple[str, ...]] = ()
    """The codes that, if found in the same file, leave this rule's fix in doubt."""

    def __init_subclass__(cls) -> None:
        cls.code = re.sub(r"(?<=.)(?=[A-Z])", "-", cls.__name__).lower()

    @classmethod
    def at(cls, file: str, line: int | None, message: str, help: str) -> Finding:
        return Finding(file, line, cls.code, cls.severity, message, help)

    @staticmethod
    def edit(lines: Lines, findings: list[Finding]) -> Lines:
        """For this rule's findings in one file, the new text of each line, or "" to drop it."""
        return {}

    @staticmethod
    def repair(finding: Finding) -> bool:
        """Mend what is not text, and say whether that was done."""
        return False

    @classmethod
    def has_fix(cls, severity: str = "error") -> bool:
        return cls.edit is not Rule.edit or cls.repair is not Rule.repair


class Advice(Rule):
    """The files can be used, but probably do not do what their author meant."""

    severity = "warning"


class Upstream(Advice):
    """dnpy reads this as it was meant, and some fork does not. An error if that fork is named."""

    @classmethod
    def on(cls, fork: str | None, file: str, line: int | None, message: str, help: str) -> Finding:
        return Finding(file, line, cls.code, "error" if fork else "warning", message, help)


def each_line(lines: Lines, change: Callable[[str, str], str]) -> Lines:
    """An edit of the whole file. `change` is given a line's text and its end."""
    return {number: change(*split_end(line)) for number, line in lines.items() if number}


def line_edit(change: Callable[[str], str]) -> Callable[[Lines, list[Finding]], Lines]:
    """An `edit` of only the lines that the findings name."""

    def edit(lines: Lines, findings: list[Finding]) -> Lines:
        return {found.line: change(lines[found.line]) for found in findings if found.line}

    return edit


def split_end(line: str) -> tuple[str, str]:
    text = line.rstrip("\r\n")
    return text, line[len(text) :]


def lift_comment(line: str, comment: str = "[#;]") -> str:
    """The line, with what follows the pattern `comment` on a line of its own above it."""
    text, end = split_end(line)
    value, *rest = re.split(comment, text, maxsplit=1)
    return f"#{rest[0]}{end or chr(10)}{value.rstrip()}{end}" if rest else line

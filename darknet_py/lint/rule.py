"""What a rule is: a code, a page of the manual, and sometimes a fix."""

import re
from typing import ClassVar

from darknet_py.errors import Finding, Severity

FORKS = {"alexeyab": "AlexeyAB's", "pjreddie": "pjreddie's", "hank-ai": "hank-ai's"}


class Rule:
    """One kind of fault. The code is the class's name, and the docstring is its manual.

    A docstring gives the fault, its effect, and an example as a diff from bad to good, which the
    tests run. Faults that a parser meets are reported by that parser, under the same code.
    A fault with one right answer overrides `edit` or `repair`.
    """

    code: ClassVar[str]
    severity: ClassVar[Severity] = "error"

    def __init_subclass__(cls) -> None:
        cls.code = re.sub(r"(?<=.)(?=[A-Z])", "-", cls.__name__).lower()

    @classmethod
    def at(cls, file: str, line: int | None, message: str, help: str) -> Finding:
        return Finding(file, line, cls.code, cls.severity, message, help)

    @staticmethod
    def edit(lines: list[str], finding: Finding) -> None:
        """Replace items of the file's `lines`, which keep their ends and their number."""

    @staticmethod
    def repair(finding: Finding) -> None:
        """Mend what is not text."""


class Advice(Rule):
    """The files can be used, but probably do not do what their author meant."""

    severity = "warning"


class Upstream(Advice):
    """dnpy reads this as it was meant, and some fork does not. An error if that fork is named."""

    @classmethod
    def on(cls, fork: str | None, file: str, line: int | None, message: str, help: str) -> Finding:
        return Finding(file, line, cls.code, "error" if fork else "warning", message, help)


def index(finding: Finding) -> int:
    """Where a finding's line is in the `lines` that `Rule.edit` is given."""
    return (finding.line or 1) - 1


def split_end(line: str) -> tuple[str, str]:
    text = line.rstrip("\r\n")
    return text, line[len(text) :]


def lift_comment(line: str, start: int) -> str:
    """The line, with the comment that begins at `start` on a line of its own above it."""
    text, end = split_end(line)
    return f"#{text[start:].lstrip()[1:]}{end or chr(10)}{text[:start].rstrip()}{end}"

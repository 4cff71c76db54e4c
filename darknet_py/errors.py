"""What dnpy says about a user's files: findings, and the errors and warnings that carry them."""

import os
from typing import Literal, NamedTuple

Severity = Literal["error", "warning"]


class Finding(NamedTuple):
    """One fault in a file. `code` names its lint rule; `line` counts from 1."""

    file: str
    line: int | None
    code: str
    severity: Severity
    message: str
    help: str

    def __str__(self) -> str:
        return str(self.error())

    def error(self) -> "DnpyError":
        """The exception for a caller that cannot go on past this fault."""
        return DnpyError(self.message, self.file, self.line, self.help)


class DnpyError(Exception):
    """Bad input: the cause, where it is, and how to fix it."""

    def __init__(
        self,
        message: str,
        file: str | os.PathLike[str] | None = None,
        line: int | None = None,
        help: str = "",
    ) -> None:
        super().__init__(message, file, line, help)
        self.message, self.file, self.line, self.help = message, file, line, help

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        text = f"{place}: {self.message}" if place else self.message
        return f"{text}\n  help: {self.help}" if self.help else text


class DnpyWarning(UserWarning):
    """Input that can be used, but probably not as its author meant."""

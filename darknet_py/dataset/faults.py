"""How a parser says what is wrong, so that strict reading and lint can share it."""

from collections.abc import Callable

from darknet_py.errors import Finding

Report = Callable[[Finding], object]


def strict(finding: Finding) -> None:
    """Stop at an error. Warnings are left to lint."""
    if finding.severity == "error":
        raise finding.error()


def quoted(text: str, limit: int = 80) -> str:
    """A piece of a user's file, short and printable enough for a message."""
    shown = text if len(text) <= limit else f"{text[: limit // 2]}…{text[-limit // 2 :]}"
    return f"'{shown}'" if shown.isprintable() else repr(shown)

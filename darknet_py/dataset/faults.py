"""How a parser says what is wrong, so that strict reading and lint can share it."""

from collections.abc import Callable

from darknet_py.errors import Finding

Report = Callable[[Finding], object]


def strict(finding: Finding) -> None:
    """Stop at an error. Warnings are left to lint."""
    if finding.severity == "error":
        raise finding.error()

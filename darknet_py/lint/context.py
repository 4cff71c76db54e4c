"""What every check of one run shares."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from darknet_py.errors import DnpyError, Finding
from darknet_py.lint.rules.text import Unreadable

Progress = Callable[[int, int | None], object]


def no_progress(done: int, total: int | None) -> None:
    """For a caller that shows none."""


class Context(NamedTuple):
    report: Callable[[Finding], object]
    fork: str | None = None
    decode: bool | None = None
    """Whether every image is decoded. None leaves it to the dataset's size."""
    progress: Progress = no_progress

    def report_all(self, findings: Iterable[Finding]) -> None:
        for finding in findings:
            self.report(finding)

    def unreadable(self, error: DnpyError, file: str) -> None:
        self.report(
            Unreadable.at(os.fspath(error.file or file), error.line, error.message, error.help)
        )

    @contextmanager
    def reading(self, file: str) -> Iterator[None]:
        """A file that cannot be read ends the block with a finding, and the run goes on."""
        try:
            yield
        except DnpyError as error:
            self.unreadable(error, file)

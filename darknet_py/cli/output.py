"""Results go to stdout; messages and progress go to stderr."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import click

T = TypeVar("T")

QUIET_SECONDS = 10
"""How long a run whose stderr is not a terminal goes between lines of progress."""


def show(text: object = "", err: bool = False) -> None:
    """Print a result. Bytes that were not UTF-8 in a user's file show as escapes."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    click.echo(str(text).encode(encoding, "backslashreplace").decode(encoding), err=err)


def show_json(document: object) -> None:
    import json

    click.echo(json.dumps(document, indent=1, allow_nan=False))


def note(message: object) -> None:
    show(message, err=True)


def warn(message: object) -> None:
    note(f"{click.style('warning:', fg='yellow', bold=True)} {message}")


def error(message: object) -> None:
    note(f"{click.style('error:', fg='red', bold=True)} {message}")


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int | None], None]]:
    """A function to call with (done, total): a bar on a terminal, else an occasional line."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(
            *columns,
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        ) as bar:
            task = bar.add_task(label, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)
        return

    last = time.monotonic()

    def report(done: int, total: int | None) -> None:
        nonlocal last
        if time.monotonic() - last >= QUIET_SECONDS:
            last = time.monotonic()
            note(f"{label}: {done} of {total}" if total else f"{label}: {done}")

    yield report


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """The items, with progress shown as they are taken."""
    with progress(label) as report:
        for done, item in enumerate(items, 1):
            yield item
            report(done, total)

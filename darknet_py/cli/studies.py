"""What `scan` and `pick` share: a model's search over CT studies, and the account of it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from darknet_py.cli import output
from darknet_py.cli.models import (
    Command,
    Filters,
    Loader,
    filter_options,
    model_options,
    nms_option,
    thresh_option,
)
from darknet_py.cli.options import size_option
from darknet_py.cli.recipes import recipe_options
from darknet_py.errors import DnpyError
from darknet_py.files import check_folder

if TYPE_CHECKING:
    from darknet_py.ct.recipe import Recipe
    from darknet_py.ct.scan import Search, Sources

FAULTS_SHOWN = 5

strict_option = click.option("--strict", is_flag=True, help="Fail on an incomplete series too.")


def search_options(command: Command) -> Command:
    """Add the options of a model, given as the argument `model`. The command receives `search`."""

    @model_options
    @size_option
    @recipe_options
    @thresh_option
    @nms_option
    @filter_options
    @functools.wraps(command)
    def wrapped(
        model: Path,
        load: Loader,
        size: tuple[int, int] | None,
        recipe: "Recipe | None",
        thresh: float,
        nms: str | None,
        filters: Filters,
        **rest: Any,
    ) -> None:
        from darknet_py.ct.recipe import missing_recipe
        from darknet_py.ct.scan import Search

        loaded = load(model, size)
        if not (chosen := recipe or loaded.recipe):
            raise missing_recipe(model)
        if loaded.recipe and loaded.recipe.steps != chosen.steps:
            output.warn(f"the model was trained with another recipe: {loaded.recipe.name}")
        label = " with ".join(path.name for path in (model, load.weights) if path)
        command(search=Search(loaded, chosen, filters(loaded, thresh, nms), label), **rest)

    return wrapped


def class_ids(words: Sequence[str], search: "Search") -> tuple[int, ...]:
    from darknet_py.dataset import names

    return names.class_ids(words, search.model.names, "the model")


def read_sources(paths: Sequence[Path], out: Path) -> "Sources":
    """The studies, after checking that `out` and its key can be written."""
    from darknet_py.ct.keyfile import read_key
    from darknet_py.ct.scan import Sources

    check_folder(out)
    read_key(out)
    sources = Sources.read(paths, lambda files: output.track(files, "Files", len(files)))
    for reason, count in sources.left_out.items():
        files = "1 file, which" if count == 1 else f"{count} files, each of which"
        output.note(f"Left out {files} {reason}.")
    return sources


@contextmanager
def slice_progress(sources: "Sources") -> Iterator[Callable[[int], None]]:
    done, total = 0, sources.slices
    with output.progress("Slices") as report:

        def advance(slices: int) -> None:
            nonlocal done
            done += slices
            report(done, total)

        yield advance


def warn_of(faults: Sequence[DnpyError]) -> None:
    files = list(dict.fromkeys(map(str, faults)))  # The frames of one file fail alike.
    for fault in files[:FAULTS_SHOWN]:
        output.warn(fault)
    if len(files) > FAULTS_SHOWN:
        output.warn(f"and {len(files) - FAULTS_SHOWN} more files of this series")


def check_outcome(total: int, unreadable: int, flawed: int, strict: bool) -> None:
    """`flawed` counts the series with any fault, the unreadable among them."""
    if unreadable == total:
        raise DnpyError("no CT series could be read")
    if unreadable:
        raise DnpyError(f"{unreadable} of {total} series could not be read; the others are done")
    if flawed:
        message = f"{flawed} of {total} series could not be handled in full"
        if strict:
            raise DnpyError(message)
        output.warn(message)

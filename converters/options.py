"""What a conversion can be asked for."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from darknet_py.ct.recipe import Recipe

Progress = Callable[[str], AbstractContextManager[Callable[[int, int | None], None]]]
"""Given a label, opens a bar that is told (done, total)."""


def no_progress(label: str) -> AbstractContextManager[Callable[[int, int | None], None]]:
    return nullcontext(lambda done, total: None)


@dataclass(frozen=True)
class Options:
    """The options of `dnpy convert` that shape the dataset."""

    recipe: Recipe | None = None
    classes: tuple[str, ...] | None = None
    split: tuple[float, float, float] | None = None
    """Shares of train, valid and test: by default 8:1:1, or with `folds` the first fold."""
    folds: int | None = None
    seed: int = 0
    group_by: str | None = None
    """`folder`, `file`, or a regular expression whose first group names an image's patient."""
    augment: bool = False
    negatives: bool = False
    unlabelled: bool = False
    """Write the images that have no XML, for labelling."""
    one_based: bool = False
    keep_names: bool = False
    """Let ordinary images keep their stems, which may name patients."""

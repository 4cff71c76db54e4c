"""What an evaluation reads and checks before any inference: folds, lists, names and the model."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from darknet_py.dataset import Dataset, Sample
from darknet_py.errors import DnpyError, DnpyWarning

if TYPE_CHECKING:
    from darknet_py.model import Model

FOLD = "{fold}"
"""In a path, this stands for each fold's number."""


class Part(NamedTuple):
    """A fold of a dataset or, with `fold` None, all that there is to score."""

    fold: int | None
    dataset: Dataset
    samples: list[Sample]

    def path(self, pattern: Path) -> Path:
        return _filled(pattern, self.fold)


def read_parts(data: Path, split: str, folds: bool) -> list[Part]:
    """Every list and label, so that a fault in the last fold stops the run before the first."""
    datasets: dict[int | None, Dataset] = {}
    if FOLD in str(data):
        number = 0 if _filled(data, 0).exists() else 1
        while len(datasets) < 2 or _filled(data, number).exists():
            datasets[number] = Dataset.read(_filled(data, number))
            number += 1
    elif folds:
        whole = Dataset.read(data)
        datasets = {number: whole.fold(number) for number in range(1, max(whole.folds, 1) + 1)}
    else:
        datasets = {None: Dataset.read(data)}
    parts = [Part(fold, dataset, dataset.samples(split)) for fold, dataset in datasets.items()]
    for _, dataset, samples in parts:
        if not samples:
            help = "list some images in it, or choose another list with --split"
            raise DnpyError(f"its `{split}` list is empty", dataset.path, help=help)
        if dataset.names != parts[0].dataset.names:
            raise DnpyError(f"has other classes than {parts[0].dataset.path}", dataset.path)
    return parts


def require_files(parts: Sequence[Part], pattern: Path) -> None:
    """Each fold's own file, so that a missing one is not noticed after minutes of work."""
    for part in parts:
        if not part.path(pattern).exists():
            help = f"{FOLD} stands for {parts[0].fold} to {parts[-1].fold}"
            raise DnpyError("there is no such file", part.path(pattern), help=help)


def check_model(model: "Model", dataset: Dataset) -> None:
    """Refuse a model whose class numbers do not mean what the labels' do."""
    if not model.is_detector:
        raise DnpyError("gives no boxes to score", model.source, help="give a detector")
    if len(model.names) != len(dataset.names):
        message = f"has {len(model.names)} classes, but {dataset.path} has {len(dataset.names)}"
        raise DnpyError(message, model.source, help="give the dataset that it was trained for")
    if not any(name.isdigit() for name in model.names):
        for index, (ours, theirs) in enumerate(zip(model.names, dataset.names, strict=True)):
            if ours != theirs and ours in dataset.names:
                raise DnpyError(
                    f"its class {index} is {ours!r}, but that of {dataset.path} is {theirs!r}",
                    model.source,
                    help="number the labels as the model does, or give its true names with --names",
                )
    if model.recipe and dataset.recipe:
        from darknet_py.ct.recipe import Recipe

        if Recipe.from_dict(dataset.recipe, str(dataset.path)).steps != model.recipe.steps:
            message = f"{dataset.path} was made with another recipe than the model was trained on"
            warnings.warn(message, DnpyWarning, stacklevel=2)


def _filled(pattern: Path, fold: int | None) -> Path:
    return Path(str(pattern).replace(FOLD, str(fold)))

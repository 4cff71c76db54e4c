"""Writing a plan's images and labels. This is the part that workers run."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from converters.augment import Turn
from converters.items import Item
from converters.pictures import Picture, bare_jpeg
from converters.plan import Plan
from darknet_py.arrays import Pixels
from darknet_py.ct.prepare import SeriesReader
from darknet_py.ct.recipe import Recipe
from darknet_py.dataset import Label, write_labels
from darknet_py.detect.images import read_image
from darknet_py.detect.png import encode_png
from darknet_py.errors import DnpyError
from darknet_py.files import write_bytes
from darknet_py.iterables import batches

JOBS_PER_TASK = 24

_NO_PIXELS = np.zeros((0, 0), np.uint8)


class Job(NamedTuple):
    path: str
    source: int | Picture
    """A slice's number in its series, or an ordinary image."""
    labels: tuple[Label, ...] | None
    """None for an image that is yet to be labelled."""
    turns: Sequence[Turn]


class Task(NamedTuple):
    folder: Path
    jobs: list[Job]
    reader: SeriesReader | None = None
    recipe: Recipe | None = None


class Done(NamedTuple):
    fresh: bool
    """False if an earlier run wrote it."""
    blank: tuple[int, ...] = ()
    """The labels, by index, whose lesion the recipe has made invisible."""


def tasks(plan: Plan, folder: Path) -> Iterator[Task]:
    """Tasks whose jobs, in order, are the plan's items."""

    def job(item: Item) -> Job:
        labels = item.labels if item.split else None
        return Job(item.path, item.picture or item.number, labels, plan.turns(item))

    for _, run in groupby(plan.items, lambda item: (id(item.series), item.split is None)):
        items, recipe = list(run), plan.options.recipe
        if recipe and (series := items[0].series):
            recipe = recipe if items[0].split else recipe.for_labelling()
            reader = SeriesReader(series)
            for batch in batches(items, JOBS_PER_TASK):
                part = reader.narrowed((item.number for item in batch), recipe)
                yield Task(folder, [job(item) for item in batch], part, recipe)
        else:
            for batch in batches(items, JOBS_PER_TASK):
                yield Task(folder, [job(item) for item in batch])


def run(task: Task) -> list[Done | DnpyError]:
    return [_run_job(task, job) for job in task.jobs]


def _run_job(task: Task, job: Job) -> Done | DnpyError:
    path = task.folder / job.path
    checked = job.labels if task.recipe and job.labels else ()
    if path.exists() and path.stat().st_size:  # A power cut can leave a file empty.
        return Done(False, _blank(read_image(path), checked) if checked else ())
    try:
        data, image = _content(task, job)
    except DnpyError as error:
        return DnpyError(*error.args)
    for turn in job.turns:
        copy = task.folder / turn.path(job.path)
        write_labels(copy.with_suffix(".txt"), map(turn.label, job.labels or ()))
        write_bytes(copy, encode_png(turn.image(image)))
    if job.labels is not None:
        write_labels(path.with_suffix(".txt"), job.labels)
    write_bytes(path, data)  # Last: a second run takes it to mean that the job is done.
    return Done(True, _blank(image, checked))


def _content(task: Task, job: Job) -> tuple[bytes, Pixels]:
    """The file to write, and its pixels if they are needed."""
    if isinstance(job.source, int):
        assert task.reader
        assert task.recipe
        image = task.reader.prepare(job.source, task.recipe).image
    elif job.source.verbatim:
        return bare_jpeg(job.source.path), job.source.read() if job.turns else _NO_PIXELS
    else:
        image = job.source.read()
    return encode_png(image), image


def _blank(image: Pixels, labels: Sequence[Label]) -> tuple[int, ...]:
    return tuple(index for index, label in enumerate(labels) if _is_blank(image, label))


def _is_blank(image: Pixels, label: Label) -> bool:
    """Whether a box is nearly all one grey (black, white or masked air), as is its rim."""
    left, top, right, bottom = (round(edge) for edge in label.xyxy(*image.shape[1::-1]))
    inside = image[top : max(bottom, top + 1), left : max(right, left + 1)]
    around = image[max(top - 3, 0) : bottom + 3, max(left - 3, 0) : right + 3]
    for level in (0, 255, inside[:1, :1]):
        within = np.count_nonzero(inside == level)
        if within >= 0.9 * inside.size:
            rim = np.count_nonzero(around == level) - within
            return bool(rim >= 0.75 * (around.size - inside.size))
    return False

"""Running a model over the slices of a series, with every setting that the result depends on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from darknet_py import __version__
from darknet_py.arrays import Floats
from darknet_py.ct.lesions import on_slice
from darknet_py.ct.prepare import Prepared, SeriesReader
from darknet_py.ct.recipe import Recipe
from darknet_py.ct.series import Series
from darknet_py.detect.detections import Detections
from darknet_py.detect.postprocess import Postprocess
from darknet_py.errors import DnpyError
from darknet_py.model import Model

R = TypeVar("R")


class Searched(NamedTuple):
    number: int
    """The slice's index in its series."""
    hu: Floats
    found: Detections
    """Best first, in the slice's own pixels."""


@dataclass(frozen=True)
class Search:
    model: Model
    recipe: Recipe
    post: Postprocess
    label: str = ""
    """What a report calls the model, if not by its file's name."""

    def __post_init__(self) -> None:
        if not self.model.is_detector:
            raise DnpyError("gives no boxes", self.model.source, help="give a detector")

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Plain data. Results are reused only if it is the same."""
        return {
            "dnpy": __version__,
            "model": self.label or Path(self.model.source).name,
            "model_digest": self.model.digest,
            "input_size": list(self.model.size),
            "names": list(self.model.names),
            "recipe": self.recipe.to_dict(),
            "threshold": self.post.threshold,
            "nms": asdict(self.post.nms),
            "rules": self._rules(),
        }

    def _rules(self) -> dict[str, Any] | None:
        if self.post.rules is None:
            return None
        rules = [
            {key: sorted(v) if isinstance(v, frozenset) else v for key, v in asdict(rule).items()}
            for rule in self.post.rules.rules
        ]
        return {"presence": self.post.rules.presence, "rules": rules}

    def run(self, series: Series, then: Callable[[Searched], R]) -> Iterator[R | DnpyError]:
        """For each slice in order, what `then` makes of it, or why it cannot be read.

        `then` runs on the model's threads.
        """

        def work(item: tuple[Prepared, Floats] | DnpyError) -> R | DnpyError:
            if isinstance(item, DnpyError):
                return item
            (number, slice, image, transform), hu = item
            found = self.post(self.model.candidates(image, self.post.floor))
            return then(Searched(number, hu, on_slice(found, transform, slice.geometry)))

        return self.model.map(work, self._prepared(series))

    def _prepared(self, series: Series) -> Iterable[tuple[Prepared, Floats] | DnpyError]:
        reader = SeriesReader(series)
        for index in range(len(series.slices)):
            try:
                yield reader.prepare(index, self.recipe), reader.hu(index)
            except DnpyError as error:
                # Without its traceback, which would keep the reader's slices in memory.
                yield DnpyError(error.message, error.file, help=error.help)

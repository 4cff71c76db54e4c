"""Running a model over a command's inputs, past the ones that cannot be read."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, TypeVar

from darknet_py.cli import output
from darknet_py.errors import DnpyError
from darknet_py.wording import counted

if TYPE_CHECKING:
    from darknet_py.arrays import Pixels
    from darknet_py.detect.inputs import Frame, Inputs
    from darknet_py.model import Model

R = TypeVar("R")


class Run:
    def __init__(self, model: "Model", inputs: "Inputs") -> None:
        self.model, self.inputs = model, inputs
        self.failures = 0
        for reason, count in inputs.left_out.items():
            output.note(f"Left out {counted(count, 'DICOM file')}: {reason}")

    def results(self, work: Callable[["Frame", "Pixels"], R]) -> Iterator[tuple["Frame", R]]:
        def attempt(frame: "Frame | DnpyError") -> tuple["Frame", R] | DnpyError:
            if isinstance(frame, DnpyError):
                return frame
            try:
                pixels = frame.read()
            except DnpyError as error:
                return error
            return frame, work(frame, pixels)

        for result in output.track(
            self.model.map(attempt, self.inputs), "Images", len(self.inputs)
        ):
            if isinstance(result, DnpyError):
                self.failures += 1
                output.error(result)
            else:
                yield result

    def finish(self) -> None:
        if self.failures:
            raise DnpyError(f"{self.failures} of the inputs could not be read")

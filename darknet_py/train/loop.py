"""The training loop: when to step, validate, save and stop."""

import math
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic

import numpy as np
import torch

from darknet_py.card import Card
from darknet_py.dataset import Sample
from darknet_py.errors import DnpyError
from darknet_py.train.folder import Folder
from darknet_py.train.history import History
from darknet_py.train.loader import Batch, Loader
from darknet_py.train.schedule import Moment
from darknet_py.train.stepper import Stepper
from darknet_py.train.validation import validation_map
from darknet_py.weights import Tensors

TRAINED_PER_VALIDATED = 16
"""Pixels. Counting work and not time lets a run repeat, and validation takes a few percent."""
ROW_PROGRESS, ROW_STEPS = 0.01, 100
"""The log gets a row after this much of the run, or this many steps."""
LEAST_VALIDATION_STEPS = 100
SAVE_SECONDS, SAVE_SHARE = 60, 0.02
"""Saves are this far apart, or further if they would take more than this share of the time."""
FINISHING_SECONDS = 6
"""Left for what the clock misses: loading PyTorch, the last save and the exit."""


@dataclass
class Loop:
    stepper: Stepper
    loader: Loader
    folder: Folder
    valid: Sequence[Sample]
    history: History
    started: float
    """The clock's reading when this part of the run began."""

    def __post_init__(self) -> None:
        self.method, self.world = self.stepper.method, self.stepper.world
        self._origin = self.started - self.history.seconds
        self._valid_pixels = len(self.valid) * math.prod(self.stepper.network.shape[:2])
        self._next_save = monotonic() + SAVE_SECONDS

    def run(self, report: Callable[[History, float], None]) -> None:
        """To the end of the run. `report` gets the history and the seconds left after each step."""
        history = self.history
        (history.seconds,) = self.world.mean(monotonic() - self._origin)
        with _deferred_interrupt() as interrupted:
            ordered = self.loader.order(self._moment(1))
            stop = False
            while history.progress < 1 and not stop:
                moment, batch = self._moment(1), self._wait(ordered)
                ordered = self.loader.order(self._moment(2))
                stop = self._step(batch, moment, interrupted)
                self._keep_records(moment, must_save=stop)
                report(history, self._seconds_left())
            if stop or interrupted():  # Even at the very end, as another fold may follow.
                raise KeyboardInterrupt

    def _moment(self, ahead: int) -> Moment:
        step, steps = self.history.step + ahead, self.method.steps
        return Moment(step, step / steps if steps else self.history.progress)

    def _wait(self, ordered: Callable[[], Batch]) -> Batch:
        start = monotonic()
        batch = ordered()
        self.history.loading += monotonic() - start
        return batch

    def _step(self, batch: Batch, moment: Moment, interrupted: Callable[[], bool]) -> bool:
        """Whether any process has been told to stop."""
        history, start = self.history, monotonic()
        torch.manual_seed(hash((self.loader.seed, moment.step, self.world.rank)))  # For dropout.
        try:
            loss = float(self.stepper.step(batch, moment))
        except RuntimeError as error:
            # On a CPU, running out of memory has no class of its own.
            if not isinstance(error, torch.OutOfMemoryError) and "CPUAllocator" not in str(error):
                raise
            message = f"{batch.plan.mini_batch} images at once do not fit in memory"
            raise DnpyError(message, help="raise subdivisions, or lower --batch") from error
        loss, now, stopping = self.world.mean(loss, monotonic() - self._origin, interrupted())
        if not math.isfinite(loss):
            raise self._diverged(moment.step)
        history.images += batch.plan.images
        history.pixels += batch.plan.pixels
        history.losses.append(loss)
        progress = moment.progress if self.method.steps else self._timed_progress(now)
        self.stepper.update_average(history.progress, progress)
        history.step, history.progress, history.seconds = moment.step, progress, now
        history.stepping += monotonic() - start
        return stopping > 0

    def _timed_progress(self, now: float) -> float:
        """What remains of the schedule is spread over what remains of the time."""
        history, allowed = self.history, self.method.seconds or 0
        end = allowed - min(self._validation_seconds(now) + FINISHING_SECONDS, allowed / 5)
        if now + (now - history.seconds) >= end:  # Another such step would not fit.
            return 1
        return 1 - (1 - history.progress) * (end - now) / (end - history.seconds)

    def _validation_seconds(self, now: float) -> float:
        """At most. Inference costs about a third of training, by the pixel."""
        return now * self._valid_pixels / self.history.pixels / 2

    def _seconds_left(self) -> float:
        history = self.history
        if self.method.seconds:
            return max(self.method.seconds - history.seconds, 0)
        return (history.stepping + history.loading) * (1 / history.progress - 1)

    def _keep_records(self, moment: Moment, must_save: bool) -> None:
        history = self.history
        validate = history.progress == 1 or self._validation_is_due()
        save = validate or must_save or monotonic() > self._next_save
        tensors = self._finite_tensors() if save and self.world.leads else {}
        score = self._validate(tensors) if validate and tensors else None
        gone = history.progress - history.logged_progress
        if validate or gone >= ROW_PROGRESS or len(history.losses) >= ROW_STEPS:
            history.log(self.method.schedule(moment), score)
        if tensors:
            start = monotonic()
            self.folder.save(self.stepper, history, tensors)
            self._next_save = start + max(SAVE_SECONDS, (monotonic() - start) / SAVE_SHARE)

    def _validation_is_due(self) -> bool:
        history = self.history
        trained = history.pixels - history.validated_pixels
        at_least = LEAST_VALIDATION_STEPS * history.pixels / history.step
        due = trained >= max(TRAINED_PER_VALIDATED * self._valid_pixels, at_least)
        if due:
            history.validated_pixels = history.pixels
        # One that the last would follow at once would only take its time.
        late = self.method.seconds and (
            self._seconds_left() < 2 * self._validation_seconds(history.seconds)
        )
        return due and bool(self.valid) and not late

    def _validate(self, tensors: Tensors) -> float | None:
        """The mAP. With no images to validate on, the last are the best."""
        network, history, score = self.stepper.network, self.history, None
        if self.valid:
            card = Card.find(network, self.folder.path / "last.weights")
            score = validation_map(network, tensors, card, self.valid, self.world.device)
        if score is None or score >= max(history.maps, default=0):
            self.folder.write_weights("best", tensors, history.images)
        return score

    def _finite_tensors(self) -> Tensors:
        tensors = self.stepper.tensors()
        if not all(np.isfinite(values).all() for values in tensors.values()):
            raise self._diverged(self.history.step)
        return tensors

    def _diverged(self, step: int) -> DnpyError:
        return DnpyError(
            f"the loss became NaN or infinite at step {step}; last.weights is from before that",
            self.folder.path,
            help="lower learning_rate or --rate, or lengthen burn_in",
        )


@contextmanager
def _deferred_interrupt() -> Iterator[Callable[[], bool]]:
    """Whether Ctrl-C or a request to end has come. Only a second one interrupts the block."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if number in received:
            raise KeyboardInterrupt
        received.append(number)

    on_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

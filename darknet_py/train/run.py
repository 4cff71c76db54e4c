"""From a dataset and a cfg to a folder of trained weights."""

import hashlib
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict
from time import monotonic
from typing import Protocol

import torch

from darknet_py import lint, shipped
from darknet_py.cpu import cores
from darknet_py.ct.recipe import Recipe
from darknet_py.dataset import Dataset, Sample
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath
from darknet_py.network import Network
from darknet_py.train import keys
from darknet_py.train.folder import Folder
from darknet_py.train.history import History
from darknet_py.train.loader import Loader
from darknet_py.train.loop import Loop
from darknet_py.train.method import choose_method
from darknet_py.train.settings import Settings
from darknet_py.train.stepper import Stepper
from darknet_py.train.world import World, join
from darknet_py.weights import read as read_weights

MAX_LOADER_THREADS = 8


class Listener(Protocol):
    """Is told how a run goes, in the first process only."""

    def note(self, message: str) -> None: ...

    def linting(self, done: int, total: int | None) -> None: ...

    def stepped(self, history: History, seconds_left: float) -> None: ...


class _Deaf:
    def note(self, *_: object, **__: object) -> None:
        pass

    linting = stepped = note


def train(
    data: StrPath,
    cfg: StrPath,
    out: StrPath,
    settings: Settings | None = None,
    *,
    weights: StrPath | None = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    mixed: bool | None = None,
    listener: Listener | None = None,
) -> History:
    """Train a cfg, or a shipped one by name, on the dataset of a `.data` file.

    `weights`, whole or partial, are a start at step 0. `resume` goes on from the checkpoint in
    `out`, if it has one. `mixed` precision is by default for a GPU, and for the fast preset on a
    CPU that has it. Ctrl-C saves the run, and then raises KeyboardInterrupt.
    """
    started, settings = monotonic(), settings or Settings()
    world = join(device)
    listener = listener if listener and world.leads else _Deaf()
    network = Network.read(cfg)
    keys.yolo_heads(network)
    lint.check([data, shipped.find(cfg)], listener.linting)
    with warnings.catch_warnings(action="ignore"):  # The linter has given them.
        network.check()
    dataset = Dataset.read(data)
    samples, valid = _splits(dataset, listener)
    recipe = Recipe.from_dict(dataset.recipe, str(data)) if dataset.recipe else None
    method = choose_method(network, samples, settings, tuning=bool(weights))

    folder = Folder(out, network, _identity(network, samples, valid, settings))
    resume = resume and folder.checkpoint.exists()
    if world.leads and not resume:
        names = dataset.data.file("names")
        folder.check_free([shipped.find(cfg), weights, names], overwrite)
    tensors = method.initial()
    if weights and resume:
        listener.note(f"The weights come from {folder.checkpoint}, not from {weights}.")
    elif weights:
        given = read_weights(weights, network, partial=True)
        listener.note(f"{weights} gives {len(given)} of the {len(tensors)} tensors.")
        tensors |= given
    dtype = _dtype(world, settings, mixed)
    stepper = Stepper(network, tensors, method, world, dtype, settings.without)
    history = folder.resume(stepper) if resume else History()
    if world.mean(history.step) != [history.step]:
        help = "let every machine see the same output folder, or copy checkpoint.pt to each"
        raise DnpyError("the processes would resume from different steps", out, help=help)
    if history.progress == 1:
        listener.note(f"The run in {out} is already finished.")
        return history
    if world.leads:
        folder.begin(stepper, history, dataset.names, recipe)

    listener.note(method.description)
    listener.note(_describe(world, dtype, history, len(samples), len(valid)))
    with _pool(world) or nullcontext() as pool:
        loader = Loader(method.sampler, network.shape.c, settings.seed, world, pool)
        Loop(stepper, loader, folder, valid, history, started).run(listener.stepped)
    return history


def _splits(dataset: Dataset, listener: Listener) -> tuple[list[Sample], list[Sample]]:
    samples = dataset.samples("train")
    if not any(sample.labels for sample in samples):
        raise DnpyError("has no boxes in `train` to learn from", dataset.path)
    valid = dataset.samples("valid") if dataset.has("valid") else []
    if not any(sample.labels for sample in valid):
        listener.note("There are no boxes to validate on: best.weights will be last.weights.")
        return samples, []
    return samples, valid


def _identity(
    network: Network, samples: Sequence[Sample], valid: Sequence[Sample], settings: Settings
) -> dict[str, str]:
    def digest(value: object) -> str:
        return hashlib.sha256(ascii(value).encode()).hexdigest()

    sections = (network.net, *network.layers)
    entries = [(type(s).__name__, [e[:2] for e in s.given.values()]) for s in sections]
    return {
        "cfg": digest(entries),
        "training set": digest([(sample.image.name, sample.labels) for sample in samples]),
        "validation set": digest([(sample.image.name, sample.labels) for sample in valid]),
    } | {f"--{name}": str(value) for name, value in asdict(settings).items()}


def _dtype(world: World, settings: Settings, mixed: bool | None) -> torch.dtype:
    if mixed is None:
        mixed = world.device.type == "cuda" or bool(settings.preset)
    return world.fastest_dtype() if mixed else torch.float32


def _pool(world: World) -> ThreadPoolExecutor | None:
    """Threads load while a GPU computes. On a CPU they would only take cores from the step."""
    threads = min(cores(), MAX_LOADER_THREADS)
    return ThreadPoolExecutor(threads) if world.device.type == "cuda" else None


def _describe(world: World, dtype: torch.dtype, history: History, images: int, valid: int) -> str:
    processes = f", in {world.size} processes" if world.size > 1 else ""
    resumed = f" Going on from step {history.step:,}." if history.step else ""
    return (
        f"{images:,} images to train on and {valid:,} to validate on; "
        f"{str(dtype).removeprefix('torch.')} on {world.device.type}{processes}.{resumed}"
    )

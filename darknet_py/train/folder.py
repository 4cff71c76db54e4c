"""What a run leaves on disk. Each file is replaced whole, so a kill at any time damages none."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from darknet_py import weights
from darknet_py.cfg.expand import expand
from darknet_py.ct.recipe import Recipe
from darknet_py.dataset.names import write_names
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, protect_inputs, staged, write_bytes, write_text
from darknet_py.network import Network
from darknet_py.train.history import History, Row
from darknet_py.train.stepper import Stepper

FORMAT_VERSION = 1

_STEMS = ("model", "best", "last")
"""Names and a recipe are found by the stem of the weights or the cfg, so each gets a copy."""


class Folder:
    def __init__(self, path: StrPath, network: Network, identity: Mapping[str, str]) -> None:
        """`identity` holds what must be the same for a run to be resumed."""
        self.path, self.network, self.identity = Path(path), network, dict(identity)
        self.checkpoint = self.path / "checkpoint.pt"

    @property
    def files(self) -> list[Path]:
        beside = (stem + suffix for stem in _STEMS for suffix in (".names", ".recipe.toml"))
        names = ("model.cfg", "best.weights", "last.weights", "log.csv", "chart.svg", *beside)
        return [self.checkpoint, *(self.path / name for name in names)]

    def check_free(self, inputs: Iterable[StrPath | None], overwrite: bool) -> None:
        given = list(inputs)
        for file in self.files:
            protect_inputs(file, given)
        if not overwrite and (found := next(filter(Path.exists, self.files), None)):
            help = "go on with --resume, start again with --overwrite, or name another folder"
            raise DnpyError(f"already holds {found.name}", self.path, help=help)

    def begin(
        self, stepper: Stepper, history: History, names: Sequence[str], recipe: Recipe | None
    ) -> None:
        """Write what does not change during a run. A new run clears out the one before."""
        if not history.step:
            for file in self.files:
                file.unlink(missing_ok=True)
            # First, so that whatever a kill leaves here can be resumed.
            self._write_checkpoint(stepper, history)
            self.write_weights("last", stepper.tensors(), seen=0)
        expand(self.network.cfg).write(self.path / "model.cfg")
        for stem in _STEMS:
            write_names(self.path / f"{stem}.names", names)
            if recipe:
                write_text(self.path / f"{stem}.recipe.toml", recipe.to_toml())

    def write_weights(self, stem: str, tensors: weights.Tensors, seen: int) -> None:
        weights.write(self.path / f"{stem}.weights", self.network, tensors, seen)

    def save(self, stepper: Stepper, history: History, tensors: weights.Tensors) -> None:
        self.write_weights("last", tensors, history.images)
        write_text(self.path / "log.csv", history.csv())
        if history.rows:
            write_bytes(self.path / "chart.svg", history.svg())
        self._write_checkpoint(stepper, history)

    def resume(self, stepper: Stepper) -> History:
        try:
            # Without weights_only, loading a file would run whatever code it names.
            saved = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            self._check(saved)
            stepper.load_state_dict(saved["stepper"])
            return History(**saved["history"], rows=[Row(*row) for row in saved["rows"]])
        except DnpyError:
            raise
        except Exception as error:  # PyTorch's errors on a damaged file share no base class.
            help = "start again from last.weights, with -w and another folder"
            message = "is damaged, or is not a checkpoint of dnpy"
            raise DnpyError(message, self.checkpoint, help=help) from error

    def _check(self, saved: Mapping[str, Any]) -> None:
        if saved["version"] != FORMAT_VERSION:
            message = f"has format {saved['version']!r}, which is new"
            raise DnpyError(message, self.checkpoint, help="upgrade dnpy")
        for name, now in self.identity.items():
            if (then := saved["identity"][name]) != now:
                values = f": {then}, not {now}" if name.startswith("--") else ""
                message = f"is of a run with another {name}{values}"
                help = "repeat the first command, with --resume added"
                raise DnpyError(message, self.checkpoint, help=help)

    def _write_checkpoint(self, stepper: Stepper, history: History) -> None:
        counts = asdict(history)
        content = {
            "version": FORMAT_VERSION,
            "identity": self.identity,
            "rows": [tuple(row) for row in counts.pop("rows")],
            "history": counts,
            "stepper": stepper.state_dict(),
        }
        with staged(self.checkpoint) as temporary, open(temporary, "wb") as file:
            torch.save(content, file)

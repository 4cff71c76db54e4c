"""Train the demo's model on phantoms, and put it in the package."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.harness import ROOT
from benchmarks.phantoms import phantom_dataset
from darknet_py.cli import main as dnpy

MODEL = ROOT / "darknet_py" / "demo_model" / "phantom.cfg"
PATIENTS = 70
SETTINGS = "--preset fast --steps 3000 --batch 8 --seed 0 --device cpu --no-mixed"


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        data, run = phantom_dataset(Path(scratch), PATIENTS, split=(13, 1, 0)), Path(scratch, "run")
        words = ["train", str(data), str(MODEL), "-o", str(run), *SETTINGS.split()]
        if dnpy(words, standalone_mode=False):
            raise SystemExit(1)
        for suffix in (".weights", ".names", ".recipe.toml"):
            shutil.copyfile(run / f"last{suffix}", MODEL.with_suffix(suffix))


if __name__ == "__main__":
    main()

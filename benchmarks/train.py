"""Where the wall time of a training run goes. Steps should take at least 90% of it."""

import tempfile
from pathlib import Path

from benchmarks.harness import DATA, cpu
from darknet_py import Network, tables
from darknet_py.cfg.edit import change
from darknet_py.train import Settings, train

KIDNEY = DATA / "ct-kidney" / "obj.data"
MINUTES = 1
RUNS = {
    "ct-nano, --preset fast": ("ct-nano", Settings("fast", minutes=MINUTES)),
    "YOLOv4-tiny, as its cfg says": ("yolov4-tiny-custom", Settings(minutes=MINUTES, batch=8)),
}


def main() -> None:
    rows = []
    for label, (name, settings) in RUNS.items():
        with tempfile.TemporaryDirectory() as scratch:
            cfg = Path(scratch, "net.cfg")
            change(Network.read(name).cfg, classes=1).write(cfg)
            run = train(KIDNEY, cfg, Path(scratch, "run"), settings)
        parts = run.stepping, run.loading, run.seconds - run.stepping - run.loading
        shares = (f"{part / run.seconds:.1%}" for part in parts)
        rows.append((label, f"{run.images / run.seconds:.0f}", *shares))
    header = cpu(), "images a second", "steps", "loader", "lint, validation and saving"
    print(f"\n### Training for {MINUTES} min on ct-kidney: shares of the wall time\n")
    print(tables.render(header, rows, "markdown"), flush=True)


if __name__ == "__main__":
    main()

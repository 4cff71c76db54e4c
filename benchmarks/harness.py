"""What every benchmark shares: interleaved timing, peak memory, and the table of ratios."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from darknet_py import tables

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("DNPY_TEST_DATA", ROOT.parent / "shared")).resolve() / "data"
DNPY = (sys.executable, "-m", "darknet_py")


def cpu() -> str:
    info = Path("/proc/cpuinfo")
    text = info.read_text() if info.exists() else ""
    names = [line.partition(": ")[2] for line in text.splitlines() if line.startswith("model name")]
    features = [flag for flag in ("avx2", "avx512f", "amx_bf16") if flag in text.split()]
    return ", ".join(
        [names[0] if names else platform.processor(), *features, f"{os.cpu_count()} cores"]
    )


def race(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 5, warm_up: bool = True
) -> dict[str, float]:
    """Median seconds of each contender. They take turns, so that noise falls on all alike."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + warm_up):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(seconds[warm_up:]) for name, seconds in times.items()}


def run(*command: object) -> None:
    """Run a command quietly, showing its messages only if it fails."""
    done = subprocess.run(
        [str(word) for word in command], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr.decode(errors='replace')}")


def peak_megabytes(*command: object) -> float:
    """Peak resident memory of the largest process that a command starts (Linux)."""
    # A child inherits its parent's peak, so a small interpreter stands in between.
    probe = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    words = [sys.executable, "-c", probe, *map(str, command)]
    return int(subprocess.run(words, check=True, capture_output=True).stdout) / 1024


def report(title: str, seconds: Mapping[str, float], baseline: str) -> None:
    """Print each time, and how many times as fast as the baseline it is."""
    rows = [
        (name, f"{took * 1000:,.1f}", f"{seconds[baseline] / took:.2f}×")
        for name, took in seconds.items()
    ]
    print(f"\n### {title}\n")
    print(tables.render((cpu(), "ms", f"speed against {baseline}"), rows, "markdown"), flush=True)

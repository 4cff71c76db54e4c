"""Run every benchmark, each in a process of its own. Keep the machine otherwise idle."""

import subprocess
import sys

for name in ("inference", "convert", "lint", "metrics", "train", "scan", "commands"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)

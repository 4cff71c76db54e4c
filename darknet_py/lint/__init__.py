"""Every fault that can be seen in cfgs, datasets and weights, found in one run."""

from darknet_py.lint.context import Context
from darknet_py.lint.runner import Tally, check, lint, run

__all__ = ["Context", "Tally", "check", "lint", "run"]

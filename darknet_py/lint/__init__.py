"""Every fault that can be seen in cfgs, datasets and weights, found in one run."""

from darknet_py.lint.run import check, lint, run

__all__ = ["check", "lint", "run"]

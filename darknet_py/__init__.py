"""Read, count and run Darknet networks."""

__version__ = "0.1.0"

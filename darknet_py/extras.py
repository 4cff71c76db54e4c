"""Optional dependencies, and the one line that says how to get them."""

from importlib.util import find_spec

from darknet_py.errors import DnpyError

EXTRAS = {
    "torch": "train",
    "openvino": "fast",
    "ncnn": "fast",
    "matplotlib": "report",
    "highdicom": "report",
}


def installed(package: str) -> bool:
    return find_spec(package) is not None


def require(*packages: str) -> None:
    """Stop before any work is done if an optional package is missing."""
    for package in packages:
        if not installed(package):
            raise DnpyError(
                f"this needs {package}: run `pip install {package}`, "
                f"or install dnpy with its [{EXTRAS[package]}] extra"
            )

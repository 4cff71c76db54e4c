"""The cfgs and rule files that come with dnpy."""

from pathlib import Path

from darknet_py.errors import DnpyError
from darknet_py.files import StrPath
from darknet_py.wording import did_you_mean

_PACKAGE = Path(__file__).parent
# A wheel carries the checkout's cfg/ folder inside the package.
FOLDER = (
    _PACKAGE / "shipped_cfg" if (_PACKAGE / "shipped_cfg").is_dir() else _PACKAGE.parent / "cfg"
)


def names(suffix: str = ".cfg") -> list[str]:
    return sorted(path.name.removesuffix(suffix) for path in FOLDER.glob(f"*{suffix}"))


def find(name: StrPath, suffix: str = ".cfg") -> Path:
    """The file at this path, or else the shipped one with this bare name."""
    path = Path(name)
    if (path.exists() and not path.is_dir()) or len(path.parts) != 1:
        return path
    stem = path.name.removesuffix(suffix)
    if stem in names(suffix):
        return FOLDER / f"{stem}{suffix}"
    longer = (name for name in names(suffix) if name.startswith(f"{stem}-"))
    meant = next(longer, None) or did_you_mean(stem, names(suffix))
    help = f"did you mean {meant}?" if meant else f"dnpy ships {', '.join(names(suffix))}"
    raise DnpyError("there is no such file", path, help=help)

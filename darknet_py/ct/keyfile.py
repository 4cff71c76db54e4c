"""The key from pseudonyms back to the sources. It lies beside an output folder, never in it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, read_text, staged

VERSION = 1
MAX_BYTES = 1024 * MIB


def key_path(out: StrPath) -> Path:
    folder = Path(out).resolve()
    if not folder.name:
        raise DnpyError("cannot be the output folder", out, help="name a new folder")
    return folder.with_name(f"{folder.name}.key.json")


def read_key(out: StrPath) -> dict[str, Any]:
    """The key beside a folder. Raises if some other file has its name, so call it before work."""
    path = key_path(out)
    if not path.exists():
        return {"sources": {}}
    try:
        key = json.loads(read_text(path, MAX_BYTES))
        if key["version"] == VERSION and isinstance(key["sources"], dict):
            return dict(key)
    except (ValueError, RecursionError, KeyError, TypeError):
        pass
    fix = "move it, or name another output"
    raise DnpyError("is in the way of the key to the pseudonyms", path, help=fix)


def write_key(out: StrPath, sources: Mapping[str, object], **more: object) -> Path:
    """`sources` maps what is in the folder to where it came from. Only the owner may read it."""
    path = key_path(out)
    with staged(path) as temporary:
        temporary.touch(0o600)
        with open(temporary, "w", encoding="ascii") as file:
            json.dump({"version": VERSION, **more, "sources": sources}, file, indent=1)
    return path


def extend_key(out: StrPath, sources: Mapping[str, object]) -> Path:
    """What earlier runs wrote may still be in the folder, so their part of the key is kept."""
    key = read_key(out)
    return write_key(out, {**key.pop("sources"), **sources}, **key)

"""Reading users' text within limits, and writing files whole or not at all."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from darknet_py.errors import DnpyError

StrPath = str | os.PathLike[str]

MIB = 1 << 20


def unreadable(path: StrPath, error: OSError) -> DnpyError:
    return DnpyError(f"cannot be read: {error.strerror}", path)


def not_text(path: StrPath) -> DnpyError:
    return DnpyError("is not UTF-8 text", path, help="if it is UTF-16, save it as UTF-8")


def suffix_of(path: StrPath) -> str:
    """In lower case, with its dot."""
    return os.path.splitext(path)[1].lower()


def read_bytes(path: StrPath, limit: int) -> bytes:
    """A file's content. One over `limit` bytes is refused without being read."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe has no size, so it is read up to the limit.
            data = file.read(size or limit + 1) if size <= limit else b""
    except OSError as error:
        raise unreadable(path, error) from error
    if max(size, len(data)) > limit:
        raise DnpyError(
            f"is larger than the limit of {limit / MIB:g} MiB for this kind of file",
            path,
            help="check that this is the file you meant",
        )
    return data


def decode(data: bytes, path: StrPath) -> str:
    """UTF-8 text. Other bytes survive as surrogates, which `write_text` writes back unchanged."""
    if b"\0" in data:
        raise not_text(path)
    return data.decode("utf-8-sig", "surrogateescape")


def read_text(path: StrPath, limit: int = 16 * MIB) -> str:
    """A text file without its BOM. Line ends are left as they are."""
    return decode(read_bytes(path, limit), path)


def list_files(paths: Iterable[StrPath], skip: Iterable[StrPath] = ()) -> Iterator[str]:
    """The files in and under `paths`, sorted. No folder is entered twice, or if in `skip`."""
    seen = {os.path.realpath(path) for path in skip}
    locked: list[OSError] = []
    for top in (os.fspath(path) for path in paths):
        if not os.path.exists(top):
            raise DnpyError("no such file or folder", top)
        if os.path.isfile(top):
            yield top
            continue
        for folder, folders, names in os.walk(top, onerror=locked.append, followlinks=True):
            if (real := os.path.realpath(folder)) in seen:
                folders.clear()
                continue
            seen.add(real)
            folders.sort()
            for path in (os.path.join(folder, name) for name in sorted(names)):
                # A pipe would block its reader. A dead link is listed, to be reported.
                if os.path.isfile(path) or not os.path.exists(path):
                    yield path
    # Whoever tries to read these reports the cause, without giving up on the rest.
    yield from (error.filename for error in locked)


@contextmanager
def staged(path: StrPath) -> Iterator[Path]:
    """A temporary path, with the same suffix, that becomes `path` if the block succeeds."""
    final = Path(path).resolve()
    if final.exists() and not final.is_file():
        raise DnpyError("exists and is not a plain file", path, help="give a file name")
    final.parent.mkdir(parents=True, exist_ok=True)
    temporary = final.with_name(f".{os.urandom(6).hex()}.partial{final.suffix}")
    try:
        yield temporary
        temporary.replace(final)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: StrPath, data: bytes | memoryview) -> None:
    """A file that is replaced keeps its permissions, where the file system has any."""
    with staged(path) as temporary:
        temporary.write_bytes(data)
        with suppress(OSError):
            temporary.chmod(os.stat(path).st_mode & 0o777)


def write_text(path: StrPath, text: str) -> None:
    """Write UTF-8, with line ends as given on every system."""
    write_bytes(path, text.encode("utf-8", "surrogateescape"))


def protect_inputs(output: StrPath, inputs: Iterable[StrPath | None]) -> None:
    """Refuse an output that is one of the inputs, under any name."""
    if os.path.exists(output) and any(
        path and os.path.exists(path) and os.path.samefile(output, path) for path in inputs
    ):
        raise DnpyError("is an input and would be overwritten", output, help="name another output")


def check_folder(output: StrPath) -> None:
    """Refuse an output folder that is a file, before any work is done."""
    if os.path.exists(output) and not os.path.isdir(output):
        raise DnpyError("is not a folder", output, help="give -o a folder")

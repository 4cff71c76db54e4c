"""Detections saved as Darknet's JSON, paired with a dataset's images."""

import filecmp
import os
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from darknet_py.dataset import Sample
from darknet_py.detect.darknet_format import Frame, read_json
from darknet_py.detect.detections import Detections
from darknet_py.errors import DnpyError, DnpyWarning
from darknet_py.files import StrPath

_HIGH_CUT = 0.1
"""A file with no score below this was probably saved at a threshold meant for display."""


def read_saved(path: StrPath, samples: Sequence[Sample], names: Sequence[str]) -> list[Detections]:
    """For each sample, the detections of the frame whose path ends most like the sample's."""
    frames = read_json(path, names)
    _check_repeats(frames, path)
    partners = _partners([name for name, _ in frames], samples, path)
    if frames and (lacking := [s for s, p in zip(samples, partners, strict=True) if p is None]):
        message = f"has no frame for {len(lacking)} of the {len(samples)} images"
        if len(lacking) == len(samples):
            help = f"its first is {frames[0][0]!r}, and the list's is {str(samples[0].image)!r}"
            raise DnpyError(message, path, help=help)
        _warn(f"{path} {message}, such as {lacking[0].image}; their truths count as missed")
    found = [Detections() if partner is None else frames[partner][1] for partner in partners]
    lowest = min((each.raw_score.min() for each in found if len(each)), default=0)
    if lowest >= _HIGH_CUT:
        _warn(f"{path} has no score below {lowest:.2f}; for Darknet's mAP, save at threshold 0.005")
    return found


def _check_repeats(frames: Sequence[Frame], source: StrPath) -> None:
    """An image that a list names twice has two equal frames. Unequal ones come from two runs."""
    seen: dict[str, Detections] = {}
    for file, found in frames:
        first = seen.setdefault(file, found)
        if first is not found and not np.array_equal(first.score, found.score):
            message = f"has several frames for {file!r}, with different detections"
            raise DnpyError(message, source, help="keep the frames of one run only")


def _partners(files: list[str], samples: Sequence[Sample], source: StrPath) -> list[int | None]:
    """A frame number for each sample. The frames may have been made on another machine."""
    frames: dict[str, dict[str, int]] = defaultdict(dict)
    for number, file in enumerate(files):
        tails = list(_endings(file))
        for tail in tails:
            frames[tail].setdefault(tails[0], number)

    images = [os.path.abspath(sample.image) for sample in samples]
    endings = {image: next(filter(frames.get, _endings(image)), "") for image in images}
    partners: dict[str, int] = {}
    taken: set[int] = set()
    for image, ending in sorted(endings.items(), key=lambda item: -len(item[1])):
        if not (alike := frames.get(ending)):
            continue
        number = alike.get(ending, next(iter(alike.values())))
        namesake = "/" not in ending and _is_another_file(files[number], image)
        ambiguous = len(alike) > 1 and ending not in alike
        if namesake or ambiguous or number in taken:
            raise DnpyError(
                f"cannot tell whether the frame {files[number]!r} is the image {image!r}",
                source,
                help="detect on the dataset's own list, so that the paths agree",
            )
        partners[image] = number
        taken.add(number)
        # An image that shares less of the frame's path has no claim to it.
        for shorter in list(_endings(ending))[1:]:
            del frames[shorter][next(_endings(files[number]))]
    return list(map(partners.get, images))


def _parts(path: str) -> list[str]:
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".")]


def _endings(path: str) -> Iterator[str]:
    """`a/b/c`, `b/c` and `c`. Only the last 32 folders are looked at."""
    parts = _parts(path)[-33:]
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _is_another_file(frame: str, image: str) -> bool:
    """As `train/1.png` is to `valid/1.png`. A copy in a folder of another name is the same."""
    # If the frame's path is another machine's, its folder may still stand beside the image's.
    beside = os.path.join(os.path.dirname(os.path.dirname(image)), *_parts(frame)[-2:])
    other = next(filter(os.path.isfile, [frame, beside][: len(_parts(frame))]), image)
    return other != image and not filecmp.cmp(other, image, shallow=False)


def _warn(message: str) -> None:
    warnings.warn(message, DnpyWarning, stacklevel=3)

"""Names for patients, series and slices that say nothing about them.

A hash of a patient's ID is undone by hashing guesses, and a random key would make each run differ.
So pseudonyms derive from the slices' secrets, which take in stored pixel bytes: the same files
always give the same names, and nobody can compute a name without the files.
"""

import hashlib
import re
from collections.abc import Iterable

# No digits and no vowels: a pseudonym cannot spell an ID, a name, or a word that Darknet rewrites.
_LETTERS = "bcdfghjkmnpqstvz"
_FROM_HEX = str.maketrans("0123456789abcdef", _LETTERS)
_LENGTHS = {"patient": 10, "study": 10, "series": 10, "slice": 14, "image": 14}

LABELLING_STEM = re.compile(
    rf"(?P<patient>[{_LETTERS}]{{10}})_[{_LETTERS}]{{10}}_\d+_(?P<slice>[{_LETTERS}]{{14}})"
)
"""Matches `Series.labelling_stem`."""


def pseudonym(kind: str, secrets: Iterable[bytes]) -> str:
    """The name of a patient, study, series, slice or image, from its secrets in any order."""
    digest = hashlib.blake2b(min(secrets), person=kind.encode()).hexdigest()
    return digest[: _LENGTHS[kind]].translate(_FROM_HEX)

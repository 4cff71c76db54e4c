"""Which patient an image belongs to, when no header says."""

import os
import re
from pathlib import PurePath

from darknet_py.ct.dicom import Slice
from darknet_py.ct.series import patient_of
from darknet_py.errors import DnpyError

_NOBODY = re.compile(r"(anon(ymous|ymi[sz]ed)?|unknown|none|patient|0*)", re.IGNORECASE)


def names_nobody(slice: Slice) -> bool:
    """Whether an anonymiser emptied the patient's ID, or put a placeholder there."""
    origin = slice.origin
    return bool(_NOBODY.fullmatch(origin.patient_id or origin.patient_name.strip("^ ")))


class Grouping:
    """The rule of `--group-by`: `folder`, `file`, a regular expression, or none."""

    def __init__(self, rule: str | None) -> None:
        self.rule = rule
        self.unit = rule.lower() if rule and rule.lower() in ("folder", "file") else None
        try:
            self.pattern = re.compile(rule) if rule and not self.unit else None
        except re.error as error:
            fix = "give `folder`, or a regular expression such as '^(.+?)_'"
            raise DnpyError(f"--group-by {rule!r} is not a pattern: {error}", help=fix) from None

    def of_slice(self, slice: Slice) -> str:
        """A header that names a patient wins, so that a careless rule cannot divide one."""
        return self.of_path(slice.path) if self.rule and names_nobody(slice) else patient_of(slice)

    def of_path(self, path: str) -> str:
        if self.pattern is None:
            path = os.path.abspath(path)
            return path if self.unit == "file" else os.path.dirname(path)
        search = self.pattern.search
        match = search(os.path.basename(path)) or search(PurePath(path).as_posix())
        if not match or not (text := match[min(self.pattern.groups, 1)]):
            fix = "the pattern must find the patient in the name or path of every image"
            raise DnpyError(f"does not match --group-by {self.rule!r}", path, help=fix)
        return text.casefold()

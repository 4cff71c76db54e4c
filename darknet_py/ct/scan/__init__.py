"""From CT studies to lesions, reports and DICOM results (docs/scan.md)."""

from darknet_py.ct.scan.folder import Result, ScanFolder
from darknet_py.ct.scan.search import Search
from darknet_py.ct.scan.sources import Source, Sources

__all__ = ["Result", "ScanFolder", "Search", "Source", "Sources"]

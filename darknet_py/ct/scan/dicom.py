"""Lesions as DICOM objects for a PACS. Unlike all other output, they carry the patient."""

import hashlib
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.sr.codedict import codes

from darknet_py import __version__
from darknet_py.arrays import Doubles
from darknet_py.ct.dicom import Slice
from darknet_py.ct.lesions import Lesion, SliceBox
from darknet_py.ct.scan.findings import INCOMPLETE, Findings
from darknet_py.ct.scan.pictures import viewing_window
from darknet_py.errors import DnpyError
from darknet_py.files import write_bytes
from darknet_py.iterables import grouped
from darknet_py.wording import printable

SCHEME = "99DNPY"
"""Our own codes: a model's classes have no standard meaning."""

_MAY_BE_EMPTY = """PatientID PatientName PatientBirthDate PatientSex AccessionNumber StudyID
    StudyDate StudyTime ReferringPhysicianName"""
_UIDS = "StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID"


def write_results(findings: Findings, folder: Path) -> list[str]:
    """Write the structured report and the presentation states, and return their file names."""
    try:
        # What is copied from the sources is not ours to complain of.
        with warnings.catch_warnings(action="ignore"):
            results = _Results(findings)
            objects = {"sr": _encoded(results.structured_report())}
            for number, state in enumerate(results.presentation_states(), 1):
                objects[f"pr{number}"] = _encoded(state)
    except DnpyError:
        raise
    except Exception as error:  # pydicom has no one exception for a bad value.
        # The cause may quote the header. A message reaches the report, but its help does not.
        path = findings.series.slices[0].path
        raise DnpyError("has a header that cannot be copied", path, help=str(error)) from error
    files = {f"{findings.series.name}-{kind}.dcm": content for kind, content in objects.items()}
    for name, content in files.items():
        write_bytes(folder / name, content)
    return list(files)


def _encoded(dataset: Dataset) -> bytes:
    content = io.BytesIO()
    dataset.save_as(content, enforce_file_format=True)
    return content.getvalue()


class _Results:
    def __init__(self, findings: Findings) -> None:
        self.findings, self.slices = findings, findings.series.slices
        self.settings = findings.search.settings
        if len({(slice.sop_uid, slice.frame) for slice in self.slices}) < len(self.slices):
            raise DnpyError("has no UID of its own to refer to", self.slices[0].path)
        boxed = {box.slice for lesion in findings.lesions for box in lesion.boxes}
        paths = {self.slices[index].path for index in {0, *boxed}}
        self.headers = {path: _header(path) for path in sorted(paths)}
        self.tracking = [(f"Lesion {n + 1}", hd.UID()) for n in range(len(findings.lesions))]

    def structured_report(self) -> Dataset:
        """TID 1500, with a volumetric group (TID 1411) for each lesion."""
        device = hd.sr.DeviceObserverIdentifyingAttributes(
            uid.generate_uid(entropy_srcs=[self.settings["model_digest"]]), name="dnpy"
        )
        groups: list[Any] = list(map(self._group, self.findings.lesions, self.tracking))
        content = hd.sr.MeasurementReport(
            hd.sr.ObservationContext(
                observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
            ),
            codes.LN.CTUnspecifiedBodyRegion,
            groups or [self._empty_group()],
            codes.DCM.ImagingMeasurementReport,
        )
        return hd.sr.ComprehensiveSR(
            list(self.headers.values()),
            content,
            is_complete=self.findings.status != INCOMPLETE,
            coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(SCHEME, "dnpy")],
            **_identity(hd.UID(), 9001, 1),
        )

    def _group(self, lesion: Lesion, tracking: tuple[str, hd.UID]) -> Any:
        measurements = [
            hd.sr.Measurement(_code("Score"), round(lesion.score, 4), codes.UCUM.NoUnits)
        ]
        for axis, size in zip("xyz", lesion.size_mm or (), strict=False):
            name = _code(f"Extent along {axis}")
            measurements.append(hd.sr.Measurement(name, round(size, 2), codes.UCUM.Millimeter))
        return hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            hd.sr.TrackingIdentifier(tracking[1], tracking[0]),
            referenced_regions=[self._region(box) for box in lesion.boxes],
            finding_type=_code(self._name(lesion)),
            algorithm_id=self._algorithm(),
            measurements=measurements,
        )

    def _empty_group(self) -> Any:
        return hd.sr.MeasurementsAndQualitativeEvaluations(
            hd.sr.TrackingIdentifier(identifier="Series"),
            finding_type=_code("Nothing found by the model"),
            algorithm_id=self._algorithm(),
        )

    def _algorithm(self) -> hd.sr.AlgorithmIdentification:
        settings = self.settings
        parameters = [
            f"model {_text(settings['model'])} ({settings['model_digest'][:12]})",
            f"recipe {settings['recipe']['name']}",
            f"threshold {settings['threshold']:g}",
        ]
        return hd.sr.AlgorithmIdentification("dnpy", __version__, parameters)

    def _region(self, box: SliceBox) -> hd.sr.ImageRegion:
        slice = self.slices[box.slice]
        header, frame = self.headers[slice.path], _frame_number(slice)
        frames = [frame] if frame else None
        source = hd.sr.SourceImageForRegion(header.SOPClassUID, header.SOPInstanceUID, frames)
        return hd.sr.ImageRegion("POLYLINE", _outline(box), source)

    def presentation_states(self) -> Iterator[Dataset]:
        """As a rule one; but a state has a single rescale, and covers one multi-frame file."""

        def kind(item: tuple[int, SliceBox]) -> object:
            slice = self.slices[item[1].slice]
            return slice.slope, slice.intercept, _frame_number(slice) and slice.path

        boxes = [(n, box) for n, lesion in enumerate(self.findings.lesions) for box in lesion.boxes]
        layer = hd.pr.GraphicLayer("LESIONS", 1, display_color=hd.color.CIELabColor(88, -2, 65))
        low, high = viewing_window(self.findings.search.recipe)
        window = hd.pr.SoftcopyVOILUTTransformation((low + high) / 2, max(high - low, 1))
        series_uid = hd.UID()
        for number, group in enumerate(grouped(boxes, kind).values(), 1):
            slices = [self.slices[box.slice] for _, box in group]
            rescale = slices[0].intercept, slices[0].slope, "HU"
            state = hd.pr.GrayscaleSoftcopyPresentationState(
                [self.headers[path] for path in dict.fromkeys(slice.path for slice in slices)],
                content_label="DNPY_LESIONS",
                graphic_layers=[layer],
                graphic_annotations=[self._annotation(*item, layer) for item in group],
                modality_lut_transformation=hd.ModalityLUTTransformation(*rescale),
                voi_lut_transformations=[window],
                **_identity(series_uid, 9002, number),
            )
            state.Laterality = ""  # Required, if only as unknown, where no body part is named.
            yield state

    def _annotation(self, row: int, box: SliceBox, layer: Any) -> hd.pr.GraphicAnnotation:
        slice, (label, tracking_uid) = self.slices[box.slice], self.tracking[row]
        tracking: dict[str, Any] = {"tracking_id": label, "tracking_uid": tracking_uid}
        text = f"{row + 1} {self._name(self.findings.lesions[row])} {box.score:.0%}"
        corner = box.xyxy[2], box.xyxy[1]
        return hd.pr.GraphicAnnotation(
            [self.headers[slice.path]],
            layer,
            _frame_number(slice),
            graphic_objects=[hd.pr.GraphicObject("POLYLINE", _outline(box), "PIXEL", **tracking)],
            text_objects=[hd.pr.TextObject(text, "PIXEL", anchor_point=corner, **tracking)],
        )

    def _name(self, lesion: Lesion) -> str:
        return _text(self.settings["names"][lesion.class_id])


def _header(path: str) -> Dataset:
    header = dcmread(path, stop_before_pixels=True, force=True)
    header.decode()
    if not all(header.get(keyword) for keyword in _UIDS):
        raise DnpyError("lacks the UIDs by which to refer to it", path)
    for keyword in _MAY_BE_EMPTY.split():
        header.setdefault(keyword, "")
    # It would be copied, and anonymisers often leave it broken.
    header.pop("ReferencedStudySequence", None)
    return header


def _identity(series_uid: str, series_number: int, instance_number: int) -> dict[str, Any]:
    return {
        "series_instance_uid": series_uid,
        "series_number": series_number,
        "series_description": "dnpy lesions, for research only",
        "sop_instance_uid": hd.UID(),
        "instance_number": instance_number,
        "manufacturer": "dnpy",
        "manufacturer_model_name": "dnpy scan",
        "software_versions": __version__,
        "device_serial_number": "none",
        "specific_character_set": "ISO_IR 192",
    }


def _frame_number(slice: Slice) -> int | None:
    enhanced = slice.origin.sop_class_uid == uid.EnhancedCTImageStorage
    return slice.frame + 1 if enhanced or slice.encoding.frames > 1 else None


def _outline(box: SliceBox) -> Doubles:
    """DICOM counts pixel edges from 0, as we do."""
    left, top, right, bottom = np.round(box.xyxy, 2)
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)])


def _code(meaning: str) -> hd.sr.CodedConcept:
    value = hashlib.sha256(meaning.encode()).hexdigest()[:16].upper()
    return hd.sr.CodedConcept(value, SCHEME, meaning)


def _text(name: str) -> str:
    """A name as a long string (LO), which has at most 64 bytes and no backslash."""
    plain = printable(name).replace("\\", "_")
    return plain.encode()[:64].decode(errors="ignore")

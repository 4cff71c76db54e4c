"""Synthetic abdominal CT with lesions of known class, place and size, as DICOM and LabelImg XML.

A study is a function of its seed and options. It is made for the `abdomen` recipe.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

from converters.voc import Annotation, Box, write_annotation
from darknet_py.arrays import Bools, Doubles, Floats
from darknet_py.ct.geometry import Geometry, Vector
from darknet_py.ct.steps import AIR
from darknet_py.files import StrPath, staged

CLASSES = "cyst", "stone"
RECIPE = "abdomen"
FIELD_OF_VIEW_MM = 320.0

_LESION_HU = {"cyst": (-45, -15), "stone": (190, 330)}


class Lesion(NamedTuple):
    name: str
    center_mm: Vector
    size_mm: Vector
    """Along the patient's x, y and z."""
    hu: float

    def contains(self, points: Doubles) -> Bools:
        # Blunter than an ellipsoid along z, so that its end slices show more than a dot.
        x, y, z = np.moveaxis(2 * (points - self.center_mm) / self.size_mm, -1, 0)
        inside: Bools = x * x + y * y + np.square(z * z) <= 1
        return inside


class Study(NamedTuple):
    folder: Path
    lesions: list[Lesion]
    geometries: list[Geometry]
    boxes: list[tuple[Box, ...]]
    """Per slice, from the feet to the head, as `geometries` is."""


def write_study(
    folder: StrPath,
    seed: int = 0,
    *,
    lesions: int = 3,
    slices: int = 32,
    size: int = 160,
    gap: float = 3.0,
    tilt: float = 0.0,
    uneven: bool = False,
    reverse: bool = False,
    labels: bool = True,
) -> Study:
    """Write one patient's series of `size` × `size` slices, with an XML beside each if `labels`.

    `gap` is the table's step in mm, which `uneven` varies by up to 40%. `tilt` is the gantry's, in
    degrees. `reverse` numbers the slices from the head. Lesions that find no room are not made.
    """
    rng = np.random.default_rng(seed)
    body = _Body(rng)
    steps = gap * (rng.uniform(0.6, 1.4, slices) if uneven else np.ones(slices))
    depths = np.cumsum(steps) - steps[0] + rng.uniform(-300, 0)
    geometries = [_geometry(size, depth, gap, tilt) for depth in depths]
    planted = _plant(rng, body, lesions, (depths[0], depths[-1]), gap, tilt)
    identity = repr((seed, lesions, slices, size, gap, tilt, uneven, reverse))
    pixel_centres = np.dstack(np.meshgrid(np.arange(size), np.arange(size))) + 0.5
    boxes = []
    for index, geometry in enumerate(geometries):
        points = geometry.to_patient(pixel_centres)
        hu = body.draw(points)
        boxes.append(tuple(_draw_lesions(hu, points, planted)))
        hu += body.noise * rng.standard_normal(hu.shape, np.float32)
        number = slices - index if reverse else index + 1
        path = Path(folder, f"{number:04}.dcm")
        dataset = ct_dataset(cv2.GaussianBlur(hu, (3, 3), 0.5), geometry, number, identity)
        dataset.PatientID, dataset.GantryDetectorTilt = f"PHANTOM-{seed}", f"{tilt:g}"
        with staged(path) as temporary:
            dataset.save_as(temporary, enforce_file_format=True)
        if labels:
            annotation = Annotation(path.name, (size, size), boxes[-1])
            write_annotation(path.with_suffix(".xml"), annotation, depth=1)
    return Study(Path(folder), planted, geometries, boxes)


def write_archive(folder: StrPath, patients: int, seed: int = 0, slices: int = 32) -> list[Study]:
    """Labelled studies with the seeds `seed`, `seed + 1`, …, some tilted, uneven or reversed."""
    return [
        write_study(
            Path(folder, f"phantom-{n}"),
            n,
            slices=slices,
            tilt=(0, 0, 8, 0, -12)[n % 5],
            uneven=n % 4 == 3,
            reverse=n % 3 == 1,
        )
        for n in range(seed, seed + patients)
    ]


def ct_dataset(hu: ArrayLike, geometry: Geometry, number: int, series: str) -> Dataset:
    """A valid CT image. UIDs derive from the text `series` and the instance's `number`."""

    def new_uid(kind: object) -> str:
        return uid.generate_uid(entropy_srcs=[f"{series} {kind}"])

    def decimals(values: Vector | None) -> list[str]:
        return [f"{value:.9g}" for value in values or ()]

    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    unknown = """PatientBirthDate PatientSex ReferringPhysicianName AccessionNumber
        PositionReferenceIndicator KVP AcquisitionNumber"""
    values: dict[str, object] = dict.fromkeys(unknown.split()) | {
        "SOPClassUID": uid.CTImageStorage,
        "SOPInstanceUID": new_uid(number),
        "StudyInstanceUID": new_uid("study"),
        "SeriesInstanceUID": new_uid("series"),
        "FrameOfReferenceUID": new_uid("frame"),
        "ImageType": ["DERIVED", "SECONDARY", "AXIAL"],
        "Modality": "CT",
        "Manufacturer": "dnpy",
        "PatientName": "Synthetic^Phantom",
        "PatientID": "PHANTOM",
        "PatientPosition": "HFS",
        "BodyPartExamined": "ABDOMEN",
        "StudyID": "1",
        "StudyDate": "20000101",
        "StudyTime": "120000",
        "SeriesNumber": 1,
        "InstanceNumber": number,
        "ImagePositionPatient": decimals(geometry.position),
        "ImageOrientationPatient": decimals(geometry.orientation),
        "PixelSpacing": decimals(geometry.spacing)[::-1],
        "SliceThickness": geometry.thickness and f"{geometry.thickness:.9g}",
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "Rows": geometry.height,
        "Columns": geometry.width,
        "BitsAllocated": 16,
        "BitsStored": 12,
        "HighBit": 11,
        "PixelRepresentation": 0,
        "RescaleIntercept": -1024,
        "RescaleSlope": 1,
        "RescaleType": "HU",
        "PixelData": np.clip(np.rint(hu) + 1024, 0, 4095).astype("<u2").tobytes(),
    }
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


class _Body:
    """Elliptic tubes along z that sway a little. Lengths are in mm, before `scale`."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.scale = rng.uniform(0.88, 1.05, 2)
        self.noise = rng.uniform(8, 18)
        fat = rng.uniform(8, 18)
        ribs = [(122 * math.cos(a), 85 * math.sin(a)) for a in (0.1, 0.55, 1, 2.14, 2.59, 3.04)]
        # Centre x and y, half-widths, HU, and how far it sways.
        self.tubes = [
            (0, 0, 146, 108, -100, 0),
            (0, 0, 146 - fat, 108 - fat, rng.uniform(40, 60), 0),
            (-58, -10, 58, 56, rng.uniform(85, 115), 6),  # Liver
            (82, 10, 26, 38, rng.uniform(75, 100), 5),  # Spleen
            (-52, 54, 20, 15, 125, 3),  # Kidneys
            (52, 54, 20, 15, 125, 3),
            (13, 28, 9, 9, rng.uniform(130, 190), 2),  # Aorta
            (0, 58, 20, 17, 800, 0),  # Vertebra and canal
            (0, 58, 16, 13, 230, 0),
            (0, 84, 12, 11, 700, 0),
            (0, 82, 6, 6, 25, 0),
            *((x, y, 4, 6, 750, 2) for x, y in ribs),
            (rng.uniform(10, 40), -74, 9, 5, -900, 4),  # Bowel gas
            (0, 128, 150, 3, 150, 0),  # Table
        ]
        self.phases = rng.uniform(0, 2 * math.pi, len(self.tubes))

    def draw(self, points: Doubles) -> Floats:
        """HU at the pixels of a slice (H×W×3), whose rows run along x."""
        hu = np.full(points.shape[:2], AIR, np.float32)
        x, y = points[:1, :, 0] / self.scale[0], points[:, :1, 1] / self.scale[1]
        z = points[:, :1, 2]
        for (cx, cy, rx, ry, value, sway), phase in zip(self.tubes, self.phases, strict=True):
            shift = sway * np.sin(z / 25 + phase)
            hu[np.square((x - cx - shift) / rx) + np.square((y - cy) / ry) <= 1] = value
        return hu


def _geometry(size: int, depth: float, thickness: float, tilt: float) -> Geometry:
    """A slice whose centre is (0, 0, depth)."""
    spacing = FIELD_OF_VIEW_MM / size
    half, cos, sin = spacing * (size - 1) / 2, *_cos_sin(tilt)
    position = -half, -half * cos, float(depth) + half * sin
    orientation = 1, 0, 0, 0, cos, -sin + 0.0
    return Geometry(size, size, (spacing, spacing), position, orientation, thickness)


def _cos_sin(degrees: float) -> tuple[float, float]:
    return math.cos(math.radians(degrees)), math.sin(math.radians(degrees))


def _plant(
    rng: np.random.Generator, body: _Body, count: int, span: Vector, gap: float, tilt: float
) -> list[Lesion]:
    """Lesions in front of the spine, apart from each other, and whole within the series."""
    lesions: list[Lesion] = []
    first, slope = rng.integers(len(CLASSES)), math.tan(math.radians(tilt))
    for _ in range(100 * count):
        size = rng.uniform(18, 34) * rng.uniform(0.85, 1.15, 3)
        x, y = rng.uniform((-85, -48), (85, 2)) * body.scale
        margin = (size[2] + size[1] * abs(slope)) / 2 + gap
        room = span[1] - span[0] - 2 * margin
        centre = np.array([x, y, span[0] + margin + room * rng.random() - y * slope])
        apart = all(
            (abs(centre - other.center_mm) > (size + other.size_mm) / 2 + (6, 6, 4 * gap)).any()
            for other in lesions
        )
        if room > 0 and apart and len(lesions) < count:
            name = CLASSES[(first + len(lesions)) % len(CLASSES)]
            hu = rng.uniform(*_LESION_HU[name])
            lesions.append(Lesion(name, tuple(centre.tolist()), tuple(size.tolist()), hu))
    return lesions


def _draw_lesions(hu: Floats, points: Doubles, lesions: list[Lesion]) -> Iterator[Box]:
    for lesion in lesions:
        inside = lesion.contains(points)
        x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
        if min(width, height) >= 2:
            hu[inside] = lesion.hu
            yield Box(lesion.name, x, y, x + width, y + height)

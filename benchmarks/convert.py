"""`dnpy convert` beside a plain pydicom-and-OpenCV loop, and at ten times the size.

The archive is a real chest CT, repeated as many patients, with an XML for every slice. Both
contenders run as commands, so start-up counts. The large archive takes 5.4 GB of disk.
"""

import argparse
import io
import shutil
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pydicom

from benchmarks import harness
from converters.voc import Annotation, Box, write_annotation
from darknet_py.ct.keyfile import read_key

WINDOW = "-1350:150"
PATIENTS = 16
PLAIN_LOOP = """
import sys
from pathlib import Path
import cv2, numpy as np, pydicom

source, out = map(Path, sys.argv[1:3])
low, high = map(float, sys.argv[3].split(":"))
out.mkdir()
for path in sorted(source.rglob("*.dcm")):
    ds = pydicom.dcmread(path)
    hu = ds.pixel_array * float(ds.RescaleSlope) + float(ds.RescaleIntercept)
    grey = np.rint((np.clip(hu, low, high) - low) * 255 / (high - low)).astype(np.uint8)
    cv2.imwrite(str(out / f"{path.parent.name}-{path.stem}.png"), grey)
"""


def write_archive(folder: Path, patients: range) -> None:
    mark = "9" * 12
    for number, path in enumerate(sorted((harness.DATA / "ct-lung").rglob("*.dcm"))):
        dataset = pydicom.dcmread(path)
        dataset.PatientID, dataset.SOPInstanceUID = mark, f"2.25.{mark}.{number}"
        dataset.StudyInstanceUID, dataset.SeriesInstanceUID = f"2.25.1{mark}", f"2.25.2{mark}"
        dataset.save_as(template := io.BytesIO())
        boxes = (Box("tumour", 286, 310, 355, 402),) if number % 4 == 0 else ()
        for patient in patients:
            copy = folder / f"patient{patient}" / f"{number}.dcm"
            write_annotation(copy.with_suffix(".xml"), Annotation(copy.name, (512, 512), boxes))
            copy.write_bytes(template.getvalue().replace(mark.encode(), b"1%011d" % patient))


def check_same_pixels(ours: Path, plain: Path) -> None:
    images = read_key(ours)["sources"]
    assert len(images) == len(list(plain.iterdir()))
    for image, source in images.items():
        theirs = plain / f"{Path(source).parent.name}-{Path(source).stem}.png"
        assert np.array_equal(cv2.imread(str(ours / image), -1), cv2.imread(str(theirs), -1)), image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the large archive")
    quick = parser.parse_known_args()[0].quick
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        outputs = (Path(scratch, f"out{number}") for number in range(1000))
        latest = {}

        def ours(*options: object) -> tuple[object, ...]:
            latest["ours"] = next(outputs)
            return (
                *harness.DNPY,
                "convert",
                source,
                "--window",
                WINDOW,
                "-o",
                latest["ours"],
                *options,
            )

        def plain() -> None:
            latest["plain"] = next(outputs)
            harness.run(sys.executable, "-c", PLAIN_LOOP, source, latest["plain"], WINDOW)

        def measure() -> tuple[int, float, float]:
            slices, start = len(list(source.rglob("*.dcm"))), time.perf_counter()
            megabytes = harness.peak_megabytes(*ours())
            return slices, (time.perf_counter() - start) / slices * 1000, megabytes

        write_archive(source, range(PATIENTS))
        contenders = {
            "plain loop": plain,
            "dnpy convert --workers 1": lambda: harness.run(*ours("--workers", 1)),
            "dnpy convert": lambda: harness.run(*ours()),
        }
        seconds = harness.race(contenders, rounds=3, warm_up=False)
        check_same_pixels(latest["ours"], latest["plain"])
        sizes = [measure()]
        harness.report(f"Converting {sizes[0][0]:,} slices", seconds, "plain loop")
        if not quick:
            for folder in Path(scratch).glob("out*/"):
                shutil.rmtree(folder)
            write_archive(source, range(PATIENTS, 10 * PATIENTS))
            sizes.append(measure())
        print()
        for slices, milliseconds, megabytes in sizes:
            print(f"- {slices:,} slices: {milliseconds:.2f} ms a slice, peak {megabytes:.0f} MB")


if __name__ == "__main__":
    main()

import random
import subprocess
import sys
import zlib

import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid

from darknet_py.ct import decoder
from darknet_py.ct.archive import Archive, examine
from darknet_py.ct.dicom import NotASlice, is_dicom
from darknet_py.ct.headers import read_slices
from darknet_py.ct.pixels import read_hu
from darknet_py.errors import DnpyError
from tests.ct.samples import only_series, tissue, write_slice

LOSSLESS = ["", ".1", ".1.99", ".2", ".4.57", ".4.70", ".4.80", ".4.90", ".5"]


def hu_of(path):
    return read_hu(read_slices(path)[0])


def in_syntax(shared, ending):
    (path,) = (shared / "data/dicom/transfer-syntaxes").glob(f"*_1.2.840.10008.1.2{ending}.dcm")
    return path


@pytest.mark.parametrize("ending", LOSSLESS)
def test_lossless_syntaxes_give_the_uncompressed_hu(shared, ending):
    stored = pydicom.dcmread(in_syntax(shared, ".1")).pixel_array
    expected = np.where(stored == -2000, -1000, stored - 1024)  # Padding that is not declared.
    np.testing.assert_array_equal(hu_of(in_syntax(shared, ending)), expected)


def test_compressed_syntaxes_need_only_the_base_install(shared):
    from pydicom.pixels.decoders.base import get_decoder

    for ending in LOSSLESS:
        codec = get_decoder(read_slices(in_syntax(shared, ending))[0].encoding.syntax)
        assert codec.is_native or {"gdcm", "pydicom"} & set(codec.available_plugins)


@pytest.mark.parametrize(
    ("ending", "name", "fix"),
    [(".4.51", "JPEG Extended", "pip install pylibjpeg"), (".4.53", "Spectral", "gdcmconv")],
)
def test_other_syntaxes_are_named_with_the_fix(shared, ending, name, fix):
    with pytest.raises(DnpyError, match=f"(?s){name}.*{fix}"):
        hu_of(in_syntax(shared, ending))


def test_enhanced_ct_loads_in_order_with_its_shared_rescale(shared):
    path = shared / "data/dicom/enhanced/eCT_Supplemental.dcm"
    series, stored = only_series(path), pydicom.dcmread(path).pixel_array
    assert series.depths == [149, 159]
    assert [slice.frame for slice in series.slices] == [1, 0]
    for slice in series.slices:
        np.testing.assert_array_equal(read_hu(slice), stored[slice.frame] - 1024.0)


def test_series_with_no_uids_loads_in_order(shared):
    series = only_series(shared / "data/dicom/no-uids")
    np.testing.assert_allclose(np.diff(series.depths), [2] * 19)
    last = series.slices[-1]
    np.testing.assert_array_equal(read_hu(last), pydicom.dcmread(last.path).pixel_array - 1024.0)


def test_each_frame_has_its_own_rescale(tmp_path):
    def group(slope, z):
        item, rescale, plane = Dataset(), Dataset(), Dataset()
        rescale.RescaleSlope, rescale.RescaleIntercept = slope, -10 * slope
        plane.ImagePositionPatient = [0, 0, z]
        item.PixelValueTransformationSequence, item.PlanePositionSequence = [rescale], [plane]
        return item

    write_slice(
        tmp_path / "a",
        np.zeros((4, 4)),
        NumberOfFrames=2,
        PixelData=np.full(32, 100, "<u2").tobytes(),
        PerFrameFunctionalGroupsSequence=[group(2, 9), group(0.5, 3)],
    )
    assert [read_hu(slice)[0, 0] for slice in only_series(tmp_path).slices] == [45, 180]


def test_slope_and_intercept_differ_by_slice_and_pixels_are_signed(tmp_path):
    for number, (stored, slope, intercept) in enumerate([(-50, 2, 0), (-400, 0.5, 100)]):
        write_slice(
            tmp_path / str(number),
            np.zeros((4, 4)),
            number,
            PixelRepresentation=1,
            # The four bits above the twelve stored ones are not part of the value.
            PixelData=np.full(16, stored & 0xFFF, "<u2").tobytes(),
            RescaleSlope=slope,
            RescaleIntercept=intercept,
        )
    assert [read_hu(slice)[0, 0] for slice in only_series(tmp_path).slices] == [-100, -100]


def test_declared_padding_is_air(tmp_path):
    hu = np.array([[3071, 3060], [3000, 40]])
    write_slice(tmp_path / "a", hu, PixelPaddingValue=4095, PixelPaddingRangeLimit=4080)
    assert hu_of(tmp_path / "a").tolist() == [[-1000, -1000], [3000, 40]]


def test_monochrome1_and_the_files_own_window_change_nothing(tmp_path):
    tags = {"PhotometricInterpretation": "MONOCHROME1", "WindowCenter": 9, "WindowWidth": 5}
    write_slice(tmp_path / "a", tissue(), **tags)
    np.testing.assert_array_equal(hu_of(tmp_path / "a"), tissue())


@pytest.mark.parametrize("implicit", [True, False])
@pytest.mark.parametrize("start", ["meta", "dataset"])
def test_files_are_found_without_extension_or_preamble(tmp_path, implicit, start):
    dataset = write_slice(tmp_path / "IM1", tissue())
    if implicit:
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    dataset.save_as(tmp_path / "IM1", enforce_file_format=True)
    data = (tmp_path / "IM1").read_bytes()
    meta_end = 144 + int.from_bytes(data[140:144], "little")
    (tmp_path / "IM1").write_bytes(data[132 if start == "meta" else meta_end :])
    assert is_dicom(tmp_path / "IM1")
    np.testing.assert_array_equal(hu_of(tmp_path / "IM1"), tissue())


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]}, "is a scout"),
        ({"ImageType": ["DERIVED", "SECONDARY", "SCREEN SAVE"]}, "screen capture or dose"),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage, "RescaleIntercept": None}, "capture"),
        ({"SOPClassUID": uid.XRayRadiationDoseSRStorage, "PixelData": None}, "holds no image"),
        ({"SamplesPerPixel": 3, "PhotometricInterpretation": "RGB"}, "colour"),
        ({"Modality": "PT"}, "modality PT"),
        ({"BurnedInAnnotation": "YES"}, "burned"),
    ],
)
def test_what_is_no_slice_is_skipped_with_its_reason(tmp_path, tags, reason):
    write_slice(tmp_path / "a", **tags)
    with pytest.raises(NotASlice, match=reason):
        read_slices(tmp_path / "a")


def test_every_file_of_an_export_is_accounted_for(tmp_path):
    from pydicom.fileset import FileSet

    files = FileSet()
    for number in (1, 2):
        files.add(write_slice(tmp_path / "loose" / f"{number}.dcm", number=number))
    files.write(tmp_path / "cd")
    (tmp_path / "README.txt").write_text("x" * 200)
    (tmp_path / "empty").touch()
    (tmp_path / "cut").write_bytes((tmp_path / "loose/1.dcm").read_bytes()[:-10])
    archive = Archive.read([tmp_path])
    assert [len(series.slices) for series in archive.series] == [2]
    assert len(archive.copies) == 2
    assert sorted(error.message[:12] for error in archive.skipped) == [
        "holds no ima",
        *["is not DICOM"] * 2,
    ]
    assert ["cut short" in error.message for error in archive.damaged] == [True]


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")
def test_hard_files_are_refused_under_a_memory_cap(tmp_path):
    import resource

    source = tmp_path / "source"
    write_slice(source / "huge", Rows=60_000, Columns=60_000)
    write_slice(source / "frames", NumberOfFrames=2_000_000_000)
    dataset = write_slice(source / "bomb")
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(source / "bomb", enforce_file_format=True)
    data = (source / "bomb").read_bytes()
    meta = data[: 144 + int.from_bytes(data[140:144], "little")]
    deflate = zlib.compressobj(wbits=-15)
    megabyte = deflate.compress(bytes(1 << 20)) + deflate.flush(zlib.Z_FULL_FLUSH)
    (source / "bomb").write_bytes(meta + megabyte * 2048)
    with open(source / "zeros", "wb") as file:
        file.write(bytes(128) + b"DICM")
        file.truncate(2 << 30)
    done = subprocess.run(
        [sys.executable, "-m", "darknet_py", "convert", source, "--window=0:9", "-o", "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30)),
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert done.stderr.startswith("error: nothing is left to convert\n")
    for reason in ("60000 × 60000", "2000000000 frames", "inflates to more", "damaged DICOM"):
        assert reason in done.stdout


def test_damaged_headers_raise_only_our_errors(tmp_path):
    write_slice(tmp_path / "a", tissue(4, 4))
    data, rng, read = (tmp_path / "a").read_bytes(), random.Random(0), 0
    for _ in range(400):
        damaged = bytearray(
            data[: rng.choice([len(data), len(data), rng.randrange(133, len(data))])]
        )
        for _ in range(3):
            damaged[rng.randrange(132, len(damaged))] = rng.randrange(256)
        (tmp_path / "b").write_bytes(damaged)
        if isinstance(slices := examine(str(tmp_path / "b")), list):
            try:
                read += read_hu(slices[0]).ndim == 2
            except DnpyError:
                continue
    assert 20 < read < 400


@pytest.mark.parametrize("ending", [".4.70", ".4.80", ".4.90"])
def test_damaged_pixel_data_costs_one_slice(shared, tmp_path, ending):
    good = in_syntax(shared, ending)
    data, offset = bytearray(good.read_bytes()), read_slices(good)[0].offset
    data[offset + 24 : offset + 90] = random.Random(1).randbytes(66)
    (tmp_path / "a").write_bytes(data)
    with pytest.raises(DnpyError, match="pixel data"):
        hu_of(tmp_path / "a")
    assert hu_of(good).max() == 1378


def test_a_decoder_that_dies_is_an_error_and_is_replaced(shared):
    path = in_syntax(shared, ".4.80")
    hu_of(path)
    decoder._local.child.process.kill()
    with pytest.raises(DnpyError, match="crashed its decoder"):
        hu_of(path)
    assert hu_of(path).max() == 1378

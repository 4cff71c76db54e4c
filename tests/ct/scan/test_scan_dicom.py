import subprocess

import highdicom as hd
import numpy as np
import pydicom
import pytest

from tests.ct.scan.phantoms import MODEL, edit_headers, scanned, small_study


@pytest.fixture
def scan(dnpy, program, tmp_path):
    """Scan with --dicom, have dciodvfy check every object, and give the entry and the objects."""

    def run(*arguments):
        dnpy("scan", *MODEL, *arguments, "--dicom", "-o", tmp_path / "out")
        (entry,) = scanned(tmp_path / "out")
        paths = [tmp_path / "out" / name for name in entry["dicom"]]
        for path in paths:
            said = subprocess.run([program("dciodvfy"), path], capture_output=True).stderr
            assert not [line for line in said.splitlines() if line.startswith(b"Error")]
        return entry, hd.sr.srread(paths[0]), [pydicom.dcmread(path) for path in paths[1:]]

    return run


def corners(points):
    points = np.reshape(points, (-1, 2))
    return pytest.approx([*points.min(axis=0), *points.max(axis=0)], abs=0.011)


def test_reads_back_with_the_same_coordinates(scan, tmp_path):
    study = small_study(tmp_path / "study", tilt=10, reverse=True).folder
    edit_headers(study, SpecificCharacterSet="ISO_IR 100", PatientName="Müller^Zoë")
    uids = [pydicom.dcmread(path).SOPInstanceUID for path in sorted(study.iterdir())][::-1]
    entry, report, (state,) = scan(study)

    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert report.PatientName == state.PatientName == "Müller^Zoë"
    groups = report.content.get_volumetric_roi_measurement_groups()
    assert len(groups) == len(entry["lesions"]) > 0
    for group, lesion in zip(groups, entry["lesions"], strict=True):
        assert group.finding_type.meaning == lesion["class"]
        values = [measurement.value for measurement in group.get_measurements()]
        assert values == [lesion["score"], *lesion["size_mm"]]
        for region, box in zip(group.roi, lesion["boxes"], strict=True):
            assert box["xyxy"] == corners(region.value)
            assert region.ContentSequence[0].referenced_sop_instance_uid == uids[box["slice"]]

    boxes = [box for lesion in entry["lesions"] for box in lesion["boxes"]]
    for annotation, box in zip(state.GraphicAnnotationSequence, boxes, strict=True):
        assert box["xyxy"] == corners(annotation.GraphicObjectSequence[0].GraphicData)
        assert annotation.ReferencedImageSequence[0].ReferencedSOPInstanceUID == uids[box["slice"]]


def test_a_report_says_that_nothing_was_found(scan, tmp_path):
    study = small_study(tmp_path / "study", lesions=0).folder
    edit_headers(study, PatientSex=None, AccessionNumber=None, StudyDate=None)
    _, report, states = scan(study)
    (group,) = report.content.get_image_measurement_groups()
    assert group.finding_type.meaning == "Nothing found by the model"
    assert (report.CompletionFlag, states) == ("COMPLETE", [])
    (study / "0005.dcm").unlink()
    assert scan(study)[1].CompletionFlag == "PARTIAL"


def test_each_rescale_has_its_own_state(scan, tmp_path):
    study = small_study(tmp_path / "study").folder
    for path in sorted(study.iterdir())[::2]:
        dataset = pydicom.dcmread(path)
        dataset.RescaleIntercept = -1023
        dataset.save_as(path)
    assert {state.RescaleIntercept for state in scan(study)[2]} == {-1023, -1024}


def test_frames_of_an_enhanced_file(scan, shared):
    entry, report, (state,) = scan(
        shared / "data/dicom/enhanced/eCT_Supplemental.dcm", "--thresh=0.02"
    )
    references = (a.ReferencedImageSequence[0] for a in state.GraphicAnnotationSequence)
    assert {reference.ReferencedFrameNumber for reference in references} == {1, 2}
    assert len(report.content.get_volumetric_roi_measurement_groups()) == len(entry["lesions"])


def test_sources_without_uids_still_get_a_page(dnpy, tmp_path):
    study = small_study(tmp_path / "study").folder
    edit_headers(study, StudyInstanceUID="")
    dnpy("scan", *MODEL, study, "--dicom", "-o", tmp_path / "out")
    (entry,) = scanned(tmp_path / "out")
    assert (entry["status"], entry["dicom"]) == ("found", [])
    assert "lacks the UIDs" in entry["notes"][0]


def test_objects_of_an_earlier_setting_are_removed(dnpy, tmp_path):
    command = "scan", *MODEL, small_study(tmp_path / "study").folder, "-o", tmp_path / "out"
    for options, count in (((), 0), (["--dicom"], 2), ((), 2), (["--thresh=0.3"], 0)):
        dnpy(*command, *options)
        assert len(list(tmp_path.glob("out/dicom/*"))) == count

import csv

from darknet_py.tables import render

HEADER, ROWS = ["name", "n"], [["=cmd|<b>_&", 1], ["结石", -20]]


def test_text_is_aligned_by_display_width():
    assert render(HEADER, ROWS).splitlines() == [
        "name          n",
        "=cmd|<b>_&    1",
        "结石        -20",
    ]


def test_users_text_stays_text():
    assert list(csv.reader(render(HEADER, ROWS, "csv").splitlines()))[1:] == [
        ["'=cmd|<b>_&", "1"],
        ["结石", "-20"],
    ]
    assert r"=cmd\|\<b\>_\&" in render(HEADER, ROWS, "markdown")
    assert r"\textless{}b\textgreater{}\_\& & 1 \\" in render(HEADER, ROWS, "latex")

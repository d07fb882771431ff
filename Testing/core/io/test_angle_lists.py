import pytest

from eureca import Refusal
from eureca.io.formats.angle_lists import read_angles

ANGLES = [-10.5, 0, 20.25]


def read(tmp_path, text):
    (tmp_path / "angles.csv").write_text(text, encoding="utf-8", newline="")
    return list(read_angles(tmp_path / "angles.csv", ["a.tif", "b.tif", "c.tif"]))


@pytest.mark.parametrize(
    "text",
    [
        "-10.5\n0\n20.25",
        "\ufeff-10.5\r\n0\r\n20.25\r\n\r\n",
        "-10,5\n0\n20,25\n",
        "-10,5\n0,0\n20,25\n",
        "angle\n-10,5\n0,0\n20,25\n",
        "Scan of 3 May\n\nWinkel (°)\n−10,5°\n0°\n20,25°\n",
        "-10.5, 0, 20.25",
        "-10.5,0,20.25\n",
        "-10,5;0;20,25",
        "-10.5 0 20.25",
        "frame,angle\n1,-10.5\n2,0\n3,20.25",
        "1;-10,5\n2;0\n3;20,25\n;\n",
        "frame,angle,mA\n,deg,mA\n1,-10.5,80\n2,0,80\n3,20.25,80",
        "1 -10.5\n2 0\n3 20.25",
        "file\tAngle (deg)\tmA\na.tif\t-10,5\t80\nb.tif\t0\t80\nc.tif\t20,25\t80\n",
        '"frame","angle"\n"1","-10,5"\n"2","0"\n"3","20,25"\n',
        '"-10,5"\n"0"\n"20,25"\n',
        "file,angle\nC.TIF,20.25\nD:\\scan\\a.tif,-10.5\nb.tif,0\n",
        "file,angle\na.tif,-10.5\nb.tif,0\nc.tif,20.25\nTotal,9.75\n",
        "a.tif -10.5\nb.tif 0\nc.tif 20.25\nlost.tif 30\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == ANGLES


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,10\n2,20\n3,30", "one number or two"),
        ("10\n20", "lists 2 angles but there are 3"),
        ("10\n20\n30\n40", "lists 4 angles but there are 3"),
        ("10\nx\n30", "Angle 2"),
        ("5;10\n7;20\n9;30", "2 columns"),
        ("", "empty"),
        ("time,angle\n9:01,10\n9:02,20\n9:03,30\n9:04,40", "lists 4 angles but there are 3"),
        ("frame,angle\n1,10\n2,20\n3,30\nTotal,60", "lists 4 angles but there are 3"),
        ("frame,angle\n3,10\n1,20\n2,30", "not in the order"),
        ("file,angle\na.tif,10\nb.tif,20\nd.tif,30", "exactly once"),
    ],
)
def test_doubtful_lists_are_refused(tmp_path, text, cause):
    with pytest.raises(Refusal, match=cause):
        read(tmp_path, text)

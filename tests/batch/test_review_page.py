"""--report: what the page holds, and its order."""

import base64
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facedetect import Face
from facedetect.batch.review_page import ReviewPage, miss_risk
from tests.media.helpers import portrait, write_clip

pytestmark = pytest.mark.usefixtures("scratch")


def inputs_in(page):
    return [json.loads(text) for text in re.findall(r'class="input">(.*)</script>', Path(page).read_text())]


@pytest.mark.parametrize("resumed", [False, True])
def test_a_report_of_hidden_copies_holds_no_pixel_that_they_hide(cli, photo, resumed):
    photo("in/a.jpg")
    portrait().save("in/b.tif")
    write_clip("in/c.mkv", [portrait()] * 2)
    shutil.copy(photo("out/kept.jpg"), "in")
    arguments = "in", "--fill", "-o", "out", "--results", "r.json", "--resume"
    if resumed:
        cli(*arguments)
    assert cli(*arguments, "--report", "r.html").status == 1
    *shown, failed = inputs_in("r.html")
    assert "kept" in failed["error"] and not {"stills", "link"} & set(failed)
    assert [entry["link"] for entry in shown] == ["./out/a.jpg", "./out/b.tif", "./out/c.mkv"]
    stills = [Image.open(io.BytesIO(base64.b64decode(still))) for entry in shown for still in entry["stills"].values()]
    assert len(stills) == 4
    for still in stills:
        assert np.asarray(still)[30:76, 92:134].max() < 30  # from the hairline to the chin


def test_an_interrupted_run_leaves_the_old_page(cli, photo, monkeypatch):
    arguments = photo(), "--fill", "-o", "out", "--report", "r.html"
    cli(*arguments)
    old = Path("r.html").read_bytes()

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(ReviewPage, "add", interrupt)
    assert cli(*arguments).status == 130
    assert Path("r.html").read_bytes() == old and not list(Path().glob(".partial*"))


def test_no_sure_face_comes_before_a_crowd_and_stray_patches_do_not_make_a_crowd():
    scores = {
        "portrait": [1],
        "no sure face": [0.2],
        "pair": [0.9, 0.8],
        "strays": [1] + [0.03] * 9,
        "crowd": [1] * 900,
    }
    risks = {name: miss_risk(Face(0, 0, 20, 20, score) for score in scores[name]) for name in scores}
    assert sorted(risks, key=risks.get, reverse=True) == ["no sure face", "crowd", "pair", "strays", "portrait"]

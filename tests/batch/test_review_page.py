"""--report: what the page holds, and using it in a real browser."""

import base64
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import facedetect
from tests.media.helpers import box_of, portrait, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

HOSTILE = "<img src=x onerror=alert(1)> <!--<script> #?%41&amp;'.png"


def inputs_in(page):
    return [json.loads(text) for text in re.findall(r'class="input">(.*)</script>', Path(page).read_text())]


@pytest.fixture
def tab():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs the chromium browser")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        tab, troubles = browser.new_context(offline=True).new_page(), []
        tab.on("pageerror", lambda error: troubles.append(error))
        tab.on("dialog", lambda dialog: troubles.append(dialog) or dialog.accept())
        tab.on("requestfailed", lambda request: troubles.append(request))
        yield tab
        assert troubles == []


@pytest.mark.parametrize("resumed", [False, True])
def test_a_report_of_hidden_copies_holds_and_links_to_nothing_else(cli, photo, resumed):
    photo("in/a.jpg")
    portrait().save("in/b.tif")
    write_clip("in/c.mkv", [portrait()] * 2)
    shutil.copy(photo("out/kept.jpg"), "in")
    arguments = "in", "--fill", "-o", "out", "--results", "r.json", "--resume"
    if resumed:
        cli(*arguments)
    assert cli(*arguments, "--report", "r.html").status == 1
    *shown, failed = inputs_in("r.html")
    assert "kept" in failed["error"] and not {"preview", "link"} & set(failed)
    assert [entry["link"] for entry in shown] == ["./out/a.jpg", "./out/b.tif", "./out/c.mkv"]
    for entry in shown:
        preview = Image.open(io.BytesIO(base64.b64decode(entry["preview"])))
        assert np.asarray(preview)[40:66, 100:124].max() < 30 and not facedetect.detect(preview)


def test_a_user_mends_a_run_in_the_browser(cli, photo, tab):
    photo(f"in/{HOSTILE}")
    Image.new("RGB", (240, 160), "white").save("in/y.jpg")
    Path("in/z.jpg").write_text("damaged")
    cli("in", "--fill", "-o", "out", "--threshold", 0.5, "--report", "pages/r.html")
    (found,) = inputs_in("pages/r.html")[0]["records"][0]["faces"]
    tab.goto(Path("pages/r.html").absolute().as_uri())
    assert tab.locator(".card b").all_text_contents() == ["in/z.jpg", "in/y.jpg", f"in/{HOSTILE}"]
    assert tab.text_content("#summary") == "3 files, 1 face hidden, 1 without a face, 1 failed"

    def drag(start, end):
        place = tab.locator("#stage image").first.bounding_box()
        for (x, y), button in (start, tab.mouse.down), (end, tab.mouse.up):
            tab.mouse.move(place["x"] + x * place["width"] / 240, place["y"] + y * place["height"] / 160, steps=2)
            button()

    tab.locator(".card").nth(1).click()
    drag((60, 50), (20, 10))
    drag((100, 100), (130, 140))
    tab.keyboard.press("Delete")
    drag((40, 30), (50, 35))
    drag((70, 55), (80, 75))  # by its corner
    tab.keyboard.press("ArrowRight")
    assert tab.locator("#stage image").count() == 2
    drag((112, 50), (122, 50))
    drag((10, 100), (40, 130))
    tab.keyboard.press("Control+z")
    with tab.expect_download() as download:
        tab.click("#editor .save")
    download.value.save_as("faces.json")

    ran = cli("in", "--faces", "faces.json", "--fill", "-o", "out", "--format", "jsonl")
    moved = box_of(found | {"x": found["x"] + 10})
    assert [list(map(box_of, record["faces"])) for record in ran.records] == [[moved], [(30, 15, 50, 60)]]
    assert np.asarray(Image.open("out/y.jpg"))[20:70, 35:75].max() < 20

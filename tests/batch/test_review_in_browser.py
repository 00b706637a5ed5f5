"""Using the review page in a real browser, and running the commands that it prints."""

import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.media.helpers import FACE, box_of, portrait, read_clip, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

ODD_NAME = "in/<img src=x onerror=alert(1)> <!--<script> #?%41&amp;'$HOME.png"
SMALL, PATCH, FAINT = (200, 20, 3, 3), (20, 100, 30, 30), (180, 100, 30, 30)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs the chromium browser")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def user(browser, cli):
    with browser.new_context(offline=True) as context:
        troubles = []
        context.on("weberror", lambda error: troubles.append(error.error))
        context.on("dialog", lambda dialog: troubles.append(dialog.type) or dialog.accept())
        yield User(context.new_page(), cli)
        assert troubles == []


class User:
    """Works on pictures of 240 x 160 pixels, and gives places in those pixels."""

    def __init__(self, tab, cli):
        self.tab, self.cli = tab, cli

    def start(self, *arguments):
        self.cli(*arguments, "--fill", "-o", "out", "--report", "pages/check.html")
        self.visit()

    def visit(self):
        self.tab.goto(Path("pages/check.html").absolute().as_uri())
        self.tab.wait_for_selector("#summary:not(:empty)")

    def reload(self):
        self.tab.reload()
        self.tab.wait_for_selector("#summary:not(:empty)")

    def start_with(self, *records):
        Path("start.json").write_text(json.dumps(records))
        self.start("in", "--faces", "start.json")

    def open(self, name):
        if self.tab.is_visible("#editor"):
            self.tab.click("#close")
        self.tab.locator(".card", has_text=name).click()

    def press(self, *keys):
        for key in keys:
            self.tab.keyboard.press(key)

    def drag(self, start, end):
        stage = self.tab.locator("#stage").bounding_box()
        for (x, y), button in (start, self.tab.mouse.down), (end, self.tab.mouse.up):
            self.tab.mouse.move(stage["x"] + x * stage["width"] / 240, stage["y"] + y * stage["height"] / 160, steps=2)
            button()

    def click(self, point):
        self.drag(point, point)

    def save(self):
        """Returns the records saved, and the arguments of the page's command as a shell reads them."""
        with self.tab.expect_download() as download:
            self.press("Control+s")
        download.value.save_as(saved := Path("my downloads", download.value.suggested_filename).absolute())
        self.tab.fill("#downloads", str(saved.parent))
        script = 'detect-faces() { printf "%s\\0" "$PWD" "$@"; }\n' + self.tab.text_content("#command")
        folder, *words, _ = subprocess.check_output(["bash", "-c", script], cwd="/", text=True).split("\0")
        assert Path(folder).samefile(".")
        self.press("Escape")
        return json.loads(saved.read_text()), words

    def apply(self):
        records, words = self.save()
        ran = self.cli(*words)
        assert ran.status == 0, ran.err
        self.reload()
        assert self.saving == "All corrections are applied"
        return records

    @property
    def saving(self):
        return self.tab.text_content("header .saving")


def face(box, score=1, **fields):
    return dict(zip(("x", "y", "width", "height"), box, strict=True), score=score, **fields)


def boxes(record):
    return sorted(map(box_of, record["faces"]))


def is_hidden(pixels, box):
    x, y, width, height = box
    return np.asarray(pixels)[y : y + height, x : x + width].max() < 30


def test_no_correction_is_lost_over_reloads_and_rounds(user, photo):
    photo(ODD_NAME)
    for name in "b", "c":
        Image.new("RGB", (240, 160), "white").save(f"in/{name}.png")
    user.start(ODD_NAME, "in/b.png", "in/c.png", "--min-size", 30, "--threshold", 0.5)
    assert user.tab.locator(".card b").all_text_contents() == ["in/b.png", "in/c.png", ODD_NAME]
    assert user.tab.locator(".card span").all_text_contents() == ["no sure face", "no sure face", "1 face"]

    user.open("b.png")
    user.drag((60, 50), (20, 10))
    user.press("c")
    _, first_command = user.save()
    assert user.saving.startswith("1 corrected file not applied yet: run the command with faces-")
    user.reload()
    assert user.tab.inner_text("#title") == "in/c.png (2 of 3)" and user.tab.text_content("#summary").endswith(
        "1 checked"
    )
    user.drag((100, 100), (130, 140))
    assert user.saving == "2 corrected files not applied yet: save, then run the command"
    user.cli(*first_command)  # the older file, by mistake
    user.reload()
    assert user.saving.startswith("1 corrected file not applied yet")
    user.apply()
    assert is_hidden(Image.open("out/b.png"), (20, 10, 40, 40)) and is_hidden(
        Image.open("out/c.png"), (100, 100, 30, 40)
    )

    user.click((110, 110))
    user.drag((110, 110), (210, 110))
    user.open("onerror")
    user.click((112, 50))
    user.press("k")
    _, b, c = user.apply()
    assert (boxes(b), boxes(c)) == ([(20, 10, 40, 40)], [(200, 100, 30, 40)])
    assert np.array_equal(Image.open(Path("out", Path(ODD_NAME).name)), portrait())
    user.tab.click("#close")
    user.tab.select_option("#which", "unchecked")
    assert sorted(user.tab.locator(".card b").all_text_contents()) == [ODD_NAME, "in/c.png"]

    user.start("in", "--threshold", 0.5)  # a new search, which knows nothing of the corrections
    assert "corrected files not applied yet" in user.saving
    user.open("c.png")
    Path("in/b.png").unlink()
    user.apply()
    assert is_hidden(Image.open("out/c.png"), (200, 100, 30, 40))

    _, words = user.save()
    Image.new("RGB", (240, 160), "red").save("out/c.png")  # retouched, so the run leaves it and fails
    assert user.cli(*words).status == 1
    user.reload()
    assert user.saving.startswith("1 corrected file not applied yet")


def test_mouse_and_keyboard_change_only_what_is_meant(user, photo):
    user.start_with(
        {"image": photo("in/a.png"), "faces": [face(FACE), face(SMALL), face(PATCH, 0.3), face(FAINT, 0.1)]}
    )
    user.open("a.png")
    user.press("Control+a")
    user.drag((100, 40), (150, 90))  # from inside a box
    user.drag((151.5, 91.5), (161.5, 96.5))  # by its corner
    user.click((201, 21))
    user.drag((202, 22), (212, 32))
    user.tab.fill("#weak-score", "0.2")
    user.press("w")
    (record,), _ = user.save()
    assert boxes(record) == [PATCH, FACE, (100, 40, 60, 55), (210, 30, 3, 3)]

    user.click((5, 5))
    user.press("Control+z", "ArrowUp", "ArrowUp", "Delete", "n", "+", "Shift+ArrowLeft", "Control+Shift+ArrowDown")
    (record,), _ = user.save()
    assert boxes(record) == [FACE, (100, 40, 60, 55), (109, 70, 20, 21), FAINT, (210, 30, 3, 3)]


def test_two_tabs_share_their_corrections(user, photo):
    user.start_with({"image": photo("in/a.png"), "faces": [face(FACE), face(PATCH, 0.3)]})
    other = User(user.tab.context.new_page(), user.cli)
    other.visit()
    for who in user, other:
        who.open("a.png")
    other.press("w")
    user.tab.wait_for_selector("#boxes .drop")
    user.press("n")
    (record,), _ = user.save()
    assert boxes(record) == [FACE, (110, 70, 20, 20)]


def test_every_reload_finds_the_corrections(user, photo):
    """Chromium gives an empty store, now and then, to a page that asks for it too soon."""
    user.start_with({"image": photo("in/a.png"), "faces": []})
    user.open("a.png")
    user.press("n")
    for _ in range(40):
        user.reload()
        assert user.saving.startswith("1 corrected file not applied yet")


def test_a_browser_that_keeps_nothing_says_so(user, photo):
    user.tab.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    user.start_with({"image": photo("in/a.png"), "faces": []})
    user.open("a.png")
    user.press("n")
    assert "cannot keep corrections" in user.saving
    user.tab.click("#reset")
    assert user.saving == ""


def test_tracks_are_kept_dropped_and_drawn_in_a_video(user):
    Path("in").mkdir()
    greys = [Image.new("RGB", (240, 160), (100 + 4 * number,) * 3) for number in range(30)]
    write_clip("in/v.mp4", greys, times_ms=range(400, 1600, 40), audio="aac")  # the sound starts first
    tracks = [face(FACE, id=1), face(PATCH, id=2), face(SMALL, id=3)]
    user.start_with(
        *({"image": "in/v.mp4", "frame": number, "faces": tracks[: 1 + number // 10]} for number in range(30))
    )
    user.open("v.mp4")
    user.tab.wait_for_selector("#play:enabled")
    rows = user.tab.locator("#tracks li")
    assert rows.nth(1).locator(".label").text_content() == "Track 2, score 1.00\n0:00.40 to 0:01.16"
    rows.nth(0).get_by_text("Keep").click()
    rows.nth(1).get_by_text("Drop").click()
    user.press(".", ".")
    user.drag((150, 100), (170, 120))
    user.tab.fill("#slider", "12")
    user.drag((160, 110), (210, 110))
    _, frames = read_clip("out/v.mp4")
    shown = Image.open(io.BytesIO(user.tab.locator("video").screenshot())).convert("RGB").getpixel((20, 20))
    assert abs(shown[0] - int(frames[12][5, 5, 0])) <= 2

    records = user.apply()
    drawn = {record["frame"]: box_of(box) for record in records for box in record["faces"] if box["id"] > 3}
    assert drawn == {number: (140 + 5 * number, 100, 20, 20) for number in range(2, 13)}
    _, frames = read_clip("out/v.mp4")
    assert is_hidden(frames[7], drawn[7]) and is_hidden(frames[25], SMALL)
    assert all(frame[50, 112, 0] > 90 and frame[115, 35, 0] > 90 for frame in frames)

    user.tab.locator("#tracks li", has_text="Track 1,").get_by_text("Hide").click()
    user.apply()
    _, frames = read_clip("out/v.mp4")
    assert all(is_hidden(frame, FACE) for frame in frames) and is_hidden(frames[7], drawn[7])

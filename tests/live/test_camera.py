"""The live window, for real, under an X server that the test starts."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageGrab

from facedetect import InputError
from facedetect.live import camera as camera_module
from facedetect.live.camera import Camera
from tests.media.helpers import detail, has_face, portrait, wait_until, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

cv2 = pytest.importorskip("cv2", exc_type=ImportError)
EMPTY = False, None
DEMO = Path(__file__).resolve().parents[2] / "scripts" / "webcam_demo.py"


@pytest.fixture(scope="module")
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    if subprocess.run([sys.executable, "-c", "import cv2; assert 'QT' in cv2.getBuildInformation()"]).returncode:
        pytest.skip("needs an OpenCV that can open windows")
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "800x600x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@contextlib.contextmanager
def demo(display, *arguments):
    command = [sys.executable, DEMO, *arguments, "--format", "jsonl"]
    with (
        open("out.jsonl", "w") as out,
        subprocess.Popen(command, stdout=out, stderr=subprocess.PIPE, env=os.environ | {"DISPLAY": display}) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def shown():
    return [json.loads(line) for line in Path("out.jsonl").read_text().split("\n")[:-1]]


def ink(picture):
    """How many pixels above the caption have the colour of a box."""
    return (np.abs(np.asarray(picture.convert("RGB"))[:120].astype(int) - (0, 230, 64)).max(axis=2) < 40).sum()


def test_the_window_shows_boxes_and_obeys_its_keys(display):
    def press(key):
        command = ["xdotool", "mousemove", "100", "100", "key", key]
        subprocess.run(command, env=os.environ | {"DISPLAY": display}, check=True)

    def screen():
        return ImageGrab.grab(xdisplay=display)

    write_clip("in.mp4", [portrait()] * 1500)
    with demo(display, "in.mp4", "-o", "saved") as process:
        wait_until(lambda: len(shown()) > 3 and ink(screen()) > 200)
        press("b")
        wait_until(lambda: ink(screen()) == 0)
        assert detail(screen()) < detail(portrait()) / 3
        press("s")
        (saved,) = wait_until(lambda: list(Path("saved").glob("faces-*.jpg")))
        assert Image.open(saved).size == (240, 160) and detail(Image.open(saved)) < detail(portrait()) / 3
        press("q")
        assert process.wait(20) == 0
        assert process.stderr.read().decode() == f"saved {saved}\n"
    assert shown()[-1]["frame"] < 1499 and all(has_face(record["faces"]) for record in shown())


def test_a_webcam_clip_plays_to_its_end_with_one_id(display, shared):
    with demo(display, shared / "data" / "video" / "night.mkv") as process:
        assert process.wait(60) == 0
    assert shown()[-1]["frame"] == 67 and {record["faces"][0]["id"] for record in shown()} == {1}


def test_a_slow_reader_gets_the_newest_frame():
    with contextlib.closing(Camera(write_clip("in.mp4", [portrait()] * 6))) as camera:
        assert camera.take(0).number == 0
        camera.start()
        wait_until(lambda: not camera._thread.is_alive())
        assert camera.take(0).number == 5
        assert camera.take(0) is None and camera.ended


class FakeCapture:
    """A camera that gives the listed answers to `read`, and then only empty frames. For None it does not open."""

    def __init__(self, answers):
        self.answers = answers

    def isOpened(self):
        return self.answers is not None

    def read(self):
        answer = self.answers.pop(0) if self.answers else EMPTY
        if isinstance(answer, Exception):
            raise answer
        return answer

    def get(self, _):
        return 0

    def release(self):
        pass


@pytest.fixture
def plug_in(monkeypatch):
    monkeypatch.setattr(camera_module, "PATIENCE", 0.5)
    return lambda answers: monkeypatch.setattr(cv2, "VideoCapture", lambda _: FakeCapture(answers))


@pytest.mark.parametrize(("answers", "cause"), [(None, "not found"), ([], "it sends no pictures")])
def test_a_camera_that_is_missing_or_dark_is_named(cli, plug_in, answers, cause):
    plug_in(answers)
    ran = cli("--camera", "0")
    assert ran.status == 1 and f"camera 0: {cause}" in ran.err and ran.err.count("\n") == 1


def test_empty_frames_are_borne_until_the_camera_is_gone(plug_in):
    first, second = ((True, np.full((48, 64, 3), shade, np.uint8)) for shade in (1, 2))
    empties = [EMPTY, (True, None), (True, np.zeros((0, 0, 3), np.uint8)), cv2.error("bad frame")]
    plug_in([*empties, first, *empties, second])
    with contextlib.closing(Camera("0")) as camera:
        assert camera.take(0).pixels is first[1]
        camera.start()
        assert camera.take(5).pixels is second[1]
        with pytest.raises(InputError, match="stopped sending"):
            camera.take(5)


def test_without_opencv_one_line_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    ran = cli("--camera", "0")
    assert ran.status == 1 and ran.err.count("\n") == 1 and "pip install opencv-python" in ran.err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
@pytest.mark.parametrize("name", [None, "nonsense"])
def test_no_display_gets_one_line(cli, monkeypatch, name):
    for variable in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(variable, raising=False)
    if name:
        monkeypatch.setenv("DISPLAY", name)
    ran = cli("--camera", write_clip("in.mp4", [portrait()]))
    assert ran.status == 1 and ran.err.count("\n") == 1 and ("display" in ran.err or "headless" in ran.err)

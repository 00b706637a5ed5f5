"""A camera, or a video file that stands in for one, read on a thread so that the newest frame is always at hand."""

import os
import threading
import time
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from facedetect.errors import InputError

_DEFAULT_RATE = 30.0
PATIENCE = 5.0  # seconds without a picture: cameras send empty frames as they start, and now and then later
_PAUSE = 0.01  # seconds between tries


@dataclass(frozen=True)
class Shot:
    """A BGR frame. `number` counts the frames that were dropped too."""

    pixels: np.ndarray
    number: int
    time: float


def import_opencv() -> ModuleType:
    """OpenCV, which only cameras and windows need. It may be missing, or fail to load on a server without libGL."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    try:
        import cv2
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cv2":
            raise InputError("the camera needs OpenCV; install it with: pip install opencv-python") from None
        raise InputError(f"the camera needs OpenCV, which cannot be loaded: {error}") from None
    return cv2


class Camera:
    """`name` is the number of a camera, or the path of a device or of a video, which plays at its own speed."""

    def __init__(self, name: str) -> None:
        cv2 = import_opencv()
        self._is_file = not name.isdecimal() and os.path.isfile(name)
        if name.isdecimal():
            self._capture = cv2.VideoCapture(min(int(name), 99))  # from 100 up, OpenCV reads a backend into it
        elif os.path.exists(name):
            self._capture = cv2.VideoCapture(os.path.abspath(name))
        else:
            raise InputError(f"{name}: neither the number of a camera nor a file that exists")
        self._name = name
        self._closing = threading.Event()
        is_open = self._capture.isOpened()
        if (pixels := self._next_picture() if is_open else None) is None:
            self._capture.release()
            problem = "it sends no pictures" if is_open else "not found, in use, or not allowed for this program"
            raise InputError(
                f"{name}: not a video that can be played" if self._is_file else f"camera {name}: {problem}"
            )
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self._period = 1 / (rate if rate > 0 else _DEFAULT_RATE)
        self._newest: Shot | None = Shot(pixels, 0, 0.0)
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._read, daemon=True)
        self.ended = False

    def start(self) -> None:
        self._thread.start()

    def take(self, timeout: float) -> Shot | None:
        """The newest frame not yet taken, or None if none comes in time. Sets `ended` after a file's last frame."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest is not None or self._closing.is_set(), timeout)
            shot, self._newest = self._newest, None
            self.ended = shot is None and self._closing.is_set()
        if self.ended and not self._is_file:
            raise InputError(f"camera {self._name}: it stopped sending pictures")
        return shot

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(timeout=2)
        if not self._thread.is_alive():
            self._capture.release()

    def _next_picture(self) -> np.ndarray | None:
        """None at the end of a file, or once a camera has tried our patience."""
        deadline = time.monotonic() + (0 if self._is_file else PATIENCE)
        while True:
            try:
                found, pixels = self._capture.read()
            except import_opencv().error:  # some drivers raise it for a frame that does not decode
                found, pixels = False, None
            if found and pixels is not None and pixels.size:
                return pixels
            if time.monotonic() >= deadline or self._closing.wait(_PAUSE):
                return None

    def _read(self) -> None:
        start, number = time.monotonic(), 0
        while not self._closing.is_set():
            number += 1
            pixels = self._next_picture()
            if self._is_file:
                self._closing.wait(start + number * self._period - time.monotonic())
            with self._changed:
                if pixels is not None:
                    elapsed = number * self._period if self._is_file else time.monotonic() - start
                    self._newest = Shot(pixels, number, elapsed)
                else:
                    self._closing.set()
                self._changed.notify()

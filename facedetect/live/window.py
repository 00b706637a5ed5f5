"""The window that shows a live source. It is the only part that needs OpenCV."""

import contextlib
import os
import pickle
import sys
import time
from collections import deque
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import numpy as np
from PIL import Image

from facedetect.errors import InputError
from facedetect.face import Face
from facedetect.media.editing.painting import Style, write_text
from facedetect.media.images.copies import painted, picture_canvas


class Window:
    """Raises InputError if there can be none."""

    def __init__(self) -> None:
        if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
            raise InputError("there is no display for a window (DISPLAY is not set)")
        command = [sys.executable, "-P", "-m", "facedetect.live.window_process"]
        self._process: Any = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        assert self._process.stdout is not None
        self._shown_at: deque[float] = deque(maxlen=30)
        try:
            problem = pickle.load(self._process.stdout)
        except EOFError:
            problem = f"cannot open a window on the display {os.environ.get('DISPLAY', '')}".rstrip()
        if problem:
            self.close()
            raise InputError(problem)

    def show(self, picture: Image.Image, style: Style, faces: list[Face], caption: str) -> str:
        """Paint a picture and show it. It is kept, without the caption, as `picture`. Returns the `key`."""
        self.picture, self.hides = painted(picture, faces, style), style.hides
        self._shown_at.append(now := time.perf_counter())
        rate = (len(self._shown_at) - 1) / max(now - self._shown_at[0], 1e-9)
        shown = self.picture.copy()
        write_text(picture_canvas(shown), f"{rate:.0f} fps   {caption}", 0, shown.height, max(18, shown.height // 30))
        return self.key(np.frombuffer(shown.tobytes("raw", "BGR"), np.uint8).reshape(-1, picture.width, 3))

    def key(self, new_pixels: np.ndarray | None = None) -> str:
        """The key that was pressed, if any. Escape, and closing the window, count as q."""
        with contextlib.suppress(OSError, EOFError):
            pickle.dump(new_pixels, self._process.stdin, protocol=5)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        return "q"

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

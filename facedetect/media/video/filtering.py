"""What a player does to a decoded frame before it shows it: deinterlacing, and the cropping that the container asks."""

import contextlib
import re
import threading
from typing import Any

import av.filter

_LOG_LEVEL = threading.Lock()  # which is one for the whole process


class PlayerFilters:
    """Takes the decoded frames of a stream in order. A whole, progressive frame passes untouched."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._cropping = stream, _cropping(stream)
        self._graph: Any = None
        self._form: tuple[int, int, str] | None = None

    def take(self, frame: Any) -> list[Any]:
        """The frames that are ready. Deinterlacing holds one back."""
        form = frame.width, frame.height, frame.format.name
        ready = self.finish() if form != self._form else []
        self._form = form
        if self._graph is None:
            if not (frame.interlaced_frame or any(self._cropping)):
                return [*ready, frame]
            left, right, top, bottom = self._cropping
            graph, time_base = av.filter.Graph(), self._stream.time_base
            graph.threads = self._stream.codec_context.thread_count
            graph.link_nodes(
                graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=time_base),
                graph.add("bwdif", "mode=send_frame:deint=interlaced"),
                graph.add("settb", str(time_base)),  # which bwdif halves
                graph.add("crop", f"iw-{left + right}:ih-{top + bottom}:{left}:{top}:exact=1"),
                graph.add("buffersink"),
            ).configure()
            self._graph = graph
        return ready + self._filtered(frame)

    def finish(self) -> list[Any]:
        frames, self._graph = self._filtered(None) if self._graph else [], None
        return frames

    def _filtered(self, frame: Any) -> list[Any]:
        self._graph.push(frame)
        frames = []
        with contextlib.suppress(BlockingIOError, EOFError):
            while True:
                frames.append(self._graph.pull())
        return frames


def _cropping(stream: Any) -> list[int]:
    """The pixels to cut off at the left, right, top and bottom. PyAV has them only in FFmpeg's summary of the file."""
    if not stream.container.format.name.startswith(("mov", "matroska")):
        return [0, 0, 0, 0]
    with _LOG_LEVEL, av.logging.Capture(local=False):
        level = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        summary = stream.container.dumps_format()
        av.logging.set_level(level)
    parts = summary.split("\n  Stream #0:")[1:]
    pattern = rf"{stream.index}\b.*\n +Side data:.*\n +Frame cropping: (\d+)/(\d+)/(\d+)/(\d+)"
    matches = (re.match(pattern, part, re.IGNORECASE | re.DOTALL) for part in parts)
    return next(([int(side) for side in match.groups()] for match in matches if match), [0, 0, 0, 0])

"""Recording a live source, boxed or hidden, in a file that plays however the run ends."""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av

from facedetect.errors import InputError
from facedetect.face import Face
from facedetect.media.editing.painting import Style
from facedetect.media.source import codec_errors
from facedetect.media.suffixes import VIDEO_FORMATS, suffix
from facedetect.media.video.video_reader import Video, VideoFrame
from facedetect.media.video.video_writer import Encoder
from facedetect.search.tracking import LINGER

# Each format is written in pieces of half a second that play without an index.
_FRAGMENTS = {"movflags": "empty_moov+default_base_moof", "frag_duration": "500000"}
_CLUSTERS = {"cluster_time_limit": "500"}
_OPTIONS = {"mp4": _FRAGMENTS, "mov": _FRAGMENTS, "matroska": _CLUSTERS, "webm": _CLUSTERS, "mpegts": {}}


class Recording:
    """To hide, it holds frames back for `LINGER`, and covers each face in the frames before it was first found too."""

    def __init__(self, path: Path, video: Video, style: Style, threads: int) -> None:
        if (format_name := VIDEO_FORMATS.get(suffix(path))) not in _OPTIONS:
            raise InputError(f"{path}: a live source is recorded as .mp4, .mkv, .mov, .webm or .ts")
        self._name, self._style = str(path), style
        self._held: deque[tuple[VideoFrame, list[Face]]] = deque()
        self._thread = ThreadPoolExecutor(1)  # paints and encodes a frame while the next is searched
        self._writing = self._thread.submit(lambda: None)
        with codec_errors(self._name, "cannot be written"):
            options = {"flush_packets": "1", **_OPTIONS[format_name]}
            self._output = av.open(f"file:{path}", "w", format_name, container_options=options)
            self._encoder = Encoder(self._output, video, 0, threads, live=True)

    def add(self, frame: VideoFrame, faces: list[Face]) -> None:
        for _, earlier in self._held:
            ids = {face.id for face in earlier}
            earlier += [face for face in faces if face.id not in ids]
        self._held.append((frame, list(faces)))
        while self._held and frame.time - self._held[0][0].time >= (LINGER if self._style.hides else 0):
            self._writing.result()
            self._writing = self._thread.submit(self._write, *self._held.popleft())

    def close(self) -> None:
        with codec_errors(self._name, "cannot be written"), self._output:
            self._thread.shutdown()
            self._writing.result()
            while self._held:
                self._write(*self._held.popleft())
            self._encoder.finish()

    def _write(self, frame: VideoFrame, faces: list[Face]) -> None:
        with codec_errors(self._name, "cannot be written"):
            self._encoder.add(frame, lambda _, canvas: self._style.paint(canvas, faces), private=True)

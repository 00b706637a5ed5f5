"""Reading video files through PyAV."""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import numpy as np
from PIL import Image

from facedetect.errors import ImageError
from facedetect.media.orientation import displayed_size, matrix_orientation, upright
from facedetect.media.source import Source, UnknownFormatError, check_size, codec_errors
from facedetect.planes import Planes

# Left to itself FFmpeg also plays text files, and follows playlists to other files and hosts.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,ivf,yuv4mpegpipe,h264,hevc,m4v,mpegvideo"
DECODING_ORDER_ONLY = ("avi", "asf")  # containers that record when a frame is decoded, but not when it is shown
_MATROSKA = b"\x1aE\xdf\xa3"
_MATROSKA_SEGMENT = b"\x18S\x80g"
# Old files have tags that are not UTF-8. From version 19 on PyAV bears them unasked, and lacks the argument.
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
_DEFAULT_RATE = Fraction(25)


@dataclass(frozen=True)
class VideoFrame:
    """A decoded frame. `pixel_aspect` is the width of a stored pixel over its height."""

    stored: Any
    number: int
    time: float
    orientation: int
    pixel_aspect: float

    @property
    def size(self) -> tuple[int, int]:
        """Width and height, as displayed but for `pixel_aspect`."""
        return displayed_size((self.stored.width, self.stored.height), self.orientation)

    @property
    def displayed_aspect(self) -> float:
        """`pixel_aspect`, after the frame is turned."""
        return 1 / self.pixel_aspect if self.orientation >= 5 else self.pixel_aspect

    def planes(self, colour: bool) -> Planes:
        """The frame as displayed, in square pixels."""
        frame = self.stored
        if colour and frame.format.name not in ("yuv420p", "yuvj420p"):
            frame = frame.reformat(format="yuv420p", threads=1)
        elif not (frame.format.name.startswith(("yuv", "nv")) and frame.format.is_planar and sample_bits(frame) == 8):
            frame = frame.reformat(format="gray", threads=1)
        planes = Planes(plane_array(frame, 0), (plane_array(frame, 1), plane_array(frame, 2)) if colour else ())
        if abs(self.pixel_aspect - 1) > 0.1:
            planes = planes.map(self._stretched)
        return planes.map(lambda plane: upright(plane, self.orientation, threads=1))

    def picture(self) -> Image.Image:
        """The frame as displayed, in colour."""
        return Image.fromarray(upright(self.stored.to_ndarray(format="rgb24"), self.orientation))

    def _stretched(self, plane: np.ndarray) -> np.ndarray:
        size = max(1, round(plane.shape[1] * min(self.pixel_aspect, 4))), len(plane)
        return np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR))


class Video:
    """The main picture stream of an open file. Like a player, it reads past damage; `check` then tells of it."""

    def __init__(self, container: Any, name: str, threads: int, cut_short: bool) -> None:
        streams = [s for s in container.streams.video if not s.disposition & av.stream.Disposition.attached_pic]
        if not streams:
            raise UnknownFormatError(f"{name}: the file holds no video")
        self.container, self.name = container, name
        self.stream = best if (best := container.streams.best("video")) in streams else streams[0]
        if (decoder := self.stream.codec_context) is None:
            raise ImageError(f"{name}: there is no decoder for this video")
        check_size(name, decoder.width, decoder.height)
        decoder.thread_type = "AUTO"
        decoder.thread_count = min(threads, 16)  # FFmpeg's own ceiling
        self.rate: Fraction = self.stream.guessed_rate or self.stream.average_rate or _DEFAULT_RATE
        self.matrix: list[int] | None = None
        self._cut_short = cut_short
        self._n_read = self._n_damaged = 0
        self._first_pts = self._last_pts = 0

    @property
    def n_frames(self) -> int | None:
        """An estimate, for showing progress."""
        return self.stream.frames or round((self.container.duration or 0) / av.time_base * self.rate) or None

    def frames(self) -> Iterator[VideoFrame]:
        """Every frame, in the order shown."""
        return (item for item in self.read([]) if isinstance(item, VideoFrame))

    def read(self, other_streams: list[Any]) -> Iterator[Any]:
        """Every frame as a VideoFrame, and between them the packets of `other_streams`, in the order of the file."""
        with codec_errors(self.name):
            for packet in self.container.demux([self.stream, *other_streams]):
                if packet.stream is self.stream:
                    yield from map(self._numbered, self._decoded(packet))
                else:
                    yield packet
        if self._n_read == 0:
            raise ImageError(f"{self.name}: cannot be decoded: the video has no frames")

    def check(self) -> None:
        """After reading, raise ImageError if some of the video was missing."""
        if self._cut_short or self._n_damaged:
            cause = "cut short" if self._cut_short else "damaged"
            raise ImageError(f"{self.name}: the video is {cause}; only the {self._n_read} frames that decode were done")

    def _decoded(self, packet: Any) -> list[Any]:
        try:
            return packet.decode()
        except av.InvalidDataError:
            self._n_damaged += self._n_read > 0  # a broadcast may simply begin between two key frames
            return []

    def _numbered(self, frame: Any) -> VideoFrame:
        check_size(self.name, frame.width, frame.height)
        if self.container.format.name in DECODING_ORDER_ONLY:
            frame.pts = frame.dts
        time_base = frame.time_base = self.stream.time_base
        if self._n_read == 0:
            self._first_pts = frame.pts = frame.pts or 0
            if (side_data := frame.side_data.get("DISPLAYMATRIX")) is not None:
                self.matrix = np.frombuffer(side_data, np.int32).tolist()
        elif frame.pts is None or frame.pts <= self._last_pts:  # bare streams have no times, and joined ones restart
            frame.pts = self._last_pts + max(1, round(1 / (self.rate * time_base)))
        self._last_pts = frame.pts
        self._n_read += 1
        time = float((frame.pts - self._first_pts) * time_base)
        return VideoFrame(frame, self._n_read - 1, time, self._orientation, float(self.stream.sample_aspect_ratio or 1))

    @property
    def _orientation(self) -> int:
        if self.matrix is None:
            return 1
        a, b, _, c, d = self.matrix[:5]
        return matrix_orientation(a, b, c, d)


@contextlib.contextmanager
def open_video(source: Source, threads: int) -> Iterator[Video]:
    """Raises UnknownFormatError if `source` is not a video."""
    length = source.stream.seek(0, io.SEEK_END)
    head = source.head(128)
    try:
        options = {"format_whitelist": _CONTAINERS}
        container = av.open(_Nameless(source), "r", container_options=options, **_LENIENT_TAGS)
    except (av.FFmpegError, OSError, ValueError):
        if head.startswith(_MATROSKA) or head[4:8] == b"ftyp":
            raise ImageError(f"{source.name}: cannot be decoded: the video is damaged or cut short") from None
        raise UnknownFormatError(f"{source.name}: not an image or a video in a known format") from None
    with container:
        yield Video(container, source.name, threads, cut_short=_promised_length(container, head) > length)


def _promised_length(container: Any, head: bytes) -> int:
    """The least length that the file has by its own account. FFmpeg takes an early end for the real one."""
    if head.startswith(_MATROSKA) and 0 < (start := head.find(_MATROSKA_SEGMENT) + 4) < len(head):
        n_bytes = 9 - head[start].bit_length()
        unknown = (1 << 7 * n_bytes) - 1  # as a live recording has it
        size = int.from_bytes(head[start : start + n_bytes]) & unknown
        return 0 if size == unknown else start + n_bytes + size
    if head[:4] == b"RIFF" and head[4:8] != b"\xff" * 4:
        return int.from_bytes(head[4:8], "little")
    last_entries = [stream.index_entries[-1] for stream in container.streams.video if len(stream.index_entries)]
    return max((entry.pos + entry.size for entry in last_entries), default=0)


def sample_bits(frame: Any) -> int:
    return frame.format.components[0].bits


def plane_array(frame: Any, index: int) -> np.ndarray:
    """A view of one plane of a planar frame."""
    plane = frame.planes[index]
    dtype = np.dtype(np.uint8 if sample_bits(frame) == 8 else "<u2")
    return np.ndarray((plane.height, plane.width), dtype, plane, strides=(plane.line_size, dtype.itemsize))


class _Nameless:
    """A stream without the name from whose extension FFmpeg would guess the format."""

    def __init__(self, source: Source) -> None:
        self.read, self.tell, self._seek = source.stream.read, source.stream.tell, source.stream.seek

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            return self._seek(offset, whence)
        except (OSError, ValueError):  # a damaged index: PyAV would print the traceback
            return -1

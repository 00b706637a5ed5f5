"""Reading video files through PyAV."""

import contextlib
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from PIL import Image

from facedetect.errors import ImageError
from facedetect.media.images.colour_spaces import colour_tags
from facedetect.media.orientation import displayed_size, matrix_orientation, upright, upright_image
from facedetect.media.source import Source, UnknownFormatError, check_size, codec_errors
from facedetect.media.video.framing import CUT_SHORT, DAMAGED, find_break
from facedetect.media.video.timeline import GREATEST_STEP, rejoined
from facedetect.planes import Planes

try:
    import av

    from facedetect.media.video.filtering import PlayerFilters
    from facedetect.media.video.side_data import SideData
except ImportError:  # some users leave PyAV out, for its licence
    av = None  # type: ignore[assignment]

# Left to itself FFmpeg also plays text files, and follows playlists to other files and hosts.
CONTAINERS = (
    "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,ivf,yuv4mpegpipe,h264,hevc,m4v,mpegvideo,mjpeg,mpjpeg,jpeg_pipe"
)
_ONE_FILE_ONLY = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
DECODING_ORDER_ONLY = ("avi", "asf")  # containers that record when a frame is decoded, but not when it is shown
JOINABLE = ("mpegts", "mpeg")  # containers in which one file after another makes a file
_FRAME_A_PACKET = ("h264", "hevc", "vp9", "av1")
_MPEG_PICTURE = re.compile(rb"(?s)\0\0\x01\0(..)")  # the start code, then ten bits that count the pictures as shown
_PACKETS_IN_DOUBT = 4  # FFmpeg's mark on a packet of a transport stream comes up to so many before the loss
# Old files have tags that are not UTF-8. From version 19 on PyAV bears them unasked, and lacks the argument.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av and av.__version__.startswith("18.") else {}
_DEFAULT_RATE = Fraction(25)


@dataclass(frozen=True)
class VideoFrame:
    """A decoded frame, deinterlaced and cropped. `pixel_aspect` is the width of a stored pixel over its height."""

    stored: Any
    number: int
    time: float
    orientation: int
    pixel_aspect: float
    wraps_round: bool = False  # it shows 360 degrees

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
        return planes.map(lambda plane: upright(plane, self.orientation))

    def picture(self) -> Image.Image:
        """The frame as displayed, in colour."""
        picture = upright_image(Image.fromarray(self.stored.to_ndarray(format="rgb24")), self.orientation)
        picture.info = colour_tags(self.stored.color_primaries, self.stored.color_trc)
        return picture

    def _stretched(self, plane: np.ndarray) -> np.ndarray:
        size = max(1, round(plane.shape[1] * min(self.pixel_aspect, 4))), len(plane)
        return np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR))


class Video:
    """The main picture stream of an open file. Like a player, it reads past damage; `check` then tells of it."""

    def __init__(self, container: Any, source: Source, threads: int) -> None:
        name = source.name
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
        self.side_data: SideData  # that of the first frame, once it is read
        n_tracks = 1 + sum(_is_film(stream) for stream in streams if stream is not self.stream)
        # What is left out of a file that is whole. A writer tells here what it could not carry over.
        self.left_out = f"it has {n_tracks} video tracks, and only the main one was done" if n_tracks > 1 else ""
        self._source = source
        self._losses = _Losses(self.stream)
        self._filters = PlayerFilters(self.stream)
        self._n_read = 0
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
            # The sound is read even if it is not wanted, since it has a say in where a joined part starts.
            packets = self._packets({self.stream, *self.container.streams.audio, *other_streams})
            for packet in rejoined(packets) if self.container.format.name in JOINABLE else packets:
                if packet.stream is self.stream:
                    yield from self.decode(packet)
                elif packet.stream in other_streams:
                    yield packet
            yield from self.decode(None)
            self._losses.finish(self._source)
        if self._n_read == 0:
            raise ImageError(f"{self.name}: cannot be decoded: the video has no frames")

    def decode(self, packet: Any) -> list[VideoFrame]:
        """The frames that come out when a packet of the picture stream goes in, or for None the last ones."""
        if packet is not None:
            self._losses.note_packet(packet)
        try:
            frames = self.stream.codec_context.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            self._losses.note_error()
            frames = []
        ready = []
        for frame in frames:
            check_size(self.name, frame.width, frame.height)
            self._losses.note_frame(frame)
            ready += self._filters.take(frame)
        return list(map(self._numbered, ready + self._filters.finish() if packet is None else ready))

    def peek(self, stream: Any) -> Iterator[Any]:
        """The packets of one stream, as far as they can be read, without disturbing `read`."""
        with _open_container(self._source) as container, contextlib.suppress(av.FFmpegError):
            yield from (packet for packet in container.demux(container.streams[stream.index]) if packet.size)

    def check(self) -> None:
        """After reading, raise ImageError if some of the video was missing."""
        if cause := self._losses.cause:
            raise ImageError(f"{self.name}: the video is {cause}; only the {self._n_read} frames that decode were done")
        if self.left_out:
            raise ImageError(f"{self.name}: {self.left_out}")

    def _packets(self, streams: set[Any]) -> Iterator[Any]:
        """After an error it reads on, for as long as that brings packets."""
        has_moved = True
        while has_moved:
            has_moved = False
            try:
                for packet in self.container.demux(list(streams)):
                    if packet.size:
                        has_moved = True
                        if packet.stream is self.stream:
                            self._losses.note_step(packet)
                        yield packet
                return
            except av.FFmpegError:
                self._losses.cause = DAMAGED

    def _numbered(self, frame: Any) -> VideoFrame:
        if self.container.format.name in DECODING_ORDER_ONLY:
            frame.pts = frame.dts
        time_base = frame.time_base = self.stream.time_base
        if self._n_read == 0:
            self._first_pts = frame.pts = frame.pts or 0
            self.side_data = SideData(frame)
        elif frame.pts is None or frame.pts <= self._last_pts:  # bare streams have no times, and joined ones restart
            frame.pts = self._last_pts + max(1, round(1 / (self.rate * time_base)))
        self._last_pts = frame.pts
        self._n_read += 1
        time = float((frame.pts - self._first_pts) * time_base)
        orientation, aspect = matrix_orientation(self.side_data.matrix), float(self.stream.sample_aspect_ratio or 1)
        return VideoFrame(frame, self._n_read - 1, time, orientation, aspect, self.side_data.wraps_round)


class _Losses:
    """Watches a picture stream go by for signs that some of it is missing. `cause` is None until there is one."""

    def __init__(self, stream: Any) -> None:
        self.cause: str | None = None
        self._stream = stream
        self._n_listed = sum(entry.size > 0 for entry in stream.index_entries)
        self._n_packets = self._n_in_doubt = 0
        # A broadcast may begin between two key frames, and is not damaged for that.
        self._has_begun = stream.container.format.name.startswith(("mov", "matroska", "avi", "flv", "asf"))
        self._last_dts: int | None = None
        self._newest_pts: int | None = None  # of the packets that have yet to give a frame
        self._is_numbered = stream.container.format.name in JOINABLE and stream.name in ("mpeg1video", "mpeg2video")
        self._group: list[int] = []  # the numbers of the pictures since the last key frame

    def note_step(self, packet: Any) -> None:
        """Take a packet with its time as in the file. FFmpeg marks joins as well as losses, so a frame must be gone."""
        self._n_in_doubt = _PACKETS_IN_DOUBT if packet.is_corrupt else self._n_in_doubt - 1
        if self._n_in_doubt >= 0 and None not in (packet.dts, self._last_dts) and packet.duration:
            step = packet.dts - self._last_dts
            if 1.95 * packet.duration <= step <= GREATEST_STEP / float(packet.time_base):
                self.cause = DAMAGED
        self._last_dts = packet.dts

    def note_packet(self, packet: Any) -> None:
        self._has_begun |= self._n_packets == 0 and packet.is_keyframe
        self._n_packets += 1
        if packet.pts is not None and not packet.is_discard:
            self._newest_pts = packet.pts if self._newest_pts is None else max(packet.pts, self._newest_pts)
        if self._is_numbered and packet.is_keyframe:
            self._end_group()
        if self._is_numbered and (packet.is_keyframe or self._group) and (header := _MPEG_PICTURE.search(packet)):
            self._group.append(int.from_bytes(header[1]) >> 6)

    def note_frame(self, frame: Any) -> None:
        self._has_begun |= frame.key_frame
        if frame.is_corrupt:
            self.note_error()
        if frame.interlaced_frame or frame.pts in (None, self._newest_pts):  # a field may have a packet of its own
            self._newest_pts = None

    def note_error(self) -> None:
        if self._has_begun:
            self.cause = DAMAGED

    def finish(self, source: Source) -> None:
        """Look at the file as a whole, once all of it has been decoded."""
        stream, format_name = self._stream, self._stream.container.format.name
        self._end_group()
        has_full_index = format_name.startswith(("mov", "avi"))
        # An error among the frames that are still on the decoder's threads at the end drops them silently.
        ends_early = stream.codec_context.codec.canonical_name in _FRAME_A_PACKET and self._newest_pts is not None
        if (has_full_index and self._n_packets < self._n_listed) or (
            ends_early and format_name not in DECODING_ORDER_ONLY
        ):
            self.cause = DAMAGED
        last_entries = [other.index_entries[-1] for other in stream.container.streams if len(other.index_entries)]
        if any(entry.pos + entry.size > source.stream.seek(0, io.SEEK_END) for entry in last_entries):
            self.cause = CUT_SHORT
        self.cause = find_break(source.stream, format_name) or self.cause

    def _end_group(self) -> None:
        """The numbers must run on, but for the last: a recording may stop before the pictures that lead up to it."""
        numbers = sorted((number - self._group[0] + 64) % 1024 for number in self._group)  # ten bits wrap round
        if any(second != first + 1 for first, second in itertools.pairwise(numbers[:-1])):
            self.cause = DAMAGED
        self._group = []


@contextlib.contextmanager
def open_video(source: Source, threads: int) -> Iterator[Video]:
    """Raises UnknownFormatError if `source` is not a video."""
    with _open_container(source) as container:
        yield Video(container, source, threads)


def _open_container(source: Source) -> Any:
    if av is None:
        raise UnknownFormatError(f"{source.name}: not an image in a known format; video needs PyAV: pip install av")
    # A web camera's saved stream. FFmpeg's own reader for those takes the last boundary for damage.
    format_name = "mjpeg" if re.match(rb"(?is)\s*--.*image/jpeg.*\xff\xd8\xff", source.head(512)) else None
    try:
        return av.open(_Nameless(source), "r", format_name, container_options=_ONE_FILE_ONLY, **LENIENT_TAGS)
    except (av.FFmpegError, OSError, ValueError):
        head = source.head(12)
        if head.startswith((b"\x1aE\xdf\xa3", b"FLV\1", b"0&\xb2u")) or head[4:8] == b"ftyp" or head[8:] == b"AVI ":
            raise ImageError(f"{source.name}: cannot be decoded: the video is damaged or cut short") from None
        raise UnknownFormatError(f"{source.name}: not an image or a video in a known format") from None


def _is_film(stream: Any) -> bool:
    """False for a still picture, the thumbnails of chapters, a layer of another track, or a track never sent."""
    flags = av.stream.Disposition
    extra = flags.timed_thumbnails | flags.still_image | flags.dependent
    decoder = stream.codec_context
    return not stream.disposition & extra and bool(decoder and decoder.width) and stream.frames != 1


def sample_bits(frame: Any) -> int:
    return frame.format.components[0].bits


def plane_array(frame: Any, index: int) -> np.ndarray:
    """A view of one plane of a planar frame."""
    plane = frame.planes[index]
    dtype = np.dtype(np.uint8 if sample_bits(frame) == 8 else "<u2")
    return np.ndarray((plane.height, plane.width), dtype, plane, strides=(plane.line_size, dtype.itemsize))


class _Nameless:
    """A stream without the name from whose extension FFmpeg would guess the format, and with a position of its own."""

    def __init__(self, source: Source) -> None:
        self._stream, self._position = source.stream, 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        self._stream.seek(self._position)
        data = self._stream.read(size)
        self._position += len(data)
        return data

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        try:
            self._stream.seek(self._position)
            self._position = self._stream.seek(offset, whence)
        except (OSError, ValueError):  # a damaged index: PyAV would print the traceback
            return -1
        return self._position

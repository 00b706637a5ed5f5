"""Writing a painted copy of a video, with every frame, its timing, its rotation and its sound.

Paint goes straight onto the YUV planes, so colours and bit depth pass through unconverted.
"""

import functools
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from facedetect.errors import ImageError
from facedetect.files import atomic_path
from facedetect.media.editing.painting import Canvas, Edges, Patch
from facedetect.media.orientation import displayed, matrix_orientation
from facedetect.media.source import codec_errors
from facedetect.media.suffixes import VIDEO_FORMATS, suffix
from facedetect.media.video.sound import carry_streams, copy_labels
from facedetect.media.video.video_reader import DECODING_ORDER_ONLY, Video, VideoFrame, plane_array, sample_bits

_ENCODER_OPTIONS = {
    "libx264": {"crf": "18", "preset": "superfast", "mbtree": "1", "rc-lookahead": "10"},  # as small as veryfast
    "libx265": {"crf": "20", "preset": "superfast"},
    "libvpx-vp9": {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"},
    "mpeg2video": {"b": "9M", "qmin": "2"},
}
_LIVE_OPTIONS = {  # which hold no frame back
    "libx264": {"preset": "ultrafast", "tune": "zerolatency", "mbtree": "0", "rc-lookahead": "0"},
    "libx265": {"preset": "ultrafast", "tune": "zerolatency"},
    "libvpx-vp9": {"lag-in-frames": "0"},
}
_LIVE_TICK = Fraction(1, 90_000)
_WITH_ROTATION = {"mp4", "mov", "3gp", "matroska", "webm"}
_WITH_PROJECTION = _WITH_ROTATION - {"3gp"}
_YUV_INK = (138, 92, 40)
_LIMITED_RANGE, _FULL_RANGE = 1, 2
_COLOUR_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
_WITH_HEVC = {"mp4", "mov", "matroska", "mpegts"}
_WITH_FIXED_RATE = {"avi", "mpeg"}
_MPEG_RATES = ("24000/1001", "24", "25", "30000/1001", "30", "50", "60000/1001", "60")
_MPEG_SHAPES = (4 / 3, 16 / 9, 2.21)  # of the whole picture, unless its pixels are square
_CONTAINER_TAGS = ("major_brand", "minor_version", "compatible_brands")  # which describe the old file itself
_LATEST_START = 0.5  # seconds: a file that starts later has the clock of a broadcast
Paint = Callable[[VideoFrame, Canvas], None]


def write_video(path: Path, video: Video, paint: Paint, private: bool, threads: int) -> None:
    """Copy `video`, which has not been read yet, calling `paint` on each frame.

    A `private` copy has no tags, subtitles or captions, in which cameras and drones record where they were.
    """
    if suffix(path) not in VIDEO_FORMATS:
        raise ImageError(f"{path}: a video cannot be written as {path.suffix}; choose .mp4, .mkv, .mov or .webm")
    start = (video.container.start_time or 0) / av.time_base
    origin = start if start > _LATEST_START else 0
    with (
        codec_errors(str(path), "cannot be written"),
        atomic_path(path) as temporary,
        av.open(f"file:{temporary}", "w", format=VIDEO_FORMATS[suffix(path)]) as output,
    ):
        encoder = Encoder(output, video, origin, threads)
        copy_labels(video.stream, output.streams[0], private)
        carriers = carry_streams(video, output, origin, private)
        if not private:
            _copy_tags(video.container, output)
        waiting = []  # the header cannot be written until the first frame has told its rotation
        for item in video.read(list(carriers)):
            if isinstance(item, VideoFrame):
                encoder.add(item, paint, private)
            else:
                waiting += carriers[item.stream].carry(item)
            if encoder.started:
                output.mux(waiting)
                waiting.clear()
        encoder.finish()
        for carrier in carriers.values():
            output.mux(carrier.finish())


def _copy_tags(container: Any, output: Any) -> None:
    tags = {key: value for key, value in container.metadata.items() if key.lower() not in _CONTAINER_TAGS}
    output.metadata.update(tags)
    if any(key.startswith("com.") for key in tags):  # MP4 and MOV hold a maker's own tags only on request
        output.container_options["movflags"] = "use_metadata_tags"


class Encoder:
    """The picture stream of a copy, as players like it: colour at half size (4:2:0), and 8 bits or HEVC's 10.

    A `live` one goes by each frame's `time`, since a camera may have no clock or restart it, and holds no frame back.
    """

    def __init__(self, output: Any, video: Video, origin: float, threads: int, live: bool = False) -> None:
        self.started = False
        self._output, self._video, self._origin, self._is_live = output, video, origin, live
        self._format = output.format.name
        self._durations: dict[int, int] = {}
        self._last: Any = None
        self._n_frames = 0
        source = video.stream.codec_context
        is_deep = source.format is not None and source.format.components[0].bits > 8
        codec = {"webm": "libvpx-vp9", "mpeg": "mpeg2video"}.get(self._format, "libx264")
        codec = "libx265" if is_deep and self._format in _WITH_HEVC else codec
        self._rate = _mpeg_rate(_fraction(video.rate)) if self._format == "mpeg" else _fraction(video.rate)
        tick = _LIVE_TICK if live else _fraction(video.stream.time_base)
        self._tick = 1 / self._rate if self._format in _WITH_FIXED_RATE else tick
        self._pixel_format = "yuv420p10le" if codec == "libx265" else "yuv420p"
        options = _ENCODER_OPTIONS[codec]
        if live:  # a recording that is cut off plays up to its last key frame
            options = options | _LIVE_OPTIONS.get(codec, {}) | {"g": str(max(1, round(2 * self._rate)))}
        self._stream = output.add_stream(codec, self._rate, options, time_base=self._tick)
        self._context = self._stream.codec_context
        self._context.thread_type, self._context.thread_count = "AUTO", min(threads, 16)

    def add(self, item: VideoFrame, paint: Paint, private: bool) -> None:
        """Paint a frame and encode it. The decoder's own pixels, from which it predicts others, stay as they are."""
        frame, orientation = self._converted(item.stored), item.orientation
        if orientation != 1 and self._format not in _WITH_ROTATION:
            frame, orientation = _bare_copy(frame, *item.size, orientation), 1
        elif private:
            frame = _bare_copy(frame, frame.width, frame.height)
        frame.make_writable()
        if not self.started:
            self._start(frame, item.pixel_aspect if orientation == item.orientation else item.displayed_aspect)
        paint(item, Canvas(item.size, functools.partial(_patches, frame, orientation, item.size), item.wraps_round))
        self._write(frame, item)

    def finish(self) -> None:
        packets = self._stream.encode(None)
        if self._n_frames <= 2:  # x265 then leaves their decoding times unset, and so few need no reordering
            for packet in packets:
                packet.dts = packet.pts
        self._mux(packets)

    def _write(self, frame: Any, item: VideoFrame) -> None:
        """Encode a painted frame, at the time of the `item` that it came from."""
        if self._is_live:
            pts, duration = round(item.time / self._tick), round(1 / (self._rate * self._tick))
        else:
            ticks = _fraction(item.stored.time_base) / self._tick
            pts = round(item.stored.pts * ticks - self._origin / self._tick)
            duration = round(item.stored.duration * ticks)
        width, height = self._context.width, self._context.height
        if (width - frame.width, height - frame.height) in ((0, 1), (1, 0), (1, 1)):
            frame = _bare_copy(frame, width, height)
        elif (frame.width, frame.height) != (width, height):
            frame = frame.reformat(width, height)
        if self._last is not None:
            pts = max(pts, self._last.pts + 1)
            while self._format == "mpeg" and self._last.pts + 1 < pts:  # it cannot hold a frame, only repeat it
                self._encode(self._last, self._last.pts + 1, 1)
        self._encode(frame, pts, 1 if self._format in _WITH_FIXED_RATE else duration)

    def _encode(self, frame: Any, pts: int, duration: int) -> None:
        frame.pts, frame.time_base, frame.pict_type = pts, self._tick, av.video.frame.PictureType.NONE
        self._last, self._durations[pts] = frame, duration
        self._n_frames += 1
        self._mux(self._stream.encode(frame))

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
            self._output.mux(packet)

    def _converted(self, frame: Any) -> Any:
        is_yuv = frame.format.name.startswith(("yuv", "nv", "yuyv", "uyvy"))
        was_full = frame.color_range == _FULL_RANGE or frame.format.name.startswith("yuvj")
        stays_full = was_full and is_yuv and self._format != "mpeg"  # which cannot say so
        if frame.format.name == self._pixel_format and was_full == stays_full:
            return frame
        return frame.reformat(
            format=self._pixel_format,
            dst_colorspace=None if is_yuv else "ITU601",
            src_color_range=_FULL_RANGE if was_full or not is_yuv else _LIMITED_RANGE,
            dst_color_range=_FULL_RANGE if stays_full else _LIMITED_RANGE,
        )

    def _start(self, first: Any, pixel_aspect: float) -> None:
        """Set the encoder up for frames like the `first`."""
        self.started = True
        context, codec, side_data = self._context, self._context.name, self._video.side_data
        if side_data.is_spherical and self._format not in _WITH_PROJECTION:
            raise ValueError("this format cannot say that a video shows 360 degrees; choose .mp4, .mkv or .webm")
        side_data.state_in(self._stream)
        self._output.container_options["strict"] = "unofficial"  # or MP4 leaves out projection and stereo layout
        if matrix_orientation(side_data.matrix) != 1 and self._format in _WITH_ROTATION:
            self._stream.set_display_matrix(side_data.matrix)
        parameters = side_data.encoder_parameters(codec) | ({"log-level": "none"} if codec == "libx265" else {})
        if codec in ("libx264", "libx265"):
            context.options[f"{codec[3:]}-params"] = ":".join(map("=".join, parameters.items()))
        context.width, context.height, context.sample_aspect_ratio = self._shape(
            first.width, first.height, pixel_aspect
        )
        context.pix_fmt, context.framerate = self._pixel_format, self._rate
        for name in _COLOUR_TAGS:
            setattr(context, name, getattr(first, name))
        if codec == "libx265" and self._format in ("mp4", "mov"):
            context.codec_tag = "hvc1"  # the only tag that Apple's players accept
        if self._format in DECODING_ORDER_ONLY:
            context.max_b_frames = 0

    def _shape(self, width: int, height: int, pixel_aspect: float) -> tuple[int, int, Fraction]:
        """The width, height and shape of a pixel to encode at. Pixels become square if their shape cannot be stated."""
        is_mpeg_shape = any(abs(pixel_aspect * width / height / shape - 1) <= 0.03 for shape in _MPEG_SHAPES)
        if self._format == "webm" or (self._format == "mpeg" and not is_mpeg_shape):
            return max(1, round(width * pixel_aspect)), height, Fraction(1)
        if self._format != "mpeg":  # H.264 and HEVC halve the colour only of even sizes
            width, height = width + width % 2, height + height % 2
        return width, height, Fraction(pixel_aspect).limit_denominator(65535)


def _bare_copy(frame: Any, width: int, height: int, orientation: int = 1) -> Any:
    """The pixels and their colour tags, without captions or other side data. The edge repeats to fill the size."""
    copy = av.VideoFrame(width, height, frame.format.name)
    for index in range(3):
        old, new = displayed(plane_array(frame, index), orientation), plane_array(copy, index)
        n_rows, n_columns = old.shape
        np.copyto(new[:n_rows, :n_columns], old)
        new[:n_rows, n_columns:] = old[:, -1:]
        new[n_rows:] = new[n_rows - 1]
    for name in _COLOUR_TAGS:
        setattr(copy, name, getattr(frame, name))
    return copy


def _mpeg_rate(rate: Fraction) -> Fraction:
    """The lowest rate at which no frame is lost, among the multiples of the standard ones that MPEG-2 can state."""
    rates = (Fraction(base) * times / parts for base in _MPEG_RATES for times in range(1, 5) for parts in range(1, 33))
    return min((allowed for allowed in rates if allowed >= rate), default=Fraction(60))


def _fraction(ratio: Any) -> Fraction:
    return Fraction(ratio.numerator, ratio.denominator)


def _patches(frame: Any, orientation: int, size: tuple[int, int], edges: Edges) -> Iterator[Patch]:
    """Views of the three planes. `size` and `edges` are as displayed."""
    (left, top, right, bottom), (width, height) = edges, size
    unit = 1 << sample_bits(frame) - 8
    black = (0 if frame.color_range == _FULL_RANGE else 16, 128, 128)
    for index in range(3):
        plane = displayed(plane_array(frame, index), orientation)
        n_rows, n_columns = plane.shape
        rows = slice(top * n_rows // height, -(-bottom * n_rows // height))
        columns = slice(left * n_columns // width, -(-right * n_columns // width))
        yield Patch(plane[rows, columns, None], (black[index] * unit,), (_YUV_INK[index] * unit,))

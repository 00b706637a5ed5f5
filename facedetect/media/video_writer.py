"""Writing a painted copy of a video, with every frame, its timing, its rotation and its sound.

Paint goes straight onto the YUV planes, so colours and bit depth pass through unconverted.
"""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av

from facedetect.errors import ImageError
from facedetect.files import atomic_path
from facedetect.media.orientation import displayed
from facedetect.media.painting import Canvas, Edges, Patch
from facedetect.media.source import codec_errors
from facedetect.media.suffixes import VIDEO_FORMATS, suffix
from facedetect.media.video_reader import DECODING_ORDER_ONLY, Video, VideoFrame, plane_array, sample_bits

_ENCODER_OPTIONS = {
    "libx264": {"crf": "18", "preset": "veryfast"},
    "libx265": {"crf": "20", "preset": "superfast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"},
    "mpeg2video": {"b": "9M", "qmin": "2"},
}
_WITH_ROTATION = {"mp4", "mov", "3gp", "matroska", "webm"}
_YUV_INK = (138, 92, 40)
_FULL_RANGE = 2


def write_video(
    path: Path, video: Video, paint: Callable[[VideoFrame, Canvas], None], private: bool, threads: int
) -> None:
    """Copy `video`, which has not been read yet, calling `paint` on each frame.

    A `private` copy has no tags or subtitles, in which cameras and drones record where they were.
    """
    if suffix(path) not in VIDEO_FORMATS:
        raise ImageError(f"{path}: a video cannot be written as {path.suffix}; choose .mp4, .mkv, .mov or .webm")
    with (
        codec_errors(str(path), "cannot be written"),
        atomic_path(path) as temporary,
        av.open(f"file:{temporary}", "w", format=VIDEO_FORMATS[suffix(path)]) as output,
    ):
        encoder = _Encoder(output, video, threads)
        carried = _carry_streams(video.container, output, private)
        if not private:
            output.metadata.update(video.container.metadata)
        waiting = []  # the header cannot be written until the first frame has told its rotation
        for item in video.read(list(carried)):
            if isinstance(item, VideoFrame):
                frame = encoder.paintable(item)
                paint(item, _FrameCanvas(frame, item.orientation, item.size))
                encoder.write(frame)
            else:
                waiting += carried[item.stream](item)
            if encoder.started:
                output.mux(waiting)
                waiting.clear()
        encoder.write(None)


class _Encoder:
    def __init__(self, output: Any, video: Video, threads: int) -> None:
        self.started = False
        self._output, self._video = output, video
        self._durations: dict[int, int] = {}
        source = video.stream.codec_context
        deep_hevc = source.name == "hevc" and source.format is not None and source.format.components[0].bits > 8
        choices = [("libx265", "hevc")] * deep_hevc + [("libx264", "h264"), ("libvpx-vp9", "vp9")]
        supported = output.supported_codecs
        codec = next((encoder for encoder, name in choices if name in supported), "libx264")
        codec = "mpeg2video" if output.format.name == "mpeg" else codec
        self._stream = output.add_stream(codec, video.rate, _ENCODER_OPTIONS[codec])
        self._context = self._stream.codec_context
        self._context.thread_type, self._context.thread_count = "AUTO", min(threads, 16)
        if codec == "libx265" and output.format.name in ("mp4", "mov"):
            self._context.codec_tag = "hvc1"  # the only tag that Apple's players accept
        if output.format.name in DECODING_ORDER_ONLY:
            self._context.max_b_frames = 0

    def paintable(self, item: VideoFrame) -> Any:
        """The frame in the encoder's pixel format, apart from the decoder's own, from which it predicts others."""
        if not self.started:
            self._start(item)
        frame = item.stored.reformat(format=self._context.pix_fmt)
        frame.make_writable()
        frame.pict_type = av.video.frame.PictureType.NONE
        return frame

    def write(self, frame: Any) -> None:
        """Encode a frame, or for None finish."""
        if frame is not None and frame.time_base == self._context.time_base:
            self._durations[frame.pts] = frame.duration
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts, 0)
            self._output.mux(packet)

    def _start(self, first: VideoFrame) -> None:
        self.started = True
        frame, stream, context, video = first.stored, self._stream, self._context, self._video
        context.width, context.height = frame.width, frame.height
        context.pix_fmt = _pixel_format(frame, context.codec)
        if self._output.format.name in ("avi", "mpeg"):  # their time base is their frame rate
            stream.time_base = context.time_base = 1 / video.rate
        else:
            stream.time_base = context.time_base = video.stream.time_base
        if video.stream.sample_aspect_ratio:
            context.sample_aspect_ratio = video.stream.sample_aspect_ratio
        converted = frame.reformat(format=context.pix_fmt)
        for name in ("color_range", "colorspace", "color_primaries", "color_trc"):
            setattr(context, name, getattr(converted, name))
        if first.orientation != 1:
            if self._output.format.name not in _WITH_ROTATION:
                raise ValueError("this format cannot keep the video's rotation; choose .mp4, .mkv or .mov")
            stream.set_display_matrix(video.matrix)


def _pixel_format(frame: Any, codec: Any) -> str:
    name = frame.format.name
    if not name.startswith("yuv") or name not in {known.name for known in codec.video_formats}:
        name = "yuv420p10le" if sample_bits(frame) > 8 else "yuv420p"
    if (frame.width % 2 or frame.height % 2) and codec.name in ("libx264", "libx265"):  # which halve only even sizes
        name = name.replace("420", "444").replace("422", "444")
    return name


def _carry_streams(source: Any, output: Any, private: bool) -> dict[Any, Callable[[Any], list[Any]]]:
    """For each sound or subtitle stream that the copy keeps, a function from its packets to the copy's."""
    carried = {}
    for stream in (*source.streams.audio, *(() if private else source.streams.subtitles)):
        if stream.codec_context is None:  # such as an iPhone's spatial track, beside its ordinary one
            continue
        target = None
        with contextlib.suppress(ValueError):  # the container cannot hold this codec
            target = output.add_stream_from_template(stream, opaque=True)
            carried[stream] = _copier(target)
        if target is None and stream.type == "audio":
            codec = {"webm": "libopus", "mpeg": "mp2"}.get(output.format.name, "aac")
            target = output.add_stream(codec, 48000, layout="mono" if stream.codec_context.channels == 1 else "stereo")
            carried[stream] = _recoder(target)
        if target is not None:
            target.metadata.clear()
            target.metadata.update({k: v for k, v in stream.metadata.items() if k == "language" or not private})
    return carried


def _copier(target: Any) -> Callable[[Any], list[Any]]:
    def copy(packet: Any) -> list[Any]:
        packet.stream = target
        return [packet] if packet.size else []

    return copy


def _recoder(target: Any) -> Callable[[Any], list[Any]]:
    def recode(packet: Any) -> list[Any]:
        frames = packet.decode() if packet.size else [*packet.decode(), None]  # an empty packet ends the stream
        return [encoded for frame in frames for encoded in target.encode(frame)]

    return recode


@dataclass(frozen=True)
class _FrameCanvas:
    frame: Any
    orientation: int
    size: tuple[int, int]

    def patches(self, edges: Edges) -> Iterator[Patch]:
        left, top, right, bottom = edges
        width, height = self.size
        unit = 1 << sample_bits(self.frame) - 8
        black = (0 if self.frame.color_range == _FULL_RANGE else 16, 128, 128)
        for index in range(3):
            plane = displayed(plane_array(self.frame, index), self.orientation)
            n_rows, n_columns = plane.shape
            rows = slice(top * n_rows // height, -(-bottom * n_rows // height))
            columns = slice(left * n_columns // width, -(-right * n_columns // width))
            yield Patch(plane[rows, columns, None], (black[index] * unit,), (_YUV_INK[index] * unit,))

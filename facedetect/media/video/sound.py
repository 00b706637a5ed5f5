"""Carrying a video's sound and subtitles into its copy: untouched where that works, or else encoded again."""

import io
from fractions import Fraction
from typing import Any

import av
import numpy as np

from facedetect.media.video.video_reader import JOINABLE, Video

_PCM = "pcm_u8 pcm_s16le pcm_s16be pcm_s24le pcm_s24be pcm_s32le pcm_f32le"
_EXPECTED = {  # the sound codecs that players expect in each container. FFmpeg would put in others.
    "mp4": "aac mp3 ac3 eac3 alac flac opus",
    "mov": f"aac mp3 ac3 eac3 alac pcm_alaw pcm_mulaw {_PCM}",
    "3gp": "aac",  # phones pack AMR in a way that FFmpeg reads but will not write
    "matroska": f"aac mp2 mp3 ac3 eac3 dts truehd alac flac opus vorbis {_PCM}",
    "webm": "opus vorbis",
    "mpegts": "aac mp2 mp3 ac3 eac3 dts",
    "mpeg": "mp2 mp3 ac3",
    "avi": "mp2 mp3 ac3 pcm_u8 pcm_s16le pcm_s24le pcm_alaw pcm_mulaw",
    "flv": "aac mp3",
    "asf": "wmav1 wmav2 wmapro",
}
# The MP3 encoder in PyAV 19.2 fails at the end of every track.
_ENCODERS = {"webm": "libopus", "mpeg": "mp2", "avi": "mp2", "asf": "wmav2"}  # the others get AAC
_RATE = 48000
_BITS_A_CHANNEL = 96000  # a second
_LONGEST_LEAD_IN = 0.15  # seconds that a decoder needs to settle, and that are not played
_LONGEST_SILENCE = 3600  # seconds: a time that is later still is a damaged one
_SLACK = 0.03  # seconds by which sound may be early or late before it is moved


def carry_streams(video: Video, output: Any, origin: float, private: bool) -> dict[Any, "_Copier | _Recoder"]:
    """Add the sound and subtitle streams to `output`, and return the carrier of each. `origin` is to be its time 0."""
    streams, carriers = video.container.streams, dict[Any, _Copier | _Recoder]()
    for stream in (*streams.audio, *(() if private else streams.subtitles)):
        if stream.codec_context is None or (stream.type == "audio" and not stream.codec_context.sample_rate):
            continue  # such as an iPhone's spatial track, beside its ordinary one; or one that was never sent
        if _can_copy(video, stream, output):
            carriers[stream] = _Copier(output.add_stream_from_template(stream, opaque=True), origin)
        elif stream.type == "audio":
            carriers[stream] = _Recoder(video, stream, output, origin)
        else:
            continue
        copy_labels(stream, carriers[stream].target, private)
    if streams.audio and all(stream.codec_context is None for stream in streams.audio):
        video.left_out = "there is no decoder for the sound, so the copy has none"
    return carriers


def copy_labels(stream: Any, target: Any, private: bool) -> None:
    """Copy what players choose a track by: its language, and flags such as default. Unless `private`, its tags too."""
    target.disposition = stream.disposition.value
    target.metadata.clear()
    target.metadata.update({key: value for key, value in stream.metadata.items() if key == "language" or not private})


def _can_copy(video: Video, stream: Any, output: Any) -> bool:
    old_format, new_format = video.container.format.name, output.format.name
    codec = stream.codec_context.codec
    if stream.type == "subtitle":
        is_expected = old_format == new_format or codec.name in output.supported_codecs
    else:
        is_expected = codec.canonical_name in _EXPECTED[new_format].split()
        if new_format == "avi" and old_format != "avi":  # it keeps no times, so a late start must become silence
            return False
    if not is_expected or not _is_accepted(stream, new_format):
        return False
    if old_format in JOINABLE and codec.canonical_name == "aac":  # other containers state its rate and channels once
        forms = {(header[2] & 0x3D, header[3] >> 6) for header in map(bytes, video.peek(stream)) if len(header) > 3}
        return len(forms) < 2
    return not (stream.type == "audio" and _is_trimmed(stream))


def _is_accepted(stream: Any, format_name: str) -> bool:
    """Whether the container takes this rate and these channels, which it tells only when its header is written."""
    try:
        with av.open(io.BytesIO(), "w", format=format_name) as trial:
            trial.add_stream_from_template(stream, opaque=True)
            trial.start_encoding()
    except (ValueError, av.FFmpegError):
        return False
    return True


def _is_trimmed(stream: Any) -> bool:
    """Whether the file holds sound that its edit list skips. Phones trim a clip that way."""
    if not stream.container.format.name.startswith("mov") or not len(stream.index_entries):
        return False
    lead_in = ((stream.start_time or 0) - stream.index_entries[0].timestamp) * float(stream.time_base)
    return lead_in > _LONGEST_LEAD_IN or sum(entry.is_discard for entry in stream.index_entries) > 4


class _Copier:
    def __init__(self, target: Any, origin: float) -> None:
        self.target, self._origin = target, origin
        self._last_dts: int | None = None
        self._has_begun = False

    def carry(self, packet: Any) -> list[Any]:
        if packet.is_discard and self._has_begun:
            return []
        self._has_begun = not packet.is_discard
        tick = float(packet.time_base)
        dts = packet.pts if packet.dts is None else packet.dts
        if dts is None:
            dts = 0 if self._last_dts is None else self._last_dts + (packet.duration or 0)
        else:
            dts -= round(self._origin / tick)
        if self._last_dts is not None and dts <= self._last_dts:  # which a container would refuse
            dts = self._last_dts + max(1, round(0.001 / tick))
        packet.pts = packet.dts = self._last_dts = dts
        packet.stream = self.target
        return [packet]

    def finish(self) -> list[Any]:
        return []


class _Recoder:
    """Encodes what a player would play, as one unbroken run of samples from time 0."""

    def __init__(self, video: Video, stream: Any, output: Any, origin: float) -> None:
        self._video, self._decoder, self._origin = video, stream.codec_context, origin
        self._tick = float(stream.time_base)
        self._n_channels = 1 if self._decoder.channels == 1 else 2
        self._layout = "mono" if self._n_channels == 1 else "stereo"
        encoder, bit_rate = _ENCODERS.get(output.format.name, "aac"), _BITS_A_CHANNEL * self._n_channels
        self.target = output.add_stream(encoder, _RATE, layout=self._layout, bit_rate=bit_rate)
        self._resampler: Any = None
        self._form: tuple[str, str, int] | None = None
        self._n_written = 0
        self._clock = 0.0  # where the sound that has been taken ends, in seconds; the resampler holds back a little
        self._end = float("inf")
        if _is_trimmed(stream) and stream.duration:
            self._end = ((stream.start_time or 0) + stream.duration) * self._tick - origin

    def carry(self, packet: Any) -> list[Any]:
        try:
            frames = self._decoder.decode(packet)
        except av.FFmpegError:
            if self._clock:  # a broadcast may begin in the middle of a packet
                self._video.left_out = "the sound is damaged; the copy has silence where it does not decode"
            return []
        return [packet for frame in frames for packet in self._take(frame)]

    def finish(self) -> list[Any]:
        return self.carry(None) + self._resample(None) + self.target.encode(None)

    def _take(self, frame: Any) -> list[Any]:
        packets = []
        if (form := (frame.format.name, frame.layout.name, frame.sample_rate)) != self._form:
            packets += self._resample(None)
            self._form, self._resampler = form, av.AudioResampler("fltp", self._layout, _RATE)
        duration = frame.samples / frame.sample_rate
        time = self._clock if frame.pts is None else frame.pts * self._tick - self._origin
        if self._clock - 1 < time + duration < self._clock - _SLACK:  # it overlaps what has been played
            return packets
        if _SLACK < time - self._clock < _LONGEST_SILENCE:
            packets += self._silence(round((time - self._clock) * _RATE))
            self._clock = time
        self._clock += duration
        frame.pts = None
        return packets + self._resample(frame)

    def _resample(self, frame: Any) -> list[Any]:
        parts = self._resampler.resample(frame) if self._resampler else []
        return [packet for part in parts for packet in self._write(part.to_ndarray())]

    def _silence(self, n_samples: int) -> list[Any]:
        second = np.zeros((self._n_channels, _RATE), np.float32)
        return [packet for done in range(0, n_samples, _RATE) for packet in self._write(second[:, : n_samples - done])]

    def _write(self, samples: np.ndarray) -> list[Any]:
        samples = samples[:, : round(max(0, min(self._end * _RATE - self._n_written, samples.shape[1])))]
        if not samples.size:
            return []
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", self._layout)
        frame.sample_rate, frame.pts, frame.time_base = _RATE, self._n_written, Fraction(1, _RATE)
        self._n_written += frame.samples
        return self.target.encode(frame)

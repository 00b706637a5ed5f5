"""Every container that is written, with sound of every common kind, odd pictures, and damage."""

import contextlib
import io
import itertools
import re
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import facedetect
from facedetect.errors import ImageError
from facedetect.media.source import open_source
from facedetect.media.suffixes import VIDEO_FORMATS
from facedetect.media.video.video_reader import open_video
from facedetect.media.video.video_writer import write_video
from tests.media.helpers import portrait, read_clip, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

SUFFIXES = [".mp4", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mpg", ".flv", ".wmv"]
SOUNDS = [
    ("aac", ".mp4", 44100, "stereo"),
    ("aac", ".ts", 48000, "5.1"),
    ("mp3", ".avi", 44100, "stereo"),
    ("mp3", ".mkv", 8000, "mono"),
    ("mp2", ".mpg", 48000, "stereo"),
    ("ac3", ".ts", 48000, "5.1(side)"),
    ("eac3", ".mkv", 48000, "stereo"),
    ("libopus", ".webm", 48000, "stereo"),
    ("vorbis", ".webm", 44100, "stereo"),
    ("flac", ".mkv", 96000, "stereo"),
    ("alac", ".mov", 44100, "stereo"),
    ("pcm_s16le", ".mov", 48000, "stereo"),
    ("pcm_s24be", ".mov", 48000, "quad"),
    ("pcm_mulaw", ".avi", 8000, "mono"),
    ("wmav2", ".wmv", 44100, "stereo"),
]


def clapper(path, codec="aac", rate=48000, layout="mono", start=0.0, sound_from=0.0, seconds=0.8, options=None):
    """A clip at 25 frames a second, which turns white just as a tone starts, 0.4 s before its end."""
    path = Path(path)
    picture_codec = {".webm": "libvpx", ".mpg": "mpeg2video", ".wmv": "wmv2", ".avi": "mpeg4"}.get(
        path.suffix, "libx264"
    )
    with av.open(str(path), "w", options=options) as output:
        pictures = output.add_stream(picture_codec, 25, width=32, height=32, bit_rate=200_000)
        sound = output.add_stream(codec, rate, {"strict": "experimental"}, layout=layout)
        sound.codec_context.bit_rate = 64000 if codec == "wmav2" else 0
        for index in range(round(25 * seconds)):
            frame = av.VideoFrame.from_image(Image.new("RGB", (32, 32), (255 * (index >= 25 * seconds - 10),) * 3))
            frame.pts, frame.time_base = index + round(25 * start), Fraction(1, 25)
            output.mux(pictures.encode(frame))
        times = np.arange(round(sound_from * rate), round(seconds * rate)) / rate
        tone = np.float32(0.5 * np.sin(3000 * times) * (times >= seconds - 0.4))
        frame = av.AudioFrame.from_ndarray(np.tile(tone, (len(av.AudioLayout(layout).channels), 1)), "fltp", layout)
        frame.sample_rate, frame.pts, frame.time_base = rate, round((start + sound_from) * rate), Fraction(1, rate)
        output.mux(pictures.encode() + sound.encode(frame) + sound.encode())
    return path


def copy(path, new_path, private=True, threads=1):
    with open_source(path) as source, open_video(source, threads) as video:
        write_video(Path(new_path), video, lambda *_: None, private, threads)
    return video


def claps(path):
    """When the picture turns white, when the tone starts, and the seconds of tone and of all sound."""
    with av.open(str(path)) as container:
        in_order = container.format.name in ("avi", "asf")
        tick = container.streams.video[0].time_base
        shown = [(f.dts * tick if in_order else f.time, bytes(f.planes[0])[0]) for f in container.decode(video=0)]
    flashes = [time for (_, before), (time, now) in zip([(0, 0), *shown], shown, strict=False) if before < 128 <= now]
    times, n_seconds, clock = [], 0, 0
    with av.open(str(path)) as container:
        for frame in container.decode(audio=0):
            samples = frame.to_ndarray()
            mono = samples[0] if frame.format.is_planar else samples[0, :: frame.layout.nb_channels]
            loud = 0.15 * (np.iinfo(mono.dtype).max if mono.dtype.kind == "i" else 1)
            clock = clock if frame.time is None else frame.time
            times += (clock + np.flatnonzero(abs(mono) > loud) / frame.sample_rate).tolist()
            clock, n_seconds = clock + frame.samples / frame.sample_rate, n_seconds + frame.samples / frame.sample_rate
    tones = np.split(times, np.flatnonzero(np.diff(times) > 0.15) + 1)
    return (
        np.array(flashes, float),
        np.array([tone[0] for tone in tones]),
        sum(np.ptp(tone) for tone in tones),
        n_seconds,
    )


def n_frames(path):
    with av.open(str(path)) as container:
        return sum(1 for _ in container.decode(video=0))


def test_the_list_of_containers_is_whole():
    assert {VIDEO_FORMATS[suffix] for suffix in SUFFIXES} == set(VIDEO_FORMATS.values())


@pytest.mark.parametrize(("codec", "own_suffix", "rate", "layout"), SOUNDS)
def test_every_sound_reaches_every_container_in_step(codec, own_suffix, rate, layout):
    flash, tone, length, _ = claps(original := clapper(f"in{own_suffix}", codec, rate, layout))
    for suffix in SUFFIXES:
        copy(original, f"out{suffix}").check()
        new_flash, new_tone, new_length, _ = claps(f"out{suffix}")
        assert new_tone - new_flash == pytest.approx(tone - flash, abs=0.05), suffix
        assert new_length == pytest.approx(length, abs=0.06), suffix
        holds_a_frame = (own_suffix, codec, suffix) == (".avi", "mp3", ".mpg")  # for the sound's start; MPEG repeats it
        assert n_frames(f"out{suffix}") == 20 + holds_a_frame, suffix


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_sound_that_starts_late_on_a_broadcasts_clock(suffix):
    copy(clapper("in.ts", start=5000, sound_from=0.3), f"out{suffix}").check()
    flash, tone, _, _ = claps(f"out{suffix}")
    assert tone == pytest.approx(flash, abs=0.05) and flash < 1.5


@pytest.mark.parametrize("second", [{}, {"start": 900}, {"rate": 32000, "layout": "stereo"}])
@pytest.mark.parametrize(("own_suffix", "codec"), [(".ts", "aac"), (".mpg", "mp2")])
def test_joined_recordings_stay_in_step(own_suffix, codec, second):
    parts = clapper(f"a{own_suffix}", codec, start=100), clapper(f"b{own_suffix}", codec, **{"start": 100} | second)
    Path("in").write_bytes(b"".join(part.read_bytes() for part in (*parts, parts[0])))
    for suffix in ".mp4", ".avi", ".ts":
        copy("in", f"out{suffix}").check()
        flashes, tones, length, _ = claps(f"out{suffix}")
        assert n_frames(f"out{suffix}") == 60 and np.diff(flashes) == pytest.approx([0.8, 0.8], abs=0.1)
        assert tones == pytest.approx(flashes, abs=0.07) and length == pytest.approx(1.2, abs=0.1)


@pytest.mark.parametrize("codec", ["aac", "pcm_s16le"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_sound_that_was_trimmed_stays_out(codec, suffix):
    clapper("in.mov", codec, start=-1, seconds=1.6)  # what lies before time 0 is skipped by an edit list
    copy("in.mov", f"out{suffix}").check()
    flash, tone, _, n_seconds = claps(f"out{suffix}")
    assert n_seconds == pytest.approx(0.6, abs=0.07) and tone == pytest.approx(flash, abs=0.05)
    with av.open(f"out{suffix}", options={"ignore_editlist": "1"}) as container:
        assert sum(frame.samples for frame in container.decode(audio=0)) < 0.7 * 48000


@pytest.mark.parametrize("suffix", [".mp4", ".ts", ".mpg"])
def test_captions_are_kept_only_if_nothing_is_hidden(suffix):
    caption = b"\xb5\x001GA94\x03\x42\xff\xfcHI\xfcYA\xff"
    data = write_clip(Path("plain.h264"), [portrait()]).read_bytes()
    at = data.index(b"\0\0\1\x65")  # the first picture
    Path("in.h264").write_bytes(data[:at] + b"\0\0\1\6\4" + bytes([len(caption)]) + caption + b"\x80" + data[at:])
    for private in False, True:
        copy("in.h264", f"out{suffix}", private)
        assert (b"\xfcHI\xfcYA" in Path(f"out{suffix}").read_bytes()) != private


@pytest.mark.parametrize("n_frames", [1, 2, 3])
def test_a_very_short_deep_clip_is_copied_every_time(n_frames):
    """x265 takes the decoding times of one or two frames from memory that it has not set."""
    write_clip("in.mov", [Image.new("RGB", (64, 48), "red")] * n_frames, codec="prores", pix_fmt="yuv422p10le")
    for _ in range(4):
        copy("in.mov", "out.mp4", private=True).check()
        with av.open("out.mp4") as container:
            times = [(packet.dts, packet.pts) for packet in container.demux(video=0) if packet.size]
        assert len(times) == n_frames and all(dts == pts or n_frames > 2 for dts, pts in times)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "size"),
    [
        ("in.webm", "libvpx-vp9", "yuv420p", (85, 47)),
        ("in.avi", "mjpeg", "yuvj422p", (64, 48)),
        ("in.mkv", "libx264", "yuv444p", (63, 48)),
        ("in.mov", "prores", "yuv422p10le", (64, 48)),
        ("in.mkv", "ffv1", "yuva420p", (64, 48)),
        ("in.mov", "png", "rgb24", (64, 48)),
        ("in.mkv", "ffv1", "gray", (64, 48)),
    ],
)
def test_copies_are_of_the_kind_that_players_take(name, codec, pix_fmt, size):
    picture = Image.new("RGB", size, (200, 40, 30))
    picture.paste("white", (0, 0, 16, 48))
    (before,) = read_clip(write_clip(name, [picture], codec=codec, pix_fmt=pix_fmt))[1]
    for suffix in ".mp4", ".webm", ".mpg", ".flv":
        copy(name, f"out{suffix}", private=suffix != ".flv").check()
        with av.open(f"out{suffix}") as container:
            frame, decoder = next(container.decode(video=0)), container.streams.video[0].codec_context
            assert frame.format.name in ("yuv420p", "yuvj420p") or (
                decoder.name != "h264" and "420p10" in frame.format.name
            )
        after = frame.to_ndarray(format="rgb24").astype(int)
        assert 0 <= frame.width - size[0] <= 1 and 0 <= frame.height - size[1] <= 1
        assert abs(after[-1, [0, -1]] - before[-1, [0, -1]]).max() < 6, suffix


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("aspect", [Fraction(4, 3), Fraction(10, 11)])
def test_the_picture_keeps_its_shape(suffix, aspect):
    def prepare(_, stream):
        stream.codec_context.sample_aspect_ratio = aspect

    copy(write_clip("in.mp4", [Image.new("RGB", (96, 128))] * 3, prepare=prepare, audio="aac"), f"out{suffix}")
    with av.open(f"out{suffix}") as container:
        stream = container.streams.video[0]
        shape = float(stream.sample_aspect_ratio or 1) * stream.codec_context.width / stream.codec_context.height
        assert shape == pytest.approx(aspect * 96 / 128, rel=0.01)
        assert stream.codec_context.width == 96 or suffix in (".mpg", ".webm")  # which get square pixels
    copy(f"out{suffix}", "again.mkv").check()


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "times_ms", [[round(k * 1000 / 14.97) for k in range(12)], [0, 40, 50, 60, 200, 233, 410, 700]]
)
def test_odd_and_uneven_rates(suffix, times_ms):
    shades = [Image.new("RGB", (32, 32), (20 * k,) * 3) for k in range(len(times_ms))]
    copy(write_clip("in.mp4", shades, times_ms), f"out{suffix}").check()
    with open_source(f"out{suffix}") as source, open_video(source, 1) as video:
        first_seen = {round(np.mean(frame.picture()) / 20): frame.time for frame in list(video.frames())[::-1]}
    assert [first_seen[k] * 1000 for k in range(len(shades))] == pytest.approx(times_ms, abs=70)


def noisy_clip(suffix, options=None):
    random = np.random.default_rng(0)
    noise = [Image.fromarray(random.integers(0, 256, (48, 48, 3), np.uint8)) for _ in range(40)]

    def prepare(output, stream):
        stream.codec_context.gop_size = 8
        output.container_options.update(options or {})

    codec = {".webm": "libvpx-vp9", ".mpg": "mpeg2video", ".wmv": "wmv2"}.get(suffix, "libx264")
    return write_clip(Path(f"whole{suffix}"), noise, codec=codec, prepare=prepare).read_bytes()


def read_through(data, threads):
    """The pixels that decode, and the error if there is one."""
    frames = []
    try:
        with open_source(data) as source, open_video(source, threads) as video:
            frames += [frame.planes(False).grey.tobytes() for frame in video.frames()]
            video.check()
    except ImageError as error:
        return frames, str(error)
    return frames, None


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        *((suffix, None) for suffix in SUFFIXES),
        (".m2ts", None),
        (".mp4", {"movflags": "faststart"}),
        (".mp4", {"movflags": "frag_keyframe+empty_moov"}),
        (".webm", {"live": "1"}),
    ],
)
def test_no_frame_is_lost_in_silence(suffix, options):
    data = noisy_clip(suffix, options)
    whole, error = read_through(data, 1)
    assert (len(whole), error) == (40, None) and read_through(data, 3) == (whole, None)
    size = len(data) // 9 | 1
    for place in 0.02, 0.1, 0.5, 0.8, 0.889:
        start = int(place * len(data)) | 1
        harms = {"zeroed": bytes(size) + data[start + size :], "left out": data[start + size :], "cut off": b""}
        for name, rest in harms.items():
            for threads in 1, 3:
                frames, error = read_through(data[:start] + rest[: len(data) - start], threads)
                assert error or len(frames) == 40, (name, place, threads)
                if place == 0.5 and "moov" not in repr(data[start:]):  # without its index, an MP4 is nothing
                    assert len(frames) >= 12, (name, threads)


@pytest.mark.parametrize("suffix", [".mkv", ".avi", ".flv", ".ts"])
def test_the_command_does_what_decodes_and_reports_the_rest(cli, suffix):
    data = bytearray(noisy_clip(suffix))
    data[len(data) // 2 : len(data) // 2 + 9000] = bytes(9000)
    Path(f"in{suffix}").write_bytes(data)
    ran = cli(f"in{suffix}", "-o", "out.mp4", "--format", "jsonl")
    assert ran.status == 1 and "the video is damaged" in ran.err
    assert 15 < len([record for record in ran.records if "frame" in record]) == len(read_clip("out.mp4")[0]) < 40


def test_a_broadcast_may_lose_whole_packets_or_begin_anywhere():
    data = noisy_clip(".ts")
    middle = len(data) // 376 * 188
    assert "damaged" in read_through(data[:middle] + data[middle + 188 * 41 :], 1)[1]
    for threads in 1, 3:
        frames, error = read_through(data[middle + 77 :], threads)
        assert len(frames) >= 8 and error is None


@pytest.mark.parametrize("n_between", [0, 2])
def test_a_program_stream_may_lose_a_frame_inside_a_packet_or_end_just_after_one(n_between):
    def prepare(_, stream):
        stream.codec_context.max_b_frames = n_between

    pictures = [portrait().reduce(4).rotate(angle / 4) for angle in range(30)]
    data = write_clip(Path("whole.mpg"), pictures, codec="mpeg2video", prepare=prepare).read_bytes()
    assert read_through(data, 1)[1] is None and read_through(data + bytes(20), 1)[1] is None
    starts = [found.start() for found in re.finditer(b"\0\0\1\0", data)]
    start, end = next((a, b) for a, b in itertools.pairwise(starts[2:]) if a // 2048 == b // 2048)
    frames, error = read_through(data[:start] + bytes(end - start) + data[end:], 1)
    assert len(frames) == 29 and "damaged" in error
    assert "cut short" in read_through(data[: 2048 + 20], 1)[1]


def test_what_makers_append_to_a_whole_file_is_no_damage():
    for suffix in ".mp4", ".mkv", ".avi", ".wmv":
        assert read_through(noisy_clip(suffix) + b"\x07maker's notes" * 50, 1)[1] is None, suffix


def test_damaged_sound_is_reported_and_the_rest_stays_in_step():
    data = bytearray(clapper("whole.mp4", seconds=1.2).read_bytes())
    with av.open("whole.mp4") as container:
        for packet in list(container.demux(audio=0))[10:20]:
            data[packet.pos : packet.pos + packet.size] = b"\x55" * packet.size
    with pytest.raises(ImageError, match="the sound is damaged"):
        copy(bytes(data), "out.webm").check()
    flash, tone, _, _ = claps("out.webm")
    assert tone == pytest.approx(flash, abs=0.03)


def test_a_git_lfs_pointer_is_named():
    assert "Git LFS" in read_through(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", 1)[1]


@pytest.mark.parametrize("delay", [None, 0, 10])
def test_an_animation_without_delays_is_timed_as_browsers_show_it(delay):
    frames, file = [Image.new("L", (16, 16), 50 * k) for k in range(4)], io.BytesIO()
    frames[0].save(file, "GIF", save_all=True, append_images=frames[1:], **{} if delay is None else {"duration": delay})
    with contextlib.closing(facedetect.Detector().detect_frames(file)) as found:
        assert [frame.time for frame in found] == pytest.approx([0, 0.1, 0.2, 0.3])

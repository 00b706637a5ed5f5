import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import facedetect
from tests.media.helpers import FACE, TO_STORED, detail, has_face, portrait, read_clip, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

PHOTO = portrait()
UNEVEN_MS = [0, 40, 80, 200, 233, 400, 410, 700]


def sound(path):
    with av.open(str(path)) as container:
        return np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)])


def test_results_have_frame_time_and_a_steady_id(cli):
    moving = [PHOTO.transform(PHOTO.size, Image.Transform.AFFINE, (1, 0, -5 * k, 0, 1, 0)) for k in range(8)]
    moving[4] = Image.new("RGB", PHOTO.size)
    records = cli(write_clip("in.mkv", moving, UNEVEN_MS), "--format", "jsonl").records
    assert [(record["frame"], record["time"] * 1000) for record in records] == list(enumerate(UNEVEN_MS))
    assert [record["faces"][0]["id"] for record in records] == [1] * 8
    assert has_face(records[-1]["faces"], (FACE[0] + 35, *FACE[1:]))
    frames = list(facedetect.Detector().detect_frames(Path("in.mkv").read_bytes()))
    assert [frame.faces[0].x for frame in frames] == [record["faces"][0]["x"] for record in records]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".mov"])
def test_a_copy_keeps_frames_timing_and_sound(cli, suffix):
    write_clip(f"in{suffix}", [PHOTO] * 8, UNEVEN_MS, audio="aac")
    ran = cli(f"in{suffix}", "--blur", "-o", "out", "--threshold", "0.5")
    assert ran.status == 0 and "1 face hidden in 8 frames" in ran.err
    (times, before), (new_times, after) = read_clip(f"in{suffix}"), read_clip(f"out/in{suffix}")
    assert new_times == pytest.approx(times, abs=1e-3)
    assert np.array_equal(sound(f"out/in{suffix}"), sound(f"in{suffix}"))
    stated = av.open(f"in{suffix}").duration  # which in an MP4 with uneven times can end before its last frame does
    assert stated - 2000 <= av.open(f"out/in{suffix}").duration <= max(stated, 1000 * (UNEVEN_MS[-1] + 40)) + 2000
    for old, new in zip(before, after, strict=True):
        assert detail(new) < detail(PHOTO) / 3
        assert np.abs(new.astype(int) - old)[115:].mean() < 4


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt", "audio", "output"),
    [
        ("in.avi", "mjpeg", "yuvj422p", "pcm_s16le", "out.avi"),
        ("in.avi", "mpeg4", "yuv420p", "mp3", "out.mp4"),
        ("in.avi", "libx264", "yuv420p", None, "out.mkv"),
        ("in.webm", "libvpx", "yuv420p", "libopus", "out.webm"),
        ("in.mp4", "libx264", "yuv420p", "aac", "out.webm"),
        ("in.mp4", "libx264", "yuv420p", "aac", "out.avi"),
        ("in.mov", "png", "rgb24", "pcm_s16le", "out.mp4"),
        ("in.mov", "libx265", "yuv420p10le", "aac", "out.mov"),
        ("in.ts", "libx264", "yuv420p", "aac", "out.ts"),
        ("in.mpg", "mpeg2video", "yuv420p", "mp2", "out.mpg"),
        ("in.wmv", "wmv2", "yuv420p", None, "out.wmv"),
        ("in.flv", "flv", "yuv420p", None, "out.flv"),
        ("in.h264", "libx264", "yuv420p", None, "out.mp4"),
    ],
)
def test_other_codecs_and_containers(cli, name, codec, pix_fmt, audio, output):
    write_clip(name, [PHOTO] * 10, codec=codec, pix_fmt=pix_fmt, audio=audio)
    ran = cli(name, "--fill", "-o", output, "--threshold", "0.5")
    assert ran.status == 0, ran.err
    before, after = ([record["time"] for record in cli(file, "--format", "jsonl").records] for file in (name, output))
    for times in (before, after):  # AVI holds the first frame while the sound's encoder starts up
        assert np.diff(times)[1:] == pytest.approx([0.04] * 8, abs=2e-3)
    for old, new in zip(read_clip(name)[1], read_clip(output)[1], strict=True):
        assert new[30:70, 90:130].mean() < 4 and np.abs(new.astype(int) - old)[115:].mean() < 5
    assert ("10" in av.open(output).streams.video[0].codec_context.pix_fmt) == ("10" in pix_fmt)
    if audio:
        assert sound(output).size == pytest.approx(19200, abs=3000)


@pytest.mark.parametrize(
    ("degrees", "mirror", "orientation"), [(-90, False, 6), (90, False, 8), (180, False, 3), (0, True, 2)]
)
def test_rotation_is_applied_to_the_search_and_kept_in_the_copy(cli, degrees, mirror, orientation):
    stored = PHOTO.transpose(TO_STORED[orientation])
    write_clip("in.mp4", [stored] * 3, prepare=lambda _, stream: stream.set_display_rotation(degrees, hflip=mirror))
    records = cli("in.mp4", "--fill", "-o", "out.mp4", "--crop", "crops", "--format", "jsonl").records
    assert [(record["width"], record["height"], has_face(record["faces"])) for record in records] == [
        (*PHOTO.size, True)
    ] * 3
    before, after = (next(av.open(name).decode(video=0)) for name in ("in.mp4", "out.mp4"))
    assert bytes(after.side_data["DISPLAYMATRIX"]) == bytes(before.side_data["DISPLAYMATRIX"])
    mask = Image.new("1", PHOTO.size)
    mask.paste(1, (90, 30, 130, 70))
    assert after.to_ndarray(format="gray")[np.asarray(mask.transpose(TO_STORED[orientation]))].max() < 8
    assert facedetect.detect(f"crops/in.mp4_face{records[2]['faces'][0]['id']}_frame000002.jpg")


def test_odd_sizes_and_pixels_that_are_not_square(cli):
    def prepare(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    write_clip("in.mp4", [PHOTO.resize((121, 159))] * 2, pix_fmt="yuv444p", prepare=prepare)
    assert has_face(cli("in.mp4", "-o", "out.mp4", "--format", "jsonl").records[0]["faces"], (44, 26, 24, 48))
    stream = av.open("out.mp4").streams.video[0]
    assert (stream.codec_context.width, stream.codec_context.height, stream.sample_aspect_ratio) == (122, 160, 2)


def test_hiding_does_not_flicker_and_drops_the_place(cli):
    missed = PHOTO.copy()
    missed.paste(PHOTO.crop((80, 18, 144, 82)).rotate(180), (80, 18))
    pictures = [missed] * 4 + [PHOTO] + [missed] * 15 + [PHOTO] + [missed] * 4
    write_clip("in.mkv", pictures, prepare=lambda output, _: output.metadata.update(location="+51.5-000.1/"))
    cli("in.mkv", "--blur", "-o", "hidden.mkv")
    cli("in.mkv", "-o", "boxed.mkv")
    assert [detail(frame) < detail(PHOTO) / 3 for frame in read_clip("hidden.mkv")[1]] == [True] * 25
    assert b"+51.5" in Path("boxed.mkv").read_bytes() and b"+51.5" not in Path("hidden.mkv").read_bytes()


@pytest.mark.parametrize("name", ["in.mp4", "in.mkv", "in.avi"])
def test_what_is_left_of_a_video_is_done_and_the_loss_is_reported(cli, name):
    def index_first(output, _):
        output.container_options["movflags"] = "faststart"

    noise = [Image.effect_noise((64, 64), 60).convert("RGB") for _ in range(60)]
    data = write_clip(Path(name), noise, prepare=index_first if name == "in.mp4" else None).read_bytes()
    Path(name).write_bytes(data[: len(data) // 2])
    ran = cli(name, "-o", "out", "--format", "jsonl")
    assert ran.status == 1 and ran.err.count("\n") == 1 and "cut short" in ran.err
    assert 20 < len(ran.records) == len(read_clip(f"out/{name}")[0]) < 40


def test_a_container_that_is_not_written_becomes_matroska(cli):
    assert cli(write_clip("in.mxf", [PHOTO] * 2, codec="mpeg2video"), "-o", "out").status == 0
    assert len(read_clip("out/in.mxf.mkv")[0]) == 2


def test_a_playlist_is_not_followed(cli):
    write_clip("real.mp4", [PHOTO])
    Path("list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    ran = cli("list.mp4")
    assert (ran.status, ran.out) == (1, "")


def test_a_video_and_a_still_are_not_written_as_each_other(cli, photo):
    assert cli(write_clip("in.mp4", [PHOTO]), "-o", "out.jpg").status == 1
    assert cli(photo(), "-o", "out.mp4").status == 1


@pytest.mark.parametrize(("name", "n_frames"), [("book.mkv", 109), ("night.mkv", 68)])
def test_the_face_in_a_webcam_clip_keeps_one_id(cli, shared, name, n_frames):
    records = json.loads(cli(shared / "data" / "video" / name, "--format", "json").out)
    assert [[face["id"] for face in record["faces"][:1]] for record in records] == [[1]] * n_frames


def test_colour_tags_are_kept_and_subtitles_unless_hiding(cli):
    def prepare(output, stream):
        context = stream.codec_context
        context.color_primaries = context.color_trc = 1
        subtitles = av.open("gps.srt")
        target = output.add_stream_from_template(subtitles.streams[0])
        packet = next(subtitles.demux())
        packet.stream = target
        output.mux(packet)

    Path("gps.srt").write_text("1\n00:00:00,000 --> 00:00:00,100\nlatitude 51.5\n\n")
    write_clip("in.mkv", [PHOTO] * 3, prepare=prepare)
    assert cli("in.mkv", "-o", "boxed.mkv").status == cli("in.mkv", "--blur", "-o", "hidden.mkv").status == 0
    assert b"latitude" in Path("boxed.mkv").read_bytes() and b"latitude" not in Path("hidden.mkv").read_bytes()
    before, after = (next(av.open(name).decode(video=0)) for name in ("in.mkv", "hidden.mkv"))
    for tag in ("color_primaries", "color_trc", "colorspace", "color_range"):
        assert getattr(after, tag) == getattr(before, tag)
    assert after.color_primaries == 1


def test_a_tag_that_is_not_utf_8_does_no_harm(cli):
    write_clip("in.mkv", [portrait()] * 2, prepare=lambda output, _: output.metadata.update(title="caf??"))
    Path("in.mkv").write_bytes(Path("in.mkv").read_bytes().replace(b"caf??", b"caf\xe9\xff"))
    assert cli("in.mkv", "-o", "out.mkv").status == 0 and len(read_clip("out.mkv")[0]) == 2

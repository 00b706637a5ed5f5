"""A copy, crop or thumbnail looks and plays as its original does. FFmpeg's own programs are the judges."""

import http.server
import json
import shutil
import struct
import subprocess
import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image, ImageChops, PngImagePlugin

import facedetect
from facedetect import Face, ImageError
from facedetect.media.images.colour_spaces import in_srgb
from facedetect.media.images.image_reader import register_heif
from facedetect.media.suffixes import IMAGE_FORMATS, VIDEO_FORMATS
from tests.media.helpers import FACE, detail, has_face, portrait, read_clip, write_clip

pytestmark = [
    pytest.mark.usefixtures("scratch"),
    pytest.mark.skipif(not shutil.which("ffprobe"), reason="needs the programs ffmpeg and ffprobe"),
]

register_heif()
PHOTO = portrait()
BELOW_THE_FACE = np.s_[..., 115:, :, :]
FILL = "--fill", "--threshold", "0.5"
HDR10 = "master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1):max-cll=1000,400"
SPHERE_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" GPano:CaptureSoftware="SECRET" '
    b'GPano:FullPanoWidthPixels="%d" GPano:CroppedAreaImageWidthPixels="240">'
    b"<GPano:ProjectionType>equirectangular</GPano:ProjectionType></rdf:Description></rdf:RDF></x:xmpmeta>"
)


def ffmpeg(arguments):
    return subprocess.run(["ffmpeg", "-v", "error", "-y", *arguments.split()], check=True, capture_output=True).stdout


def probe(name):
    """What ffprobe says of the file, its streams and its first frame."""
    command = f"ffprobe -v error -of json -show_format -show_streams -show_frames -read_intervals %+#4 {name}"
    return json.loads(subprocess.run(command.split(), check=True, capture_output=True).stdout)


def side_data(part):
    return {entry["side_data_type"]: entry for entry in part.get("side_data_list", [])}


def box(name, content):
    return (8 + len(content)).to_bytes(4) + name + content


def clip_with_boxes(boxes, picture=PHOTO):
    """An MP4 whose picture stream is described by these further boxes."""
    data = bytearray(write_clip(Path("in.mp4"), [picture] * 3).read_bytes())
    for parent in b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1":
        start = data.rindex(parent) - 4
        size = int.from_bytes(data[start : start + 4])
        data[start : start + 4] = (size + len(boxes)).to_bytes(4)
    Path("in.mp4").write_bytes(data[: start + size] + boxes + data[start + size :])
    return "in.mp4"


def sphere_boxes(yaw=0):
    pose = box(b"prhd", struct.pack(">4i", 0, yaw << 16, 0, 0))
    return box(b"sv3d", box(b"svhd", bytes(4) + b"SECRET\0") + box(b"proj", pose + box(b"equi", bytes(20))))


def tagged_picture(name, primaries, transfer):
    if name.endswith(".png"):
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"cICP", bytes([primaries, transfer, 0, 1]))
        PHOTO.save(name, pnginfo=chunks)
    elif name.endswith(".heic"):
        PHOTO.save(name, color_primaries=primaries, transfer_characteristics=transfer, matrix_coefficients=6)
    else:
        PHOTO.save("plain.png")
        tags = f"-color_primaries {primaries} -color_trc {transfer} -colorspace 9"
        codec = "-cpu-used 8" if name.endswith(".avif") else "-c:v libx265 -preset ultrafast -crf 10"
        ffmpeg(f"-i plain.png -vf scale=out_color_matrix=bt2020 -pix_fmt yuv420p10le {codec} {tags} {name}")
    return name


def shown(*names):
    """The RGB frames of each file. HEIC is left to the newer FFmpeg inside PyAV."""
    if names[0].endswith(".heic"):
        return [np.array(read_clip(name)[1], int) for name in names]
    outputs = (f"-map {k}:v -fps_mode passthrough -pix_fmt rgb24 {k}.rgb" for k in range(len(names)))
    ffmpeg(" ".join([*(f"-i {name}" for name in names), *outputs]))
    return [np.fromfile(f"{k}.rgb", np.uint8).reshape(-1, 160, 240, 3).astype(int) for k in range(len(names))]


ONE_SUFFIX_EACH = {name: ending for ending, name in reversed((IMAGE_FORMATS | VIDEO_FORMATS).items()) if name != "MPO"}


@pytest.mark.parametrize("suffix", ONE_SUFFIX_EACH.values())
def test_every_kind_of_copy_shows_what_its_original_does(cli, suffix):
    def prepare(_, stream):  # so that a copy which loses its tags has the wrong colours
        stream.codec_context.colorspace = 1

    if suffix in IMAGE_FORMATS:
        PHOTO.save(original := f"in{suffix}", quality=95)
    else:
        original = write_clip("in.mkv", [PHOTO.rotate(angle) for angle in (0, 2, 4)], prepare=prepare)
    assert cli(original, "-o", f"boxed{suffix}").status == cli(original, *FILL, "-o", f"hidden{suffix}").status == 0
    before, boxed, hidden = shown(original, f"boxed{suffix}", f"hidden{suffix}")
    assert before.shape == boxed.shape == hidden.shape and hidden[:, 35:65, 95:125].mean() < 8
    for after in boxed, hidden:
        difference = (after - before)[BELOW_THE_FACE]
        assert np.abs(difference).mean() < 4 and np.abs(difference.mean(axis=(1, 2))).max() < 2


@pytest.mark.parametrize("between", [b"", bytes(7), b"\r\n--frame\r\nContent-Type: image/jpeg\r\n\r\n"])
def test_motion_jpeg_loses_no_frame(cli, photo, between):
    frame = Path(photo()).read_bytes()
    data = (between if b"--" in between else b"") + (frame + between) * 10
    Path("in.jpg").write_bytes(data)
    ran = cli("in.jpg", "-o", "out.mp4", "--format", "jsonl")
    assert (ran.status, len(ran.records), probe("out.mp4")["streams"][0]["nb_frames"]) == (0, 10, "10")
    Path("in.jpg").write_bytes(data[:-1000])
    assert "cut short" in cli("in.jpg").err


@pytest.mark.parametrize("shrinks", [(1, 2, 2, 2), (2, 1), (1, 2, 4, 5, 8)])
def test_motion_jpeg_may_change_its_size(shrinks):
    with open("in.jpg", "wb") as file:
        for shrink in shrinks:
            PHOTO.reduce(shrink).save(file, "JPEG")
    assert [frame.width for frame in facedetect.Detector().detect_frames("in.jpg")] == [240 // n for n in shrinks]


def test_a_second_video_track_is_reported_but_a_cover_is_not(cli, photo):
    write_clip("one.mp4", [PHOTO] * 3)
    ffmpeg("-i one.mp4 -map 0 -map 0 -c copy two.mkv")
    ffmpeg(f"-i one.mp4 -i {photo()} -map 0 -map 1 -c copy -disposition:v:1 attached_pic cover.mp4")
    ran = cli("two.mkv", "-o", "out.mp4")
    assert ran.status == 1 and "2 video tracks" in ran.err and len(read_clip("out.mp4")[0]) == 3
    assert cli("cover.mp4").status == 0


def test_what_cameras_append_to_a_photo_is_not_a_frame(photo):
    PHOTO.reduce(2).save("preview.jpg")
    data, gain_map = Path(photo()).read_bytes(), PHOTO.reduce(2)
    gain_map.encoderinfo = {"extra": b"\xff\xe2\0\x22urn:iso:std:iso:ts:21496:-1" + bytes(5)}
    PHOTO.save("gain.jpg", "MPO", save_all=True, append_images=[gain_map])
    for file in data + Path("preview.jpg").read_bytes(), data + b"\0\0\1\0DualShot" + data, "gain.jpg":
        (frame,) = facedetect.Detector().detect_frames(file)
        assert frame.number is None and has_face(frame.faces)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(photo, options):
    data = Path(photo(**options)).read_bytes()
    assert facedetect.draw_faces(data[:-2], []) == facedetect.draw_faces(data, [])
    for lost in 3, 10, 100, 3000:
        with pytest.raises(ImageError, match="cannot be decoded"):
            facedetect.detect(data[:-lost])


@pytest.mark.parametrize("first_field", ["tff", "bff"])
def test_interlaced_video_is_not_combed(cli, first_field):
    write_clip("pan.mkv", [ImageChops.offset(PHOTO, 6 * k, 0) for k in range(8)])
    ffmpeg(f"-i pan.mkv -vf interlace={first_field}:lowpass=0 -flags +ildct+ilme -crf 12 in.mts")
    assert cli("in.mts", "-o", "out.mts").status == 0
    pan, combed, copy = (frames[BELOW_THE_FACE] for frames in shown("pan.mkv", "in.mts", "out.mts"))
    assert np.abs(copy - pan[::2]).mean() < np.abs(combed - pan[::2]).mean() / 2
    assert np.diff(read_clip("out.mts")[0]) == pytest.approx(np.diff(read_clip("in.mts")[0]))


@pytest.mark.parametrize("suffix", [".mp4", ".ts", ".webm", ".flv"])
def test_mastering_data_is_kept(cli, suffix):
    def prepare(_, stream):
        stream.codec_context.options["x265-params"] += f":{HDR10}"

    write_clip("in.mp4", [PHOTO] * 3, codec="libx265", pix_fmt="yuv420p10le", prepare=prepare)
    assert cli("in.mp4", *FILL, "-o", f"out{suffix}").status == 0
    if suffix == ".flv":  # ffprobe reads it from H.264 only since version 6
        kept = next(av.open("out.flv").decode(video=0)).side_data
        assert bytes(kept["CONTENT_LIGHT_LEVEL"]) == struct.pack("2I", 1000, 400) and kept["MASTERING_DISPLAY_METADATA"]
        return
    kept = side_data(probe(f"out{suffix}")["streams" if suffix == ".webm" else "frames"][0])
    display, levels = kept["Mastering display metadata"], kept["Content light level metadata"]
    values = [float(Fraction(display[key])) for key in ("red_x", "green_y", "min_luminance", "max_luminance")]
    assert values == pytest.approx([0.68, 0.69, 0.0001, 1000], rel=1e-3)
    assert (levels["max_content"], levels["max_average"]) == (1000, 400)


@pytest.mark.parametrize(("primaries", "transfer"), [(9, 16), (9, 18), (12, 13)])
def test_conversion_to_srgb_agrees_with_ffmpeg_below_the_highlights(primaries, transfer):
    PHOTO.point(lambda value: 20 + value * 0.65).save("srgb.png")
    light = "npl=203" if transfer != 18 else "npl=203:agamma=0"
    ffmpeg(f"-i srgb.png -vf zscale=pin=1:tin=13:p={primaries}:t={transfer}:{light},format=gbrp tagged.png")
    picture = Image.open("tagged.png").convert("RGB")
    picture.info = {"cicp": (primaries, transfer)}
    original = np.asarray(Image.open("srgb.png"), int)
    assert np.abs(in_srgb(picture) - original).mean() < min(2, np.abs(picture - original).mean() / 2)


@pytest.mark.parametrize("name", ["in.png", "in.heic", "in.avif", "in.mov"])
def test_hdr_colours_are_converted_or_tagged(cli, name):
    expected = PHOTO.copy()
    expected.info = {"cicp": (9, 18)}
    expected = np.asarray(in_srgb(expected), int)
    assert cli(tagged_picture(name, 9, 18), "--thumbnail", "240x160", "--quality", 95, "-o", "out.jpg").status == 0
    assert np.abs(Image.open("out.jpg") - expected).mean() < np.abs(PHOTO - expected).mean() / 3
    assert cli(name, "--thumbnail", 64, "-o", "out.avif").status == 0
    stream = probe("out.avif")["streams"][0]
    assert (stream["color_primaries"], stream["color_transfer"]) == ("bt2020", "arib-std-b67")
    assert b"colrnclx\0\x09\0\x12" in Path("out.avif").read_bytes()
    assert cli(name, "--crop", "png", "--crop-format", "png").status == 0
    assert b"cICP\x09\x12\0\1" in next(Path("png").glob("*.png")).read_bytes()
    assert cli(name, "--thumbnail", 64, "-o", "out.heic").status == 0
    assert Image.open("out.heic").info["nclx_profile"]["transfer_characteristics"] == 18


def test_a_profile_is_applied_where_the_format_holds_none(cli):
    from PIL import ImageCms

    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    PHOTO.save("in.png", icc_profile=swapped)
    assert cli("in.png", "-o", "out.bmp").status == 0
    assert np.abs(np.asarray(Image.open("out.bmp"), int)[..., ::-1] - PHOTO)[BELOW_THE_FACE].max() <= 2


@pytest.mark.parametrize("name", ["in.tif rgb48le", "in.ppm rgb48be", "in.png gray16be", "in.pgm gray16be"])
def test_a_dark_deep_picture_stays_as_dark(cli, name):
    name, layout = name.split()
    PHOTO.point(lambda value: value // 5).save("dark.png")
    ffmpeg(f"-i dark.png -pix_fmt {layout} {name}")
    assert cli(name, *FILL, "-o", "hidden.jpg").status == cli(name, "-o", "boxed.png").status == 0
    before, hidden, boxed = shown(name, "hidden.jpg", "boxed.png")
    assert max(np.abs(after - before)[BELOW_THE_FACE].mean() for after in (hidden, boxed)) < 2
    assert hidden[:, 35:65, 95:125].max() < 4


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
def test_projection_and_stereo_layout_are_kept(cli, suffix):
    clip_with_boxes(box(b"st3d", b"\0\0\0\0\1") + sphere_boxes(yaw=45))
    before = side_data(probe("in.mp4")["streams"][0])
    assert before["Spherical Mapping"]["yaw"] == 45 and before["Stereo 3D"]["type"] == "top and bottom"
    assert cli("in.mp4", *FILL, "-o", f"out{suffix}").status == 0
    assert side_data(probe(f"out{suffix}")["streams"][0]) == before
    assert b"SECRET" not in Path(f"out{suffix}").read_bytes()


def test_a_container_without_a_place_for_them(cli):
    assert cli(clip_with_boxes(box(b"st3d", b"\0\0\0\0\2")), *FILL, "-o", "out.ts").status == 0
    assert "Stereo 3D" in side_data(probe("out.ts")["frames"][0])
    ran = cli(clip_with_boxes(sphere_boxes()), "-o", "out.avi")
    assert ran.status == 1 and "360 degrees" in ran.err and not Path("out.avi").exists()
    turned = [PHOTO.transpose(Image.Transpose.ROTATE_90)] * 2
    write_clip("turned.mp4", turned, prepare=lambda _, stream: stream.set_display_rotation(-90))
    assert cli("turned.mp4", *FILL, "-o", "out.avi").status == 0
    before, after = shown("turned.mp4", "out.avi")
    assert np.abs(after - before)[BELOW_THE_FACE].mean() < 4 and after[:, 35:65, 95:125].mean() < 8


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
def test_a_photo_sphere_keeps_its_projection_and_no_other_tag(cli, suffix):
    PHOTO.save("in.jpg", xmp=SPHERE_XMP % 240)
    assert cli("in.jpg", *FILL, "-o", f"out{suffix}").status == cli("in.jpg", "--crop", "crops").status == 0
    xmp = Image.open(f"out{suffix}").info["xmp"]
    assert b'ProjectionType="equirectangular"' in xmp and b'FullPanoWidthPixels="240"' in xmp and b"SECRET" not in xmp
    assert "xmp" not in Image.open("crops/in_face1.jpg").info


@pytest.mark.parametrize("shift", [-100, 116])
def test_masks_wrap_round_in_360_degrees(cli, shift):
    turned = ImageChops.offset(PHOTO, shift, 0)
    turned.save("whole.jpg", xmp=SPHERE_XMP % 240)
    turned.save("part.jpg", xmp=SPHERE_XMP % 900)
    seen = Face(0, 26, 36, 48, 1.0) if shift < 0 else Face(204, 26, 36, 48, 1.0)
    whole, part = (facedetect.hide_faces(name, [seen], style="fill") for name in ("whole.jpg", "part.jpg"))
    assert detail(ImageChops.offset(whole, -shift, 0)) == 0 < detail(ImageChops.offset(part, -shift, 0))
    rows = "".join(f"in.mp4,{frame},{seen.x},26,36,48\n" for frame in range(3))
    Path("faces.csv").write_text(f"path,frame,x,y,width,height\n{rows}")
    assert cli(clip_with_boxes(sphere_boxes(), turned), "--faces", "faces.csv", "--fill", "-o", "out.mp4").status == 0
    x, y, width, height = FACE
    assert np.roll(read_clip("out.mp4")[1], -shift, axis=2)[:, y : y + height, x : x + width].max() < 20


@pytest.mark.parametrize("container", ["in.mp4", "in.mkv"])
def test_what_the_container_crops_is_neither_searched_nor_copied(cli, container):
    clip_with_boxes(box(b"clap", struct.pack(">8i", 160, 1, 140, 1, 20, 1, -10, 1)))  # from (60, 0) to (220, 140)
    with av.open("in.mp4") as source, av.open("in.mkv", "w") as output:
        target = output.add_stream_from_template(source.streams[0])
        for packet in list(source.demux())[:-1]:
            packet.stream = target
            output.mux(packet)
    (record, *_) = cli(container, "-o", "out.mp4", "--format", "jsonl").records
    assert (record["width"], record["height"]) == (160, 140) and has_face(record["faces"], (FACE[0] - 60, *FACE[1:]))
    pixels = np.frombuffer(ffmpeg("-i out.mp4 -f rawvideo -pix_fmt rgb24 -"), np.uint8).reshape(3, 140, 160, 3)
    assert np.abs(pixels - np.asarray(PHOTO.crop((60, 0, 220, 140)), int))[BELOW_THE_FACE].mean() < 6


def test_the_flags_of_tracks_and_a_makers_tags_are_kept(cli):
    Path("signs.srt").write_text("1\n00:00:00,000 --> 00:00:00,100\nExit\n\n")
    write_clip("plain.mp4", [PHOTO] * 3, audio="aac")
    flags = "-disposition:a:0 comment -disposition:a:1 default -disposition:s forced"
    ffmpeg(f"-i plain.mp4 -i signs.srt -map 0 -map 0:a -map 1 -c copy {flags} in.mkv")
    ffmpeg("-i plain.mp4 -c copy -metadata com.apple.quicktime.make=Maker -movflags use_metadata_tags in.mov")
    assert cli("in.mkv", "in.mov", "-o", "boxed").status == cli("in.mkv", "in.mov", *FILL, "-o", "hidden").status == 0
    before, boxed, hidden = (
        [stream["disposition"] for stream in probe(f"{folder}/in.mkv")["streams"]]
        for folder in (".", "boxed", "hidden")
    )
    assert before[1]["comment"] and before[3]["forced"] and boxed == before and hidden == before[:3]
    assert probe("boxed/in.mov")["format"]["tags"]["com.apple.quicktime.make"] == "Maker"
    assert b"Maker" not in Path("hidden/in.mov").read_bytes()


def test_sound_that_a_phone_packed(cli):
    def prepare(output, _):  # FFmpeg packs only wide-band AMR, so it is told that this is
        stream = output.add_mux_stream("amr_wb", 8000)
        packet = av.Packet((b"\x3c" + bytes(range(31))) * 10)
        packet.stream, packet.pts, packet.dts, packet.duration, packet.time_base = stream, 0, 0, 1600, Fraction(1, 8000)
        output.mux(packet)

    data = write_clip(Path("in.3gp"), [PHOTO] * 5, prepare=prepare).read_bytes()
    Path("in.3gp").write_bytes(data.replace(b"sawb", b"samr"))
    assert cli("in.3gp", "-o", "out.3gp").status == 0
    assert float(probe("out.3gp")["streams"][1]["duration"]) == pytest.approx(0.2, abs=0.03)


def test_a_last_box_of_size_0_runs_to_the_end(cli):
    def prepare(output, _):
        output.container_options["movflags"] = "frag_keyframe+empty_moov+skip_trailer"

    data = bytearray(write_clip(Path("in.mp4"), [PHOTO] * 5, prepare=prepare).read_bytes())
    data[data.rindex(b"mdat") - 4 : data.rindex(b"mdat")] = bytes(4)
    assert len(list(facedetect.Detector().detect_frames(data))) == 5
    with pytest.raises(ImageError, match="cut short"):
        list(facedetect.Detector().detect_frames(data[:-10]))


def test_no_file_makes_ffmpeg_open_a_url(cli):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    asked = []
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/clip.ts"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        files = {"a.m3u8": playlist, "b.mp4": playlist, "c.mkv": f"ffconcat version 1.0\nfile {url}\n", "d.avi": url}
        Path("in").mkdir()
        for name, text in files.items():
            Path("in", name).write_text(text)
        try:
            runs, asked_by_us = [cli("in", "-o", "out"), cli("in/a.m3u8")], list(asked)
            with pytest.raises(av.FFmpegError):
                av.open("in/a.m3u8", options={"protocol_whitelist": "file,http,tcp"})
        finally:
            server.shutdown()
    assert [ran.status for ran in runs] == [1, 1] and asked_by_us == [] and "/clip.ts" in asked


def test_another_models_label_is_drawn():
    def caption_width(**label):
        drawn = facedetect.draw_faces(np.zeros((200, 300, 3), np.uint8), [Face(20, 100, 60, 60, 0.9, **label)])
        return np.asarray(drawn)[:100].any(axis=(0, 2)).sum()

    assert caption_width(label="number plate") > 2 * caption_width() > 0


def test_biggest_leaves_one_face_in_each_frame_of_a_video(cli):
    pair = Image.new("RGB", (2 * PHOTO.width, PHOTO.height))
    pair.paste(PHOTO)
    pair.paste(PHOTO.reduce(2), (PHOTO.width, 0))
    write_clip("pair.mp4", [pair] * 3)
    everyone, biggest = (cli("pair.mp4", "--format", "jsonl", *more).records for more in ([], ["--biggest"]))
    assert [len(frame["faces"]) for frame in everyone] == [2, 2, 2]
    assert [frame["faces"] for frame in biggest] == [
        [max(frame["faces"], key=lambda face: face["width"])] for frame in everyone
    ]

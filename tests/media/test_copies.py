"""Annotated copies, crops and hidden faces in still images."""

import io
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms, ImageSequence, PngImagePlugin

import facedetect
from facedetect.media.images.image_reader import read_grey, register_heif
from tests.media.helpers import FACE, TO_STORED, box_of, detail, exif_with, has_face, portrait

pytestmark = pytest.mark.usefixtures("scratch")

register_heif()
PHOTO = portrait()
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def files_under(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("[!.]*") if path.is_file())


def test_boxes_are_drawn_on_the_upright_picture(cli):
    exif = exif_with(6)
    exif[ExifTags.Base.Make] = "Maker"
    PHOTO.transpose(TO_STORED[6]).save("in.jpg", exif=exif, quality=95)
    x, y, _, height = box_of(cli("in.jpg", "-o", "out.png", "--format", "jsonl").records[0]["faces"][0])
    out = Image.open("out.png")
    assert (out.format, out.size, dict(out.getexif())) == ("PNG", PHOTO.size, {ExifTags.Base.Make: "Maker"})
    assert out.getpixel((x, y + height // 2)) == (0, 230, 64)


@pytest.mark.parametrize("style", ["--blur", "--pixelate", "--fill"])
def test_hiding_changes_the_head_only(cli, photo, style):
    ran = cli(photo("in.png"), style, "-o", "out.png", "--threshold", "0.5", "--format", "jsonl")
    x, y, width, height = box = box_of(ran.records[0]["faces"][0])
    out = np.asarray(Image.open("out.png"))
    assert "in.png: 1 face hidden" in ran.err
    assert detail(out, box) < detail(PHOTO, box) / 3
    if style == "--pixelate":  # the detector may know a head by its hair and shoulders alone, so it cannot judge this
        assert len(np.unique(out[y : y + height, x : x + width].reshape(-1, 3), axis=0)) <= 5 * 5
    else:
        assert not has_face(facedetect.detect(out))
    rows, columns = np.nonzero((out != np.asarray(PHOTO)).any(axis=2))
    margins = x - columns.min(), columns.max() - x - width, rows.max() - y - height
    assert all(0.15 < margin / max(width, height) < 0.5 for margin in margins)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".avif", ".tif", ".heic"])
def test_hiding_keeps_the_profile_and_drops_all_else(cli, suffix):
    exif = exif_with(1)
    exif[ExifTags.Base.ImageDescription] = "SECRET"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "SECRET"
    text = PngImagePlugin.PngInfo()
    text.add_text("Location", "SECRET")
    options = {
        "exif": exif.tobytes(),
        "xmp": b"<x>SECRET</x>",
        "comment": "SECRET",
        "pnginfo": text,
        "thumbnails": [64],
    }
    PHOTO.save(f"in{suffix}", icc_profile=PROFILE, **options)
    if suffix == ".jpg":  # as a phone appends a short film
        with open("in.jpg", "ab") as file:
            file.write(b"SECRET")
    assert b"SECRET" in Path(f"in{suffix}").read_bytes()
    assert cli(f"in{suffix}", "--blur", "-o", f"out{suffix}", "--crop", "crops").status == 0
    for path in (Path(f"out{suffix}"), Path(f"crops/in_face1{suffix}")):
        out = Image.open(path)
        assert b"SECRET" not in path.read_bytes() and not out.info.get("thumbnails")
        assert ExifTags.IFD.GPSInfo not in out.getexif() and out.info["icc_profile"] == PROFILE
    assert detail(Image.open(f"out{suffix}")) < detail(PHOTO) / 3


def test_hiding_leaves_no_second_jpeg_inside(cli):
    thumbnail = io.BytesIO()
    PHOTO.resize((120, 80)).save(thumbnail, "JPEG")
    exif = exif_with(1).tobytes() + thumbnail.getvalue()
    PHOTO.save("in.jpg", "MPO", save_all=True, append_images=[PHOTO], exif=exif)
    assert Path("in.jpg").read_bytes().count(b"\xff\xd8\xff") >= 3
    cli("in.jpg", "--blur", "-o", "out")
    assert Path("out/in.jpg").read_bytes().count(b"\xff\xd8\xff") == 1


@pytest.mark.parametrize("suffix", [".gif", ".png", ".webp", ".avif", ".tif", ".heic"])
def test_hiding_covers_every_frame(cli, suffix):
    first, *rest = (PHOTO.transform(PHOTO.size, Image.Transform.AFFINE, (1, 0, -20 * k, 0, 1, 0)) for k in range(3))
    first.save(f"in{suffix}", save_all=True, append_images=rest, duration=[100, 200, 300], loop=0)
    assert cli(f"in{suffix}", "--blur", "-o", "out").status == 0
    frames = [(f.convert("RGB"), f.info.get("duration")) for f in ImageSequence.Iterator(Image.open(f"out/in{suffix}"))]
    assert [duration for _, duration in frames] == ([None] * 3 if suffix in (".tif", ".heic") else [100, 200, 300])
    for k, (frame, _) in enumerate(frames):
        assert detail(frame, (FACE[0] + 20 * k, *FACE[1:])) < detail(PHOTO) / 3
    ran = cli(f"in{suffix}", "--blur", "-o", "one.jpg")
    assert ran.status == 1 and "3 pages" in ran.err and not Path("one.jpg").exists()


def test_an_animation_stays_hidden_where_a_frame_misses_the_face(cli):
    missed = PHOTO.copy()
    missed.paste(Image.effect_noise((64, 64), 60), (80, 18))
    PHOTO.save("in.png", save_all=True, append_images=[missed, PHOTO], duration=100)
    cli("in.png", "--fill", "-o", "out.png")
    assert {detail(frame, (96, 34, 32, 32)) for frame in ImageSequence.Iterator(Image.open("out.png"))} == {0}


@pytest.mark.parametrize("suffix", [".png", ".webp", ".tif", ".gif"])
def test_transparency_is_kept_and_nothing_stays_under_it(cli, suffix):
    pixels = np.hstack([np.asarray(PHOTO.convert("RGBA"))] * 2)
    pixels[:, 240:, 3] = 0
    Image.fromarray(pixels).save(f"in{suffix}", lossless=True, exact=True)
    cli(f"in{suffix}", "--blur", "-o", f"out{suffix}", "--threshold", 0.9)
    out = np.asarray(Image.open(f"out{suffix}").convert("RGBA"))
    assert np.array_equal(out[:, :, 3], pixels[:, :, 3])
    assert detail(out) < detail(PHOTO) / 3 and detail(out[:, 240:]) < 1


def in_mode(mode):
    grey = np.asarray(PHOTO.convert("L"))
    deep = {
        "I;16": grey.astype("<u2") << 8,
        "I;16B": (grey.astype("<u2") << 8).astype(">u2"),
        "F": grey / np.float32(255),
    }
    return Image.fromarray(deep[mode]) if mode in deep else PHOTO.convert(mode)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "CMYK", "I", "I;16", "I;16B", "F"])
def test_every_mode_is_written_in_every_format(cli, mode):
    in_mode(mode).save("in.tif")
    original = read_grey("in.tif").astype(int)
    for suffix in (".tif", ".png", ".jpg", ".webp", ".gif", ".bmp", ".ppm", ".avif"):
        for options in ([], ["--blur"]):
            assert cli("in.tif", "-o", f"out{suffix}", "--threshold", "0.5", *options).status == 0
            assert np.abs(read_grey(f"out{suffix}") - original)[115:].mean() < 6, suffix
        assert detail(read_grey(f"out{suffix}")) < detail(PHOTO) / 3
    assert mode.startswith(Image.open("out.tif").mode) or mode == "P"
    assert cli("in.tif", "--crop", "crops", "--crop-size", "64").status == 0
    assert facedetect.detect("crops/in_face1.tif")


def test_crops_have_their_margin_and_size(cli, photo):
    face = cli(photo("in.png"), "--crop", "tight", "--margin", "0", "--format", "jsonl").records[0]["faces"][0]
    x, y, width, height = box_of(face)
    assert np.array_equal(Image.open("tight/in_face1.png"), np.asarray(PHOTO)[y : y + height, x : x + width])
    cli("in.png", "--crop", "wide", "--margin", "5", "--crop-size", "100x200")
    assert Image.open("wide/in_face1.png").size == (100, 200)
    (found,) = facedetect.detect("wide/in_face1.png")
    assert found.width == pytest.approx(width * 200 / 160, rel=0.25)


def test_folders_are_mirrored_so_that_equal_names_do_not_collide(cli, photo):
    inputs = [photo("in/a/x.jpg"), photo("in/a/x.png"), photo("in/b/x.jpg")]
    for output, arguments in {"whole": ["in"], "files": inputs, "folders": ["in/a", "in/a/../b/"]}.items():
        assert cli(*arguments, "-o", output, "--crop", f"{output}-crops", "--biggest").status == 0
        assert files_under(output) == ["a/x.jpg", "a/x.png", "b/x.jpg"]
        assert files_under(f"{output}-crops") == ["a/x_face1.jpg", "a/x_face1.png", "b/x_face1.jpg"]


def test_an_output_folder_inside_the_input_is_not_searched(cli, photo):
    photo()
    for _ in range(2):
        assert len(cli(".", "-o", "out", "--format", "jsonl").records) == 1
    assert files_under("out") == ["photo.jpg"]


@pytest.mark.parametrize(
    "arguments",
    [
        "in/a.jpg -o in/a.jpg",
        "in/a.jpg -o in/sub/../a.jpg",
        "in/a.jpg -o in",
        "in/a.jpg -o link",
        "in -o in",
        "in -o link",
        "in -o in/sub",
        "in/a.jpg in/sub/a.jpg -o in/sub",
        "in/a.jpg in/a_face1.jpg --crop in",
        "in/a.jpg in/sub/a.jpg -o one.jpg",
        "in --results in/plain",
    ],
)
def test_inputs_are_never_overwritten(cli, photo, arguments):
    names = [photo("in/a.jpg"), photo("in/a_face1.jpg"), photo("in/sub/a.jpg"), photo("in/plain", format="PNG")]
    os.symlink("in", "link")
    before = [Path(name).read_bytes() for name in names]
    assert cli(*arguments.split()).status == 1
    assert [Path(name).read_bytes() for name in names] == before


def test_a_failed_write_leaves_the_old_file(cli, photo, monkeypatch):
    def fill_the_disk(image, file, *arguments, **options):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    photo()
    Path("out.jpg").write_bytes(b"old")
    monkeypatch.setattr(Image.Image, "save", fill_the_disk)
    ran = cli("photo.jpg", "-o", "out.jpg")
    assert ran.status == 1 and "No space left" in ran.err
    assert Path("out.jpg").read_bytes() == b"old" and sorted(os.listdir()) == ["out.jpg", "photo.jpg"]


def test_every_research_sample_is_copied(cli, shared):
    folder = shared / "data" / "formats"
    inputs = [path for path in sorted(folder.iterdir()) if path.stat().st_size < 200_000 and path.suffix != ".xz"]
    inputs = [path for path in inputs if not path.name.startswith("LICENSE")]
    assert cli(*inputs, "--blur", "-o", "out").status == 0
    for path in inputs:
        assert read_grey(f"out/{path.name}").shape == read_grey(path).shape


def test_a_png_keeps_its_gamma_and_primaries(cli):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (45455).to_bytes(4))
    chunks.add(b"cHRM", np.array([31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000], ">u4").tobytes())
    PHOTO.save("in.png", pnginfo=chunks)
    assert cli("in.png", "-o", "out.png").status == 0
    with Image.open("in.png") as before, Image.open("out.png") as after:
        assert all(after.info[key] == before.info[key] for key in ("gamma", "chromaticity"))

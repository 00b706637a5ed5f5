import io
import struct
import tarfile
import zlib

import numpy as np
import pytest
from PIL import Image

import facedetect
from facedetect import ImageError
from facedetect.media.images.image_reader import read_grey, read_pages, read_planes, register_heif
from facedetect.media.orientation import upright, upright_image
from facedetect.media.source import open_source
from tests.media.helpers import TO_STORED, exif_with, has_face, overlap, portrait

register_heif()
PHOTO = portrait()
GREY = np.asarray(PHOTO.convert("L"))


def saved(image, format_name, **options):
    stream = io.BytesIO()
    image.save(stream, format_name, **options)
    return stream.getvalue()


def png(width, height, depth, colour_type, rows):
    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def deep_colour(shift):
    return (np.asarray(PHOTO).astype(np.uint16) << shift).astype(">u2")


def deep_colour_png(shift):
    return png(*PHOTO.size, 16, 2, b"".join(b"\0" + row.tobytes() for row in deep_colour(shift)))


def deep_colour_tiff(compression):
    cv2 = pytest.importorskip("cv2", exc_type=ImportError)
    pixels = deep_colour(4).astype(np.uint16)[:, :, ::-1]
    return cv2.imencode(".tif", pixels, [cv2.IMWRITE_TIFF_COMPRESSION, compression])[1].tobytes()


LOSSLESS = {
    "png": lambda: saved(PHOTO, "PNG"),
    "png-rgba": lambda: saved(PHOTO.convert("RGBA"), "PNG"),
    "png-grey-alpha": lambda: saved(PHOTO.convert("LA"), "PNG"),
    "png-16": lambda: saved(Image.fromarray(GREY.astype(np.uint16) * 257), "PNG"),
    "png-12-in-16": lambda: saved(Image.fromarray(GREY.astype(np.uint16) << 4), "PNG"),
    "png-colour-16": lambda: deep_colour_png(8),
    "png-colour-12-in-16": lambda: deep_colour_png(4),
    "tiff": lambda: saved(PHOTO, "TIFF", compression="tiff_lzw"),
    "tiff-cmyk": lambda: saved(PHOTO.convert("CMYK"), "TIFF"),
    "tiff-float": lambda: saved(Image.fromarray(GREY / np.float32(255)), "TIFF"),
    "tiff-32": lambda: saved(Image.fromarray(GREY.astype(np.int32) << 8), "TIFF"),
    "tiff-colour-12-in-16": lambda: deep_colour_tiff(1),
    "tiff-colour-12-in-16-lzw": lambda: deep_colour_tiff(5),
    "gif-grey": lambda: saved(PHOTO.convert("L"), "GIF"),
    "bmp": lambda: saved(PHOTO, "BMP"),
    "jpeg-2000": lambda: saved(PHOTO, "JPEG2000"),
    "qoi": lambda: saved(PHOTO, "QOI"),
    "ppm": lambda: saved(PHOTO, "PPM"),
    "pgm-16": lambda: saved(Image.fromarray(GREY.astype(np.uint16) * 257), "PPM"),
    "ppm-12-in-16": lambda: b"P6 240 160 65535\n" + deep_colour(4).tobytes(),
    "webp-lossless": lambda: saved(PHOTO, "WEBP", lossless=True),
}
LOSSY = {
    "jpeg": lambda: saved(PHOTO, "JPEG", quality=95),
    "jpeg-progressive": lambda: saved(PHOTO, "JPEG", quality=95, progressive=True),
    "jpeg-grey": lambda: saved(PHOTO.convert("L"), "JPEG", quality=95),
    "jpeg-rgb": lambda: saved(PHOTO, "JPEG", quality=95, keep_rgb=True),
    "jpeg-cmyk": lambda: saved(PHOTO.convert("CMYK"), "JPEG", quality=95),
    "mpo": lambda: saved(PHOTO, "MPO", quality=95, save_all=True, append_images=[PHOTO]),
    "webp": lambda: saved(PHOTO, "WEBP", quality=95),
    "avif": lambda: saved(PHOTO, "AVIF", quality=95),
    "heic": lambda: saved(PHOTO, "HEIF", quality=80),
    "gif": lambda: saved(PHOTO, "GIF"),
    "tiff-lab": lambda: saved(PHOTO.convert("LAB"), "TIFF"),
}


@pytest.mark.parametrize("form", LOSSLESS)
def test_lossless_forms_give_the_same_faces(form):
    data = LOSSLESS[form]()
    assert np.abs(read_grey(data).astype(int) - GREY).max() <= 1
    original = PHOTO if np.any(np.array(read_planes(data).colour) != 128) else GREY
    assert [face.box for face in facedetect.detect(data)] == [face.box for face in facedetect.detect(original)]


@pytest.mark.parametrize("form", LOSSY)
def test_lossy_forms_give_the_same_face(form):
    data = LOSSY[form]()
    assert np.abs(read_grey(data).astype(int) - GREY).mean() < 4
    assert overlap(facedetect.detect(data)[0].box, facedetect.detect(PHOTO)[0].box) > 0.75


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(2, 9))
def test_orientation_is_applied_once(format_name, orientation):
    data = saved(PHOTO.transpose(TO_STORED[orientation]), format_name, exif=exif_with(orientation).tobytes())
    assert np.abs(read_grey(data).astype(int) - GREY).mean() < 6
    assert has_face(facedetect.detect(Image.open(io.BytesIO(data))))


@pytest.mark.parametrize("exif", [b"Exif\0\0nonsense", b"Exif\0\0MM\0*\0\0\0\x08\xff\xff", exif_with(9).tobytes()])
@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP"])
@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_damaged_exif_is_ignored(format_name, exif):
    assert read_grey(saved(PHOTO, format_name, exif=exif)).shape == GREY.shape


def test_transparent_pixels_hold_no_face():
    hidden = PHOTO.convert("RGBA")
    hidden.putalpha(0)
    assert facedetect.detect(saved(hidden, "PNG")) == []
    keyed = Image.fromarray(np.array([[5, 200]], np.uint8))
    assert read_grey(saved(keyed, "PNG", transparency=5)).tolist() == [[128, 200]]


@pytest.mark.parametrize("format_name", ["TIFF", "GIF", "PNG", "WEBP", "AVIF", "HEIF", "MPO"])
def test_every_page_is_searched_and_numbered(format_name):
    blank, other = Image.new("RGB", PHOTO.size, "grey"), Image.new("RGB", PHOTO.size, "white")
    data = saved(blank, format_name, save_all=True, append_images=[PHOTO, other], duration=200)
    frames = list(facedetect.Detector().detect_frames(data))
    assert [(frame.number, has_face(frame.faces)) for frame in frames] == [(0, False), (1, True), (2, False)]
    animated = format_name in ("GIF", "PNG", "WEBP", "AVIF")
    assert [frame.time for frame in frames] == ([0, 0.2, 0.4] if animated else [None] * 3)


def test_gain_maps_and_lost_extra_images_are_not_pages():
    gain_map = PHOTO.convert("L")
    gain_map.encoderinfo = {"xmp": b"<x HDRGainMap:HDRGainMapVersion='65536'/>"}
    with_gain_map = saved(PHOTO, "MPO", save_all=True, append_images=[gain_map])
    stereo = saved(PHOTO, "MPO", save_all=True, append_images=[PHOTO])
    for data in (with_gain_map, stereo[: stereo.index(b"\xff\xd9") + 2]):
        (frame,) = facedetect.Detector().detect_frames(data)
        assert frame.number is None and has_face(frame.faces)


@pytest.mark.parametrize("shape", [(15, 40), (16, 16), (17, 33), (47, 16), (1100, 1001)])
@pytest.mark.parametrize("turn", range(2, 9))
def test_a_plane_of_any_shape_is_turned_as_pillow_turns_it(shape, turn):
    plane = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    for stored in plane, plane[::-1], plane.T:
        assert np.array_equal(upright(stored, turn), upright_image(Image.fromarray(stored), turn))
    assert plane.flags.writeable


def test_a_tiff_thumbnail_is_not_a_page():
    thumbnail = PHOTO.resize((30, 20))
    photo = PHOTO.copy()
    photo.encoderinfo = {"tiffinfo": {254: 0}}
    data = saved(thumbnail, "TIFF", save_all=True, append_images=[photo], tiffinfo={254: 1})
    assert [(frame.number, frame.width) for frame in facedetect.Detector().detect_frames(data)] == [(None, 240)]


def test_the_primary_image_of_a_heic_comes_first():
    data = saved(Image.new("RGB", (64, 64)), "HEIF", save_all=True, append_images=[PHOTO], primary_index=1)
    assert has_face(facedetect.detect(data))


def test_a_picture_over_the_limit_is_refused_from_its_header():
    with pytest.raises(ImageError, match=r"over the limit of \d+ megapixels"):
        read_grey(png(30_000, 30_000, 8, 0, b""))


def test_postscript_is_not_run():
    with pytest.raises(ImageError, match="known format"):
        read_grey(saved(PHOTO, "EPS"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["jpeg", "mpo", "png", "png-colour-12-in-16", "tiff", "gif", "bmp", "ppm", "webp"])
def test_damaged_files_raise_only_image_errors(form):
    data = (LOSSLESS | LOSSY)[form]()
    random = np.random.default_rng(1)
    with pytest.raises(ImageError, match=r"^the data: "):
        read_grey(data[: len(data) // 3])
    for _ in range(25):
        damaged = np.frombuffer(data, np.uint8).copy()
        damaged[random.integers(30, 400, 3)] = random.integers(0, 256, 3)
        try:
            assert read_grey(damaged.tobytes()).dtype == np.uint8
        except ImageError as error:
            assert "\n" not in str(error)


def test_every_research_sample_reads(shared):
    folder = shared / "data" / "formats"
    files = {path.name: path for path in folder.iterdir() if not path.name.startswith(("LICENSE", "pngsuite"))}
    with tarfile.open(folder / "pngsuite.tar.xz") as suite:  # the names of its damaged files start with x
        members = [member for member in suite if member.name.endswith(".png")]
        files |= {m.name: suite.extractfile(m).read() for m in members if not m.name.split("/")[-1].startswith("x")}
    assert len(files) > 150
    for file in files.values():
        with open_source(file) as source:
            assert all(page.planes(True).grey.size for page in read_pages(source))
    upright = read_grey(folder / "Portrait_1.jpg").astype(int)
    for name in ("Portrait_5.jpg", "Portrait_6.jpg"):
        assert np.abs(read_grey(folder / name) - upright).mean() < 3

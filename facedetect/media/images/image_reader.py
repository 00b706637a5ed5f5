"""Reading still images, page by page, the way up that a viewer shows them."""

import contextlib
import ctypes
import functools
import io
import itertools
import logging
import math
import re
import struct
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from facedetect.errors import ImageError
from facedetect.media.grey import to_planes
from facedetect.media.images.deep_colour import read_deep_colour
from facedetect.media.orientation import upright
from facedetect.media.source import (
    MAX_PIXELS,
    FileLike,
    Source,
    UnknownFormatError,
    check_size,
    codec_errors,
    open_source,
)
from facedetect.planes import Planes

# Raster formats only: given the chance, Pillow would hand PostScript to Ghostscript.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "TIFF", "AVIF", "JPEG2000", "QOI")
_ARRAY_MODES = {"L", "LA", "RGB", "RGBA", "I", "I;16", "I;16L", "I;16B", "I;16N", "F"}
_SIGNATURES = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|II\*\0|MM\0\*|RIFF....WEBP|....ftyp(hei.|mif1|avi[fs])", re.DOTALL
)
_HEIF = re.compile(rb"....ftyp(he|m[is]f1)", re.DOTALL)
_LONGEST_IGNORED_DELAY, _USUAL_DELAY = 10, 100  # milliseconds: browsers show a frame with the one for the other
_MPO_ENTRIES = 0xB002
_GAIN_MAP_MARKS = re.compile(rb"hdrgm:|HDRGainMap|AuxiliaryImageType|urn:iso:std:iso:ts:21496")
_JPEG_END = b"\xff\xd9"
_JPEG_SEAM = re.compile(rb"\xff\xd9(\s*--[\s -~]*|[\0\xff\s]*)\xff\xd8\xff")  # a web camera's headers, or padding
_MOST_APPENDED = 3
_PIXELS_PER_BAND = 1 << 20


@dataclass
class Page:
    """One picture of a file, not yet decoded. It can be read only until the next page is taken.

    `number` and `time` are as in `facedetect.face.Frame`.
    """

    source: Source
    image: Image.Image
    number: int | None
    time: float | None
    is_spent: bool = False  # its colour can no longer be decoded
    _decoded: Image.Image | None = None
    _deep: np.ndarray | None = None

    def planes(self, colour: bool, threads: int | None = None) -> Planes:
        """The picture as displayed. Without `colour`, a JPEG's own grey is read, and then the page `is_spent`."""
        image = self.image
        with codec_errors(self.source.name):
            if not colour and image.format in ("JPEG", "MPO") and image.mode != "CMYK" and self.number is None:
                image.draft("L", None)
                self.is_spent = True
            decoded = self.decode()
            planes = _stored_planes(decoded, colour, threads) if self._deep is None else to_planes(self._deep, colour)
        return planes.map(lambda plane: upright(plane, orientation(image)))

    def decode(self) -> Image.Image:
        """The picture as stored; `orientation` of this page's `image` then says how to turn it."""
        if self._decoded is None:
            with codec_errors(self.source.name):
                deep = self._deep = read_deep_colour(self.image, self.source.stream)
                decoded = self.image if deep is None else Image.fromarray((deep >> 8).astype(np.uint8))
                decoded.load()
                self._decoded = decoded
        return self._decoded


def configure_pillow() -> None:
    """For a process of our own: make Pillow's size limit ours, and quiet its remarks on damaged files."""
    Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # it warns above this, and refuses above twice this
    warnings.filterwarnings("ignore", module="PIL")
    logging.getLogger("PIL").setLevel(logging.CRITICAL)
    with contextlib.suppress(AttributeError, OSError):  # where libtiff, which prints its errors too, is out of reach
        ctypes.CDLL(Image.core.__file__).TIFFSetErrorHandler(None)


def read_planes(file: FileLike, colour: bool = True, threads: int | None = None) -> Planes:
    """The first page of an image file as displayed. Raises ImageError."""
    with open_source(file) as source:
        return next(read_pages(source)).planes(colour, threads)


def read_grey(file: FileLike, threads: int | None = None) -> np.ndarray:
    """The grey of `read_planes`, as uint8 (H, W)."""
    return read_planes(file, False, threads).grey


def read_pages(source: Source) -> Iterator[Page]:
    """Every page or frame. Raises UnknownFormatError at once if `source` is not a still image."""
    image = _open(source)
    if image.format == "JPEG":
        with codec_errors(source.name):
            image = _whole_jpeg(source, image)
    return _pages(source, image)


def read_header_page(source: Source) -> Page:
    """The first page, for its size and tags. Unlike `read_pages`, this reads no more of a JPEG than its header."""
    return next(_pages(source, _open(source)))


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, of an image that has been loaded. Like a viewer, this ignores damaged EXIF."""
    try:
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        return 1
    return int(value) if value in range(1, 9) else 1


def array_mode(image: Image.Image) -> str:
    """The nearest mode to the image's own in which an array of its pixels is grey or RGB, with alpha if it has any."""
    if image.has_transparency_data and image.mode[0] not in "IF":
        return "LA" if image.mode in ("1", "L", "LA", "La") else "RGBA"
    return image.mode if image.mode in _ARRAY_MODES else "L" if image.mode == "1" else "RGB"


def _stored_planes(image: Image.Image, colour: bool, threads: int | None) -> Planes:
    """A large image is taken a few rows at a time: Pillow would make two more copies to export it whole."""
    mode, (width, height) = array_mode(image), image.size

    def planes_of(part: Image.Image) -> Planes:
        return to_planes(np.asarray(part if part.mode == mode else part.convert(mode)), colour, threads=threads)

    if width * height <= _PIXELS_PER_BAND or mode[0] in "IF":  # the range of deep pixels is judged on all of them
        return planes_of(image)
    n_colours = 2 * (colour and mode.startswith("RGB") and min(image.size) >= 2)
    grey, differences = np.empty((height, width), np.uint8), np.empty((n_colours, height // 2, width // 2), np.uint8)
    band_height = max(2, _PIXELS_PER_BAND // width // 2 * 2)  # even, as colour is at half the size
    for top in range(0, height, band_height):
        bottom = min(top + band_height, height)
        band = planes_of(image.crop((0, top, width, bottom)))
        grey[top:bottom] = band.grey
        if band.colour:
            differences[:, top // 2 : bottom // 2] = band.colour
    return Planes(grey, tuple(differences))


def _open(source: Source) -> Image.Image:
    formats: tuple[str, ...] = _FORMATS
    if _HEIF.match(source.head(12)):
        try:
            formats += (register_heif(),)
        except ImportError:
            if source.head(10).endswith(b"he"):  # the other brands may be AVIF
                raise ImageError(f"{source.name}: reading HEIC needs pillow-heif: pip install pillow-heif") from None
    try:
        return Image.open(source.stream, formats=formats)
    except Image.DecompressionBombError as error:
        limit = min(2 * (Image.MAX_IMAGE_PIXELS or MAX_PIXELS), MAX_PIXELS) // 10**6
        raise ImageError(f"{source.name}: the picture is over the limit of {limit} megapixels") from error
    except Exception as error:  # of any type: Pillow takes a text that starts with "BM" for a damaged bitmap
        if _SIGNATURES.match(source.head(12)):
            raise ImageError(f"{source.name}: cannot be decoded: the header is damaged or unsupported") from error
        raise UnknownFormatError(f"{source.name}: not an image in a known format") from error


def _whole_jpeg(source: Source, image: Image.Image) -> Image.Image:
    """A JPEG that was just opened, mended if it lacks only its end marker. The start of Motion JPEG is refused."""
    check_size(source.name, *image.size)
    start = source.stream.tell()
    data = source.head(start + 8 * image.width * image.height + (1 << 16))  # a whole picture, and the next one's header
    if (end := data.find(_JPEG_END, start)) > 0:
        if _JPEG_SEAM.match(data, end) and _are_frames(image, data[end:]):
            raise UnknownFormatError(f"{source.name}: a Motion JPEG video, not a still image")
        return image
    # The decoder reads a few bytes ahead. If it makes no difference what they are, no pixel is missing.
    marker = _JPEG_END if image.info.get("progressive") else b""
    mended, other = (data + filler * 16 + marker for filler in (b"\0", b"\xaa"))
    is_whole = Image.open(io.BytesIO(mended)).tobytes() == Image.open(io.BytesIO(other)).tobytes()
    return Image.open(io.BytesIO(mended)) if is_whole else image


def _are_frames(image: Image.Image, rest: bytes) -> bool:
    """Whether the JPEGs that follow `image` are more than the few smaller previews, each of its own size, of a camera.

    A phone may also append the portrait before its background was blurred, or a pair of depth maps, and say so in XMP.
    """
    sizes = [image.size]
    for seam in itertools.islice(_JPEG_SEAM.finditer(rest), _MOST_APPENDED + 1):
        with contextlib.suppress(OSError, Image.DecompressionBombError):
            sizes.append(Image.open(io.BytesIO(rest[seam.end() - 3 :]), formats=["JPEG"]).size)
    n_alike = max(map(sizes.count, sizes))
    if "xmp" in image.info:
        return n_alike > 2
    return n_alike > 1 or len(sizes) > 1 + _MOST_APPENDED or max(sizes, key=math.prod) != image.size


@functools.cache
def register_heif() -> str:
    """Teach Pillow to read and write HEIC, and return its name for the format."""
    import pillow_heif

    pillow_heif.register_heif_opener()
    return "HEIF"


def _pages(source: Source, image: Any) -> Iterator[Page]:
    with codec_errors(source.name):
        indices = _page_indices(source, image)
    time = 0.0
    for number, index in enumerate(indices):
        if index != image.tell():
            with codec_errors(source.name):
                image.seek(index)
        check_size(source.name, *image.size)
        animated = len(indices) > 1 and image.format in ("GIF", "PNG", "WEBP", "AVIF")
        yield Page(source, image, number if len(indices) > 1 else None, time if animated else None)
        delay = image.info.get("duration", 0)
        time += (delay if delay > _LONGEST_IGNORED_DELAY else _USUAL_DELAY) / 1000


def _page_indices(source: Source, image: Any) -> Sequence[int]:
    if image.format == "MPO":
        return [0, *(index for index in range(1, image.n_frames) if _is_mpo_view(_open(source), index))]
    indices = range(getattr(image, "n_frames", 1))
    if image.format == "HEIF":  # it opens at its primary image, which is the one that viewers show
        return sorted(indices, key=lambda index: index != image.tell())
    if image.format == "TIFF":
        if pages := [index for index in indices if not _is_tiff_preview(image, index)]:
            return pages
        if ExifTags.Base.SubIFDs in image.tag_v2:
            raise ImageError(f"{source.name}: a camera's raw file, which is not supported; export it first")
    return indices


def _is_tiff_preview(image: Any, index: int) -> bool:
    image.seek(index)
    return bool(image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1)


def _is_mpo_view(image: Any, index: int) -> bool:
    """Whether an image appended to a JPEG is a picture of its own. Cameras also append previews and gain maps."""
    kind = image.mpinfo[_MPO_ENTRIES][index]["Attribute"]["MPType"]
    if kind.startswith("Large Thumbnail"):
        return False
    try:
        image.seek(index)
        return not any(_GAIN_MAP_MARKS.search(segment) for _, segment in image.applist)
    except (OSError, ValueError, SyntaxError):  # editors cut these images off and leave their index behind
        return False

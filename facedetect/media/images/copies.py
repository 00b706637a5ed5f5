"""Upright copies of still pictures, to paint on or to crop."""

import re
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import ExifTags, Image

from facedetect.face import Face
from facedetect.media.depth import to_8_bits
from facedetect.media.editing.painting import INK, Canvas, Edges, Patch, Style
from facedetect.media.images.colour_spaces import colour_tags
from facedetect.media.images.image_reader import Page, array_mode, orientation
from facedetect.media.images.panoramas import panorama_xmp, wraps_round
from facedetect.media.orientation import upright_image
from facedetect.media.source import codec_errors

# All that a copy keeps. The rest can hold a thumbnail, a place or a name.
_APPEARANCE = ("icc_profile", "cicp", "gamma", "chromaticity", "srgb", "dpi", "duration", "loop")
# The primaries and the transfer function, which Pillow does not report.
_CODE_POINTS = {"AVIF": rb"(?s)colrnclx\0(.)\0(.)", "PNG": rb"(?s)\0\0\0\x04cICP(.)(.)"}


def page_picture(page: Page) -> Image.Image:
    """An upright copy of a page without a palette, and with only that part of its `info` which says how it looks."""
    image, info, format_name = page.decode(), page.image.info, page.image.format
    with codec_errors(page.source.name):
        if format_name in _CODE_POINTS and (found := re.search(_CODE_POINTS[format_name], page.source.head(1 << 16))):
            info = info | colour_tags(*map(ord, found.groups()))
        elif nclx := info.get("nclx_profile"):
            info = info | colour_tags(nclx["color_primaries"], nclx["transfer_characteristics"])
        elif format_name == "PPM" and image.mode == "I":  # which Pillow has scaled to 16 bits
            image = image.convert("I;16")
        elif format_name == "TIFF" and image.getexif().get(ExifTags.Base.BitsPerSample) == 12:  # which it has not
            image = image.point(lambda value: value * 16)
        mode = "CMYK" if image.mode == "CMYK" else array_mode(image)
        picture = upright_image(image if image.mode == mode else image.convert(mode), orientation(page.image))
    if picture is image:
        picture = image.copy()
    picture.info = {key: info[key] for key in _APPEARANCE if info.get(key) is not None}
    if xmp := panorama_xmp(info.get("xmp")):
        picture.info["xmp"] = xmp
    if image.mode == "LAB":
        picture.info.pop("icc_profile", None)
    return picture


def on_paper(picture: Image.Image, colour: str = "white") -> Image.Image:
    """`picture` without an alpha channel, laid on paper of this colour if it had one."""
    if not picture.mode.endswith("A"):
        return picture
    paper = Image.new(picture.mode[:-1], picture.size, colour)
    paper.paste(picture, mask=picture)
    return paper


def is_deep(picture: Image.Image) -> bool:
    return picture.mode[0] in "IF"


def shallow(picture: Image.Image) -> Image.Image:
    """`picture` with 8 bits a channel. Viewers show 65535 as white in 16 bits, but agree on no white in 32."""
    if not is_deep(picture):
        return picture
    pixels = np.asarray(picture)
    result = Image.fromarray((pixels >> 8).astype(np.uint8) if pixels.itemsize == 2 else to_8_bits(pixels))
    result.info = picture.info
    return result


def painted(picture: Image.Image, faces: Iterable[Face], style: Style) -> Image.Image:
    """A `page_picture` with its faces boxed or hidden. `picture` itself may be changed."""
    if not style.hides:
        picture = shallow(picture)
        if picture.mode in ("L", "LA") and "icc_profile" not in picture.info:  # a grey profile does not fit colour
            picture = picture.convert(picture.mode.replace("L", "RGB"))
    elif picture.mode in ("LA", "RGBA"):  # what lies under transparent pixels was not searched, so it must not stay
        picture.paste(0, mask=picture.getchannel("A").point(lambda alpha: 0 if alpha else 255))
    style.paint(picture_canvas(picture), faces)
    return picture


def picture_canvas(picture: Image.Image) -> Canvas:
    """Pillow's pixels cannot be written as an array, so each patch is cut out, and pasted back once it is painted."""

    def patches(edges: Edges) -> Iterator[Patch]:
        region = picture.crop(edges)
        if 0 in region.size:
            return
        pixels = np.atleast_3d(np.array(region))
        if picture.mode == "CMYK":
            yield Patch(pixels, (255, 255, 255, 255), (*(255 - value for value in INK), 0))
        elif picture.mode.startswith("RGB"):
            yield Patch(pixels[:, :, :3], (0, 0, 0), INK)
        else:
            yield Patch(pixels[:, :, :1], (0,), (255,))
        if picture.mode.endswith("A"):  # which can hold a face too
            yield Patch(pixels[:, :, -1:], (255,), (255,))
        region.frombytes(pixels.tobytes())
        picture.paste(region, edges)

    return Canvas(picture.size, patches, wraps_round(picture.info))

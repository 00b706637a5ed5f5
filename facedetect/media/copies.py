"""Upright copies of still pictures, painted on or cropped."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from facedetect.defaults import CROP_MARGIN
from facedetect.errors import InputError
from facedetect.face import Face
from facedetect.media.cropping import cut_aligned, face_pose
from facedetect.media.depth import to_8_bits
from facedetect.media.image_reader import Page, array_mode, image_array, orientation
from facedetect.media.painting import INK, Edges, Patch, Style, check_margin
from facedetect.media.source import check_size, codec_errors

# All that a copy keeps. The rest can hold a thumbnail, a place or a name.
_APPEARANCE = ("icc_profile", "nclx_profile", "gamma", "chromaticity", "srgb", "dpi", "duration", "loop")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def page_picture(page: Page) -> Image.Image:
    """The `upright_copy` of a page."""
    image = page.decode()
    with codec_errors(page.source.name):
        return upright_copy(image, orientation(page.image), page.image.info)


def upright_copy(image: Image.Image, orientation: int, info: dict) -> Image.Image:
    """A copy without a palette, and with only that part of `info` which says how it looks."""
    mode = "CMYK" if image.mode == "CMYK" else array_mode(image)
    picture = image if image.mode == mode else image.convert(mode)
    if orientation in _TURNS:
        picture = picture.transpose(_TURNS[orientation])
    if picture is image:
        picture = image.copy()
    picture.info = {key: info[key] for key in _APPEARANCE if info.get(key) is not None}
    if image.mode == "LAB":
        picture.info.pop("icc_profile", None)
    return picture


def is_deep(picture: Image.Image) -> bool:
    return picture.mode[0] in "IF"


def shallow(picture: Image.Image) -> Image.Image:
    """`picture` with 8 bits a channel."""
    if not is_deep(picture):
        return picture
    result = Image.fromarray(to_8_bits(image_array(picture)))
    result.info = picture.info
    return result


def painted(picture: Image.Image, faces: Iterable[Face], style: Style) -> Image.Image:
    """An `upright_copy` with its faces boxed or hidden. `picture` itself may be changed."""
    if not style.hides:
        picture = shallow(picture)
        if picture.mode in ("L", "LA") and "icc_profile" not in picture.info:  # a grey profile does not fit colour
            picture = picture.convert(picture.mode.replace("L", "RGB"))
    elif picture.mode in ("LA", "RGBA"):  # what lies under transparent pixels was not searched, so it must not stay
        picture.paste(0, mask=picture.getchannel("A").point(lambda alpha: 0 if alpha else 255))
    style.paint(_PictureCanvas(picture, opaque=not style.hides), faces)
    return picture


@dataclass(frozen=True)
class Crop:
    """How to cut a face out: `margin` face sizes on each side, then scaled to `size` (width, height) if given.

    An `aligned` face is upright and centred, and with its margins just fills the crop's shorter side.
    """

    margin: float = CROP_MARGIN
    size: tuple[int, int] | None = None
    aligned: bool = False

    def __post_init__(self) -> None:
        check_margin(self.margin)
        if self.size is not None:
            if min(self.size) < 1:
                raise InputError(f"the size of a crop must be at least 1, not {self.size}")
            check_size("the size of a crop", *self.size)

    def cut(self, picture: Image.Image, face: Face, pixel_aspect: float = 1) -> Image.Image:
        """The face from an `upright_copy`. Only aligning heeds `pixel_aspect`, a pixel's width over its height."""
        crop = self._cut_aligned(picture, face, pixel_aspect) if self.aligned else self._cut_straight(picture, face)
        crop.info = {key: value for key, value in picture.info.items() if key not in ("duration", "loop")}
        return crop

    def _cut_aligned(self, picture: Image.Image, face: Face, pixel_aspect: float) -> Image.Image:
        pose = face_pose(face, pixel_aspect)
        side = pose.height * (1 + 2 * self.margin)
        size = self.size or (max(1, round(side)), max(1, round(side)))
        check_size("the size of a crop", *size)
        return cut_aligned(picture, pose, side / min(size), size, pixel_aspect)

    def _cut_straight(self, picture: Image.Image, face: Face) -> Image.Image:
        """At a border the frame moves inward, so nothing is padded or stretched."""
        pad = 2 * self.margin * max(face.width, face.height)
        width, height = face.width + pad, face.height + pad
        if self.size is None:
            width, height = min(width, picture.width), min(height, picture.height)
        else:
            scale = max(width / self.size[0], height / self.size[1])
            scale = min(scale, picture.width / self.size[0], picture.height / self.size[1])
            width, height = scale * self.size[0], scale * self.size[1]
        width, height = max(1, round(width)), max(1, round(height))
        left = min(max(face.x + (face.width - width) // 2, 0), picture.width - width)
        top = min(max(face.y + (face.height - height) // 2, 0), picture.height - height)
        crop = picture.crop((left, top, left + width, top + height))
        if self.size is None:
            return crop
        # Lanczos overshoots, which would push 12-bit values into a wider range.
        return crop.resize(self.size, Image.Resampling.BILINEAR if is_deep(crop) else Image.Resampling.LANCZOS)


@dataclass(frozen=True)
class _PictureCanvas:
    picture: Image.Image
    opaque: bool  # whether paint also shows where the picture is transparent

    @property
    def size(self) -> tuple[int, int]:
        return self.picture.size

    def patches(self, edges: Edges) -> Iterator[Patch]:
        mode = self.picture.mode
        region = self.picture.crop(edges)
        if 0 in region.size:
            return
        pixels = np.atleast_3d(np.array(region))
        if mode == "CMYK":
            yield Patch(pixels, (255, 255, 255, 255), (*(255 - value for value in INK), 0))
        elif mode.startswith("RGB"):
            yield Patch(pixels[:, :, :3], (0, 0, 0), INK)
        else:
            yield Patch(pixels[:, :, :1], (0,), (255,))
        if self.opaque and mode.endswith("A"):
            pixels[:, :, -1] = 255
        region.frombytes(pixels.tobytes())
        self.picture.paste(region, edges)

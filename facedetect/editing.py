"""The Python interface to drawing, hiding and cropping. Each call returns a new, upright PIL image."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image

from facedetect.defaults import CROP_MARGIN, HIDING_MARGIN, HIDING_STYLES, HIDING_THRESHOLD
from facedetect.detector import ImageLike, detect
from facedetect.errors import ImageError, InputError
from facedetect.face import Face
from facedetect.media.copies import page_picture, painted, upright_copy
from facedetect.media.cropping import Crop
from facedetect.media.depth import to_8_bits
from facedetect.media.grey import as_channels
from facedetect.media.image_reader import orientation, read_pages
from facedetect.media.painting import Style
from facedetect.media.source import codec_errors, open_source


def draw_faces(image: ImageLike, faces: Iterable[Face] | None = None, *, bgr: bool = False) -> Image.Image:
    """`image` with the box and landmarks of each of `faces`; for None, of those that `detect` finds."""
    picture = _picture(image, bgr)
    return painted(picture, detect(picture) if faces is None else faces, Style())


def hide_faces(
    image: ImageLike,
    faces: Iterable[Face] | None = None,
    *,
    style: str = "blur",
    margin: float = HIDING_MARGIN,
    bgr: bool = False,
) -> Image.Image:
    """`image` without its metadata, and with `faces` hidden by "blur", "pixelate" or "fill".

    For None, the faces are found at a more sensitive threshold than that of `detect`.
    """
    if style not in HIDING_STYLES:
        raise InputError(f"style must be one of {', '.join(HIDING_STYLES)}, not {style!r}")
    picture = _picture(image, bgr)
    faces = detect(picture, threshold=HIDING_THRESHOLD) if faces is None else faces
    return painted(picture, faces, Style(style, margin))


def crop_faces(
    image: ImageLike,
    faces: Iterable[Face] | None = None,
    *,
    margin: float = CROP_MARGIN,
    size: int | tuple[int, int] | None = None,
    align: bool = False,
    bgr: bool = False,
) -> list[Image.Image]:
    """Each of `faces` with `margin` face sizes round it, scaled to `size`: a side, or width and height.

    `align` turns each face upright by its landmarks, and gives them all one size and place in their crops.
    """
    crop = Crop(margin, (size, size) if isinstance(size, int) else size, align)
    picture = _picture(image, bgr)
    return [crop.cut(picture, face) for face in (detect(picture) if faces is None else faces)]


def _picture(image: Any, bgr: bool) -> Image.Image:
    if isinstance(image, Image.Image):
        with codec_errors("the image"):
            image.load()
            return upright_copy(image, orientation(image), image.info)
    if hasattr(image, "__array__"):
        pixels = as_channels(np.asarray(image))
        if pixels.size == 0:
            raise ImageError("the array has no pixels")
        colour, alpha = np.split(pixels, [3 if pixels.shape[2] >= 3 else 1], axis=2)
        pixels = np.dstack([to_8_bits(colour[:, :, ::-1] if bgr else colour), to_8_bits(alpha)])
        return Image.fromarray(pixels[:, :, 0] if pixels.shape[2] == 1 else pixels).copy()
    with open_source(image) as source:
        return page_picture(next(read_pages(source)))

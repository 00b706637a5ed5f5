"""The Python interface to drawing, hiding and cropping. Each call returns new, upright PIL images."""

import math
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

from PIL import Image

from facedetect.defaults import CROP_MARGIN, HIDING_MARGIN, HIDING_STYLES
from facedetect.detector import Detector
from facedetect.errors import InputError
from facedetect.face import Face
from facedetect.media.editing.cropping import Crop
from facedetect.media.editing.painting import Style
from facedetect.media.editing.thumbnails import Thumbnail
from facedetect.media.images.copies import painted
from facedetect.media.images.image_reader import Page
from facedetect.media.pixels import ImageLike, Opened, open_image, picture_of, planes_of
from facedetect.search.frames import search_image
from facedetect.sharpness import sharpness

_LEAST_IN_THUMBNAIL = 1 / 20  # of the shorter side of a picture: smaller faces do not place a thumbnail


def draw_faces(image: ImageLike, faces: Iterable[Face] | None = None, *, bgr: bool = False) -> Image.Image:
    """Draw the box, score and landmarks of each face.

    Parameters
    ----------
    image, bgr
        As for `Detector.detect`.
    faces : iterable of Face, or None
        None is those that `detect` finds.

    Examples
    --------
    >>> draw_faces("data/astronaut.jpg").size
    (512, 512)
    """
    return painted(*_picture_and_faces(image, faces, bgr), Style())


def hide_faces(
    image: ImageLike,
    faces: Iterable[Face] | None = None,
    *,
    style: str = "blur",
    margin: float = HIDING_MARGIN,
    shape: str = "oval",
    keep: Iterable[Face | int] = (),
    bgr: bool = False,
) -> Image.Image:
    """Hide each face, in every channel, and drop the image's metadata.

    Parameters
    ----------
    image, bgr
        As for `Detector.detect`.
    faces : iterable of Face, or None
        None is those that ``detect(image, for_hiding=True)`` finds: small, turned and doubtful ones too.
    style : "blur", "pixelate" or "fill"
        What covers a face.
    margin : float
        Face sizes to add on each side.
    shape : "oval" or "box"
        Either covers the whole of a face's box.
    keep : iterable of Face, or of track ids
        Faces to leave visible, as are any of `faces` that are marked `keep`. Weak patches on them go too.

    Examples
    --------
    >>> hide_faces("data/astronaut.jpg", style="fill").getpixel((224, 120))
    (0, 0, 0)
    """
    if style not in HIDING_STYLES:
        raise InputError(f"style must be one of {', '.join(HIDING_STYLES)}, not {style!r}")
    paint, keep = Style(style, margin, shape), list(keep)
    if wrong := [item for item in keep if not isinstance(item, Face | Integral)]:
        raise InputError(f"keep must hold faces or track ids, not {wrong[0]!r}")
    picture, found = _picture_and_faces(image, faces, bgr, for_hiding=True)
    marked = [replace(face, keep=True) if face.id in keep or face in keep else face for face in found]
    marked += [replace(face, keep=True) for face in keep if isinstance(face, Face)]
    return painted(picture, marked, paint)


def crop_faces(
    image: ImageLike,
    faces: Iterable[Face] | None = None,
    *,
    margin: float = CROP_MARGIN,
    size: int | tuple[int, int] | None = None,
    align: bool | Literal["arcface"] = False,
    bgr: bool = False,
) -> list[Image.Image]:
    """Cut each face out.

    Parameters
    ----------
    image, bgr
        As for `Detector.detect`.
    faces : iterable of Face, or None
        None is those that `detect` finds.
    margin : float
        Face sizes to add on each side.
    size : int, (int, int) or None
        A side, or a width and a height, to scale each crop to.
    align : bool or "arcface"
        True turns each face upright by its landmarks, and gives them all one size and place. "arcface" puts the
        landmarks where face recognisers expect them, in 112 x 112 pixels unless `size` is another square.

    References
    ----------
    Deng, Guo, Xue and Zafeiriou, "ArcFace: additive angular margin loss for deep face recognition", CVPR 2019.

    Examples
    --------
    >>> [crop.size for crop in crop_faces("data/astronaut.jpg", align="arcface")]
    [(112, 112)]
    """
    crop = Crop(margin, _width_and_height(size), align)
    picture, found = _picture_and_faces(image, faces, bgr)
    return [crop.cut(picture, face) for face in found]


def make_thumbnail(
    image: ImageLike, size: int | tuple[int, int], faces: Iterable[Face] | None = None, *, bgr: bool = False
) -> Image.Image:
    """Cut and scale an image to a size, so that its faces stay whole. With no face, the middle is kept.

    Parameters
    ----------
    image, bgr
        As for `Detector.detect`.
    size : int or (int, int)
        A side, or a width and a height.
    faces : iterable of Face, or None
        None is the faces that are large enough to matter.

    Examples
    --------
    >>> make_thumbnail("data/astronaut.jpg", (160, 90)).size
    (160, 90)
    """
    thumbnail = Thumbnail(_width_and_height(size))
    with open_image(image) as opened:
        if faces is None:
            return quick_thumbnail(thumbnail, Detector(), opened, bgr)
        return thumbnail.cut(picture_of(opened, bgr), faces)


def measure_sharpness(image: ImageLike, faces: Iterable[Face], *, bgr: bool = False) -> list[float]:
    """How sharp each face is: the standard deviation of the Laplacian of its box, scaled to 112 x 112 grey pixels.

    Parameters
    ----------
    image, faces, bgr
        An image, as for `Detector.detect`, and faces that were found in it.

    Returns
    -------
    list of float
        In grey levels. Blur, darkness and smallness all lower it.

    Examples
    --------
    >>> measure_sharpness("data/astronaut.jpg", [Face(178, 70, 92, 106, score=1)])[0] > 10
    True
    """
    with open_image(image) as opened:
        grey = Image.fromarray(planes_of(opened, bgr, False, None).grey)
    return [sharpness(grey, face) for face in faces]


def quick_thumbnail(thumbnail: Thumbnail, detector: Detector, image: Opened, bgr: bool = False) -> Image.Image:
    """The image is decoded and searched small, so the detector's sizes shrink with it."""
    if isinstance(image, Page):
        picture, (width, _) = thumbnail.read(image)
        zoom = width / picture.width
    else:
        picture, zoom = picture_of(image, bgr), 1
    least = max(_LEAST_IN_THUMBNAIL * min(picture.size), 2 * detector.least_size)
    if detector.min_size:
        least = max(detector.min_size / zoom, detector.least_size)
    most = detector.max_size and math.ceil(max(least, detector.max_size / zoom))
    faces = detector.replace(min_size=math.ceil(least), max_size=most).detect(picture)
    return thumbnail.cut(picture, faces)


def _width_and_height(size: Any) -> Any:
    return (size, size) if isinstance(size, Integral) else size


def _picture_and_faces(
    image: ImageLike, faces: Iterable[Face] | None, bgr: bool, for_hiding: bool = False
) -> tuple[Image.Image, Iterable[Face]]:
    with open_image(image) as opened:
        picture = picture_of(opened, bgr)
        return picture, search_image(Detector(for_hiding=for_hiding), opened, bgr).faces if faces is None else faces

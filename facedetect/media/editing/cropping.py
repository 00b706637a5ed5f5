"""Cutting a face out, by its box or upright by its landmarks. Points are complex numbers, x + iy."""

import math
from dataclasses import dataclass
from numbers import Integral
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from facedetect.defaults import CROP_MARGIN
from facedetect.errors import InputError
from facedetect.face import Face
from facedetect.media.editing.painting import check_margin
from facedetect.media.images.copies import is_deep
from facedetect.media.source import check_size

# Of a frontal face, in heights of its box: the distance between the eyes, which is also that from the eyes to the
# mouth, and how far the middle of these features lies below the middle of the box.
_FEATURE_SPAN = 0.35
_FEATURE_DROP = 0.05
_FILTER_REACH = 3  # pixels

ARCFACE_SIZE = (112, 112)
# Where ArcFace (Deng et al., 2019) wants the five landmarks. In these figures the first pixel's centre is (0, 0).
_ARCFACE_TEMPLATE = (38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j)


@dataclass(frozen=True)
class Crop:
    """How to cut a face out: `margin` face sizes on each side, then scaled to `size` (width, height) if given.

    An `aligned` face is upright and centred, and with its margins just fills the crop's shorter side. With
    `aligned="arcface"` the landmarks go where face recognisers expect them: `margin` is not used, and `size` is 112 x
    112 or another square.
    """

    margin: float = CROP_MARGIN
    size: tuple[int, int] | None = None
    aligned: bool | Literal["arcface"] = False

    def __post_init__(self) -> None:
        check_margin(self.margin)
        if self.aligned not in (False, True, "arcface"):
            raise InputError(f"align must be True, False or 'arcface', not {self.aligned!r}")
        if self.size is not None:
            check_output_size("the size of a crop", self.size)
            if self.aligned == "arcface" and self.size[0] != self.size[1]:
                raise InputError(f"an ArcFace crop is square, not {self.size[0]}x{self.size[1]}")

    def cut(self, picture: Image.Image, face: Face, pixel_aspect: float = 1) -> Image.Image:
        """The face from a `page_picture`. Only aligning heeds `pixel_aspect`, a pixel's width over its height."""
        if self.aligned:
            is_arcface = self.aligned == "arcface"
            pose = arcface_pose(face, pixel_aspect) if is_arcface else face_pose(face, pixel_aspect)
            side = pose.height if is_arcface else pose.height * (1 + 2 * self.margin)
            size = self.size or (ARCFACE_SIZE if is_arcface else (max(1, round(side)), max(1, round(side))))
            check_size("the size of a crop", *size)
            crop = cut_aligned(picture, pose, side / min(size), size, pixel_aspect)
        else:
            crop = self._cut_straight(picture, face)
        crop.info = still_info(picture)
        return crop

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


def check_output_size(name: str, size: tuple[int, int]) -> None:
    """Refuse a width and height that no picture can be given."""
    if len(size) != 2 or not all(isinstance(side, Integral) and side >= 1 for side in size):
        raise InputError(f"{name} must be at least 1 by 1 whole pixels, not {size}")
    check_size(name, *size)


def still_info(picture: Image.Image) -> dict:
    """The `info` for a part of a `page_picture`, which is neither an animation nor a panorama."""
    return {key: value for key, value in picture.info.items() if key not in ("duration", "loop", "xmp")}


class Pose(NamedTuple):
    """Where a face is. `across` has length 1 and points to the viewer's right when the face is upright."""

    centre: complex
    across: complex
    height: float


def face_pose(face: Face, pixel_aspect: float = 1) -> Pose:
    """The pose in square pixels: x is multiplied by `pixel_aspect`.

    Turning the head shortens the line between the eyes, and nodding the line from the eyes to the mouth. So each line
    has a say in the angle by its length, and the longer gives the size.
    """
    left_eye, right_eye, _, mouth_left, mouth_right = _points(face, pixel_aspect)
    eyes, mouth = (left_eye + right_eye) / 2, (mouth_left + mouth_right) / 2
    across = (right_eye - left_eye) + (mouth - eyes) / 1j
    across = across / abs(across) if across else 1
    height = max(abs(right_eye - left_eye), abs(mouth - eyes)) / _FEATURE_SPAN
    height = max(height, min(face.width, face.height) / 2)  # landmarks that have collapsed must not zoom in on nothing
    return Pose((eyes + mouth) / 2 - 1j * across * _FEATURE_DROP * height, across, height)


def arcface_pose(face: Face, pixel_aspect: float = 1) -> Pose:
    """The square of the picture that ArcFace's crop shows, in square pixels.

    It comes from the similarity transform, z -> a z + b, that takes the landmarks nearest to the template by least
    squares (Umeyama, 1991). With both sets of points centred, a = sum(conj(point) target) / sum(|point|^2).
    """
    points = np.array(_points(face, pixel_aspect))
    targets = np.array(_ARCFACE_TEMPLATE) + (0.5 + 0.5j)
    centred = points - points.mean()
    spread = np.vdot(centred, centred).real
    a = complex(np.vdot(centred, targets - targets.mean()) / spread) if spread >= 1 else 0
    if not a:
        raise InputError("a face whose landmarks lie on one spot cannot be aligned")
    centre = points.mean() + (complex(*ARCFACE_SIZE) / 2 - targets.mean()) / a
    return Pose(complex(centre), abs(a) / a, ARCFACE_SIZE[1] / abs(a))


def _points(face: Face, pixel_aspect: float) -> list[complex]:
    if face.landmarks is None or not np.isfinite(face.landmarks).all():
        raise InputError("a face without landmarks cannot be aligned")
    return [complex(x * pixel_aspect, y) for x, y in face.landmarks]


def cut_aligned(
    picture: Image.Image, pose: Pose, step: float, size: tuple[int, int], pixel_aspect: float = 1
) -> Image.Image:
    """`size` pixels, `step` apart, round the face and along its axes. What lies outside the picture is zero.

    Pillow's turning does not filter, so the region is first scaled to the final resolution.
    """
    half = complex(*size) / 2
    offsets = half, -half, half.conjugate(), -half.conjugate()
    corners = [pose.centre + pose.across * step * offset for offset in offsets]
    pad = _FILTER_REACH * max(step, 1)
    left, right = _span([corner.real / pixel_aspect for corner in corners], pad / pixel_aspect, picture.width)
    top, bottom = _span([corner.imag for corner in corners], pad, picture.height)
    if right <= left or bottom <= top:
        return Image.new(picture.mode, size)

    region = picture.crop((left, top, right, bottom))
    deep = is_deep(picture)  # where overshoot would push 12-bit values into a wider range
    if picture.mode.startswith("I;"):  # which Pillow turns only by taking the nearest pixel
        region = region.convert("I")
    scaled_size = math.ceil(region.width * pixel_aspect / step), math.ceil(region.height / step)
    scaled = region.resize(scaled_size, Image.Resampling.BILINEAR if deep else Image.Resampling.LANCZOS)

    zoom_x, zoom_y = scaled.width / (region.width * pixel_aspect), scaled.height / region.height
    along = pose.across * step
    origin = pose.centre - along * half - complex(left * pixel_aspect, top)
    matrix = [zoom_x * value for value in (along.real, -along.imag, origin.real)]
    matrix += [zoom_y * value for value in (along.imag, along.real, origin.imag)]
    turning = Image.Resampling.BILINEAR if deep else Image.Resampling.BICUBIC
    crop = scaled.transform(size, Image.Transform.AFFINE, matrix, turning)
    return crop.convert("I;16") if picture.mode.startswith("I;") else crop


def _span(positions: list[float], pad: float, limit: int) -> tuple[int, int]:
    return max(math.floor(min(positions) - pad), 0), min(math.ceil(max(positions) + pad), limit)

"""Cutting a face out upright, at a fixed size and place, by its landmarks. Points are complex numbers, x + iy."""

import math
from typing import NamedTuple

from PIL import Image

from facedetect.errors import InputError
from facedetect.face import Face

# Of a frontal face, in heights of its box: the distance between the eyes, which is also that from the eyes to the
# mouth, and how far the middle of these features lies below the middle of the box.
_FEATURE_SPAN = 0.35
_FEATURE_DROP = 0.05
_FILTER_REACH = 3  # pixels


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
    if face.landmarks is None:
        raise InputError("a face without landmarks cannot be aligned")
    left_eye, right_eye, _, mouth_left, mouth_right = (complex(x * pixel_aspect, y) for x, y in face.landmarks)
    eyes, mouth = (left_eye + right_eye) / 2, (mouth_left + mouth_right) / 2
    across = (right_eye - left_eye) + (mouth - eyes) / 1j
    across = across / abs(across) if across else 1
    height = max(abs(right_eye - left_eye), abs(mouth - eyes)) / _FEATURE_SPAN
    height = max(height, min(face.width, face.height) / 2)  # landmarks that have collapsed must not zoom in on nothing
    return Pose((eyes + mouth) / 2 - 1j * across * _FEATURE_DROP * height, across, height)


def cut_aligned(
    picture: Image.Image, pose: Pose, step: float, size: tuple[int, int], pixel_aspect: float = 1
) -> Image.Image:
    """`size` pixels, `step` apart, round the face and along its axes. What lies outside the picture is zero.

    Pillow's turning does not filter, so the region is first scaled to the final resolution.
    """
    half = complex(*size) / 2
    corners = [
        pose.centre + pose.across * step * corner for corner in (half, -half, half.conjugate(), -half.conjugate())
    ]
    pad = _FILTER_REACH * max(step, 1)
    left, right = _span([corner.real / pixel_aspect for corner in corners], pad / pixel_aspect, picture.width)
    top, bottom = _span([corner.imag for corner in corners], pad, picture.height)
    if right <= left or bottom <= top:
        return Image.new(picture.mode, size)

    region = picture.crop((left, top, right, bottom))
    deep = picture.mode[0] in "IF"  # where overshoot would push 12-bit values into a wider range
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

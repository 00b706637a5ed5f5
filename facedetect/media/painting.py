"""Drawing on faces and hiding them, on any canvas: a still picture, the planes of a video frame, a camera's array."""

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from PIL import Image

from facedetect.defaults import HIDING_MARGIN
from facedetect.errors import InputError
from facedetect.face import Face

Edges = tuple[int, int, int, int]  # left, top, right, bottom

INK = (0, 230, 64)
# Cells across a face. Only their means survive, so unlike a Gaussian blur this cannot be inverted.
_CELLS = {"blur": 3, "pixelate": 4}
_FOREHEAD = 0.15  # of a face's height: hair and forehead lie above the box


@dataclass(frozen=True)
class Patch:
    """Writable (H, W, channels) pixels, with the values that show there as black and as `INK`."""

    pixels: np.ndarray
    black: tuple[float, ...]
    ink: tuple[float, ...]


class Canvas(Protocol):
    """Something to paint on, in displayed pixels."""

    @property
    def size(self) -> tuple[int, int]: ...

    def patches(self, edges: Edges) -> Iterator[Patch]:
        """The colour inside `edges`, a patch for each plane, at that plane's resolution."""


@dataclass(frozen=True)
class ArrayCanvas:
    """A uint8 (H, W, 3) array in OpenCV's channel order."""

    pixels: np.ndarray

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def patches(self, edges: Edges) -> Iterator[Patch]:
        left, top, right, bottom = edges
        yield Patch(self.pixels[top:bottom, left:right], (0, 0, 0), INK[::-1])


@dataclass(frozen=True)
class Style:
    """What to do to faces: "box", or "blur", "pixelate" or "fill" out to `margin` face sizes on each side."""

    name: str = "box"
    margin: float = HIDING_MARGIN

    def __post_init__(self) -> None:
        check_margin(self.margin)

    @property
    def hides(self) -> bool:
        return self.name != "box"

    def paint(self, canvas: Canvas, faces: Iterable[Face]) -> None:
        for face in faces:
            if self.hides:
                _hide(canvas, face, self)
            else:
                _draw(canvas, face)


def check_margin(margin: float) -> None:
    if not 0 <= margin <= 10:
        raise InputError(f"margin is in face sizes, from 0 to 10, not {margin!r}")


def hidden_area(face: Face, margin: float, size: tuple[int, int]) -> Edges:
    """What hiding `face` covers in a picture of `size`."""
    side = max(face.width, face.height)  # the border may have cut the other one short
    pad, lift = math.ceil(margin * side), math.ceil(min(margin, _FOREHEAD) * side)
    return _inside((face.x - pad, face.y - pad - lift, face.x + face.width + pad, face.y + face.height + pad), size)


def write_text(canvas: Canvas, text: str, left: int, top: int, height: int) -> None:
    """Black text on a strip of ink, moved as need be to lie inside the canvas."""
    mask = _text_mask(text, height)
    left, top = max(0, min(left, canvas.size[0] - mask.width)), max(0, min(top, canvas.size[1] - height))
    edges = _inside((left, top, left + mask.width, top + height), canvas.size)
    mask = mask.crop((0, 0, edges[2] - left, edges[3] - top))
    for patch in canvas.patches(edges):
        cover = np.asarray(mask.resize(patch.pixels.shape[1::-1], Image.Resampling.BOX))[:, :, None] / 255
        patch.pixels[:] = cover * patch.black + (1 - cover) * patch.ink


def _hide(canvas: Canvas, face: Face, style: Style) -> None:
    left, top, right, bottom = edges = hidden_area(face, style.margin, canvas.size)
    if right <= left or bottom <= top:
        return
    for patch in canvas.patches(edges):
        if style.name == "fill":
            patch.pixels[:] = patch.black
            continue
        cell = max(face.width, face.height) / _CELLS[style.name]
        cells = max(1, round((right - left) / cell)), max(1, round((bottom - top) / cell))
        resampling = Image.Resampling.BICUBIC if style.name == "blur" else Image.Resampling.NEAREST
        for plane in np.moveaxis(patch.pixels, 2, 0):
            image = Image.fromarray(plane if plane.dtype == np.uint8 else np.nan_to_num(plane.astype(np.float32)))
            means = image.resize(cells, Image.Resampling.BOX)
            plane[:] = np.clip(np.asarray(means.resize(image.size, resampling)), *means.getextrema())


def _draw(canvas: Canvas, face: Face) -> None:
    left, top, right, bottom = face.x, face.y, face.x + face.width, face.y + face.height
    line = max(2, min(round(max(canvas.size) / 400), face.width // 12))
    for side in (
        (left, top, right, top + line),
        (left, bottom - line, right, bottom),
        (left, top, left + line, bottom),
        (right - line, top, right, bottom),
    ):
        for patch in canvas.patches(_inside(side, canvas.size)):
            patch.pixels[:] = patch.ink
    for x, y in face.landmarks or ():
        _dot(canvas, x, y, min(2 * line, max(1, face.width // 16)))
    if face.width >= 36:  # labels would bury the faces of a crowd
        label = f"{face.score:.2f}" if face.id is None else f"#{face.id} {face.score:.2f}"
        write_text(canvas, label, left, top - 7 * line, 7 * line)


def _dot(canvas: Canvas, x: float, y: float, diameter: int) -> None:
    left, top = round(x - diameter / 2), round(y - diameter / 2)
    edges = _inside((left, top, left + diameter, top + diameter), canvas.size)
    if edges[2] > edges[0] and edges[3] > edges[1]:
        for patch in canvas.patches(edges):
            down, across = ((2 * np.arange(length) + 1) / length - 1 for length in patch.pixels.shape[:2])
            patch.pixels[np.hypot(down[:, None], across) <= 1] = patch.ink


def _inside(edges: Edges, size: tuple[int, int]) -> Edges:
    left, top, right, bottom = (min(max(edge, 0), limit) for edge, limit in zip(edges, size * 2, strict=True))
    return left, top, right, bottom


def _text_mask(text: str, height: int) -> Image.Image:
    from PIL import ImageDraw  # here, as is ImageFont, so that a run which draws nothing does not load FreeType

    font = _font(height)
    mask = Image.new("L", (math.ceil(font.getlength(text)) + height // 2, height))
    ImageDraw.Draw(mask).text((mask.width / 2, height / 2), text, 255, font, anchor="mm")
    return mask


@functools.lru_cache(maxsize=32)
def _font(height: int) -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(0.85 * height)

"""Drawing on faces and hiding them, on any canvas: a still picture, or the planes of a video frame."""

import cmath
import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from classifiers.runtime.kernel import inline, kernel
from facedetect.defaults import HIDING_MARGIN, HIDING_SHAPES
from facedetect.errors import InputError
from facedetect.face import FACE_LABEL, Face, faces_to_hide

Edges = tuple[int, int, int, int]  # left, top, right, bottom

INK = (0, 230, 64)
# Cells across a face. Only their means survive, so unlike a Gaussian blur this cannot be inverted.
_CELLS = {"blur": 3, "pixelate": 4}
_FOREHEAD = 0.1  # face sizes: hair and forehead lie above the box
_SOFT_EDGE = 0.05  # face sizes over which an oval fades out


class Patch(NamedTuple):
    """Writable (H, W, channels) pixels, with the values that show there as black and as `INK`."""

    pixels: np.ndarray
    black: tuple[float, ...]
    ink: tuple[float, ...]


class Canvas(NamedTuple):
    """Something to paint on, in displayed pixels."""

    size: tuple[int, int]
    patches: Callable[[Edges], Iterable[Patch]]  # what lies inside some edges: a patch a plane, at its own resolution
    wraps_round: bool = False  # the left and right edges meet, as in a picture of 360 degrees

    def inside(self, *edges: int) -> Edges:
        """Those edges, moved onto the canvas."""
        left, top, right, bottom = (min(max(edge, 0), limit) for edge, limit in zip(edges, 2 * self.size, strict=True))
        return left, top, right, bottom


@dataclass(frozen=True)
class Style:
    """What to do to faces: "box", or "blur", "pixelate" or "fill" an "oval" or a "box" `margin` face sizes larger."""

    name: str = "box"
    margin: float = HIDING_MARGIN
    shape: str = HIDING_SHAPES[0]

    def __post_init__(self) -> None:
        check_margin(self.margin)
        if self.shape not in HIDING_SHAPES:
            raise InputError(f"shape must be one of {', '.join(HIDING_SHAPES)}, not {self.shape!r}")

    @property
    def hides(self) -> bool:
        return self.name != "box"

    def paint(self, canvas: Canvas, faces: Iterable[Face]) -> None:
        for face in faces_to_hide(faces) if self.hides else faces:
            if not self.hides:
                _draw(canvas, face)
            elif min(face.width, face.height) > 0:
                for part in _round_the_seam(face, canvas.size[0]) if canvas.wraps_round else [face]:
                    _hide(canvas, part, self)


def check_margin(margin: float) -> None:
    if not 0 <= margin <= 10:
        raise InputError(f"margin is in face sizes, from 0 to 10, not {margin!r}")


def _round_the_seam(face: Face, width: int) -> list[Face]:
    """A face, and the same a full turn to each side. A box that the seam has cut short is first made square."""
    lost = max(face.height - face.width, 0) if face.x <= 0 or face.x + face.width >= width else 0
    x = face.x - lost if face.x <= 0 else face.x
    return [replace(face, x=x + turn, width=face.width + lost) for turn in (-width, 0, width)]


def _head(face: Face, style: Style) -> tuple[float, float, float, float]:
    """The centre's x and y, half width and half height of the box with its margin, and more for the forehead."""
    side = max(face.width, face.height)  # the border may have cut the other one short
    forehead = min(style.margin, _FOREHEAD) * side if face.label == FACE_LABEL else 0
    shift = cmath.rect(forehead / 2, math.radians((face.roll or 0) - 90))
    corner_x, corner_y = face.width / 2 + abs(shift.real), face.height / 2 + abs(shift.imag)
    half_width, half_height = corner_x + style.margin * side, corner_y + style.margin * side
    # An oval must still hold the whole box.
    growth = max(1, math.hypot(corner_x / half_width, corner_y / half_height)) if style.shape == "oval" else 1
    x, y = face.x + face.width / 2 + shift.real, face.y + face.height / 2 + shift.imag
    return x, y, growth * half_width, growth * half_height


def write_text(canvas: Canvas, text: str, left: int, top: int, height: int) -> None:
    """Black text on a strip of ink, moved as need be to lie inside the canvas."""
    mask = _text_mask(text, height)
    left, top = max(0, min(left, canvas.size[0] - mask.width)), max(0, min(top, canvas.size[1] - height))
    edges = canvas.inside(left, top, left + mask.width, top + height)
    mask = mask.crop((0, 0, edges[2] - left, edges[3] - top))
    for patch in canvas.patches(edges):
        cover = np.asarray(mask.resize(patch.pixels.shape[1::-1], Image.Resampling.BOX))[:, :, None] / 255
        patch.pixels[:] = cover * patch.black + (1 - cover) * patch.ink


def _hide(canvas: Canvas, face: Face, style: Style) -> None:
    x, y, half_width, half_height = _head(face, style)
    side, is_oval = max(face.width, face.height), style.shape == "oval"
    soft_edge = max(1, _SOFT_EDGE * side) if is_oval else 0
    start = math.floor(x - half_width - soft_edge), math.floor(y - half_height - soft_edge)
    end = math.ceil(x + half_width + soft_edge), math.ceil(y + half_height + soft_edge)
    left, top, right, bottom = edges = canvas.inside(*start, *end)
    if right <= left or bottom <= top:
        return
    radii = (half_width, half_height) if is_oval else (math.inf, math.inf)  # a box is an oval without end
    fade = soft_edge / max(radii)
    for patch in canvas.patches(edges):
        dtype = np.uint8 if patch.pixels.dtype == np.uint8 else np.float64  # so that only two types are ever compiled
        n_rows, n_columns, n_channels = patch.pixels.shape
        rows = np.ascontiguousarray(patch.pixels, dtype).reshape(n_rows, -1)  # the channels interleaved, to vectorise
        if style.name == "fill":
            means = np.array([[patch.black]], float)
        else:
            cell = side / _CELLS[style.name]
            means = _cell_means(rows, n_channels, round((bottom - top) / cell), round((right - left) / cell))
        across = (np.arange(0.5, n_columns) * ((right - left) / n_columns) + (left - x)) / radii[0]
        down = (np.arange(0.5, n_rows) * ((bottom - top) / n_rows) + (top - y)) / radii[1]
        _cover(rows, means, style.name == "blur", across.repeat(n_channels), down, fade, patch.pixels.dtype.kind != "f")
        patch.pixels[:] = rows.reshape(patch.pixels.shape)


@kernel
def _cell_means(rows: np.ndarray, n_channels: int, n_down: int, n_across: int) -> np.ndarray:
    """The mean of each cell of a grid, which has at least one cell, and no cell without a pixel. NaN counts as 0."""
    n_rows, n_columns = len(rows), rows.shape[1] // n_channels
    n_down, n_across = min(max(n_down, 1), n_rows), min(max(n_across, 1), n_columns)
    totals, means = np.zeros((n_down, rows.shape[1])), np.zeros((n_down, n_across, n_channels))
    for row in range(n_down):
        top, bottom = row * n_rows // n_down, (row + 1) * n_rows // n_down
        for y in range(top, bottom):
            for at in range(rows.shape[1]):
                totals[row, at] += rows[y, at] if math.isfinite(rows[y, at]) else 0
        for column in range(n_across):
            left, right = column * n_columns // n_across, (column + 1) * n_columns // n_across
            for at in range(left * n_channels, right * n_channels):
                means[row, column, at % n_channels] += totals[row, at] / ((bottom - top) * (right - left))
    return means


@kernel
def _cover(
    rows: np.ndarray, means: np.ndarray, smooth: bool, across: np.ndarray, down: np.ndarray, fade: float, whole: bool
) -> None:
    """Spread `means` over an oval, inside which no trace of a pixel stays. `whole` rounds the values.

    `across` and `down` place each value of `rows`, in radii from the oval's centre. The paint ends `fade` radii out.
    """
    n_down, n_across, n_channels = means.shape
    n_columns, steepness = len(across) // n_channels, 1 / ((1 + fade) ** 2 - 1)
    lines = np.empty((n_down, len(across)))  # the means, spread across but not yet down
    for x in range(n_columns):
        a, b, c, weight_a, weight_c = _nearest_cells((x + 0.5) * n_across / n_columns, n_across, smooth)
        for row in range(n_down):
            for channel in range(n_channels):
                first, own, last = means[row, a, channel], means[row, b, channel], means[row, c, channel]
                lines[row, x * n_channels + channel] = own + weight_a * (first - own) + weight_c * (last - own)
    for y in range(len(down)):
        a, b, c, weight_a, weight_c = _nearest_cells((y + 0.5) * n_down / len(down), n_down, smooth)
        for at in range(len(across)):
            first, own, last, old = lines[a, at], lines[b, at], lines[c, at], rows[y, at]
            paint = own + weight_a * (first - own) + weight_c * (last - own)
            shown = (across[at] ** 2 + down[y] ** 2 - 1) * steepness  # the share of the old value
            paint = paint if shown <= 0 else paint + shown * (old - paint) if shown < 1 else old
            rows[y, at] = np.rint(paint) if whole else paint


@inline
def _nearest_cells(place: float, n_cells: int, smooth: bool) -> tuple[int, int, int, float, float]:
    """The cell before a place, its own and the next, and the weights of the outer two in a quadratic B-spline."""
    own = int(place)
    part = place - own
    return max(own - 1, 0), own, min(own + 1, n_cells - 1), smooth * (1 - part) ** 2 / 2, smooth * part**2 / 2


def _draw(canvas: Canvas, face: Face) -> None:
    left, top, right, bottom = face.x, face.y, face.x + face.width, face.y + face.height
    line = max(2, min(round(max(canvas.size) / 400), face.width // 12))
    for side in (
        (left, top, right, top + line),
        (left, bottom - line, right, bottom),
        (left, top, left + line, bottom),
        (right - line, top, right, bottom),
    ):
        for patch in canvas.patches(canvas.inside(*side)):
            patch.pixels[:] = patch.ink
    for x, y in face.landmarks or ():
        _dot(canvas, x, y, min(2 * line, max(1, face.width // 16)))
    if face.width >= 36:  # captions would bury the faces of a crowd
        name, track = "" if face.label == FACE_LABEL else f"{face.label} ", "" if face.id is None else f"#{face.id} "
        write_text(canvas, f"{name}{track}{face.score:.2f}", left, top - 7 * line, 7 * line)


def _dot(canvas: Canvas, x: float, y: float, diameter: int) -> None:
    left, top = round(x - diameter / 2), round(y - diameter / 2)
    for patch in canvas.patches(canvas.inside(left, top, left + diameter, top + diameter)):
        down, across = ((2 * np.arange(length) + 1) / length - 1 for length in patch.pixels.shape[:2])
        patch.pixels[np.hypot(down[:, None], across) <= 1] = patch.ink


@functools.lru_cache(maxsize=256)
def _text_mask(text: str, height: int) -> Image.Image:
    from PIL import ImageDraw, ImageFont  # here, so that a run which draws nothing does not load FreeType

    font = ImageFont.load_default(0.85 * height)
    mask = Image.new("L", (math.ceil(font.getlength(text)) + height // 2, height))
    ImageDraw.Draw(mask).text((mask.width / 2, height / 2), text, 255, font, anchor="mm")
    return mask

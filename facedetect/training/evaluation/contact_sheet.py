"""Contact sheets: many small pictures on one page, each with a caption."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIDE = 112
"""The side of a snapshot, in pixels."""
_COLUMNS = 10
_GAP = 6
_LINE = 14
_TITLE = 28
_CONTEXT = 1.8  # how much of the image a snapshot shows, in sizes of its box
_PAPER, _INK, _OUTSIDE = "white", "#202020", "grey"
_MARKED, _OTHERS = "#e69f00", "#56b4e9"  # distinct with the common kinds of colour blindness


class Snapshot(NamedTuple):
    picture: Image.Image
    caption: str  # it may have several lines


def cut_snapshot(grey: np.ndarray, box: Sequence[float], others: Sequence[Sequence[float]]) -> Image.Image:
    """A box of an image, in orange, with its surroundings and the `others` in blue. It is small, to save memory."""
    x, y, width, height = box
    side = max(1, math.ceil(_CONTEXT * max(width, height)))
    left, top, scale = round(x + (width - side) / 2), round(y + (height - side) / 2), SIDE / side
    seen = grey[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    picture = Image.new("RGB", (SIDE, SIDE), _OUTSIDE)
    if seen.size:
        height, width = (max(1, round(length * scale)) for length in seen.shape)
        scaled = Image.fromarray(seen).resize((width, height), Image.Resampling.BICUBIC)
        picture.paste(scaled, (round(max(-left, 0) * scale), round(max(-top, 0) * scale)))
    for (x, y, width, height), colour in [*((other, _OTHERS) for other in others), (box, _MARKED)]:
        corners = np.array([x - left, y - top, x - left + width, y - top + height]) * scale
        ImageDraw.Draw(picture).rectangle(corners.clip(-1, SIDE + 1).tolist(), outline=colour)
    return picture


def contact_sheet(snapshots: Sequence[Snapshot], title: str) -> Image.Image:
    """The snapshots in rows, as an RGB image."""
    font = ImageFont.load_default(11)
    n_lines = max((len(snapshot.caption.splitlines()) for snapshot in snapshots), default=0)
    across, down = SIDE + _GAP, SIDE + n_lines * _LINE + _GAP
    sheet = Image.new("RGB", (_GAP + _COLUMNS * across, _TITLE + math.ceil(len(snapshots) / _COLUMNS) * down), _PAPER)
    draw = ImageDraw.Draw(sheet)
    draw.text((_GAP, _GAP), " ".join(title.split()), _INK, ImageFont.load_default(14))
    for index, (picture, caption) in enumerate(snapshots):
        x, y = _GAP + index % _COLUMNS * across, _TITLE + index // _COLUMNS * down
        sheet.paste(picture, (x, y))
        for row, line in enumerate(caption.splitlines()):
            line = line[-SIDE:]
            while font.getlength(line) > SIDE:  # the end of a path says the most
                line = "..." + line[4:]
            draw.text((x, y + SIDE + row * _LINE), line, _INK, font)
    return sheet

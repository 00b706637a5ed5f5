"""Contact sheets: many small pictures on one page, each with a caption."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIDE = 112
"""The longer side of a snapshot, in pixels."""
_GAP = 6
_LINE = 14
_TITLE = 28
_CONTEXT = 1.8  # how much of the image a snapshot shows, in sizes of its box
_PAPER, _INK, _OUTSIDE = "white", "#202020", 128
_MARKED, _OTHERS = "#e69f00", "#56b4e9"  # distinct with the common kinds of colour blindness


class Snapshot(NamedTuple):
    pixels: np.ndarray  # grey uint8 of any size
    caption: str = ""  # it may have several lines
    boxes: Sequence[Sequence[float]] = ()  # x, y, width, height in `pixels`: the first orange, the rest blue


def cut_snapshot(
    grey: np.ndarray, box: Sequence[float], caption: str = "", others: Sequence[Sequence[float]] = ()
) -> Snapshot:
    """A box of an image with its surroundings, already small, so that many can be kept. `others` are drawn too."""
    x, y, width, height = box[:4]
    side = max(1, math.ceil(_CONTEXT * max(width, height)))
    left, top, scale = round(x + (width - side) / 2), round(y + (height - side) / 2), SIDE / side
    seen = grey[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    snapshot = Image.new("L", (SIDE, SIDE), _OUTSIDE)
    if seen.size:
        snapshot.paste(_scaled(seen, scale), (round(max(-left, 0) * scale), round(max(-top, 0) * scale)))
    boxes = (np.array([row[:4] for row in (box, *others)], float) - (left, top, 0, 0)) * scale
    return Snapshot(np.asarray(snapshot), caption, boxes.tolist())


def contact_sheet(snapshots: Sequence[Snapshot], title: str = "", columns: int = 10) -> Image.Image:
    """The snapshots in rows, each scaled to `SIDE`, as an RGB image."""
    font = ImageFont.load_default(11)
    pictures = [_picture(snapshot) for snapshot in snapshots]
    tallest = max((picture.height for picture in pictures), default=0)
    n_lines = max((len(snapshot.caption.splitlines()) for snapshot in snapshots), default=0)
    across, down, top = SIDE + _GAP, tallest + n_lines * _LINE + _GAP, _TITLE if title else _GAP
    sheet = Image.new("RGB", (_GAP + columns * across, top + math.ceil(len(snapshots) / columns) * down), _PAPER)
    draw = ImageDraw.Draw(sheet)
    draw.text((_GAP, _GAP), " ".join(title.split()), _INK, ImageFont.load_default(14))
    for index, (snapshot, picture) in enumerate(zip(snapshots, pictures, strict=True)):
        x, y = _GAP + index % columns * across, top + index // columns * down
        sheet.paste(picture, (x, y))
        for row, line in enumerate(snapshot.caption.splitlines()):
            line = line[-SIDE:]
            while font.getlength(line) > SIDE:  # the end of a path says the most
                line = "..." + line[4:]
            draw.text((x, y + tallest + row * _LINE), line, _INK, font)
    return sheet


def _scaled(pixels: np.ndarray, scale: float) -> Image.Image:
    height, width = (max(1, round(side * scale)) for side in pixels.shape)
    return Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC)


def _picture(snapshot: Snapshot) -> Image.Image:
    scale = SIDE / max(snapshot.pixels.shape)
    picture = _scaled(snapshot.pixels, scale).convert("RGB")
    draw = ImageDraw.Draw(picture)
    for index, box in reversed(list(enumerate(snapshot.boxes))):
        x, y, width, height = (value * scale for value in box[:4])
        corners = np.clip([x, y, x + width, y + height], -1, SIDE + 1)
        draw.rectangle(corners.tolist(), outline=_OTHERS if index else _MARKED)
    return picture

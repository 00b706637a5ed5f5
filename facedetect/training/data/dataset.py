"""Training data: a small crop round each object, and photos from which to take negatives."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.annotations.annotation import Annotation
from facedetect.detection.cascade import Window
from facedetect.detection.channels import CELL
from facedetect.detection.integral import MAX_CELLS
from facedetect.detection.resize import halve, kernel_ready, resize
from facedetect.detection.tile_scan import MAX_WINDOW_SIDE
from facedetect.errors import InputError
from facedetect.media.image_reader import read_grey

from .listing import Paths, Source, list_sources
from .shelf import Shelf

_CONTEXT = 8 / 9  # a crop reaches this many object sizes from the centre: room for the window, turned and shifted
_MARGIN = 1 / 6  # the window's margin on each side, in object sizes
_PARTS_SIZE = 4  # the most object sizes at which a cropped object is searched for parts
PHOTO_PIXELS = 1 << 20
"""Larger photos are halved."""


class Positive(NamedTuple):
    """One object, with its surroundings."""

    pixels: np.ndarray
    box: tuple[float, float, float, float]  # x, y, width, height within `pixels`
    turn: float
    photo: str
    landmarks: tuple[float, ...] = ()  # as in `Annotation`, within `pixels`


class Photo(NamedTuple):
    """An image in which every window away from `boxes` is a negative."""

    pixels: np.ndarray
    boxes: np.ndarray  # (n, 5): x, y, width, height, and 1 if it is ignored
    photo: str


class _Shelved:
    """Makes a positive or a photo read its pixels from the shelf's file whenever they are asked for."""

    __slots__ = ()
    pixels: Any = property(lambda self: np.asarray(self[0]))


class _ShelvedPositive(_Shelved, Positive):
    __slots__ = ()


class _ShelvedPhoto(_Shelved, Photo):
    __slots__ = ()


@dataclass(frozen=True)
class Dataset:
    positives: list[Positive]
    photos: list[Photo]

    def split(self, fraction: float, seed: int) -> tuple["Dataset", "Dataset"]:
        """The larger part, and about `fraction` held out. Whatever came from one photo stays together."""
        rng = np.random.default_rng(seed)
        sides: dict[str, bool] = {}
        for items in self.photos, self.positives:
            names = list(dict.fromkeys(item.photo for item in items if item.photo not in sides))
            held = rng.permutation(len(names)) < min(math.ceil(fraction * len(names)), len(names) - 1)
            sides.update(zip(names, held.tolist(), strict=True))
        kept, held_out = (
            Dataset(
                [positive for positive in self.positives if sides[positive.photo] == side],
                [photo for photo in self.photos if sides[photo.photo] == side],
            )
            for side in (False, True)
        )
        return kept, held_out

    def object_shape(self, object_size: int, aspect: float = 0) -> tuple[float, float]:
        """The width and height of an object of this size. Width / height is `aspect`, or else the usual one."""
        aspect = aspect or float(np.median([positive.box[2] / positive.box[3] for positive in self.positives]))
        return 2 * object_size * aspect / (1 + aspect), 2 * object_size / (1 + aspect)

    def window(self, object_size: int, aspect: float = 0) -> Window:
        """A window round `object_shape`, with a margin if the examples show what surrounds them."""
        width, height = self.object_shape(object_size, aspect)
        cropped = np.mean([item.pixels.size <= 1.2 * item.box[2] * item.box[3] for item in self.positives]) > 0.5
        for margin in np.arange(0 if cropped else round(2 * _MARGIN * object_size), -1, -1):
            columns, rows = (max(3, round((side + margin) / CELL)) for side in (width, height))
            if columns * rows <= MAX_CELLS and CELL * max(columns, rows) <= MAX_WINDOW_SIDE:
                return Window(CELL * columns, CELL * rows, round(width, 2), round(height, 2))
        raise InputError(f"objects of {width:.0f} x {height:.0f} pixels do not fit a window; lower object_size")

    def fingerprint(self) -> str:
        """A hash of the pixels and the boxes."""
        digest = hashlib.sha256()
        for positive in self.positives:
            digest.update(positive.pixels.tobytes() + repr((positive.box, positive.turn)).encode())
        for photo in self.photos:
            digest.update(photo.pixels.tobytes() + photo.boxes[:, :4].tobytes())
        return digest.hexdigest()


def load_dataset(
    annotations: Paths, positives: Paths, backgrounds: Paths, object_size: int, threads: int | None = None
) -> Dataset:
    """Read the three kinds of training input that `list_sources` describes."""
    return load_sources(list_sources(annotations, positives, backgrounds), object_size, threads)


def load_sources(
    sources: Sequence[Source],
    object_size: int,
    threads: int | None,
    with_parts: bool = False,
    scratch: Path | None = None,
) -> Dataset:
    """`with_parts` takes negatives from inside cropped objects too. What memory has no room for goes in `scratch`."""
    shelf = Shelf(scratch)

    def kept(item: Any, shelved_kind: Any) -> Any:
        pixels = shelf.keep(item.pixels)
        return item if pixels is item.pixels else shelved_kind(pixels, *item[1:])

    def load(source: Source) -> Dataset:
        part = _load(source, object_size, with_parts)
        positives = [kept(positive, _ShelvedPositive) for positive in part.positives]
        return Dataset(positives, [kept(photo, _ShelvedPhoto) for photo in part.photos])

    parts = thread_map(load, sources, threads)
    dataset = Dataset([item for part in parts for item in part.positives], [p for part in parts for p in part.photos])
    if not dataset.positives:
        raise InputError(f"there are no positives of at least {object_size // 2} pixels")
    if not any(source.is_background for source in sources):
        raise InputError("there are no negatives; give backgrounds or annotated photos")
    return dataset


def _load(source: Source, object_size: int, with_parts: bool) -> Dataset:
    grey = source.image if isinstance(source.image, np.ndarray) else read_grey(source.image, threads=1)
    height, width = grey.shape
    boxes = [Annotation(0, 0, width, height)] if source.boxes is None else source.boxes
    positives = []
    for box in boxes:
        # At half the window's object size, too little detail is left.
        if not box.ignore and box.width + box.height >= object_size:
            # A photo that gives negatives is its own group, so that they stay with its positives.
            photo = f"{source.table}:{box.photo}" if box.photo and not source.is_background else source.name
            positives.append(crop_positive(grey, box, object_size, photo))
    n_sizes = (width + height) / 2 / object_size
    if source.is_background:
        scale = max(1, object_size / (width + height) * 2)  # a patch smaller than the window is enlarged to fill it
    elif with_parts and source.boxes is None and n_sizes >= 2:  # in a smaller one, every window is the object
        scale = min(1, _PARTS_SIZE / n_sizes)
    else:
        return Dataset(positives, [])
    while width * height * scale**2 > PHOTO_PIXELS and min(width, height) * scale >= 2:
        scale /= 2
    size = max(1, int(width * scale + 1e-6)), max(1, int(height * scale + 1e-6))
    pixels = resize(grey, *size) if scale != 1 else grey
    known = np.array([box[:5] for box in boxes], float).reshape(-1, 5) * (scale, scale, scale, scale, 1)
    return Dataset(positives, [Photo(kernel_ready(pixels), known, source.name)])


def crop_positive(grey: np.ndarray, box: Annotation, object_size: int, photo: str) -> Positive:
    """The object from the octave in which the detector would meet it."""
    size = (box.width + box.height) / 2
    centre = np.array([box.x + box.width / 2, box.y + box.height / 2])
    reach = max(_CONTEXT * size, 0.7 * max(box.width, box.height))
    (left, top), (right, bottom) = (
        np.maximum(np.rint(centre - reach), 0).astype(int),
        np.rint(centre + reach).astype(int),
    )
    pixels, scale = grey[top:bottom, left:right].copy(), 1.0
    while size * scale >= 2 * object_size and min(pixels.shape) >= 2:
        pixels, scale = halve(pixels, threads=1), scale / 2
    x, y, width, height = (float(value * scale) for value in (box.x - left, box.y - top, box.width, box.height))
    landmarks = tuple(float((value - (left, top)[index % 2]) * scale) for index, value in enumerate(box.landmarks))
    return Positive(kernel_ready(pixels), (x, y, width, height), box.turn, photo, landmarks)

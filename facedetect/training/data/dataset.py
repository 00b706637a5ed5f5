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
from facedetect.media.images.image_reader import read_planes
from facedetect.planes import Planes

from .listing import ListedImage
from .shelf import Shelf

MARGIN = 1 / 6
"""The window's usual margin on each side, in object sizes."""
_NO_COLOUR = kernel_ready(np.empty((0, 0, 0), np.uint8))
_CROPS_SHARE = 0.8  # of the memory for pixels, when there is colour: crops are read far more often than photos
_PARTS_SIZE = 4  # the most object sizes at which a cropped object is searched for parts
PHOTO_PIXELS = 1 << 20
"""Larger photos are halved."""


IGNORED = 4
"""The column of `Photo.boxes` that is 1 for a region that is neither object nor background."""
POINTS = slice(5, 15)
"""The columns that hold the landmarks, or NaN."""


class Cropping(NamedTuple):
    """What is kept of each object."""

    size: float  # it is halved until it is under twice this
    reach: float = 8 / 9  # object sizes from its centre: room for the window, turned and shifted
    colour: bool = False
    least: float = 0  # a smaller one is left out
    lone_reach: float = 0  # the least reach where its photo is not kept, so that networks must learn from the crop


class Positive(NamedTuple):
    """One object, with its surroundings."""

    pixels: np.ndarray
    box: tuple[float, float, float, float]  # x, y, width, height within `pixels`
    turn: float
    photo: str
    landmarks: tuple[float, ...] = ()  # as in `Annotation`, within `pixels`
    colour: np.ndarray = _NO_COLOUR  # the planes of `Planes.colour`, stacked


class Photo(NamedTuple):
    """An image in which every window away from `boxes` is a negative."""

    pixels: np.ndarray
    boxes: np.ndarray  # (n, 15): x, y, width, height, `IGNORED` and `POINTS`
    photo: str
    colour: np.ndarray = _NO_COLOUR


def box_table(boxes: Sequence[Annotation]) -> np.ndarray:
    """The boxes as `Photo.boxes`."""
    return np.array([(*box[:5], *(box.landmarks or (math.nan,) * 10)) for box in boxes], float).reshape(-1, 15)


def planes_of(item: Positive | Photo) -> Planes:
    return Planes(item.pixels, tuple(item.colour))


class _Shelved:
    """Makes a positive or a photo read its pixels from the shelf's file whenever they are asked for."""

    __slots__ = ()
    pixels: Any = property(lambda self: np.asarray(self[0]))
    colour: Any = property(lambda self: np.asarray(self[-1]))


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

    def pictures(self) -> list[Photo | Positive]:
        """The photos, and the positives that are in none of them."""
        whole = {photo.photo for photo in self.photos}
        return [*self.photos, *(positive for positive in self.positives if positive.photo not in whole)]

    def object_shape(self, object_size: int, aspect: float = 0) -> tuple[float, float]:
        """The width and height of an object of this size. Width / height is `aspect`, or else the usual one."""
        aspect = aspect or float(np.median([positive.box[2] / positive.box[3] for positive in self.positives]))
        return 2 * object_size * aspect / (1 + aspect), 2 * object_size / (1 + aspect)

    def window(self, object_size: int, aspect: float = 0, margin: float = MARGIN) -> Window:
        """A window round `object_shape`, with a margin if the examples show what surrounds them."""
        width, height = self.object_shape(object_size, aspect)
        cropped = np.mean([item.pixels.size <= 1.2 * item.box[2] * item.box[3] for item in self.positives]) > 0.5
        for spare in np.arange(0 if cropped else round(2 * margin * object_size), -1, -1):
            columns, rows = (max(3, round((side + spare) / CELL)) for side in (width, height))
            if columns * rows <= MAX_CELLS and CELL * max(columns, rows) <= MAX_WINDOW_SIDE:
                return Window(CELL * columns, CELL * rows, round(width, 2), round(height, 2))
        raise InputError(f"objects of {width:.0f} x {height:.0f} pixels do not fit a window; lower object_size")

    def fingerprint(self) -> str:
        """A hash of the pixels and the boxes."""
        digest = hashlib.sha256()
        for positive in self.positives:
            digest.update(positive.pixels.tobytes() + repr((positive.box, positive.turn)).encode())
            digest.update(positive.colour.tobytes())
        for photo in self.photos:
            digest.update(photo.pixels.tobytes() + photo.boxes[:, :4].tobytes())
        return digest.hexdigest()


def load_sources(
    sources: Sequence[ListedImage],
    object_size: int,
    threads: int | None,
    with_parts: bool = False,
    scratch: Path | None = None,
    cropping: Cropping | None = None,
) -> Dataset:
    """`with_parts` takes negatives from inside cropped objects too. What memory has no room for goes in `scratch`."""
    cropping = cropping or Cropping(object_size)
    for_crops = Shelf(scratch, _CROPS_SHARE if cropping.colour else 1.0)
    for_photos = Shelf(scratch, 1 - _CROPS_SHARE) if cropping.colour else for_crops

    def load(source: ListedImage) -> Dataset:
        part = _load(source, object_size, with_parts, cropping)
        positives = [shelved(positive, for_crops) for positive in part.positives]
        return Dataset(positives, [shelved(photo, for_photos) for photo in part.photos])

    parts = thread_map(load, sources, threads)
    dataset = Dataset([item for part in parts for item in part.positives], [p for part in parts for p in part.photos])
    if not dataset.positives:
        raise InputError(f"there are no positives of at least {max(object_size // 2, cropping.least)} pixels")
    if not any(source.is_background for source in sources):
        raise InputError("there are no negatives; give backgrounds or annotated photos")
    return dataset


def shelved(item: Any, shelf: Shelf) -> Any:
    """A positive or a photo, with its pixels wherever `shelf` has room for them."""
    pixels, colour = shelf.keep(item.pixels), shelf.keep(item.colour)
    if pixels is item.pixels and colour is item.colour:
        return item
    kind: Any = _ShelvedPositive if isinstance(item, Positive) else _ShelvedPhoto
    return kind(pixels, *item[1:-1], colour)


def _load(source: ListedImage, object_size: int, with_parts: bool, cropping: Cropping) -> Dataset:
    image = source.image
    planes = Planes(image) if isinstance(image, np.ndarray) else read_planes(image, cropping.colour, threads=1)
    width, height = planes.size
    boxes = [Annotation(0, 0, width, height)] if source.boxes is None else source.boxes
    positives = []
    if not source.is_background:
        cropping = cropping._replace(reach=max(cropping.reach, cropping.lone_reach))
    for box in boxes:
        # At half the window's object size, too little detail is left.
        if not box.ignore and box.width + box.height >= max(object_size, 2 * cropping.least):
            # A photo that gives negatives is its own group, so that they stay with its positives.
            photo = f"{source.table}:{box.photo}" if box.photo and not source.is_background else source.name
            positives.append(crop_object(planes, box, cropping, photo))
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
    if scale != 1:
        halves = (resize(plane, size[0] // 2, size[1] // 2) for plane in planes.colour if min(size) >= 2)
        planes = Planes(resize(planes.grey, *size), tuple(halves))
    known = box_table(boxes)
    known[:, :IGNORED] *= scale
    known[:, POINTS] *= scale
    return Dataset(positives, [Photo(kernel_ready(planes.grey), known, source.name, stacked(planes.colour))])


def crop_object(planes: Planes, box: Annotation, cropping: Cropping, photo: str) -> Positive:
    """The object from the octave in which the detector would meet it."""
    size = (box.width + box.height) / 2
    reach = max(cropping.reach * size, 0.7 * max(box.width, box.height))
    centre = box.x + box.width / 2, box.y + box.height / 2
    (left, top), (right, bottom) = ([max(round(at + side), 0) for at in centre] for side in (-reach, reach))
    if planes.colour:
        left, top = left // 2 * 2, top // 2 * 2
    crop, scale = planes.cropped(left, top, right, bottom).map(np.ndarray.copy), 1.0
    while size * scale >= 2 * cropping.size and min(crop.size) >= 2:
        crop, scale = crop.map(halve), scale / 2
    x, y, width, height = (float(value * scale) for value in (box.x - left, box.y - top, box.width, box.height))
    landmarks = tuple(float((value - (left, top)[index % 2]) * scale) for index, value in enumerate(box.landmarks))
    return Positive(kernel_ready(crop.grey), (x, y, width, height), box.turn, photo, landmarks, stacked(crop.colour))


def shrunk(positives: Sequence[Positive], cropping: Cropping) -> list[Positive]:
    """The positives as they would be with a smaller `cropping`."""
    shelf = Shelf(None, 0.5)

    def shrink(item: Positive) -> Positive:
        if item.box[2] + item.box[3] < 4 * cropping.size:
            return item
        box = Annotation(*item.box, turn=item.turn, landmarks=item.landmarks)
        return shelved(crop_object(planes_of(item), box, cropping, item.photo), shelf)

    return list(map(shrink, positives))


def stacked(colour: Sequence[np.ndarray]) -> np.ndarray:
    """Colour planes as a positive or a photo holds them."""
    return kernel_ready(np.array(colour)) if colour and min(colour[0].shape) >= 2 else _NO_COLOUR

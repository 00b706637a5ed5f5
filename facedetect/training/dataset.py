"""Training data in memory: a small crop round each object, and photos from which to take negatives."""

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.detection.cascade import Window
from facedetect.detection.channels import CELL
from facedetect.detection.integral import MAX_CELLS
from facedetect.detection.resize import halve, kernel_ready, resize
from facedetect.detection.tile_scan import MAX_WINDOW_SIDE
from facedetect.errors import InputError
from facedetect.media.images import read_grey
from facedetect.media.suffixes import IMAGE_FORMATS, suffix

from .annotations import Annotation, read_annotations

_CONTEXT = 8 / 9  # a crop reaches this many object sizes from the centre: room for the window, turned and shifted
_MARGIN = 1 / 6  # the window's margin on each side, in object sizes
_PHOTO_PIXELS = 1 << 20  # larger photos are halved, which bounds memory at 1 MB a photo

Paths = Sequence[str | os.PathLike[str]]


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
    boxes: np.ndarray  # (n, 4)
    photo: str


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

    def window(self, object_size: int) -> Window:
        """A window of the objects' usual shape, with a margin if the examples show what surrounds them."""
        boxes = np.array([positive.box for positive in self.positives])
        aspect = float(np.median(boxes[:, 2] / boxes[:, 3]))
        width, height = 2 * object_size * aspect / (1 + aspect), 2 * object_size / (1 + aspect)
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
            digest.update(photo.pixels.tobytes() + photo.boxes.tobytes())
        return digest.hexdigest()


def load_dataset(
    annotations: Paths, positives: Paths, backgrounds: Paths, object_size: int, threads: int | None = None
) -> Dataset:
    """Read the three kinds of training input.

    `annotations` are tables of photos in which every object is boxed, so that the rest is background. `positives`
    are tables whose photos are not used as background, or folders of images that each show one object, tightly
    cropped. `backgrounds` are folders of images without the object.
    """
    jobs: list[tuple[Path, list[Annotation] | None, bool, str]] = []  # image, boxes, is it background, its table
    for table in annotations:
        jobs += [(image, boxes, True, str(table)) for image, boxes in read_annotations(Path(table)).items()]
    for source in map(Path, positives):
        if source.is_dir():
            jobs += [(image, None, False, "") for image in list_images(source)]
        else:
            jobs += [(image, boxes, False, str(source)) for image, boxes in read_annotations(source).items()]
    for folder in backgrounds:
        jobs += [(image, [], True, "") for image in list_images(Path(folder))]
    parts = thread_map(lambda job: _load(*job, object_size), jobs, threads)
    dataset = Dataset([item for part in parts for item in part.positives], [p for part in parts for p in part.photos])
    if not dataset.positives:
        raise InputError(f"there are no positives of at least {object_size // 2} pixels")
    if not dataset.photos:
        raise InputError("there are no negatives; give backgrounds or annotated photos")
    return dataset


def list_images(folder: Path) -> list[Path]:
    """The image files in and below a folder, in a repeatable order. Hidden files are left out."""
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    images = sorted(
        path
        for path in folder.rglob("*")
        if suffix(path) in IMAGE_FORMATS and not any(part[0] == "." for part in path.relative_to(folder).parts)
    )
    if not images:
        raise InputError(f"{folder}: no images in this folder")
    return images


def _load(image: Path, boxes: list[Annotation] | None, is_background: bool, table: str, object_size: int) -> Dataset:
    grey = read_grey(image, threads=1)
    height, width = grey.shape
    if boxes is None:
        boxes = [Annotation(0, 0, width, height)]
    positives = []
    for box in boxes:
        if box.ignore:
            continue
        if not (0 <= box.x + box.width / 2 <= width and 0 <= box.y + box.height / 2 <= height):
            raise InputError(f"{table}: the box at ({box.x:g}, {box.y:g}) lies outside {image} ({width} x {height})")
        if box.width + box.height >= object_size:  # at half the window's object size, too little detail is left
            # A photo that gives negatives is its own group, so that they stay with its positives.
            photo = f"{table}:{box.photo}" if box.photo and not is_background else str(image)
            positives.append(crop_positive(grey, box, object_size, photo))
    if not is_background:
        return Dataset(positives, [])
    scale = max(1, object_size / (width + height) * 2)  # a patch smaller than the window is enlarged to fill it
    while width * height * scale**2 > _PHOTO_PIXELS and min(width, height) * scale >= 2:
        scale /= 2
    pixels = resize(grey, int(width * scale + 1e-6), int(height * scale + 1e-6)) if scale != 1 else grey
    known = np.array([box[:4] for box in boxes], float).reshape(-1, 4) * scale
    return Dataset(positives, [Photo(kernel_ready(pixels), known, str(image))])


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

"""The labelled windows of a comparison. Objects, random negatives and hard negatives are all cut by the same code."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.annotations.annotation import Annotation
from facedetect.boxes import Query
from facedetect.detection.cascade import Window
from facedetect.errors import InputError
from facedetect.models import Model
from facedetect.planes import Planes
from facedetect.training.data.dataset import Cropping, Dataset, Photo, crop_object
from facedetect.training.sampling.mining import away_from
from facedetect.training.sampling.positives import centred_patches


class Windows(NamedTuple):
    patches: np.ndarray
    labels: np.ndarray  # 1 for the object
    n_hard: int  # of the negatives


def labelled_windows(
    data: Dataset,
    window: Window,
    count: int,
    hard_share: float,
    miner: Model | None,
    rng: np.random.Generator,
    threads: int | None,
) -> Windows:
    """Up to `count` objects and `count` negatives, of which `hard_share` are false alarms of `miner`."""
    if not (data.positives and data.photos):
        raise InputError("too few photos: the training side and the test side each need objects and backgrounds")
    chosen = rng.permutation(len(data.positives))[:count]
    positives = centred_patches([data.positives[index] for index in chosen], window)
    n_hard = round(hard_share * count)
    negatives = [_negatives(data.photos, window, count - n_hard, None, rng, threads)]
    if n_hard:
        negatives.append(_negatives(data.photos, window, n_hard, miner, rng, threads))
    patches = np.concatenate([positives, *negatives])
    if not 0 < len(positives) < len(patches):
        raise InputError(
            f"found {len(positives)} objects and {len(patches) - len(positives)} negatives; each side needs both"
        )
    return Windows(patches, (np.arange(len(patches)) < len(positives)).astype(int), sum(map(len, negatives[1:])))


def cut_boxes(grey: np.ndarray, boxes: np.ndarray, window: Window) -> np.ndarray:
    """The patch round each row of x, y, width and height."""
    size = round(window.object_size)
    return centred_patches(
        [crop_object(Planes(grey), Annotation(*box[:4]), Cropping(size), "") for box in boxes.tolist()], window
    )


def _negatives(
    photos: Sequence[Photo],
    window: Window,
    count: int,
    miner: Model | None,
    rng: np.random.Generator,
    threads: int | None,
) -> np.ndarray:
    """`count` windows spread over the photos: the false alarms of `miner`, or without one, boxes at random."""
    n_each = 2 * count // len(photos) + 1
    generators = rng.spawn(len(photos))

    def boxes_of(index: int) -> np.ndarray:
        pixels = photos[index].pixels
        if miner:
            boxes = miner.find(Planes(pixels), Query(threads=1))["box"]
        else:
            boxes = _random_boxes(pixels.shape, window, n_each, generators[index])
        return boxes[away_from(boxes, photos[index].boxes)]

    boxes = thread_map(boxes_of, range(len(photos)), threads)
    kept = rng.permutation(sum(map(len, boxes))) < count
    masks = np.split(kept, np.cumsum([len(rows) for rows in boxes]))
    parts = thread_map(lambda i: cut_boxes(photos[i].pixels, boxes[i][masks[i]], window), range(len(photos)), threads)
    return np.concatenate(parts)


def _random_boxes(shape: tuple[int, ...], window: Window, count: int, rng: np.random.Generator) -> np.ndarray:
    """Boxes inside the image, of every size alike. An image that is itself a patch gives just the one."""
    image, smallest = np.array(shape[::-1]), np.array([window.object_width, window.object_height])
    largest = (image / smallest).min()
    sizes = smallest * largest ** (rng.random((count, 1)) if largest > 1.25 else np.ones((1, 1)))
    return np.hstack([(image - sizes) * rng.random(sizes.shape), sizes])

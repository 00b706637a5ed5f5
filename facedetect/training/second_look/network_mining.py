"""Gathering what a refinement network learns from: the candidates that all before it pass, and the labelled objects.

Each example is kept as small crops, with no pixel resampled, since a network would learn any difference in focus.
"""

import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.annotations.annotation import Annotation
from facedetect.boxes import overlaps, sizes
from facedetect.detection.cascade import Window
from facedetect.detection.grouping import Candidates
from facedetect.detection.model import CascadeModel
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.second_look.networks.chain import Networks
from facedetect.detection.second_look.pose import LEAST_PIXELS, MIRRORED_LANDMARKS
from facedetect.planes import Planes
from facedetect.training.data.dataset import (
    IGNORED,
    POINTS,
    Cropping,
    Dataset,
    Photo,
    Positive,
    box_table,
    crop_object,
    planes_of,
    shelved,
)
from facedetect.training.data.shelf import Shelf
from facedetect.training.evaluation.matching import clipped, excused, greatest_overlaps
from facedetect.training.recipe import Recipe
from facedetect.training.sampling.distortion import GREY_SHARE
from facedetect.training.sampling.mining import most_scans

NEGATIVE, CANDIDATE, LABELLED = range(3)
"""The kinds of example: a false alarm, a candidate that lies on an object, and an object's own box."""
_NEGATIVE_OVERLAP, _CANDIDATE_OVERLAP = 0.2, 0.25
_ROOM = 1.35, 1.35, 1.55  # for each kind, the sides of a crop over those of its window, for turning and shifting
_CLEAR_SIZE = 16  # a smaller object shows little, and learning it too eagerly would make a face of any blob
_BEST_SCANS = 4  # a photo with the best labels comes this many times as often
_TURNED_SHARE, _CUT_SHARE, _SMALL_SHARE = 0.1, 0.25, 0.15
_LEAST_SHOWN = 0.35  # of an object that the photo's edge cuts; one that shows less is neither right nor wrong


class Mined(NamedTuple):
    """Examples. Places are complex, and all lengths are in the size of the box round which an example is cut."""

    crops: list[list[Positive]]  # for each example, one for each window
    kinds: np.ndarray
    centres: np.ndarray  # of the object
    sides: np.ndarray  # (n, 2)
    landmarks: np.ndarray  # (n, 5), or NaN
    sizes: np.ndarray  # of the object, in pixels
    is_best: np.ndarray  # whether its labels are among the `best_landmarks`


def networks_of(model: CascadeModel) -> Networks:
    assert isinstance(model.second_look, Networks)
    return model.second_look


def candidates_for_next(model: CascadeModel, pyramid: Pyramid, min_size: float, max_size: float) -> Candidates:
    """What the model's networks would hand to one more."""
    hits = model.hits(pyramid, min_size, max_size, 1)
    return networks_of(model).refine(pyramid, hits, 1, finished=False).best_first()


def mine_examples(
    model: CascadeModel,
    data: Dataset,
    recipe: Recipe,
    index: int,
    mining: int,
    scratch: Path | None,
    threads: int | None,
) -> Mined:
    """The examples for one `mining` of network `index`. Each mining goes on through the photos in one random order."""
    settings, shelf, items = recipe.networks[index], Shelf(scratch), data.pictures()
    is_best = np.array([recipe.best_landmarks in Path(item.photo).parts for item in items])
    order = np.repeat(np.arange(len(items)), np.where(is_best, _BEST_SCANS, 1))
    order = np.random.default_rng([recipe.seed, index, 4]).permutation(order)
    count = settings.photos or most_scans(len(order), 1)
    jobs = list(enumerate(np.resize(order, (mining + 1) * count)[mining * count :].tolist()))
    windows, most = settings.windows(recipe), math.ceil(2 * settings.negatives / count)

    def mine(job: tuple[int, int]) -> Mined:
        rng = np.random.default_rng([recipe.seed, index, 6, mining, job[0]])
        planes, known = _varied(items[job[1]], rng)
        if recipe.mirror and (mining * count + job[0]) // len(order) % 2:  # so that a second pass makes new mistakes
            planes, known = _mirrored(planes, known)
        pyramid, objects = Pyramid(planes), known[known[:, IGNORED] == 0]
        shown = sizes(objects) / min(_CLEAR_SIZE, LEAST_PIXELS * settings.object_size)
        objects = objects[rng.random(len(objects)) < shown**2]
        proposed, wrong = np.empty((0, 4)), np.empty((0, 4))
        if settings.marks_only:
            objects = objects[~np.isnan(objects[:, POINTS.start])]
        elif isinstance(items[job[1]], Photo):
            smallest = _smallest_size(model, objects, rng)
            found = candidates_for_next(model, pyramid, smallest, math.inf)
            proposed, wrong = found.boxes, _false_alarms(found, known, most * (1 + 2 * is_best[job[1]]), rng)
        near, owners = _one_for_each(proposed, objects, rng)
        boxes = np.vstack([wrong, near, objects[:, :4]])
        kinds = np.repeat([NEGATIVE, CANDIDATE, LABELLED], [len(wrong), len(near), len(objects)])
        truths = np.vstack([np.pad(wrong, [(0, 0), (0, 11)], constant_values=np.nan), objects[owners], objects])
        return cut_examples(pyramid, boxes, kinds, truths, bool(is_best[job[1]]), windows, shelf)

    crops, *arrays = zip(*thread_map(mine, jobs, threads), strict=True)
    return Mined([example for part in crops for example in part], *map(np.concatenate, arrays))


def _smallest_size(model: CascadeModel, objects: np.ndarray, rng: np.random.Generator) -> float:
    """A scan for small objects is slow, so it is made mostly where there are some."""
    wanted = rng.choice(sizes(objects)) if len(objects) else math.inf
    if rng.random() < _SMALL_SHARE:
        wanted = model.usual_size * rng.uniform(0.5, 1)
    return max(min(wanted, model.usual_size), 1.4 * model.least_size) * rng.uniform(0.9, 1.3)


def _false_alarms(found: Candidates, known: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """The boxes of some, drawn in proportion to their evidence."""
    away = greatest_overlaps(found.boxes, known) < _NEGATIVE_OVERLAP
    found = found.take(away & ~excused(found.boxes, known[known[:, IGNORED] > 0]))
    return found.boxes[np.argsort(-np.log(found.evidence) - rng.gumbel(size=len(found.boxes)))[:most]]


def _one_for_each(boxes: np.ndarray, objects: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """For each object that some of the `boxes` lie on, one of those at random; and the objects' indices."""
    boxes = rng.permutation(boxes[greatest_overlaps(boxes, objects) >= _CANDIDATE_OVERLAP])
    owners, firsts = np.unique(overlaps(boxes, objects).argmax(axis=1) if len(boxes) else [], return_index=True)
    return boxes[firsts], owners.astype(int)


def cut_examples(
    pyramid: Pyramid,
    boxes: np.ndarray,
    kinds: np.ndarray,
    truths: np.ndarray,
    is_best: bool,
    windows: Sequence[Window],
    shelf: Shelf,
) -> Mined:
    """An example round each of the `boxes`, whose object is the same row of `truths`, as in `Photo.boxes`."""
    octaves = functools.cache(pyramid.__getitem__)

    def crop(box: list[float], kind: int, window: Window) -> Positive:
        cropping = Cropping(LEAST_PIXELS * window.object_size, _ROOM[kind] * window.width / 2 / window.object_size)
        octave = min(max(int(math.log2((box[2] + box[3]) / 2 / cropping.size)), 0), len(pyramid.layout) - 1)
        return crop_object(octaves(octave), Annotation(*(value / 2**octave for value in box)), cropping, "")

    crops = [[crop(*pair, window) for window in windows] for pair in zip(boxes.tolist(), kinds.tolist(), strict=True)]
    usable = np.array([all(one.pixels.size for one in views) for views in crops], bool)  # a box may be off the photo
    crops = [[shelved(one, shelf) for one in views] for views, keep in zip(crops, usable, strict=True) if keep]
    boxes, truths, size = boxes[usable], truths[usable], sizes(boxes[usable])[:, None]
    centres = [(part[:, :2] + part[:, 2:4] / 2) @ [[1], [1j]] for part in (boxes, truths)]
    points = (np.hstack([centres[1], truths[:, POINTS].copy().view(complex)]) - centres[0]) / size
    best = np.full(len(boxes), is_best)
    return Mined(crops, kinds[usable], points[:, 0], truths[:, 2:4] / size, points[:, 1:], sizes(truths), best)


def _varied(item: Photo | Positive, rng: np.random.Generator) -> tuple[Planes, np.ndarray]:
    """The picture and its boxes, perhaps grey, cut or turned. A turned object is neither right nor wrong."""
    planes = Planes(item.pixels) if rng.random() < GREY_SHARE / 2 else planes_of(item)
    if not isinstance(item, Photo):
        return planes, box_table([Annotation(*item.box, landmarks=item.landmarks)])
    planes, boxes = _cut(planes, item.boxes, rng) if rng.random() < _CUT_SHARE else (planes, item.boxes)
    boxes = _clipped(boxes, planes.size)
    if rng.random() < _TURNED_SHARE:
        boxes[:, IGNORED] = 1
        for _ in range(rng.integers(1, 4)):
            x, y, width, height = boxes[:, :4].T
            planes, boxes[:, :4] = planes.map(np.rot90), np.column_stack([y, planes.size[0] - x - width, height, width])
    return planes, boxes


def _cut(planes: Planes, boxes: np.ndarray, rng: np.random.Generator) -> tuple[Planes, np.ndarray]:
    """The larger part of the picture, to one side of a line through one of its objects."""
    if not sizes(boxes).sum():
        return planes, boxes
    box = rng.choice(boxes, p=sizes(boxes) / sizes(boxes).sum())
    axis, corners = rng.integers(2), np.array([(0, 0), planes.size])
    length, line = planes.size[axis], int(box[axis] + box[2 + axis] * rng.uniform(0.3, 0.7)) // 2 * 2
    if 0 < line < length - 2:
        corners[int(2 * line > length), axis] = line
    (left, top), (right, bottom) = corners
    return planes.cropped(left, top, right, bottom), boxes - (left, top, 0, 0, 0, *(left, top) * 5)


def _clipped(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A box ends at the picture's edge, as people draw it."""
    shown = clipped(boxes, size)
    areas = shown[:, 2:].prod(axis=1)
    ignored = np.maximum(boxes[:, IGNORED], areas < _LEAST_SHOWN * boxes[:, 2] * boxes[:, 3])
    return np.column_stack([shown, ignored, boxes[:, POINTS]])[areas > 0]


def _mirrored(planes: Planes, boxes: np.ndarray) -> tuple[Planes, np.ndarray]:
    width, points = planes.size[0], boxes[:, POINTS].reshape(-1, 5, 2)[:, MIRRORED_LANDMARKS]
    points = (points * (-1, 1) + (width, 0)).reshape(-1, 10)
    return planes.map(np.fliplr), np.column_stack([width - boxes[:, 0] - boxes[:, 2], boxes[:, 1:5], points])

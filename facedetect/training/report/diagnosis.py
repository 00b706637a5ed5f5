"""What a finished cascade does to held-out data, depth by depth, and which examples it finds hardest."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.detection.second_look.patches import grey_of
from facedetect.training.data.dataset import Dataset, Photo, planes_of
from facedetect.training.sampling.hits import HitFinder
from facedetect.training.sampling.mining import away_from
from facedetect.training.sampling.positives import centred_patches
from facedetect.training.scheme import Kind, Scheme

N_HARDEST = 40
_MOST_DEPTHS = 20
_MOST_OBJECTS = 5000
_MOST_PHOTOS = 200
_ENOUGH_FALSE = 20_000  # windows, after which a rate is known well enough
_BATCH = 8  # photos between counts
_CHECKED, _KEPT = 500, 16  # of one photo's hits: how many are compared with its boxes, and how many are cut out


class Rates(NamedTuple):
    depth: int
    recall: float  # the share of held-out objects whose centred window passes
    false_alarms: float  # background windows that pass, in a megapixel of held-out photos


class Example(NamedTuple):
    pixels: np.ndarray
    photo: str
    passed: int  # the greatest of the measured depths that it passes


class Diagnosis(NamedTuple):
    rates: list[Rates]
    n_objects: int
    mean_object: np.ndarray
    hardest_positives: list[Example]
    hardest_negatives: list[Example]


def diagnose(
    scheme: Scheme[Kind, Any], cascade: Kind, training: Dataset, held_out: Dataset, threads: int | None
) -> Diagnosis:
    depths = _depths(scheme, scheme.depth(cascade))
    cascades = [scheme.shortened(cascade, depth) for depth in depths]

    def reach(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The depth that each patch passes, and its sum there."""
        passed, last_sums = np.zeros(len(patches), int), np.zeros(len(patches))
        alive = np.arange(len(patches))
        for depth, shortened in zip(depths, cascades, strict=True):
            if len(alive):
                sums = scheme.run(shortened, patches[alive])
                alive, sums = alive[np.isfinite(sums)], sums[np.isfinite(sums)]
                passed[alive], last_sums[alive] = depth, sums
        return passed, last_sums

    unseen = _spread(held_out.positives, _MOST_OBJECTS)
    objects = [*unseen, *_spread(training.positives, _MOST_OBJECTS)]
    patches = centred_patches(objects, scheme.window)
    passed, sums = reach(patches)
    positives = [
        Example(grey_of(patches[i], scheme.window), objects[i].photo, passed[i])
        for i in np.lexsort([sums, passed])[:N_HARDEST]
    ]

    photos, rates, names, wrong = _spread(held_out.photos, _MOST_PHOTOS), [], [], [patches[:0]]
    for depth, shortened in zip(depths, cascades, strict=True):
        false_alarms, found = _false_alarms(scheme.finder(shortened), photos, threads)
        rates.append(Rates(depth, float((passed[: len(unseen)] >= depth).mean()), false_alarms))
        names += [photo.photo for photo, cut in zip(photos, found, strict=False) for _ in cut]
        wrong += found
    mistakes = np.concatenate(wrong)
    passed, sums = reach(mistakes)
    worst_of_photo: dict[str, Example] = {}
    for i in np.lexsort([-sums, -passed]):
        worst_of_photo.setdefault(names[i], Example(grey_of(mistakes[i], scheme.window), names[i], passed[i]))
    mean = grey_of(patches, scheme.window).mean(axis=0).astype(np.float32)
    return Diagnosis(rates, len(unseen), mean, positives, list(worst_of_photo.values())[:N_HARDEST])


def _depths(scheme: Scheme, last: int) -> list[int]:
    """The ends of the rounds, or some of them."""
    depths = [min(scheme.round_end(0), last)]
    while depths[-1] < last:
        depths.append(min(scheme.round_end(depths[-1]), last))
    return [*_spread(depths[:-1], _MOST_DEPTHS - 1), last]


def _spread(items: Sequence[Any], most: int) -> Sequence[Any]:
    return items[:: max(1, math.ceil(len(items) / most))]


def _false_alarms(finder: HitFinder, photos: Sequence[Photo], threads: int | None) -> tuple[float, list[np.ndarray]]:
    """False windows in a megapixel, and a few of them from each photo that was scanned."""

    def scan(photo: Photo) -> tuple[float, int, np.ndarray]:
        planes = planes_of(photo)
        hits = finder.find(planes, math.inf)
        checked = np.random.default_rng(0).choice(len(hits.views), min(len(hits.views), _CHECKED), replace=False)
        wrong = checked[away_from(hits.boxes(checked), photo.boxes)]
        return len(wrong) * len(hits.views) / max(len(checked), 1), planes.grey.size, hits.patches(wrong[:_KEPT])

    results: list[tuple[float, int, np.ndarray]] = []
    while len(results) < len(photos) and sum(count for count, *_ in results) < _ENOUGH_FALSE:
        results += thread_map(scan, photos[len(results) : len(results) + _BATCH], threads)
    counts, sizes, patches = zip(*results, strict=True)
    return 1e6 * sum(counts) / sum(sizes), list(patches)

"""Hard-negative mining: the detector's own scan finds the background windows that the cascade still accepts."""

import math
from collections.abc import Sequence

import numpy as np

from classifiers.runtime.threads import thread_map
from facedetect.detection.cascade import Window
from facedetect.detection.second_look.patches import colour_of, grey_of, patch_shape
from facedetect.detection.second_look.warp import ANGLE, CENTRE_X, CENTRE_Y, ZOOM_X, ZOOM_Y
from facedetect.planes import Planes
from facedetect.training.data.dataset import IGNORED, Photo
from facedetect.training.evaluation.matching import excused, greatest_overlaps

from .distortion import distort, move_boxes, random_distortions
from .hits import HitFinder

_NEGATIVE_OVERLAP = 0.3
_BATCH = 64  # photos between counts; fixed, so that the result does not depend on the number of threads
_CHOICE = 16  # hits looked at for each one wanted, since some lie on objects
_LEAST_PHOTOS = 1500  # no photo may give more than its share of this many, so that the negatives are varied
_LEAST_PASS = 500  # a pass over fewer photos than this goes round again, with other distortions


def mine_negatives(
    finder: HitFinder,
    photos: Sequence[Photo],
    wanted: Sequence[int],
    passes: float,
    rng: np.random.Generator,
    threads: int | None = None,
) -> tuple[list[np.ndarray], int]:
    """For each branch, up to its `wanted` number of patches that it wrongly accepts; and how many photos that took."""
    jobs = scan_jobs(photos, passes, rng)
    most = max(24, math.ceil(max(wanted) / min(len(photos), _LEAST_PHOTOS)))
    found = [[np.empty((0, *patch_shape(finder.window)), np.uint8)] for _ in wanted]
    missing = np.array(wanted)
    n_scanned = 0

    def mine_photo(job: tuple[int, int]) -> list[np.ndarray]:
        return _mine_photo(finder, photos[job[0]], np.clip(missing, 0, most), np.random.default_rng(job[1]))

    while n_scanned < len(jobs) and missing.max() > 0:
        batch = jobs[n_scanned : n_scanned + _BATCH]
        n_scanned += len(batch)
        for by_view in thread_map(mine_photo, batch, threads):
            for view, patches in enumerate(by_view):
                found[view].append(patches)
                missing[view] -= len(patches)
    return [np.concatenate(parts)[:count] for parts, count in zip(found, wanted, strict=True)], n_scanned


def scan_jobs(photos: Sequence[Photo], passes: float, rng: np.random.Generator) -> list[tuple[int, int]]:
    """For each scan of a round, the index of a photo and the seed of its distortion."""
    n_scans = most_scans(len(photos), passes)
    # Photos of the object come twice, because what is found near it (for faces: hands, ears) is the hardest.
    indices = np.repeat(np.arange(len(photos)), [2 if len(photo.boxes) else 1 for photo in photos])
    order = np.resize(rng.permutation(indices), n_scans)
    return list(zip(order.tolist(), rng.integers(1 << 63, size=n_scans).tolist(), strict=True))


def most_scans(n_photos: int, passes: float) -> int:
    """How many scans one round of mining may take."""
    return math.ceil(passes * max(n_photos, _LEAST_PASS))


def away_from(boxes: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """Which `boxes` are negatives. Parts of an object and boxes far too loose round it are, unless it is ignored."""
    apart = greatest_overlaps(boxes, labelled) < _NEGATIVE_OVERLAP
    return apart & ~excused(boxes, labelled[labelled[:, IGNORED] > 0])


def _mine_photo(finder: HitFinder, photo: Photo, quotas: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    planes, boxes, _ = vary(photo, finder.window, rng)
    hits = finder.find(planes, _CHOICE * quotas.max())
    by_view = []
    for view, quota in enumerate(quotas):
        accepted = np.flatnonzero(hits.views == view)
        chosen = rng.choice(accepted, min(len(accepted), _CHOICE * quota), replace=False)
        if len(boxes):
            chosen = chosen[away_from(hits.boxes(chosen), boxes)]
        by_view.append(hits.patches(chosen[:quota]))
    return by_view


def vary(photo: Photo, window: Window, rng: np.random.Generator) -> tuple[Planes, np.ndarray, np.ndarray]:
    """The photo mirrored, turned, zoomed and re-lit at random, so that each pass over it finds new mistakes.

    Returns its planes, its boxes and the distortion.
    """
    height, width = photo[0].shape  # which is known without reading a shelved photo
    distortion = random_distortions(1, rng, window.colour)[0]
    roomy = width >= 2 * window.width and height >= 2 * window.height  # a mere patch has nothing to turn into view
    zoom = 2 ** rng.uniform(-0.6 if roomy else 0, 0.4) * np.exp(rng.uniform(-0.1, 0.1, 2))
    distortion[[CENTRE_X, CENTRE_Y]] = width / 2, height / 2
    distortion[[ZOOM_X, ZOOM_Y]] = zoom * (rng.choice([-1, 1]), 1)
    distortion[ANGLE] = rng.choice([0, 0.3, np.pi if roomy else 0.1], p=[0.35, 0.45, 0.2]) * rng.uniform(-1, 1)
    height, width, noise_start = math.ceil(height * zoom[1]), math.ceil(width * zoom[0]), int(rng.integers(1 << 16))
    if not window.colour:
        distort(photo, distortion, noise_start, grey := np.empty((height, width), np.uint8), height)
        return Planes(grey), move_boxes(photo.boxes, distortion, grey.shape), distortion
    whole = Window(width + width % 2, height + height % 2, 0, 0, colour=True)
    distort(photo, distortion, noise_start, patch := np.empty(patch_shape(whole), np.uint8), whole.height + 2)
    planes = Planes(grey_of(patch, whole)[1:-1, 1:-1], tuple(np.moveaxis(colour_of(patch, whole), 2, 0)))
    return planes, move_boxes(photo.boxes, distortion, planes.grey.shape), distortion

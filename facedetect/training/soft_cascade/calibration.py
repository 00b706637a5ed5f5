"""Calibration: turning evidence into a score from 0 to 1, on examples that boosting has not seen.

A logistic curve is fitted to the evidence of found objects and of false alarms (Platt 1999). The two are weighted as
if there were one object in every `PIXELS_PER_OBJECT`, so that 0.5 means the same for every model: in such photos, a
box with that score is as likely to be right as wrong.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from classifiers.logistic_regression import LogisticRegression
from classifiers.runtime.threads import thread_map
from facedetect.boxes import overlaps, sizes
from facedetect.detection.cascade import Cascade
from facedetect.detection.grouping import LEAST_STRENGTH
from facedetect.detection.model import CascadeModel, ViewScale
from facedetect.detection.pyramid import Pyramid
from facedetect.detection.sliding_window import Scanner
from facedetect.detection.tile_scan import VIEW
from facedetect.training.data.dataset import IGNORED, Dataset, Photo, Positive, planes_of
from facedetect.training.evaluation.measure import FOUND_OVERLAP
from facedetect.training.recipe import Recipe, View
from facedetect.training.sampling.mining import away_from

PIXELS_PER_OBJECT = 200_000
_PRIOR_WRONG = 10  # added to each view's count of false hits, so that a small count says little
_STRENGTH_AT_THRESHOLD = 0.5

Measure = Callable[[Pyramid, float, float], tuple[np.ndarray, np.ndarray]]
"""Searches a picture between two sizes, and returns boxes, best first, with a row of clues for each."""


def calibrate(
    cascade: Cascade, views: Sequence[View], recipe: Recipe, held_out: Dataset, threads: int | None
) -> CascadeModel:
    """The cascade as a model whose scores suit the `held_out` data."""
    scales = _view_scales(cascade, views, held_out.photos, threads)
    settings = {name: getattr(recipe, name) for name in ("min_size", "small_size", "leniency", "reach")}
    return fit_scores(CascadeModel(cascade, scales, 1.0, 0.0, **settings), held_out, threads)


def fit_scores(model: CascadeModel, held_out: Dataset, threads: int | None) -> CascadeModel:
    """The model with the curve that suits the `held_out` data."""
    measure = functools.partial(_log_evidence, model)
    (slope,), intercept = fit_log_odds(measure, model, FOUND_OVERLAP, held_out, threads)
    return dataclasses.replace(model, slope=max(slope, 0.1), intercept=intercept)


def _log_evidence(
    model: CascadeModel, pyramid: Pyramid, min_size: float, max_size: float
) -> tuple[np.ndarray, np.ndarray]:
    found = model.evidence(pyramid, min_size, max_size, threads=1).best_first()
    return found.boxes, np.log(found.evidence)[:, None]


def fit_log_odds(
    measure: Measure, model: CascadeModel, least_overlap: float, held_out: Dataset, threads: int | None
) -> tuple[list[float], float]:
    """The weights and the bias that turn the clues that `measure` gives into the log-odds that a box is right."""
    found, wrong, priors, weight = _sort_clues(measure, model, least_overlap, held_out, threads)
    # One made-up example at each end keeps the fit finite where the data is scarce or separates cleanly.
    least = wrong.min(axis=0, initial=math.log(LEAST_STRENGTH))
    found, wrong = np.vstack([found, found.max(axis=0, initial=0)]), np.vstack([wrong, least])
    labels = np.repeat([0, 1], [len(wrong), len(found)])
    weights = np.concatenate([priors, [1], np.full(len(found), weight)])
    fit = LogisticRegression(C=30).fit(np.concatenate([wrong, found]), labels, sample_weight=weights)
    return fit.coef_[0].round(3).tolist(), round(float(fit.intercept_[0]), 3)


def _sort_clues(
    measure: Measure, model: CascadeModel, least_overlap: float, held_out: Dataset, threads: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The clues of the objects found, the clues and priors of the false alarms, and the weight of an object."""

    def search(item: Photo | Positive) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        if isinstance(item, Photo):
            boxes, clues = measure(Pyramid(planes_of(item)), model.usual_size, math.inf)
            objects = item.boxes[(item.boxes[:, IGNORED] == 0) & (sizes(item.boxes) >= model.usual_size)]
            wrong = away_from(boxes, item.boxes)
        else:
            objects = np.array([item.box])
            boxes, clues = measure(Pyramid(planes_of(item)), sizes(objects)[0] / 1.5, sizes(objects)[0] * 1.5)
            wrong = np.zeros(len(boxes), bool)
        best = [row.argmax() for row in overlaps(objects, boxes) >= least_overlap if row.any()]
        return clues[best], clues[wrong], model.prior(boxes[wrong]), len(objects)

    found, wrong, priors, counts = zip(*thread_map(search, held_out.pictures(), threads), strict=True)
    n_implied = sum(math.prod(photo[0].shape) for photo in held_out.photos) / PIXELS_PER_OBJECT
    return np.concatenate(found), np.concatenate(wrong), np.concatenate(priors), max(n_implied, 1) / max(sum(counts), 1)


def _view_scales(
    cascade: Cascade, views: Sequence[View], photos: Sequence[Photo], threads: int | None
) -> tuple[ViewScale, ...]:
    """A view that is rare, or often wrong, needs a higher sum for the same strength. A sum is half the log-odds."""
    scanner, window = Scanner(cascade), cascade.window

    def count_wrong(photo: Photo) -> np.ndarray:
        scan = scanner.scan(Pyramid(planes_of(photo)), window.object_size, math.inf, threads=1)
        return np.bincount(scan.hits[away_from(scan.boxes(window), photo.boxes), VIEW], minlength=len(views))

    n_wrong = np.sum(thread_map(count_wrong, photos, threads), axis=0) + _PRIOR_WRONG
    handicaps = np.log(n_wrong / [view.share for view in views]) / 2
    bases = np.round(cascade.last_thresholds() + handicaps - handicaps.min() - _STRENGTH_AT_THRESHOLD, 3).tolist()
    tilts = np.radians([view.tilt for view in views]).mean(axis=1).round(3).tolist()
    return tuple(ViewScale(view.name, base, 1.0, tilt) for view, base, tilt in zip(views, bases, tilts, strict=True))

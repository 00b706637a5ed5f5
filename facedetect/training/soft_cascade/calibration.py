"""Calibration: turning evidence into a score from 0 to 1, on examples that boosting has not seen.

A logistic curve is fitted to the evidence of found objects and of false alarms (Platt 1999). The two are weighted as
if there were one object in every `PIXELS_PER_OBJECT`, so that 0.5 means the same for every model: in such photos, a
box with that score is as likely to be right as wrong.
"""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from classifiers.logistic_regression import LogisticRegression
from classifiers.runtime.threads import thread_map
from facedetect.boxes import overlaps
from facedetect.detection.cascade import Cascade
from facedetect.detection.model import LEAST_STRENGTH, CascadeModel, ViewScale
from facedetect.detection.sliding_window import Scanner
from facedetect.detection.tile_scan import VIEW
from facedetect.training.data.dataset import Dataset, Photo, Positive
from facedetect.training.evaluation.measure import FOUND_OVERLAP
from facedetect.training.recipe import View
from facedetect.training.sampling.mining import away_from

PIXELS_PER_OBJECT = 200_000
_PRIOR_WRONG = 10  # added to each view's count of false hits, so that a small count says little
_STRENGTH_AT_FLOOR = 0.5


def calibrate(cascade: Cascade, views: Sequence[View], held_out: Dataset, threads: int | None) -> CascadeModel:
    """The cascade as a model whose scores suit the `held_out` data."""
    model = CascadeModel(cascade, _view_scales(cascade, views, held_out.photos, threads), slope=1.0, intercept=0.0)
    return fit_scores(model, held_out, threads)


def fit_scores(model: CascadeModel, held_out: Dataset, threads: int | None) -> CascadeModel:
    """The model with the curve that suits the `held_out` data."""
    found = np.concatenate(thread_map(lambda positive: _found(model, positive), held_out.positives, threads))
    wrong = np.concatenate(thread_map(lambda photo: _false_alarms(model, photo), held_out.photos, threads))
    # One made-up example at each end keeps the fit finite where the data is scarce or separates cleanly.
    found, wrong = np.append(found, found.max(initial=1.0)), np.append(wrong, LEAST_STRENGTH)
    n_objects = sum(photo.pixels.size for photo in held_out.photos) / PIXELS_PER_OBJECT
    labels = np.repeat([0, 1], [len(wrong), len(found)])
    weights = np.where(labels, max(n_objects, 1) / len(held_out.positives), 1.0)
    fit = LogisticRegression(C=30).fit(np.log(np.concatenate([wrong, found]))[:, None], labels, sample_weight=weights)
    slope, intercept = np.round([max(fit.coef_[0, 0], 0.1), fit.intercept_[0]], 3).tolist()
    return dataclasses.replace(model, slope=slope, intercept=intercept)


def _view_scales(
    cascade: Cascade, views: Sequence[View], photos: Sequence[Photo], threads: int | None
) -> tuple[ViewScale, ...]:
    """A view that is rare, or often wrong, needs a higher sum for the same strength. A sum is half the log-odds."""
    scanner, window = Scanner(cascade), cascade.window

    def count_wrong(photo: Photo) -> np.ndarray:
        scan = scanner.scan(photo.pixels, window.object_size, math.inf, threads=1)
        return np.bincount(scan.hits[away_from(scan.boxes(window), photo.boxes), VIEW], minlength=len(views))

    n_wrong = np.sum(thread_map(count_wrong, photos, threads), axis=0) + _PRIOR_WRONG
    handicaps = np.log(n_wrong / [view.share for view in views]) / 2
    bases = np.round(cascade.last_floors() + handicaps - handicaps.min() - _STRENGTH_AT_FLOOR, 3).tolist()
    tilts = np.radians([view.tilt for view in views]).mean(axis=1).round(3).tolist()
    return tuple(ViewScale(view.name, base, 1.0, tilt) for view, base, tilt in zip(views, bases, tilts, strict=True))


def _found(model: CascadeModel, positive: Positive) -> np.ndarray:
    """The evidence for the object, or nothing if it is missed."""
    size = (positive.box[2] + positive.box[3]) / 2
    groups = model.evidence(positive.pixels, size / 1.5, size * 1.5, threads=1)
    return groups[overlaps(groups, np.array([positive.box]))[:, 0] >= FOUND_OVERLAP, 4][:1]


def _false_alarms(model: CascadeModel, photo: Photo) -> np.ndarray:
    groups = model.evidence(photo.pixels, model.cascade.window.object_size, math.inf, threads=1)
    return groups[away_from(groups, photo.boxes), 4]

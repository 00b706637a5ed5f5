"""The minimum-distance classifier, and Rocchio's form of it for text."""

from typing import ClassVar

import numpy as np

from classifiers.support.arrays import row_lengths
from classifiers.support.base import TrainingSet, model
from classifiers.support.linear import LinearClassifier
from classifiers.support.moments import class_sums
from classifiers.support.validation import check_choice


@model
class MinimumDistance(LinearClassifier):
    """Each class is represented by its mean ``m``, and a sample goes to the nearest.

    "euclidean": the least ``|x - m|^2`` is the greatest ``m . x - |m|^2 / 2``, so the boundary between two classes is
    the hyperplane halfway between their means.

    "cosine" is Rocchio's classifier: ``m`` is the mean of the class's documents, each scaled to length 1, and the
    greatest ``m . x / |m|`` wins, which is the smallest angle. Its hyperplanes pass through the origin.

    `X` may be sparse. Learns ``centroids_``, ``coef_`` and ``intercept_``.
    """

    metric: str = "euclidean"

    _takes_sparse: ClassVar[bool] = True

    def _fit(self, data: TrainingSet) -> None:
        check_choice("metric", self.metric, ("euclidean", "cosine"))
        weights = data.weights / row_lengths(data.X) if self.metric == "cosine" else data.weights
        sums = class_sums(data.X, data.labels, weights, data.n_classes)
        self.centroids_ = means = sums / np.bincount(data.labels, data.weights)[:, None]
        if self.metric == "cosine":
            self._set_hyperplanes(means / row_lengths(means)[:, None], np.zeros(data.n_classes))
        else:
            # Measuring from the middle shifts all scores alike, and keeps them precise far from the origin.
            middle = means.mean(axis=0)
            self._set_hyperplanes(means - middle, -((means - middle) * (means + middle)).sum(axis=1) / 2)

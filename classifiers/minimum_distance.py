"""The minimum-distance classifier, and Rocchio's form of it for text."""

import numpy as np

from classifiers.support.base import TrainingSet, model
from classifiers.support.linear import LinearClassifier
from classifiers.support.moments import class_sums
from classifiers.support.rows import row_lengths
from classifiers.support.validation import check_choice


@model
class MinimumDistance(LinearClassifier):
    """Each class is represented by its mean ``m``, and a sample goes to the nearest.

    "euclidean": the least ``|x - m|^2`` is the greatest ``m . x - |m|^2 / 2``, so the boundary between two classes is
    the hyperplane halfway between their means.

    "cosine" is Rocchio's classifier: ``m`` is the mean of the class's documents, each scaled to length 1, and the
    greatest ``m . x / |m|`` wins, which is the smallest angle. Its hyperplanes pass through the origin.

    Parameters
    ----------
    metric : "euclidean" or "cosine"

    Attributes
    ----------
    centroids_ : ndarray of shape (n_classes, n_features)
    coef_, intercept_ : ndarrays of shape (n_hyperplanes, n_features) and (n_hyperplanes,)

    References
    ----------
    Rocchio, "Relevance feedback in information retrieval", 1971.

    Examples
    --------
    >>> MinimumDistance().fit([[0, 0], [2, 0], [5, 4]], ["a", "a", "b"]).centroids_
    array([[1., 0.],
           [5., 4.]])
    """

    metric: str = "euclidean"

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

"""Haar features: listing, computing and drawing them, and a transformer that gives them to any classifier.

A feature is an array of shape (3, 5): the x, y, width, height and weight of up to three rectangles. The first is the
whole, with weight 1, and the others take parts away again. So "left less right" is the whole less twice its right half.
"""

from typing import Any, Self

import numpy as np

from classifiers.support.arrays import row_blocks
from classifiers.support.base import Parameters, model
from classifiers.support.validation import check_count, random_generator
from facedetect.errors import InputError
from facedetect.training.features.feature_pool import classic_candidates
from facedetect.training.viola_jones.grey_samples import GreySamples, grey_features

from .integral_image import as_grey

SIDES = 4, 64
"""The least and the most pixels along a patch's side."""


def list_features(width: int = 24, height: int = 24) -> np.ndarray:
    """Every feature of two, three or four rectangles that fits in a window, of shape (n_features, 3, 5).

    Parameters
    ----------
    width, height : int
        Of the window, in pixels.

    Examples
    --------
    >>> features = list_features(24, 24)
    >>> len(features), features[0].tolist()
    (162336, [[0, 0, 2, 1, 1], [1, 0, 1, 1, -2], [0, 0, 0, 0, 0]])
    """
    return grey_features(classic_candidates(check_count("width", width, *SIDES), check_count("height", height, *SIDES)))


def feature_values(patches: Any, features: Any) -> np.ndarray:
    """Each feature's weighted sum of rectangles on each patch, divided by the patch's contrast.

    The contrast is the area times the standard deviation, both without the outermost pixels, as in OpenCV. So neither
    the brightness nor the contrast of a patch changes its values. Those of a flat patch are 0.

    Parameters
    ----------
    patches : array of shape (n_patches, height, width)
        Grey levels from 0 to 255.
    features : array of shape (n_features, 3, 5)

    Returns
    -------
    float32 ndarray of shape (n_patches, n_features)

    References
    ----------
    Viola and Jones, "Rapid object detection using a boosted cascade of simple features", 2001.

    Examples
    --------
    >>> edge = np.tile([9, 9, 1, 1], (4, 1))
    >>> left_less_right = [[0, 0, 4, 4, 1], [2, 0, 2, 4, -2], [0, 0, 0, 0, 0]]
    >>> feature_values([edge, 10 * edge + 5, edge.T], [left_less_right]).round(3).tolist()
    [[4.0], [4.0], [0.0]]
    """
    patches = as_patches(patches)
    features = _checked(features, patches.shape[1:])
    values = np.empty((len(patches), len(features)), np.float32)
    for rows in row_blocks(len(patches), 1, 512):
        values[rows] = GreySamples(patches[rows]).values(features).T
    return values


def draw_feature(feature: Any, patch: Any, *, ax: Any = None) -> Any:
    """A feature over a patch: white where it adds and black where it takes away. Returns matplotlib's axes.

    Parameters
    ----------
    feature : array of shape (3, 5)
    patch : array of shape (height, width)
    ax : matplotlib axes, optional

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = draw_feature(list_features()[9000], np.full((24, 24), 128), ax=Figure().subplots())
    """
    from classifiers.plots import new_axes

    patch = as_grey(patch, "height", "width")
    weights = np.zeros(patch.shape)
    for x, y, width, height, weight in _checked([feature], patch.shape)[0]:
        weights[y : y + height, x : x + width] += weight
    ax = new_axes(ax)
    ax.imshow(np.where(weights == 0, patch, 0.2 * patch + 204 * (weights > 0)), cmap="gray", vmin=0, vmax=255)
    ax.set_axis_off()
    return ax


@model
class HaarFeatures(Parameters):
    """Turns patches into a table of `feature_values`, as the first step of a scikit-learn pipeline.

    Parameters
    ----------
    features : int, or array of shape (n_features, 3, 5)
        How many to draw at random from `list_features`, or the features themselves.
    random_state : int or Generator, optional

    Attributes
    ----------
    features_ : ndarray of shape (n_features, 3, 5)

    Examples
    --------
    >>> patches = np.random.default_rng(0).integers(0, 256, (7, 24, 24))
    >>> HaarFeatures(100).fit_transform(patches).shape
    (7, 100)
    """

    features: Any = 1000
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the features for patches like `X`, of shape (n_patches, height, width)."""
        shape = as_patches(X).shape[1:]
        if np.ndim(self.features):
            self.features_ = _checked(self.features, shape)
        else:
            pool = classic_candidates(*shape[::-1])
            count = min(check_count("features", self.features), len(pool))
            chosen = random_generator(self.random_state).choice(len(pool), count, replace=False)
            self.features_ = grey_features(pool[np.sort(chosen)])
        self.shape_ = shape
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The values, of shape (n_patches, n_features)."""
        self._check_fitted("features_")
        return feature_values(as_patches(X, self.shape_), self.features_)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """`fit` and then `transform`."""
        return self.fit(X).transform(X)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags, TransformerTags  # only scikit-learn calls this

        return Tags(estimator_type=None, target_tags=TargetTags(required=False), transformer_tags=TransformerTags())


def as_patches(patches: Any, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """`patches` as uint8, if they have a usable size, and this `shape` if one is given."""
    patches = as_grey(patches, "n_patches", "height", "width")
    if not SIDES[0] <= min(patches.shape[1:]) <= max(patches.shape[1:]) <= SIDES[1]:
        raise InputError(f"a patch's sides must be from {SIDES[0]} to {SIDES[1]} pixels, not {patches.shape[1:]}")
    if shape not in (None, patches.shape[1:]):
        raise InputError(f"the patches have the shape {patches.shape[1:]}, and those in training had {shape}")
    return patches


def _checked(features: Any, shape: tuple[int, ...]) -> np.ndarray:
    features = np.asarray(features)
    if features.shape[1:] != (3, 5) or features.dtype.kind not in "iuf" or not (features == features.round()).all():
        raise InputError("features must be whole numbers of shape (n_features, 3, 5)")
    boxes, weights = features[:, :, :4].astype(float), features[:, :, 4]
    if (boxes < 0).any() or (boxes[:, :, :2] + boxes[:, :, 2:] > shape[::-1]).any():
        raise InputError(f"a feature does not lie in a patch of shape {shape}")
    if (weights[:, 0] != 1).any() or (abs(weights) > 100).any():
        raise InputError("a feature's first rectangle must have the weight 1, and the others at most 100")
    return features.astype(np.int16)

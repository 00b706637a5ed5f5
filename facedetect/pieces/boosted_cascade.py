"""The attentional cascade: boosted stages, of which a window must pass every one."""

import os
from typing import Any, Self

import numpy as np

from classifiers.metrics import accuracy_score
from classifiers.support.base import Classifier, Parameters, clone, model
from classifiers.support.validation import as_labels, check_count, random_generator
from facedetect.errors import InputError
from facedetect.files import atomic_path
from facedetect.training.recipe import Recipe
from facedetect.training.viola_jones.grey_samples import GreySamples
from facedetect.training.viola_jones.stage_booster import boost_stage
from facedetect.viola_jones.stump_cascade import StumpStage, format_cascade, join_stages

from .haar_features import as_patches


@model
class BoostedCascade(Parameters):
    """A classifier of patches. Each stage is discrete AdaBoost on Haar features, with its threshold lowered.

    A stage gains stumps until it passes `stage_recall` of the objects and at most `stage_false_alarms` of the rest. The
    next stage learns from what is left. As in OpenCV, a patch that varies by 10 grey levels or less never passes.

    Parameters
    ----------
    stages : int
        The most stages that `fit` adds.
    stage_recall, stage_false_alarms : float
    features : int
        How many features are tried for each stump, before the neighbours of the best.
    random_state : int or Generator, optional

    Attributes
    ----------
    stages_ : list of StumpStage
        Each has ``features``, ``thresholds`` and ``leaves``, with an entry a stump, and ``stage_threshold``, the least
        sum that passes.

    References
    ----------
    Viola and Jones, "Robust real-time face detection", 2004, table 2.

    Examples
    --------
    >>> patches = np.random.default_rng(0).integers(0, 150, (200, 8, 8))
    >>> patches[:100, :4] += 100  # the objects are bright above
    >>> cascade = BoostedCascade().fit(patches, np.arange(200) < 100)
    >>> cascade.predict(patches[[0, 199]]).tolist()
    [True, False]
    """

    stages: int = 10
    stage_recall: float = 0.995
    stage_false_alarms: float = 0.5
    features: int = 1000
    random_state: Any = 0

    def fit(self, X: Any, y: Any) -> Self:
        """Add stages until no negative is left. `X` is (n_patches, height, width); the greater label is the object."""
        patches = as_patches(X)
        classes, labels = np.unique(as_labels(y, len(patches)), return_inverse=True)
        if len(classes) != 2:
            raise InputError(f"a cascade tells two classes apart, and y has {len(classes)}")
        fresh = clone(self)  # so that a fit that fails leaves no half-trained cascade here
        objects, negatives = patches[labels == 1], patches[labels == 0]
        for _ in range(check_count("stages", self.stages)):
            fresh.add_stage(objects, negatives)
            if not len(negatives := negatives[fresh.predict(negatives)]):
                break
        vars(self).update(vars(fresh), classes_=classes)
        return self

    def add_stage(self, objects: Any, negatives: Any) -> StumpStage:
        """Boost one more stage, on those of the patches that pass so far, and return it.

        Between calls, new negatives can be mined: the windows of photos without objects that still pass.
        """
        settings = {name: getattr(self, name) for name in ("stage_recall", "stage_false_alarms", "features")}
        recipe = Recipe(classic=True, **settings)
        stages: list[StumpStage] = getattr(self, "stages_", [])
        if not stages:
            self.shape_, self.random_ = as_patches(objects).shape[1:], random_generator(self.random_state)
        sides = [as_patches(patches, self.shape_) for patches in (objects, negatives)]
        objects, negatives = (patches[_depths(stages, patches) == len(stages)] for patches in sides)
        if len(objects) < 2 or not len(negatives):
            raise InputError(f"{len(objects)} objects and {len(negatives)} negatives pass so far, which is too few")
        # Half of the objects are held out to set the threshold, as the paper's validation set does.
        stage = boost_stage(objects[::2], objects[1::2], negatives, recipe, self.random_, None)
        self.stages_, self.classes_ = [*stages, stage], getattr(self, "classes_", np.array([False, True]))
        return stage

    def depth(self, X: Any) -> np.ndarray:
        """How many stages each patch passes, of shape (n_patches,). Each stage looks only at what is left."""
        self._check_fitted("stages_")
        return _depths(self.stages_, as_patches(X, self.shape_))

    def predict(self, X: Any) -> np.ndarray:
        """The class of each patch."""
        passes = self.depth(X) == len(self.stages_)
        return self.classes_.take(passes)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the patches that `predict` gets right."""
        return accuracy_score(y, self.predict(X), sample_weight)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write OpenCV's XML, which `facedetect.Detector` and `CascadeClassifier` run at full speed."""
        self._check_fitted("stages_")
        height, width = self.shape_
        with atomic_path(path) as temporary:
            temporary.write_bytes(format_cascade(join_stages(width, height, self.stages_)))

    def __sklearn_tags__(self) -> Any:
        return Classifier().__sklearn_tags__()


def _depths(stages: list[StumpStage], patches: np.ndarray) -> np.ndarray:
    depths, left = np.zeros(len(patches), int), np.arange(len(patches))
    for stage in stages:
        samples = GreySamples(patches[left])
        left = left[samples.varied & (samples.sums(stage) >= stage.stage_threshold)]
        depths[left] += 1
    return depths

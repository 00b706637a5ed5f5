"""AdaBoost: the rounds of boosting, by the rules in `classifiers.boosting`."""

import inspect
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from classifiers.boosting import add_discrete_margins, discrete_vote, example_weights, gentle_leaves
from classifiers.decision_stump import MOST_BINS, DecisionStump
from classifiers.impurity import TIE
from classifiers.solvers.trees.stumps import Stump, Stumps, first_highest
from classifiers.support.base import TrainingSet, clone, model
from classifiers.support.categories import CategoricalInput
from classifiers.support.errors import ConvergenceWarning, warn
from classifiers.support.probability import ProbabilisticClassifier, log_sigmoid
from classifiers.support.validation import (
    as_labels,
    as_weights,
    check_choice,
    check_count,
    check_number,
    class_weights,
    random_generator,
)

_SHARED_WITH_STUMPS = {"classes_", "categories_", "is_categorical_", "n_features_in_", "feature_names_in_"}


@model
class AdaBoost(CategoricalInput, ProbabilisticClassifier):
    """A weighted vote of weak learners, each fitted with more weight on the mistakes of those before it.

    "discrete" is the textbook's algorithm exactly. Each round takes the stump with the least weighted error ``e``,
    gives it the vote ``a = ln((1 - e) / e)``, and multiplies the weights of its mistakes by ``exp(a)``. With ``K``
    classes the vote gains ``ln(K - 1)`` (SAMME). It stops early at a learner that is flawless or no better than
    guessing. Books that write the vote with a factor of 1/2 have the same weights and the same predictions.

    "gentle" is Gentle AdaBoost, on stumps only. Each side of a stump outputs the weighted mean ``f`` of its labels
    ``y = +1 or -1``, and the weights are multiplied by ``exp(-y f)``. With more than two classes, each round adds one
    stump for each class against the rest. It tries up to 512 thresholds a feature, or 256 with four classes or more.

    Parameters
    ----------
    estimator : model, optional
        The weak learner: any model whose `fit` takes `sample_weight`. By default, a stump.
    n_estimators : int
        The number of rounds.
    learning_rate : float
        A factor on the votes and outputs.
    algorithm : "discrete" or "gentle", optional
        By default "gentle", which is the more accurate, or "discrete" if there is an `estimator`.
    random_state : int or Generator, optional
        Seeds the weak learners.
    threads : int, optional
    categorical_features : list of column numbers or names, optional
        Columns that the stumps take as categorical although they hold numbers.

    Attributes
    ----------
    estimators_ : list of models
    estimator_errors_, estimator_weights_ : ndarrays of shape (n_learners,)
        Each learner's weighted error and its vote. See also `example_weights`.

    References
    ----------
    Freund and Schapire, "A decision-theoretic generalization of on-line learning and an application to boosting", 1997.
    Friedman, Hastie and Tibshirani, "Additive logistic regression", 2000. Zhu and others, "Multi-class AdaBoost", 2009.

    Examples
    --------
    >>> X, y = [[x] for x in range(10)], [1, 1, 1, -1, -1, -1, 1, 1, 1, -1]
    >>> book = AdaBoost(n_estimators=3, algorithm="discrete").fit(X, y)
    >>> for stump, error in zip(book.estimators_, book.estimator_errors_):
    ...     print(stump, f"(error {error:.3f})")
    if x[0] > 2.5 then -1 else 1 (error 0.300)
    if x[0] > 8.5 then -1 else 1 (error 0.214)
    if x[0] > 5.5 then 1 else -1 (error 0.182)
    """

    estimator: Any = None
    n_estimators: int = 50
    learning_rate: float = 1.0
    algorithm: str | None = None
    random_state: Any = None
    threads: int | None = None
    categorical_features: Any = None

    @property
    def estimators_(self) -> list[Any]:
        """The weak learners. Gentle stumps give their real outputs in ``stumps_.leaves``."""
        self._check_fitted()
        if self.stumps_ is None:
            return self.learners_
        stumps = [clone(self._stump()) for _ in self.learners_]
        for index, (stump, found) in enumerate(zip(stumps, self.learners_, strict=True)):
            for name in _SHARED_WITH_STUMPS & vars(self).keys():
                setattr(stump, name, getattr(self, name))
            if self._stumps_a_round() > 1:
                stump.classes_ = np.array([f"not {(name := self.classes_[index % len(self.classes_)])}", f"{name}"])
            stump._adopt(found)
        return stumps

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row of `X` (n_samples, n_features), of shape (n_samples,)."""
        return self._decide(self._total(self._samples(X)))

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions after each round."""
        return map(self._decide, itertools.accumulate(self._round_scores(self._samples(X))))

    def example_weights(self, X: Any, y: Any, sample_weight: Any = None) -> np.ndarray:
        """The weights that each learner was fitted to, of shape (n_learners, n_samples), given the training data.

        They are worked out again, as keeping them would make the model far larger than its learners.
        """
        X = self._samples(X)
        members = as_labels(y, X.shape[0])[:, None] == self.classes_
        given = as_weights(sample_weight, X.shape[0])
        if self.class_weight is not None:
            given *= class_weights(self.class_weight, as_labels(y), given)
        with np.errstate(divide="ignore"):
            start = -np.log(given)
        margins, weights = np.tile(start, (self._stumps_a_round(), 1)), []
        for vote, scores in zip(self.estimator_weights_[:: len(margins)], self._round_scores(X), strict=True):
            weights += [example_weights(row) for row in margins]
            if self._is_gentle():
                margins += (np.where(members[:, -len(margins) :], 0.5, -0.5) * scores.reshape(X.shape[0], -1)).T
            else:
                add_discrete_margins(margins[0], self._decide(scores) == as_labels(y), vote)
        return np.reshape(weights, (-1, X.shape[0]))

    @property
    def _takes_sparse(self) -> bool:  # type: ignore[override]
        return getattr(self.estimator, "_takes_sparse", True)  # other libraries' learners decide

    def _stump(self) -> Any:
        """The weak learner if it is our stump, which can share one sorting of the features between all rounds."""
        if self.estimator is None:
            return DecisionStump("gini" if self._is_gentle() else "error")
        return self.estimator if type(self.estimator) is DecisionStump else None

    def _is_gentle(self) -> bool:
        return self.estimator is None if self.algorithm is None else self.algorithm == "gentle"

    def _stumps_a_round(self) -> int:
        return len(self.classes_) if self._is_gentle() and len(self.classes_) > 2 else 1

    def _table(self, X: Any) -> Any:
        table = super()._table(X)
        return X if hasattr(X, "iloc") and not self._stump() else table  # other learners need its types and names

    def _declared_categorical(self) -> Any:
        own = self.categorical_features
        return self._stump().categorical_features if own is None else own

    def _learn_encoding(self, table: Any) -> None:
        if self._stump():
            super()._learn_encoding(table)
        elif self.categorical_features is not None:
            raise ValueError("categorical_features is for stumps; give it to the weak learner instead")

    def _encode(self, table: Any) -> Any:
        return super()._encode(table) if hasattr(self, "categories_") else table  # other learners read it themselves

    def _fit(self, data: TrainingSet) -> None:
        check_choice("algorithm", self.algorithm, (None, "discrete", "gentle"))
        check_count("n_estimators", self.n_estimators)
        check_number("learning_rate", self.learning_rate)
        self.learners_: list[Any] = []
        self.stumps_: Stumps | None = None
        if self._is_gentle():
            self._boost_gently(data)
        elif self._stump():
            self._boost_stumps(data)
        else:
            self._boost_learners(data)
        if not self.learners_:
            warn(ConvergenceWarning, "the first weak learner is no better than guessing, so AdaBoost learnt nothing")

    def _boost(self, fit_learner: Any, initial_weights: np.ndarray) -> None:
        """Discrete AdaBoost. ``fit_learner(weights)`` returns a learner, and which samples it gets right."""
        n_classes, errors, votes = len(self.classes_), [], []
        margins = -np.log(initial_weights)
        for _ in range(self.n_estimators):
            weights = example_weights(margins)
            learner, correct = fit_learner(weights)
            error = float((weights * ~correct).sum())
            if error >= 1 - 1 / n_classes - TIE:
                break
            self.learners_.append(learner)
            errors.append(error)
            votes.append(self.learning_rate * discrete_vote(error, n_classes))
            if error == 0:
                break
            add_discrete_margins(margins, correct, votes[-1])
        self.estimator_errors_, self.estimator_weights_ = np.array(errors), np.array(votes)

    def _boost_learners(self, data: TrainingSet) -> None:
        if "sample_weight" not in inspect.signature(getattr(self.estimator, "fit", lambda: None)).parameters:
            raise ValueError(f"the weak learner {self.estimator!r} has no fit that takes sample_weight")
        y, total, random = self.classes_[data.labels], data.weights.sum(), random_generator(self.random_state)

        def fit_learner(weights: np.ndarray) -> tuple[Any, np.ndarray]:
            learner = clone(self.estimator)
            if getattr(learner, "random_state", 0) is None:
                learner.set_params(random_state=int(random.integers(2**31)))
            # Weights of the usual size keep a penalty such as C meaning the same; none may vanish with its class.
            learner.fit(data.X, y, sample_weight=np.maximum(weights * total, 1e-100))
            return learner, learner.predict(data.X) == y

        self._boost(fit_learner, data.weights)

    def _boost_stumps(self, data: TrainingSet) -> None:
        chooser = self._stump()._chooser(data, self.is_categorical_, MOST_BINS, self.threads)

        def winners(stump: Stump) -> list[int]:
            return [first_highest(side) for side in stump.class_weights]

        def fit_stump(weights: np.ndarray) -> tuple[Stump, np.ndarray]:
            stump, goes_right = chooser.choose(data.labels, data.n_classes, weights, self._stump().criterion)
            return stump, np.take(winners(stump), goes_right) == data.labels

        self._boost(fit_stump, data.weights)
        chosen = np.array(list(map(winners, self.learners_)), np.intp).reshape(-1, 2)
        votes = np.repeat(self.estimator_weights_[:, None], 2, axis=1)
        leaves, outputs = (votes, chosen) if data.n_classes > 2 else (votes * (2 * chosen - 1), 0 * chosen)
        self.stumps_ = Stumps.of(self.learners_, leaves, outputs)

    def _boost_gently(self, data: TrainingSet) -> None:
        if not self._stump():
            raise ValueError("Gentle AdaBoost boosts stumps; leave estimator as None or give a DecisionStump")
        chooser = self._stump()._chooser(data, self.is_categorical_, max(256, 1024 // data.n_classes), self.threads)
        all_signs = data.signs()
        margins = np.tile(-np.log(data.weights), (len(all_signs), 1))
        leaves = np.zeros((self.n_estimators * len(all_signs), 2))
        for index in range(len(leaves)):
            output = index % len(all_signs)
            signs, weights = all_signs[output], example_weights(margins[output])
            stump, goes_right = chooser.choose((signs > 0).astype(np.intp), 2, weights, "squared")
            left, right = gentle_leaves(goes_right, signs, weights, self.learning_rate)
            margins[output] += signs * np.take((left, right), goes_right)
            leaves[index] = 2 * left, 2 * right  # boosting estimates half the log-odds
            self.learners_.append(stump)
        outputs = np.repeat(np.arange(len(leaves)) % len(all_signs), 2)
        self.stumps_ = Stumps.of(self.learners_, leaves, outputs)
        self.estimator_errors_ = np.array([stump.class_weights for stump in self.learners_]).min(axis=2).sum(axis=1)
        self.estimator_weights_ = np.full(len(leaves), float(self.learning_rate))

    def _round_scores(self, X: Any) -> Iterator[np.ndarray]:
        """What each round adds to the scores."""
        step = self._stumps_a_round()
        for index in range(0, len(self.learners_), step):
            if self.stumps_ is not None:
                yield self._add_up(Stumps(*(array[index : index + step] for array in self.stumps_)), X)
            else:
                votes = (self.learners_[index].predict(X)[:, None] == self.classes_) * self.estimator_weights_[index]
                yield votes[:, 1] - votes[:, 0] if len(self.classes_) == 2 else votes

    def _total(self, X: Any) -> np.ndarray:
        if self.stumps_ is not None:
            return self._add_up(self.stumps_, X)
        shape = X.shape[0] if len(self.classes_) == 2 else (X.shape[0], len(self.classes_))
        return sum(self._round_scores(X), np.zeros(shape))

    def _add_up(self, stumps: Stumps, X: Any) -> np.ndarray:
        if len(self.classes_) == 2:
            return stumps.total(X, 1, self.threads)[:, 0]
        return stumps.total(X, len(self.classes_), self.threads)

    def _scores(self, X: Any) -> np.ndarray:
        return log_sigmoid(self._total(X)) if self._stumps_a_round() > 1 else self._total(X)

"""What every model shares: parameters, input checks and scikit-learn's estimator interface, without scikit-learn.

A model is a dataclass of its parameters with two methods. `_fit` learns from checked arrays, and `_scores` gives
each sample a score for each class, or with two classes one score that is positive for the second.
"""

import copy
import dataclasses
import inspect
from typing import Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

import numpy as np

from classifiers.metrics import accuracy_score
from classifiers.support import validation
from classifiers.support.arrays import is_sparse, take_rows
from classifiers.support.errors import NotFittedError, compatible
from classifiers.support.rows import without_duplicates

Model = TypeVar("Model")


@dataclass_transform(eq_default=False, field_specifiers=(dataclasses.field,))
def model(cls: type[Model]) -> type[Model]:
    """Turn a class's annotated attributes into its constructor's parameters."""
    return dataclasses.dataclass(eq=False, repr=False)(cls)


def clone(estimator: Model) -> Model:
    """An unfitted model with the same parameters. It may be one of ours or one of scikit-learn's.

    Parameters
    ----------
    estimator : model

    Examples
    --------
    >>> from classifiers import SVM
    >>> clone(SVM(C=10)).C
    10
    """
    return type(estimator)(**copy.deepcopy(estimator.get_params(deep=False)))  # type: ignore[attr-defined]


class TrainingSet(NamedTuple):
    """The samples whose weight is above zero."""

    X: Any
    labels: np.ndarray  # indices into ``classes_``
    weights: np.ndarray
    n_classes: int
    kept: np.ndarray  # for each sample that `fit` was given, whether it is here

    def signs(self) -> np.ndarray:
        """Targets of +1 and -1, a row for each class against the rest. Two classes need only the second's row."""
        positives = np.arange(self.n_classes) if self.n_classes > 2 else np.array([1])
        return np.where(self.labels == positives[:, None], 1.0, -1.0)


@model
class Parameters:
    """A dataclass whose fields scikit-learn can read, set and clone."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters; with `deep`, also those of a model among them, as ``outer__inner``."""
        params = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        for name, value in list(params.items()) if deep else ():
            if hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{inner}": setting for inner, setting in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change parameters, named as by `get_params`."""
        known = self.get_params(deep=False)
        for key in sorted(params):  # so a model is set before its own parameters
            name, _, inner = key.partition("__")
            if name not in known or (inner and not hasattr(getattr(self, name), "set_params")):
                raise ValueError(f"{self!r} has no parameter {key!r}; it has {', '.join(known)}")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def get_metadata_routing(self) -> Any:
        """Which methods take `sample_weight`, for scikit-learn's ``enable_metadata_routing``."""
        from sklearn.utils.metadata_routing import MetadataRequest  # only scikit-learn's users call this

        request = MetadataRequest(owner=type(self).__name__)
        for method in "fit", "score":
            if hasattr(self, method) and "sample_weight" in inspect.signature(getattr(self, method)).parameters:
                getattr(request, method).add_request(param="sample_weight", alias=None)
        return copy.deepcopy(getattr(self, "_metadata_request", request))

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether scikit-learn's metadata routing should pass weights to `fit`, or under which name."""
        return self._request_weights("fit", sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """The same for `score`."""
        return self._request_weights("score", sample_weight)

    def _request_weights(self, method: str, alias: bool | str | None) -> Self:
        self._metadata_request = self.get_metadata_routing()  # scikit-learn's `clone` copies this attribute
        getattr(self._metadata_request, method).add_request(param="sample_weight", alias=alias)
        return self

    def __repr__(self) -> str:
        shown = ((field, repr(getattr(self, field.name))) for field in dataclasses.fields(self))
        changed = (f"{field.name}={value}" for field, value in shown if value != repr(field.default))
        return f"{type(self).__name__}({', '.join(changed)})"

    def _check_fitted(self, learnt: str = "classes_") -> None:
        if not hasattr(self, learnt):
            raise compatible(NotFittedError)(f"this {type(self).__name__} is not fitted yet; call fit(X, y) first")


@model
class Classifier(Parameters):
    """The base of all models. What `fit` learns has a name that ends in an underscore.

    Parameters
    ----------
    class_weight : dict or "balanced", optional
        A factor on the weight of each class's samples, as in ``{"spam": 5}``. "balanced" makes all classes weigh
        the same in total. Every model takes it, by keyword.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    """

    class_weight: Any = dataclasses.field(default=None, kw_only=True)

    _takes_sparse: ClassVar[bool] = False
    _poor_score: ClassVar[bool] = False  # on the data of scikit-learn's checks
    _input_tags: ClassVar[dict[str, bool]] = {}  # what else scikit-learn should know of `X`
    _advice_on_words: ClassVar[str] = (
        "only DecisionTree, DecisionStump, AdaBoost, KNearestNeighbors and CategoricalNB take categories as strings"
    )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from labelled samples, and return the model.

        Parameters
        ----------
        X : array, data frame or sparse matrix of shape (n_samples, n_features)
        y : array of shape (n_samples,)
            The labels: numbers or strings.
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 counts a sample twice, and one of 0 leaves it out.
        """
        self._forget()
        try:
            self._fit(self._training_set(X, y, sample_weight))
        except BaseException:
            self._forget()  # half a model would give wrong answers
            raise
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row of `X` (n_samples, n_features), of shape (n_samples,)."""
        return self._decide(self._scores(self._samples(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the samples that `predict` gets right."""
        return accuracy_score(y, self.predict(X), sample_weight)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags  # only scikit-learn calls this

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(poor_score=self._poor_score),
            input_tags=InputTags(sparse=self._takes_sparse, **self._input_tags),
        )

    def _fit(self, data: TrainingSet) -> None:
        raise NotImplementedError

    def _scores(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def _table(self, X: Any) -> Any:
        return validation.as_table(X, self._takes_sparse)

    def _note_categorical(self, columns: dict[int, Any]) -> None:
        """Given the columns that a data frame marks as categories. Their codes are no measurements."""
        for column, dtype in columns.items():
            if dtype.categories.inferred_type == "interval" or (len(dtype.categories) > 2 and not dtype.ordered):
                raise ValueError(
                    f"{self._column(column)} is categorical, and {type(self).__name__} takes numbers; give it a column "
                    "for each value, as pandas.get_dummies does, or if the values have an order, their .cat.codes"
                )

    def _learn_encoding(self, table: Any) -> None:
        """A model that takes categories learns them here."""

    def _encode(self, table: Any) -> Any:
        try:
            return validation.as_numbers(table)
        except (TypeError, ValueError) as error:
            failure = error
        for j in range(0 if is_sparse(table) else table.shape[1]):  # to name the column that is at fault
            self._numbers(table, j)
        raise failure

    def _numbers(self, table: np.ndarray, j: int) -> np.ndarray:
        return validation.as_numbers(table[:, j], self._column(j), self._advice_on_words)

    def _column(self, j: int) -> str:
        """How messages call a column."""
        return f"column {self.feature_names_in_[j] if hasattr(self, 'feature_names_in_') else int(j)!r} of X"

    def _decide(self, scores: np.ndarray) -> np.ndarray:
        if scores.ndim == 1:
            return self.classes_.take(scores > 0)
        return self.classes_.take(scores.argmax(axis=1))

    def _training_set(self, X: Any, y: Any, sample_weight: Any) -> TrainingSet:
        table = without_duplicates(self._table(X))
        n_samples, self.n_features_in_ = table.shape
        y = validation.as_labels(y, n_samples)
        weights = validation.as_weights(sample_weight, n_samples)
        if self.class_weight is not None:
            of_classes = validation.class_weights(self.class_weight, y, weights)
            weights = validation.as_weights(weights * of_classes, n_samples)
        if (names := validation.column_names(X)) is not None:
            self.feature_names_in_ = names
        kept = weights > 0
        if not kept.all():
            table, y, weights = take_rows(table, np.flatnonzero(kept)), y[kept], weights[kept]
        dtypes = getattr(X, "dtypes", ())  # a data frame's
        self._note_categorical({j: dtype for j, dtype in enumerate(dtypes) if hasattr(dtype, "categories")})
        self._learn_encoding(table)
        X = self._encode(table)
        self.classes_, labels = validation.encode_labels(y)
        validation.check_classes(self.classes_, labels)
        return TrainingSet(X, labels, weights, len(self.classes_), kept)

    def _samples(self, X: Any) -> Any:
        """`X`, checked against what `fit` saw and encoded in the same way."""
        self._check_fitted()
        table = self._table(X)
        if table.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {table.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if hasattr(self, "feature_names_in_") and (names := validation.column_names(X)) is not None:
            for column in np.flatnonzero(names != self.feature_names_in_):
                raise ValueError(f"X has the column {names[column]!r} where fit had {self.feature_names_in_[column]!r}")
        return self._encode(table)

    def _feature_names(self, given: Any = None) -> list[str]:
        self._check_fitted()
        names = getattr(self, "feature_names_in_", None) if given is None else given
        if names is not None and len(names) != self.n_features_in_:
            raise ValueError(f"there are {self.n_features_in_} features but {len(names)} names")
        return [f"x[{i}]" for i in range(self.n_features_in_)] if names is None else list(map(str, names))

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

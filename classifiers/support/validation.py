"""Checks on what callers pass in. The wording of some messages is what scikit-learn's own checks look for."""

import datetime
import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from classifiers.support.arrays import is_sparse
from classifiers.support.errors import DataConversionWarning, warn
from classifiers.support.rows import with_values

_LARGEST = 1e100  # sums of products of such values still fit in a float
_MOST_FRACTIONAL_CLASSES = 10  # as for half stars from 0.5 to 5
_MANY_CLASSES = 20
_DATES = "holds dates or durations; convert them to numbers, such as a count of days"


def as_table(X: Any, allow_sparse: bool = False) -> Any:
    """`X` as a two-dimensional array of numbers, strings or both, or as a CSR matrix."""
    if is_sparse(X):
        if not allow_sparse:
            raise TypeError("sparse matrices have no meaning here; pass X.toarray()")
        table = X.tocsr()
        unsigned = table.indices.view(f"u{table.indices.itemsize}")
        if unsigned.max(initial=0) >= max(table.shape[-1], 1) or (table.indptr[1:] < table.indptr[:-1]).any():
            raise ValueError("X is a damaged sparse matrix: its indices lie outside its shape")
    else:
        if np.ma.is_masked(X):
            raise ValueError("X has masked values; fill them in or drop their rows")
        try:
            table = np.asarray(X)
        except ValueError as error:
            raise ValueError("the rows of X must be equally long") from error
        if table.dtype.kind in "US" and isinstance(X, list | tuple):
            table = np.asarray(X, dtype=object)  # or NumPy would turn the numbers among the strings into strings
    if table.ndim != 2:
        raise ValueError(
            f"X must have the shape (n_samples, n_features), not {table.shape}. Reshape your data with "
            "X.reshape(-1, 1) if it has one feature, or X.reshape(1, -1) if it is one sample."
        )
    for size, what in zip(table.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {what}(s) (shape={table.shape}) while a minimum of 1 is required.")
    if table.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    return table


def as_numbers(table: Any, what: str = "X", advice: str = "convert it") -> Any:
    """A table as finite float32 or float64 values. A sparse one may also hold int64, as counts of words do.

    Errors call the table `what`, and give the `advice` about a word in it.
    """
    whole = table.dtype.kind in "biu"
    if is_sparse(table) and table.dtype not in (np.float32, np.float64):
        return table if table.dtype == np.int64 else with_values(table, as_numbers(table.data))
    if table.dtype.kind in "mM":
        raise ValueError(f"{what} {_DATES}")
    if table.dtype not in (np.float32, np.float64):
        try:
            table = table.astype(np.float64)
        except (TypeError, ValueError):
            table = np.reshape([_as_number(value, what, advice) for value in table.ravel().tolist()], table.shape)
    values = table.data if is_sparse(table) else table.ravel("K")
    if not (whole or float(np.vdot(values, values)) <= _LARGEST):  # one quick pass clears most tables
        if not np.isfinite(values).all():
            raise ValueError(f"{what} contains NaN or infinity; fill those values in or drop their rows")
        if float(np.abs(values).max()) > _LARGEST:
            raise ValueError(f"{what} contains values beyond {_LARGEST:g}, which would overflow; scale the features")
    return table


def _as_number(value: Any, what: str, advice: str) -> float:
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        raise ValueError(f"{what} {_DATES}")
    try:
        return math.nan if is_missing(value) else float(value)
    except ValueError:
        raise ValueError(f"{what} holds {value!r}, which is not a number; {advice}") from None
    except TypeError as error:
        raise TypeError(f"{what} holds {value!r}, which is not a number ({error})") from None


def column_names(X: Any) -> np.ndarray | None:
    """The names of a data frame's columns, if they are strings."""
    names = list(getattr(X, "columns", ()))
    return np.array(names, dtype=object) if names and all(isinstance(name, str) for name in names) else None


def as_samples(X: Any) -> tuple[Any, int]:
    """Whatever a pipeline may take (a table, patches, a list of texts), fit for `take_rows`; and how many."""
    if is_sparse(X):
        return X.tocsr(), X.shape[0]
    if isinstance(X, str) or not hasattr(X, "__len__"):
        raise ValueError(f"X must be a table or a list of samples, not a {type(X).__name__}")
    return X if hasattr(X, "shape") else list(X), len(X)


def as_labels(y: Any, n_samples: int | None = None) -> np.ndarray:
    """`y` as a one-dimensional array of class labels."""
    if y is None:
        raise ValueError("a classifier requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        warn(DataConversionWarning, "A column-vector y was passed when a 1d array was expected; use y.ravel()")
        labels = labels[:, 0]
    if labels.ndim != 1 or labels.size == 0:
        raise ValueError(f"y must have the shape (n_samples,), not {labels.shape}")
    if n_samples is not None and len(labels) != n_samples:
        raise ValueError(f"there are {n_samples} samples but {len(labels)} labels")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("y contains NaN or infinity")
    if labels.dtype.kind == "O" or (labels.dtype.kind == "U" and isinstance(y, list | tuple)):
        distinct = set(labels if labels.dtype.kind == "O" else np.asarray(y, dtype=object).ravel())
        if any(is_missing(label) for label in distinct):
            raise ValueError("y contains missing labels (None or NaN)")
        if len({isinstance(label, str) for label in distinct}) > 1:
            raise ValueError("Unknown label type: y mixes strings and numbers")
    return labels


def is_missing(value: Any) -> bool:
    """Whether `value` is None, NaN or pandas' NA, the last two of which do not equal themselves."""
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and the index of each label among them."""
    if labels.dtype.kind in "iu" and labels.min() >= 0 and labels.max() < 1024:
        indices = labels.astype(np.intp)
        present = np.bincount(indices) > 0
        return np.flatnonzero(present).astype(labels.dtype), (np.cumsum(present) - 1)[indices]
    if labels.dtype.kind == "O":  # sorting objects is slow, so only the distinct ones are sorted
        index = {label: i for i, label in enumerate(sorted(set(labels)))}
        classes = np.fromiter(index, object)
        return classes, np.fromiter(map(index.__getitem__, labels), np.intp, len(labels))
    classes = np.unique(labels)
    return classes, np.searchsorted(classes, labels)


def check_classes(classes: np.ndarray, labels: np.ndarray) -> None:
    """Refuse a target that is no set of classes: a single one, or a measurement."""
    n_classes = len(classes)
    if n_classes < 2:
        raise ValueError(f"there is only one class ({classes[0]}) to learn from; at least two are needed")
    check_spacing(classes)
    if n_classes == 2:
        return
    try:
        numbers = classes.astype(np.float64)
    except (TypeError, ValueError):
        return
    message = f"y looks continuous, with {n_classes} values in {len(labels)} samples; a classifier needs class labels"
    if (numbers % 1).any() and n_classes > min(_MOST_FRACTIONAL_CLASSES, len(labels) / 2):
        raise ValueError(f"{message}. Group the values, or number the classes if that is what they are")
    if n_classes > _MANY_CLASSES:
        sizes = np.bincount(labels)
        # Whole numbers may be either. Those of a measurement thin out towards its ends.
        if (sizes == 1).mean() > 0.1 or (sizes[[0, -1]].mean() < sizes[n_classes // 4 : -n_classes // 4].mean() / 4):
            warn(DataConversionWarning, f"{message}. Each value was taken as a class")


def check_spacing(labels: np.ndarray) -> None:
    """Refuse labels that differ only in the spaces round them, as those of a hand-edited CSV file do."""
    seen: dict[str, str] = {}
    for label in sorted(set(labels.tolist())) if isinstance(labels[0], str) else ():
        if seen.setdefault(label.strip(), label) != label:
            raise ValueError(f"the labels {seen[label.strip()]!r} and {label!r} differ only in spaces; strip them")


def class_weights(class_weight: Any, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The factor that `class_weight` gives each sample. "balanced" makes all classes weigh the same in total."""
    classes, labels = encode_labels(y)
    if isinstance(class_weight, Mapping):
        names = classes.tolist()
        strangers = [name for name in class_weight if name not in names]
        if strangers and any(name not in class_weight for name in names):  # a fold may well lack a class
            raise ValueError(f"class_weight names {strangers[0]!r}, which is not among the classes {names}")
        factors = [check_number("each class_weight", class_weight.get(name, 1), zero=True) for name in names]
        return np.array(factors)[labels]
    check_choice("class_weight, unless it is a dictionary,", class_weight, ("balanced",))
    totals = np.bincount(labels, weights)
    return (totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1))[labels]


def as_weights(sample_weight: Any, n_samples: int) -> np.ndarray:
    """Sample weights as a new float64 array; ones for None."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = np.asarray(sample_weight).astype(np.float64)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight must have the shape ({n_samples},), not {weights.shape}")
    if not (weights.min() >= 0 and weights.max() <= _LARGEST):
        raise ValueError("sample_weight must be finite and not negative")
    if not weights.any():
        raise ValueError("every sample weight is zero")
    return weights


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if not (value is None or isinstance(value, str)) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_count(name: str, value: Any, least: int = 1, most: float = 2**62) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        limits = f"from {least} to {most}" if most < 2**62 else f"of at least {least}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)


def check_number(name: str, value: Any, *, zero: bool = False, infinity: bool = False) -> float:
    """`value` as a positive float. `zero` and `infinity` allow those ends."""
    number = float(value) if isinstance(value, Real) else math.nan
    if not (0 < number < math.inf or (zero and number == 0) or (infinity and number == math.inf)):
        raise ValueError(f"{name} must be a number {'of at least' if zero else 'above'} 0, not {value!r}")
    return number


def random_generator(random_state: Any) -> np.random.Generator:
    """A generator from None, a seed, a `Generator` or a `RandomState`."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)

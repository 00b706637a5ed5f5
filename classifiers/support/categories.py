"""Categorical attributes: which columns hold them, and a code for each of their values."""

import itertools
from typing import Any

import numpy as np

from classifiers.support.base import Classifier
from classifiers.support.validation import as_numbers, check_count, is_missing

UNSEEN = -1  # the code of a value that was not in the training data


class CategoricalInput(Classifier):
    """A model for which a column of strings is a categorical attribute.

    ``categories_[j]`` holds the sorted values of column ``j``, or None if it is a real attribute. The model's own
    code sees numbers only: each category is replaced by its index.
    """

    def _declared_categorical(self) -> Any:
        """The columns, by index or name, that are categorical even if they hold numbers."""
        return getattr(self, "categorical_features", None)

    def _learn_encoding(self, table: Any) -> None:
        declared = self._declared_columns()
        self.categories_: list[Any] = [None] * table.shape[1]
        for j in range(table.shape[1]) if table.dtype.kind in "OUST" else declared:
            if _holds_strings(table[:, j], j, j in declared):
                self.categories_[j] = np.array(sorted(set(_as_strings(table[:, j], j))), dtype=object)
            elif j in declared:
                self.categories_[j] = np.unique(as_numbers(table[:, j]))

    def _encode(self, table: Any) -> Any:
        if all(values is None for values in self.categories_):
            return as_numbers(table)
        encoded = np.empty(table.shape)
        for j, values in enumerate(self.categories_):
            if values is None:
                encoded[:, j] = as_numbers(table[:, j])
            elif values.dtype == object:
                codes = {value: code for code, value in enumerate(values)}
                found = map(codes.get, _as_strings(table[:, j], j), itertools.repeat(UNSEEN))
                encoded[:, j] = np.fromiter(found, np.intp, len(table))
            else:
                column = as_numbers(table[:, j])
                places = np.searchsorted(values, column)
                encoded[:, j] = np.where(values.take(places, mode="clip") == column, places, UNSEEN)
        return encoded

    def _is_categorical(self) -> np.ndarray:
        return np.array([values is not None for values in self.categories_])

    def _declared_columns(self) -> set[int]:
        given, names = self._declared_categorical(), list(getattr(self, "feature_names_in_", ()))
        if given is None:
            return set()
        if np.ndim(given) != 1:
            raise ValueError(f"categorical_features must be a list of columns, not {given!r}")
        if np.asarray(given).dtype == bool:
            given = np.flatnonzero(given)
        columns = (names.index(column) if column in names else column for column in given)
        return {check_count("a categorical feature", column, 0, self.n_features_in_ - 1) for column in columns}


def _holds_strings(column: np.ndarray, index: int, declared: bool) -> bool:
    if column.dtype != object:
        return column.dtype.kind in "UST"
    kinds = {issubclass(kind, str | bytes) for kind in set(map(type, column))}
    if len(kinds) == 2 and not declared:
        _as_strings(column, index)  # a missing value is the likelier cause
        raise ValueError(f"column {index} of X mixes strings and numbers; give it one or the other")
    return True in kinds


def _as_strings(column: np.ndarray, index: int) -> list[str]:
    values = column.tolist()
    if set(map(type, values)) == {str}:
        return values
    if any(map(is_missing, values)):
        raise ValueError(
            f'column {index} of X has missing values (None or NaN); name them, as "unknown" for example. '
            'Note that pandas reads the word "None" as missing unless it is given keep_default_na=False.'
        )
    return [value.decode() if isinstance(value, bytes) else str(value) for value in values]

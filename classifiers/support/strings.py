"""What a column of strings holds: numbers that were read as text, or the names of categories."""

import re
from typing import Any

import numpy as np

from classifiers.support.validation import as_numbers, is_missing

_GAPS = {"", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "null", "none", "missing", "unknown"}
_MOST_NUMBERED_CATEGORIES = 10  # as in 2, 3, 4 and "5more"
_DECORATED_NUMBER = re.compile(r"[-+]?[$€£]? ?[-+]?\d[\d.,]* ?[%$€£]?")


def read_column(column: np.ndarray, index: int, categorical: bool) -> np.ndarray | None:
    """The column as numbers, if all of it is; None if it holds names. Numbers with a stray word are a ValueError."""
    if not _has_strings(column):
        return column
    names = set(as_names(column, index))
    words = sorted(name for name in names if not _is_number(name))
    if not words:
        return column.astype(object).astype(np.float64)
    if categorical:
        return None
    n_numbers, advice = len(names) - len(words), "or list the column in categorical_features"
    if n_numbers and (
        all(word.lower() in _GAPS for word in words) or n_numbers > max(_MOST_NUMBERED_CATEGORIES, len(words))
    ):
        raise ValueError(
            f"column {index} of X mixes numbers with {words[0]!r}; fill in such values or drop their rows, {advice}"
        )
    decorated = list(filter(_DECORATED_NUMBER.fullmatch, words))
    if len(decorated) > max(_MOST_NUMBERED_CATEGORIES, len(words) / 2):
        raise ValueError(f"column {index} of X holds numbers written like {decorated[0]!r}; convert them, {advice}")
    return None


def as_names(column: np.ndarray, index: int) -> list[str]:
    """The values as the names of categories, without the spaces round them."""
    values = column.tolist()
    if set(map(type, values)) == {str}:
        return list(map(str.strip, values))
    if any(map(is_missing, values)):
        raise ValueError(
            f'column {index} of X has missing values (None or NaN); name them, as "unknown" for example. '
            'Note that pandas reads the word "None" as missing unless it is given keep_default_na=False.'
        )
    return [_name(value).strip() for value in values]


def numbers_or_nan(column: np.ndarray, index: int) -> np.ndarray:
    """A column of numbered categories, where a word is one more value that training never showed."""
    if not _has_strings(column):
        return as_numbers(column)
    return np.array([float(name) if _is_number(name) else np.nan for name in as_names(column, index)])


def _has_strings(column: np.ndarray) -> bool:
    if column.dtype != object:
        return column.dtype.kind in "UST"
    return any(issubclass(kind, str | bytes) for kind in set(map(type, column)))


def _name(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _is_number(name: str) -> bool:
    try:
        float(name)
    except ValueError:
        return False
    return "_" not in name  # Python would read the code 1_2 as twelve

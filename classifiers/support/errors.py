"""The errors and warnings that the models raise besides `ValueError` and `TypeError`."""

import functools
import sys
import warnings
from typing import Any


class NotFittedError(ValueError, AttributeError):
    """A model was used before `fit`."""


class NotSeparableError(ValueError):
    """A hard margin was asked for, and the classes allow none."""


class ConvergenceWarning(UserWarning):
    """Training stopped short of its goal."""


class DataConversionWarning(UserWarning):
    """An input had to be reshaped, or may not be what the caller meant."""


def compatible(ours: type) -> Any:
    """The class to raise for `ours`: where scikit-learn is in use, one that its namesake there catches too."""
    theirs = getattr(sys.modules.get("sklearn.exceptions"), ours.__name__, None)
    return ours if theirs is None else _both(ours, theirs)


def warn(category: type, message: str) -> None:
    warnings.warn(message, compatible(category), stacklevel=3)


@functools.cache
def _both(ours: type, theirs: type) -> type:
    return type(ours.__name__, (ours, theirs), {"__module__": __name__, "__reduce__": lambda self: (ours, self.args)})

"""Textbook classifiers, written from scratch on NumPy and Numba.

A model's module is imported when the model is first used, so that programs which need only `classifiers.runtime`
start quickly. The tools are in `metrics`, `cross_validation`, `bias_variance` and `plots`.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from classifiers.adaboost import AdaBoost as AdaBoost
    from classifiers.base import clone as clone
    from classifiers.decision_stump import DecisionStump as DecisionStump
    from classifiers.errors import ConvergenceWarning as ConvergenceWarning
    from classifiers.errors import NotFittedError as NotFittedError
    from classifiers.errors import NotSeparableError as NotSeparableError
    from classifiers.logistic_regression import LogisticRegression as LogisticRegression

_MODULES = {
    "AdaBoost": "adaboost",
    "clone": "base",
    "DecisionStump": "decision_stump",
    "ConvergenceWarning": "errors",
    "NotFittedError": "errors",
    "NotSeparableError": "errors",
    "LogisticRegression": "logistic_regression",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})

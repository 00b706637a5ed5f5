"""Measuring detectors on annotated photos. docs/evaluation.md describes the method."""

from .charts import save_plots, save_sheets
from .measure import Evaluation, evaluate, evaluate_models

__all__ = ["Evaluation", "evaluate", "evaluate_models", "save_plots", "save_sheets"]

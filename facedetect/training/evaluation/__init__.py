"""Measuring detectors on annotated photos. docs/evaluation.md describes the method."""

from .measure import Evaluation, evaluate, evaluate_models
from .pictures import save_plots, save_sheets

__all__ = ["Evaluation", "evaluate", "evaluate_models", "save_plots", "save_sheets"]

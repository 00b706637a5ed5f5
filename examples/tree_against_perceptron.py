"""Inductive bias: a tree expects boundaries along the axes, and a perceptron one straight line."""

import warnings

import matplotlib.pyplot as plt
import numpy as np

from classifiers import ConvergenceWarning, DecisionTree, Perceptron
from classifiers.plots import plot_decision_boundary

X = np.random.default_rng(0).uniform(-1, 1, (2060, 2))
concepts = {"diagonal": X[:, 0] > X[:, 1], "corner": (X > -0.4).all(axis=1)}
warnings.simplefilter("ignore", ConvergenceWarning)  # no line separates the corner, and the perceptron says so

_, axes = plt.subplots(2, 2, figsize=(6.5, 6), layout="constrained")
for row, (concept, y) in zip(axes, concepts.items(), strict=True):
    for ax, model in zip(row, [DecisionTree(), Perceptron()], strict=True):
        title = f"{model!r} on a {concept}: {model.fit(X[:60], y[:60]).score(X[60:], y[60:]):.0%}"
        plot_decision_boundary(model, X[:60], y[:60], ax=ax).set_title(title, fontsize=10)
        print(title)
plt.show()

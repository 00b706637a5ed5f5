"""The SVM's margin, its slacks, and a sample's distance from the hyperplane, as C falls."""

import matplotlib.pyplot as plt
import numpy as np

from classifiers import SVM
from classifiers.plots import plot_decision_boundary

y = np.arange(40) % 2
X = np.random.default_rng(3).normal(size=(40, 2)) + 2.2 * y[:, None]

_, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
for ax, C in zip(axes, [100, 1, 0.05], strict=True):
    svm = SVM(C, "linear").fit(X, y)
    plot_decision_boundary(svm, X, y, ax=ax).set(title=f"C = {C}: margin {svm.margin_:.2f}", aspect="equal")
    by_hand = (svm.coef_[0] @ X[0] + svm.intercept_[0]) / np.linalg.norm(svm.coef_)
    print(f"C = {C}: {len(svm.support_)} support vectors, and a total slack of {svm.slacks_.sum():.2f}")
    print(f"  the first sample's distance: {svm.distance(X[:1])[0]:.3f}; (w . x + b) / |w| = {by_hand:.3f}")
plt.show()

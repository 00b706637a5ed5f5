"""AdaBoost round by round: each stump's mistakes grow, and the next stump attends to them."""

import matplotlib.pyplot as plt
import numpy as np

from classifiers import AdaBoost
from classifiers.plots import plot_decision_boundary

X = np.array([[1, 5], [2, 2], [4, 8], [5, 9], [7, 8], [3, 1], [4, 5], [6, 3], [8, 7], [9, 2]])
y = np.array([1, 1, 1, 1, 1, 0, 0, 0, 0, 0])
boosted = AdaBoost(n_estimators=3, algorithm="discrete").fit(X, y)

_, axes = plt.subplots(1, 4, figsize=(12, 3.2), layout="constrained")
rounds = boosted.estimators_, boosted.estimator_errors_, boosted.estimator_weights_, boosted.example_weights(X, y)
for ax, stump, error, vote, weights in zip(axes, *rounds, strict=False):
    print(f"{stump}: error {error:.3f}, vote {vote:.3f}, weights {weights.round(2)}")
    plot_decision_boundary(stump, X, y, ax=ax).set_title(f"error {error:.2f}, vote {vote:.2f}")
    ax.scatter(*X.T, s=2500 * weights, facecolors="none", edgecolors=np.where(stump.predict(X) == y, "grey", "red"))
plot_decision_boundary(boosted, X, y, ax=axes[-1]).set_title(f"the vote: {boosted.score(X, y):.0%} right")
plt.show()

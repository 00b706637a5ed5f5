"""k-nearest neighbours as k grows, and the curse of dimensionality."""

import matplotlib.pyplot as plt
import numpy as np

from classifiers import KNearestNeighbors
from classifiers.plots import plot_decision_boundary

random = np.random.default_rng(0)
X = random.uniform(-1, 1, (1200, 2))
y = X[:, 1] + random.normal(0, 0.25, 1200) > 0.5 * np.sin(5 * X[:, 0])
train, test = slice(200), slice(200, None)

_, axes = plt.subplots(1, 4, figsize=(13, 3.2), layout="constrained")
for ax, k in zip(axes, [1, 9, 150], strict=False):
    model = KNearestNeighbors(k).fit(X[train], y[train])
    title = f"k = {k}: {model.score(X[train], y[train]):.0%} in training, {model.score(X[test], y[test]):.0%} new"
    plot_decision_boundary(model, X[train], y[train], ax=ax, resolution=100).set_title(title, fontsize=10)
    print(title)

# With ever more useless features, the nearest sample is hardly nearer than the farthest.
dimensions, results = [2, 5, 20, 100, 500], []
for n_features in dimensions:
    wide = np.hstack([X, random.uniform(-1, 1, (len(X), n_features - 2))])
    model = KNearestNeighbors(9).fit(wide[train], y[train])
    distances, _ = model.kneighbors(wide[test][:100], 200)
    results.append((model.score(wide[test], y[test]), np.mean(distances[:, 0] / distances[:, -1])))
    print("{:3} features: accuracy {:.2f}, nearest / farthest {:.2f}".format(n_features, *results[-1]))
axes[-1].semilogx(dimensions, results, "o-", label=["accuracy", "nearest / farthest"])
axes[-1].set(xlabel="features")
axes[-1].legend()
plt.show()

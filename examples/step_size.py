"""Gradient descent with too small a step, a good one, and too large a one."""

import matplotlib.pyplot as plt
import numpy as np

from classifiers import SigmoidPerceptron

y = np.arange(100) % 2
X = np.random.default_rng(0).normal(size=(100, 2)) + [1.5, 0.5] * y[:, None] + 1

_, ax = plt.subplots(figsize=(6, 3.6), layout="constrained")
for name, step in ("too small", 0.01), ("good", 1), ("too large", 12):
    errors = SigmoidPerceptron("batch", eta0=step, max_iter=80, tol=None).fit(X, y).loss_curves_[0]
    ax.plot(errors, label=f"{name}: {step}")
    print(f"{name:9} step {step}: the error ends at {errors[-1]:.3f}, and rose in {(np.diff(errors) > 0).sum()} epochs")
ax.set(xlabel="epoch", ylabel="mean squared error / 2")
ax.legend()
plt.show()

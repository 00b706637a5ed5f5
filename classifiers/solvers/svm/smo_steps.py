"""The inner loop of `smo`: steps on a set of variables whose whole kernel matrix is at hand."""

from typing import NamedTuple

import numpy as np

from classifiers.runtime.kernel import kernel

LARGEST_KERNEL_VALUE = 1e200  # beyond it the steps overflow


class Variables(NamedTuple):
    """Each ``beta = alpha y`` lies between `low` and `high`. The residuals are ``y - K beta``."""

    low: np.ndarray
    high: np.ndarray
    beta: np.ndarray
    residual: np.ndarray


@kernel
def take_steps(matrix: np.ndarray, variables: Variables, goal: float, max_steps: int) -> int:
    """Move weight between pairs of variables until the gap is below `goal`. Returns the number of steps."""
    low, high, beta, residual = variables
    n, diagonal, least_curvature = len(beta), np.empty(len(beta)), 1e-100
    for k in range(n):
        diagonal[k] = matrix[k, k]
        least_curvature = max(least_curvature, 1e-14 * abs(diagonal[k]))
    for n_steps in range(max_steps):
        # i is the variable that most wants to rise.
        i, top = 0, -np.inf
        for k in range(n):
            if residual[k] > top and beta[k] < high[k]:
                i, top = k, residual[k]

        # j is the partner that would raise the objective most: by pull^2 / (2 curvature).
        j, best_gain, step, gap = 0, 0.0, 0.0, 0.0
        for k in range(n):
            pull = max(top - residual[k], 0.0) * (beta[k] > low[k])
            curvature = max(diagonal[i] + diagonal[k] - 2 * matrix[i, k], least_curvature)
            gap = max(gap, pull)
            if pull * pull > best_gain * curvature:
                j, best_gain, step = k, pull * pull / curvature, pull / curvature
        if gap < goal:
            return n_steps

        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        step = min(step, room_i, room_j)
        beta[i] = high[i] if step == room_i else beta[i] + step
        beta[j] = low[j] if step == room_j else beta[j] - step
        for k in range(n):
            residual[k] -= step * (matrix[i, k] - matrix[j, k])
    return max_steps

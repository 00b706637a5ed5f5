"""A head start for the linear SVM with many features, as in text: dual coordinate descent (Hsieh and others 2008).

With ``w = sum_i alpha_i y_i x_i`` at hand, the best value of one ``alpha_i`` costs one pass over that sample's stored
entries. A single alpha cannot move and keep ``sum alpha y = 0``, so that condition is enforced by the method of
multipliers, whose multiplier is the intercept. The optimum is thus the SVM's own, with no penalty on the intercept.
"""

import numpy as np

from classifiers.runtime.kernel import kernel
from classifiers.solvers.shuffling import shuffle
from classifiers.support.rows import Rows, hyperplane_score, move_hyperplane

_MOST_PASSES = 2000  # over all samples; those over the few that still move count for less
_STIFFNESS = 0.05  # of the penalty on ``sum alpha y``, beside the mean of ``|x|^2``


@kernel
def descended_alphas(X: Rows, signs: np.ndarray, costs: np.ndarray, squares: np.ndarray, goal: float) -> np.ndarray:
    """Dual variables near the optimum, with ``sum alpha y`` near 0. `squares` holds each sample's ``|x|^2``."""
    alphas, stiffness = np.zeros(len(signs)), _STIFFNESS * (squares.mean() or 1.0)
    n_samples, active, seed = len(signs), np.arange(len(signs)), 1
    plane, resting = np.zeros(X.n_features + 1), np.zeros(n_samples, np.bool_)
    n_active, work, imbalance, at_rest, recheck = n_samples, 0, 0.0, np.inf, 0.1
    while work < _MOST_PASSES * n_samples:
        seed, worst = shuffle(active[:n_active], seed), 0.0
        for i in active[:n_active]:
            slack = 1 - signs[i] * hyperplane_score(plane, X, i)
            held = (alphas[i] == 0 and slack < 0) or (alphas[i] == costs[i] and slack > 0)
            if not held:
                worst = max(worst, abs(slack))
                alpha = min(max(alphas[i] + slack / (squares[i] + stiffness), 0.0), costs[i])
                step, alphas[i] = (alpha - alphas[i]) * signs[i], alpha
                move_hyperplane(plane, X, i, step)
                plane[-1] += (stiffness - 1) * step
                imbalance += step
            resting[i] = held and abs(slack) > at_rest  # one that is held firmly at a bound is set aside
        n_visited, n_active = n_active, 0
        for i in active[:n_visited]:
            active[n_active] = i
            n_active += not resting[i]
        plane[-1] += stiffness * imbalance
        work += n_visited + 10
        at_rest = worst = max(worst, 2 * stiffness / _STIFFNESS * abs(imbalance))
        if worst < goal and n_visited == n_samples:
            break
        if worst < max(goal, recheck):  # look at all again
            n_active, recheck = n_samples, worst / 30
            for k in range(n_samples):
                active[k] = k
    return alphas

"""A head start for the linear SVM, from the primal problem: ``|w|^2 / 2 + sum_i C_i max(0, 1 - y_i (w . x_i + b))``.

SMO needs a step or more for each support vector, but the primal has only one unknown a feature. Its kink is rounded
off by a parabola of width ``h`` (Chapelle 2007), so that Newton's method applies, and ``h`` shrinks stage by stage.
At each optimum ``alpha_i = C_i clip(slack_i / h, 0, 1)`` meets the KKT conditions to within ``h``.
"""

import numpy as np

from classifiers.runtime.kernel import kernel

_SHRINK = 0.15
_STEPS_A_STAGE = 30


def starting_alphas(X: np.ndarray, signs: np.ndarray, costs: np.ndarray, tol: float) -> np.ndarray:
    """Feasible dual variables, near the optimum, for centred `X` and a ``C`` for each sample."""
    n_features = X.shape[1]
    plane, slacks = np.zeros(n_features + 1), np.ones(len(X))
    pulls, band = np.empty(len(X)), np.empty(len(X), np.intp)
    width, final_width = 2.0, max(tol / 3, 1e-7)
    last_width = width
    while True:
        for _ in range(_STEPS_A_STAGE):
            # A stage's first step guesses that the same samples stay on the parabola. Few are on the new one yet.
            n_band = _pulls(slacks, signs, costs, width, last_width, pulls, band)
            gradient = np.append(plane[:-1] - pulls @ X, -pulls.sum())
            direction = -_newton_step(X, costs / width, band[:n_band], gradient)
            falls = X @ direction[:-1]
            falls += direction[-1]
            falls *= signs
            w, change = plane[:-1], direction[:-1]
            length = _line_search(slacks, falls, costs, width, w @ change, change @ change)
            plane += length * direction
            n_crossed = _advance(slacks, falls, length, width)
            settled = last_width == width and n_crossed <= (0 if width == final_width else n_band // 5)
            last_width = width
            if settled:
                break
        if width == final_width:
            return _balanced(costs * np.clip(slacks / width, 0, 1), signs, costs)
        width = max(width * _SHRINK, final_width)


def _newton_step(X: np.ndarray, curvatures: np.ndarray, band: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """The gradient over the Hessian, to which only the samples on the parabola add."""
    stride = len(band) // (50 * len(gradient) + 1000) + 1  # a sample of a crowded band has the same shape
    rows = np.ones((len(band[::stride]), len(gradient)))
    rows[:, :-1] = X.take(band[::stride], axis=0)
    rows *= np.sqrt(stride * curvatures[band[::stride], None])
    hessian = rows.T @ rows
    diagonal = hessian.reshape(-1)[:: len(gradient) + 1]
    diagonal *= 1 + 1e-13
    diagonal[:-1] += 1
    diagonal[-1] = diagonal[-1] or 1
    return np.linalg.solve(hessian, gradient)


def _balanced(alphas: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Lower the heavier class's alphas, those below their bound first, until ``sum alpha y = 0``."""
    excess = alphas @ signs
    heavy = np.flatnonzero((signs * excess > 0) & (alphas > 0))
    heavy = heavy[np.argsort(alphas[heavy] == costs[heavy], kind="stable")]
    alphas[heavy] = np.clip(np.cumsum(alphas[heavy]) - abs(excess), 0, None).clip(None, alphas[heavy])
    return alphas


@kernel
def _pulls(
    slacks: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    width: float,
    band_width: float,
    pulls: np.ndarray,
    band: np.ndarray,
) -> int:
    """Fill in ``alpha y``, and list the samples on the parabola. Returns how many those are."""
    for i in range(len(slacks)):
        pulls[i] = signs[i] * costs[i] * (max(slacks[i], 0.0) / width if slacks[i] < band_width else 1.0)
    n_band = 0
    for i in range(len(slacks)):
        band[n_band] = i
        n_band += (slacks[i] > 0) & (slacks[i] < band_width)
    return n_band


@kernel(fastmath={"reassoc", "nsz", "contract", "arcp"})
def _line_search(
    slacks: np.ndarray, falls: np.ndarray, costs: np.ndarray, width: float, w_slope: float, w_curvature: float
) -> float:
    """How far to go along a direction: where the slope is zero, by Newton's method kept inside a bracket."""
    low, high, length = 0.0, np.inf, 1.0
    for _ in range(40):
        slope, curvature = w_slope + length * w_curvature, w_curvature
        for i in range(len(slacks)):
            share = (slacks[i] - length * falls[i]) / width
            slope -= costs[i] * falls[i] * min(max(share, 0.0), 1.0)
            curvature += costs[i] * falls[i] * falls[i] / width if (share > 0) & (share < 1) else 0.0
        if slope == 0:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        guess = length - slope / curvature
        if abs(guess - length) <= 1e-3 * length:
            return guess
        length = guess if low < guess < high else (low + high) / 2 if high < np.inf else 2 * length
    return length


@kernel
def _advance(slacks: np.ndarray, falls: np.ndarray, length: float, width: float) -> int:
    """Move the slacks. Returns how many of them crossed an end of the parabola."""
    n_crossed = 0
    for i in range(len(slacks)):
        moved = slacks[i] - length * falls[i]
        n_crossed += ((moved > 0) != (slacks[i] > 0)) | ((moved < width) != (slacks[i] < width))
        slacks[i] = moved
    return n_crossed

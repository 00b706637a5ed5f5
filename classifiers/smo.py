"""The SVM's quadratic programme, solved by sequential minimal optimisation (SMO).

With ``beta_i = alpha_i y_i``, the dual is: maximise ``y . beta - beta^T K beta / 2``, with ``sum beta = 0`` and each
``beta_i`` between 0 and ``C_i y_i``. Its gradient is the residual ``r = y - K beta``. At the optimum (the KKT
conditions) no variable that can rise has a higher residual than one that can fall; the gap is by how much one does.

SMO moves weight between one such pair at a time (Platt 1998; the pair is chosen as by Fan, Chen and Lin 2005). It
runs on a working set of the worst violators, whose kernel matrix is small. The other residuals are then updated
together by matrix products, so the whole kernel matrix is never needed (Joachims 1999).
"""

import math
from dataclasses import dataclass

import numpy as np

from classifiers.errors import NotSeparableError
from classifiers.runtime import simd
from classifiers.runtime.kernel import inline, kernel
from classifiers.svm_kernels import Kernel

_WORKING_SET = 256
_LANES = 8
_THINNEST_MARGIN = 1e-6  # as a share of the samples' spread: floats cannot tell a thinner margin from none


@dataclass
class Dual:
    """The programme, or a part of it with the other variables held still."""

    rows: np.ndarray
    low: np.ndarray
    high: np.ndarray
    beta: np.ndarray
    residual: np.ndarray

    def part(self, chosen: np.ndarray) -> "Dual":
        return Dual(*(array.take(chosen, axis=0) for array in vars(self).values()))

    def pulls(self) -> tuple[np.ndarray, np.ndarray]:
        """The residuals of the variables that can rise (others: -inf), and of those that can fall (others: inf)."""
        return (
            np.where(self.beta < self.high, self.residual, -np.inf),
            np.where(self.beta > self.low, self.residual, np.inf),
        )

    def gap(self) -> float:
        rising, falling = self.pulls()
        return float(rising.max() - falling.min())

    def intercept(self) -> float:
        """``b``: the residual of the samples on the margin, or without any, the middle of the range that is optimal."""
        free = (self.low < self.beta) & (self.beta < self.high)
        rising, falling = self.pulls()
        return float(self.residual[free].mean() if free.any() else (rising.max() + falling.min()) / 2)


class Solver:
    """Improves a `Dual` in place, in at most about `max_steps` steps of SMO."""

    def __init__(self, function: Kernel, max_steps: int) -> None:
        self._kernel, self._max_steps = function, max_steps
        self.n_steps = 0

    def solve(self, dual: Dual, tol: float) -> bool:
        """Bring the gap below `tol`, and say whether the steps allowed were enough."""
        previous = np.empty(0, np.intp)
        while True:
            rising, falling = dual.pulls()
            top, bottom = rising.max(), falling.min()
            if top - bottom < tol or self.n_steps >= self._max_steps:
                return bool(top - bottom < tol)
            goal = max(tol, (top - bottom) / 10)
            active = np.flatnonzero((rising >= bottom) | (falling <= top))  # the others are in no violating pair
            if _WORKING_SET < len(active) < len(rising) / 2:
                part = dual.part(active)
                self.solve(part, goal)
                self._merge(dual, part, active)
            else:
                previous = self._improve(dual, _working_set(rising, falling, previous), goal)

    def solve_hard_margin(self, dual: Dual, signs: np.ndarray, tol: float) -> None:
        """`solve` without upper bounds, where the programme has no maximum unless the classes are separable.

        Any feasible ``alpha`` names a point in each class's convex hull, ``2 |w| / sum alpha`` apart, and no margin is
        wider. If the hulls overlap, that distance falls towards zero.
        """
        sample = dual.rows[:: len(signs) // _WORKING_SET + 1]
        matrix = self._kernel.matrix(sample, sample)
        spread = math.sqrt(max(matrix.diagonal().mean() - matrix.mean(), 0))
        previous = np.empty(0, np.intp)
        while (gap := dual.gap()) >= tol:
            if self.n_steps >= self._max_steps:
                raise NotSeparableError(
                    f"no hard margin was found in {self.n_steps:,} steps: with this kernel the classes are not "
                    "separable, or barely so. Use a finite C, scale the features or raise max_iter."
                )
            previous = self._improve(dual, _working_set(*dual.pulls(), previous), max(tol, gap / 10))
            total, length_squared = dual.beta @ signs, dual.beta @ (signs - dual.residual)
            if not 4 * length_squared > (_THINNEST_MARGIN * spread * total) ** 2:
                raise NotSeparableError(
                    "the classes are not separable with this kernel (by a margin of over a millionth of their "
                    "spread), so there is no hard margin. Use a finite C."
                )
            if (factor := total / length_squared) > 1.1:  # the best multiple of alpha, which SMO would creep up to
                dual.beta *= factor
                dual.residual = signs - factor * (signs - dual.residual)

    def _improve(self, dual: Dual, chosen: np.ndarray, goal: float) -> np.ndarray:
        """Run SMO on a working set. Returns those of its variables that the next one should keep."""
        padded = np.resize(chosen, -(-len(chosen) // _LANES) * _LANES)
        part = dual.part(padded)
        for array in part.low, part.high, part.beta:
            array[len(chosen) :] = 0  # the padding can neither rise nor fall
        matrix = self._kernel.matrix(part.rows, part.rows)
        diagonal = matrix.diagonal().copy()
        if not np.isfinite(diagonal).all():
            raise ValueError("the kernel overflows; scale the features")
        allowed = min(self._max_steps - self.n_steps, 50 * _WORKING_SET)
        least_curvature = 1e-14 * np.abs(diagonal).max() + 1e-100
        variables = part.low, part.high, part.beta, part.residual
        self.n_steps += max(1, _optimise(matrix, diagonal, *variables, least_curvature, goal, allowed))
        self._merge(dual, part, chosen)
        beta = dual.beta[chosen]
        return chosen[(dual.low[chosen] < beta) & (beta < dual.high[chosen])]

    def _merge(self, dual: Dual, part: Dual, chosen: np.ndarray) -> None:
        change = part.beta[: len(chosen)] - dual.beta[chosen]
        moved = np.flatnonzero(change)
        dual.beta[chosen] = part.beta[: len(chosen)]
        dual.residual -= self._kernel.expand(dual.rows, part.rows[moved], change[moved])


def _working_set(rising: np.ndarray, falling: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """The worst violators on each side, with some free variables of the last set, which stops the sets alternating."""
    if len(rising) <= _WORKING_SET:
        return np.arange(len(rising))
    kept = previous[-_WORKING_SET // 2 :]
    n_new = (_WORKING_SET - len(kept)) // 2
    new = np.union1d(np.argpartition(-rising, n_new)[:n_new], np.argpartition(falling, n_new)[:n_new])
    return np.concatenate((np.setdiff1d(kept, new, assume_unique=True), new))


@inline
def _best_lane(values: simd.Vector, indices: simd.Vector) -> tuple[float, int]:
    best = 0
    for lane in range(1, _LANES):
        best = lane if simd.lane(values, lane) > simd.lane(values, best) else best
    return simd.lane(values, best), simd.lane(indices, best)


@kernel(_nrt=False)
def _optimise(
    matrix: np.ndarray,
    diagonal: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    beta: np.ndarray,
    residual: np.ndarray,
    least_curvature: float,
    goal: float,
    max_steps: int,
) -> int:
    """Take steps until the gap is below `goal`, and return their number."""
    n, lanes, nothing = len(beta), simd.arange(np.int64, _LANES), simd.full(-np.inf, np.float64, _LANES)
    i, j, step = 0, 0, 0.0
    for n_steps in range(max_steps):
        # Apply the last step to the residuals. Then i is the variable that most wants to rise.
        best, best_at = nothing, lanes
        for k in range(0, n, _LANES):
            change = simd.load(matrix, i * n + k, _LANES) - simd.load(matrix, j * n + k, _LANES)
            r = simd.load(residual, k, _LANES) - change * step
            simd.store(residual, k, r)
            r = simd.where(simd.load(beta, k, _LANES) < simd.load(high, k, _LANES), r, nothing)
            best, best_at = simd.maximum(r, best), simd.where(r > best, lanes + k, best_at)
        top, i = _best_lane(best, best_at)

        # j is the partner that would raise the objective most: by pull^2 / (2 curvature).
        best, best_at, gaps = nothing, lanes, nothing
        for k in range(0, n, _LANES):
            can_fall = simd.load(beta, k, _LANES) > simd.load(low, k, _LANES)
            pull = simd.where(can_fall, top - simd.load(residual, k, _LANES), nothing)
            curvatures = diagonal[i] + simd.load(diagonal, k, _LANES) - simd.load(matrix, i * n + k, _LANES) * 2
            gain = simd.where(pull > 0, pull * pull / simd.maximum(curvatures, least_curvature), nothing)
            best, best_at = simd.maximum(gain, best), simd.where(gain > best, lanes + k, best_at)
            gaps = simd.maximum(pull, gaps)
        if not simd.any_true(gaps >= goal):
            return n_steps
        _, j = _best_lane(best, best_at)

        curvature = max(diagonal[i] + diagonal[j] - 2 * matrix[i, j], least_curvature)
        room_i, room_j = high[i] - beta[i], beta[j] - low[j]
        step = min((top - residual[j]) / curvature, room_i, room_j)
        beta[i] = high[i] if step == room_i else beta[i] + step
        beta[j] = low[j] if step == room_j else beta[j] - step
    return max_steps

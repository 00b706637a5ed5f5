"""The SVM's quadratic programme, solved by sequential minimal optimisation (SMO).

With ``beta_i = alpha_i y_i``, the dual is: maximise ``y . beta - beta^T K beta / 2``, with ``sum beta = 0`` and each
``beta_i`` between 0 and ``C_i y_i``. Its gradient is the residual ``r = y - K beta``. At the optimum (the KKT
conditions) no variable that can rise has a higher residual than one that can fall; the gap is by how much one does.

SMO moves weight between one such pair at a time (Platt 1998; the pair is chosen as by Fan, Chen and Lin 2005). It
runs on a working set of the worst violators (Joachims 1999), whose kernel matrix is small enough to hold. The other
residuals are then updated together.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from classifiers.solvers.svm.smo_steps import LARGEST_KERNEL_VALUE, Variables, take_steps
from classifiers.support.arrays import take_rows
from classifiers.support.errors import NotSeparableError
from classifiers.svm_kernels import Kernel

_WORKING_SET = 1024
_THINNEST_MARGIN = 1e-6  # as a share of the samples' spread: floats cannot tell a thinner margin from none


@dataclass
class Dual:
    """The programme, or a part of it with the other variables held still."""

    rows: Any
    low: np.ndarray
    high: np.ndarray
    beta: np.ndarray
    residual: np.ndarray

    def part(self, chosen: np.ndarray) -> "Dual":
        return Dual(*(take_rows(array, chosen) for array in vars(self).values()))

    def pulls(self) -> tuple[np.ndarray, np.ndarray]:
        """The residuals of the variables that can rise (others: -inf), and of those that can fall (others: inf)."""
        can_rise, can_fall = self.beta < self.high, self.beta > self.low
        return np.where(can_rise, self.residual, -np.inf), np.where(can_fall, self.residual, np.inf)

    def gap(self) -> float:
        rising, falling = self.pulls()
        return float(rising.max() - falling.min())

    def length_squared(self, signs: np.ndarray) -> float:
        """``|w|^2 = beta^T K beta``."""
        return float(np.einsum("i,i->", self.beta, signs - self.residual))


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
            goal = tol if len(rising) <= _WORKING_SET else max(tol, (top - bottom) / 10)
            violating = (rising >= bottom) | (falling <= top)
            if len(rising) > max(100, 2 * int(np.count_nonzero(violating))):
                part = dual.part(active := np.flatnonzero(violating))
                self.solve(part, goal)
                self._merge(dual, part, active)
            else:
                previous = self._improve(dual, _working_set(rising, falling, previous), goal)

    def solve_hard_margin(self, dual: Dual, signs: np.ndarray, tol: float) -> None:
        """`solve` without upper bounds, where the programme has no maximum unless the classes are separable.

        Any feasible ``alpha`` names a point in each class's convex hull, ``2 |w| / sum alpha`` apart, and no margin is
        wider. If the hulls overlap, that distance falls towards zero.
        """
        sample = dual.rows[:: len(signs) // 100 + 1].copy()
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
            total, length_squared = np.abs(dual.beta).sum(), dual.length_squared(signs)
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
        part = dual.part(chosen)
        matrix = self._kernel.matrix(part.rows, part.rows)
        if not np.abs(matrix.diagonal()).max() < LARGEST_KERNEL_VALUE:
            raise ValueError("the kernel overflows; scale the features")
        # A long run stops now and then, to let `solve` set aside the variables that have come to rest.
        max_steps = min(self._max_steps - self.n_steps, 3000 + 100 * min(part.rows.shape[1], 1000))
        variables = Variables(part.low, part.high, part.beta, part.residual)
        self.n_steps += max(1, take_steps(matrix, variables, goal, max_steps))
        self._merge(dual, part, chosen)
        beta = dual.beta[chosen]
        return chosen[(dual.low[chosen] < beta) & (beta < dual.high[chosen])]

    def _merge(self, dual: Dual, part: Dual, chosen: np.ndarray) -> None:
        """Copy a part back, and update the residuals outside it."""
        change = part.beta - dual.beta[chosen]
        dual.beta[chosen], dual.residual[chosen] = part.beta, part.residual
        moved, others = np.flatnonzero(change), np.delete(np.arange(len(dual.beta)), chosen)
        if len(moved) and len(others):
            dual.residual[others] -= self._kernel.combine(take_rows(dual.rows, others), part.rows[moved], change[moved])


def _working_set(rising: np.ndarray, falling: np.ndarray, previous: np.ndarray) -> np.ndarray:
    """The worst violators on each side, with some free variables of the last set, which stops the sets alternating."""
    if len(rising) <= _WORKING_SET:
        return np.arange(len(rising))
    kept = previous[-_WORKING_SET // 2 :]
    n_new = (_WORKING_SET - len(kept)) // 2
    new = np.union1d(np.argpartition(-rising, n_new)[:n_new], np.argpartition(falling, n_new)[:n_new])
    return np.concatenate((np.setdiff1d(kept, new, assume_unique=True), new))

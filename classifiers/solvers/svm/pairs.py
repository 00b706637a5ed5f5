"""Solving one SVM for each pair of classes.

Pairs are numbered (0, 1), (0, 2) ... (1, 2) ..., and the second class of each is its positive one. A sample takes
part in one machine for each rival class, so its variables lie in a column of (n_classes - 1, n_samples) arrays: the
row for rival ``r`` is ``r`` if that is below the sample's own class, and else ``r - 1``.

With hundreds of classes there are tens of thousands of small machines. They go straight to SMO's inner loop, and share
their kernel values.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from classifiers.solvers.svm.machine import solve_machine
from classifiers.solvers.svm.smo_steps import LARGEST_KERNEL_VALUE, Variables, take_steps
from classifiers.support.arrays import take_rows
from classifiers.svm_kernels import Kernel

_SMALL_CLASS = 256
_STEPS_A_SAMPLE = 30  # a small machine that needs more is handed to the full solver


class Machines(NamedTuple):
    betas: np.ndarray  # (n_classes - 1, n_samples): alpha y
    slacks: np.ndarray  # the same shape
    intercepts: np.ndarray  # (n_pairs,)
    squared_lengths: np.ndarray  # (n_pairs,): |w|^2
    n_steps: int


def solve_pairs(
    rows: Any, labels: np.ndarray, costs: np.ndarray, function: Kernel, tol: float, max_steps: int | None
) -> Machines:
    """The solutions of all pairs, with a ``C`` for each sample in `costs`."""
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    betas, residuals = np.zeros((2, len(members) - 1, len(labels)))
    unsolved, n_steps = np.triu(np.ones((len(members), len(members)), bool), 1), 0
    for first, second, matrix in _small_pairs(rows, members, function) if len(members) > 2 else ():
        chosen, n_first = np.concatenate((members[first], members[second])), len(members[first])
        low, high, beta, residual = variables = Variables(*np.zeros((4, len(chosen))))
        low[:n_first], residual[:n_first] = -costs[members[first]], -1
        high[n_first:], residual[n_first:] = costs[members[second]], 1
        most = min(max_steps or 2**62, _STEPS_A_SAMPLE * len(chosen) + 1000)
        steps = take_steps(matrix, variables, tol, most)
        cells = np.where(high, first, second - 1), chosen
        betas[cells], residuals[cells], unsolved[first, second] = beta, residual, steps == most
        n_steps += steps
    for first, second in np.argwhere(unsolved):
        chosen = np.flatnonzero((labels == first) | (labels == second))
        own, positive = rows if len(members) == 2 else take_rows(rows, chosen), labels[chosen] == second
        dual, steps = solve_machine(own, positive * 2.0 - 1.0, costs[chosen], function, tol, max_steps)
        cells = np.where(positive, first, second - 1), chosen
        betas[cells], residuals[cells], n_steps = dual.beta, dual.residual, n_steps + steps
    return _finish(labels, costs, betas, residuals, n_steps)


def pair_numbers(n_classes: int) -> np.ndarray:
    """For each class and each of its rows of rivals, the number of their pair: (n_classes, n_classes - 1)."""
    numbers = np.zeros((n_classes, n_classes), np.intp)
    numbers[np.triu_indices(n_classes, 1)] = np.arange(math.comb(n_classes, 2))
    return (numbers + numbers.T)[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)


def _small_pairs(rows: Any, members: list[np.ndarray], function: Kernel) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each pair of small classes, with the kernel matrix of the first's samples and then the second's."""
    small = [label for label, own in enumerate(members) if len(own) <= _SMALL_CLASS]
    within = {}  # each class with itself
    for count, second in enumerate(small, 1):
        so_far = take_rows(rows, np.concatenate([members[label] for label in small[:count]]))
        across, start = function.matrix(so_far, take_rows(rows, members[second])), 0
        within[second] = across[-len(members[second]) :].copy()
        if not np.abs(within[second]).max() < LARGEST_KERNEL_VALUE:  # the full solver reports it
            return
        for first in small[: count - 1]:
            between, start = across[start : start + len(members[first])], start + len(members[first])
            top, bottom = np.concatenate((within[first], between), 1), np.concatenate((between.T, within[second]), 1)
            yield first, second, np.concatenate((top, bottom))


def _finish(labels: np.ndarray, costs: np.ndarray, betas: np.ndarray, residuals: np.ndarray, n_steps: int) -> Machines:
    """``b`` is the residual of the samples on the margin, or without any, the middle of the range that is optimal."""
    pairs, n_pairs = pair_numbers(len(betas) + 1).T.take(labels, axis=1), math.comb(len(betas) + 1, 2)
    signs = np.where(np.arange(len(betas))[:, None] < labels, 1.0, -1.0)
    at_bound = betas * signs == costs
    free, can_rise = (betas != 0) & ~at_bound, at_bound == (signs < 0)
    lowest, highest = np.full(n_pairs, -np.inf), np.full(n_pairs, np.inf)
    np.maximum.at(lowest, pairs.ravel(), np.where(can_rise, residuals, -np.inf).ravel())
    np.minimum.at(highest, pairs.ravel(), np.where(can_rise, np.inf, residuals).ravel())
    n_free, free_sums = (np.bincount(pairs[free], values, n_pairs) for values in (None, residuals[free]))
    intercepts = np.where(n_free, free_sums / np.maximum(n_free, 1), (lowest + highest) / 2)
    # Only a sample whose alpha has reached C has slack; the others' is the solver's tolerance.
    slacks = np.maximum(signs * (residuals - intercepts[pairs]), 0) * at_bound
    squared_lengths = np.bincount(pairs.ravel(), (betas * (signs - residuals)).ravel(), n_pairs)
    return Machines(betas, slacks, intercepts, squared_lengths, n_steps)

"""L-BFGS: gradient descent that infers the curvature from its last few steps (Liu and Nocedal 1989)."""

from collections import deque
from collections.abc import Callable

import numpy as np

_MEMORY = 10
_FAR = 100  # times the tolerance: nearer than this, a new preconditioner no longer repays its cost


def minimise(
    objective: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    preconditioner: Callable[[np.ndarray], Callable[[np.ndarray], np.ndarray]],
    tol: float,
    max_iter: int,
) -> tuple[np.ndarray, int, bool]:
    """The minimum of a convex `objective`, the number of steps taken, and whether they were enough.

    `objective` returns its value and gradient. ``preconditioner(point)`` returns a function that multiplies by a rough
    inverse Hessian ``M``, and is asked again now and then. The search ends when ``sqrt(g M g) <= tol``, a test that
    does not depend on the variables' units.
    """
    point = start
    value, gradient = objective(point)
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_MEMORY)  # step, change in gradient, curvature
    precondition, scale, next_renewal = preconditioner(point), 1.0, 6
    if np.vdot(gradient, precondition(gradient)) <= tol**2:  # finding such a start counts as a step
        return point, 1, True
    for iteration in range(1, max_iter + 1):
        # Take out the share that each past step explains, precondition the rest, and put the shares back as steps.
        direction, shares = -gradient, []
        for step, change, curvature in reversed(history):
            shares.append(np.vdot(step, direction) / curvature)
            direction -= shares[-1] * change
        direction = scale * precondition(direction)
        for step, change, curvature in history:
            direction += (shares.pop() - np.vdot(change, direction) / curvature) * step

        for _ in range(50):  # shorten the step until it descends by a part of what its slope promises
            new_value, new_gradient = objective(point + direction)
            if new_value <= value + 1e-4 * np.vdot(gradient, direction):
                break
            direction *= 0.4
        if not new_value < value:  # as low as floats can tell
            return point, iteration, True

        change = new_gradient - gradient
        point, value, gradient = point + direction, new_value, new_gradient
        if (remaining := np.vdot(gradient, precondition(gradient))) <= tol**2:
            return point, iteration, True
        if iteration == next_renewal:
            precondition = preconditioner(point) if remaining > (_FAR * tol) ** 2 else precondition
            next_renewal *= 2
        if (curvature := float(np.vdot(direction, change))) > 0:
            history.append((direction, change, curvature))
            scale = curvature / float(np.vdot(change, precondition(change)))
    return point, max_iter, False

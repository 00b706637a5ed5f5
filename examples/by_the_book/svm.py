"""The support vector machine, by the book: its dual quadratic programme, handed to a general solver from SciPy.

maximise    sum_i alpha_i - 1/2 sum_ij alpha_i alpha_j t_i t_j K(x_i, x_j)
subject to  0 <= alpha_i <= C  and  sum_i alpha_i t_i = 0
then        f(x) = sum_i alpha_i t_i K(x_i, x) + b,  where f(x_i) = t_i for the samples with 0 < alpha_i < C
"""

import numpy as np
from scipy.optimize import minimize


def linear(A, B):
    return A @ B.T


def quadratic(A, B):
    return (1 + A @ B.T) ** 2


def rbf(A, B, sigma=1.0):
    return np.exp(-((A[:, None] - B) ** 2).sum(axis=2) / (2 * sigma**2))


def fit(X, t, kernel, C):
    Q = np.outer(t, t) * kernel(X, X)
    alpha = minimize(
        lambda alpha: alpha @ Q @ alpha / 2 - alpha.sum(),
        np.zeros(len(t)),
        jac=lambda alpha: Q @ alpha - 1,
        bounds=[(0, C)] * len(t),
        constraints={"type": "eq", "fun": lambda alpha: alpha @ t, "jac": lambda alpha: t},
        options={"ftol": 1e-12, "maxiter": 1000},
    ).x
    on_margin = (alpha > 1e-6) & (alpha < C - 1e-6)
    return alpha, np.mean((t - kernel(X, X) @ (alpha * t))[on_margin])


def decision_function(alpha, b, X, t, kernel, new):
    return kernel(new, X) @ (alpha * t) + b


if __name__ == "__main__":
    X, t = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]]), np.array([-1.0, 1, 1, -1])
    alpha, b = fit(X, t, quadratic, C=100)
    print("XOR: alpha =", alpha.round(3), " f =", decision_function(alpha, b, X, t, quadratic, X).round(3))

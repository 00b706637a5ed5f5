"""Naive Bayes, by the book: P(c | x) goes as P(c) prod_j P(x_j | c).

The four kinds differ only in P(x_j | c), which each estimates from `own`, the training samples of class c.
`alpha` is the pseudo-count. Real programs add logs instead, since a long product underflows.
"""

import numpy as np


def posterior(likelihoods, X, y, x, **settings):
    joint = np.array([np.mean(y == c) * likelihoods(X[y == c], X, x, **settings).prod() for c in np.unique(y)])
    return joint / joint.sum()


def categorical(own, X, x, alpha=1):
    n_values = np.array([len(set(column)) for column in X.T])
    return ((own == x).sum(axis=0) + alpha) / (len(own) + alpha * n_values)


def bernoulli(own, X, x, alpha=1):
    present = ((own > 0).sum(axis=0) + alpha) / (len(own) + 2 * alpha)
    return np.where(x > 0, present, 1 - present)


def multinomial(own, X, x, alpha=1):
    return ((own.sum(axis=0) + alpha) / (own.sum() + alpha * len(x))) ** x


def gaussian(own, X, x):
    mean, variance = own.mean(axis=0), own.var(axis=0)
    return np.exp(-((x - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)


if __name__ == "__main__":
    # How often "free", "prize" and "lunch" occur in two spam messages (1) and three others (0).
    X, y = np.array([[2, 1, 0], [1, 3, 1], [1, 0, 2], [0, 1, 1], [0, 0, 3]]), np.array([1, 1, 0, 0, 0])
    for kind in categorical, bernoulli, multinomial, gaussian:
        print(f"{kind.__name__:12} P(spam | free prize) = {posterior(kind, X, y, np.array([1, 1, 0]))[1]:.3f}")

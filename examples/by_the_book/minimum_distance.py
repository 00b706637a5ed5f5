"""The minimum-distance classifier and Rocchio's, by the book: each class is its mean, and the nearest mean wins."""

import numpy as np


def fit(X, y):
    return np.array([X[y == label].mean(axis=0) for label in range(y.max() + 1)])


def predict(means, X):
    return np.linalg.norm(X[:, None] - means, axis=2).argmin(axis=1)


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def rocchio(X, y, documents):
    """For text, a document's length says nothing of its topic, so the smallest angle wins instead."""
    return (unit(documents) @ unit(fit(unit(X), y)).T).argmax(axis=1)


if __name__ == "__main__":
    X, y, new = np.array([[9, 1], [7, 1], [1, 2], [0, 1]]), np.array([0, 0, 1, 1]), np.array([[2, 0]])
    print("means", fit(X, y).tolist())
    print("a short document on topic 0:  by distance", predict(fit(X, y), new), " by angle", rocchio(X, y, new))

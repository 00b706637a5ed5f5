"""The decision tree, by the book: split on the test with the highest information gain, until the parts are pure.

gain = H(node) - sum_child P(child) H(child)        H = -sum_c p_c log2 p_c
"""

from pathlib import Path

import numpy as np


def entropy(y, weights):
    shares = np.array([weights[y == label].sum() for label in set(y)]) / weights.sum()
    return -(shares * np.log2(shares)).sum()


def gain(answers, y, weights):
    parts = [answers == answer for answer in set(answers)]
    return entropy(y, weights) - sum(weights[p].sum() / weights.sum() * entropy(y[p], weights[p]) for p in parts)


def ask(test, X):
    """A categorical attribute answers with its value, and a real one with whether it is above the threshold."""
    feature, threshold = test
    return X[..., feature] if threshold is None else X[..., feature] > threshold


def grow(X, y, weights, categorical):
    """A tree is (majority class, test, {answer: subtree}). A leaf has no test."""
    majority = max(sorted(set(y)), key=lambda label: weights[y == label].sum())
    tests = []
    for feature in range(X.shape[1]):
        values = np.unique(X[:, feature])
        if feature not in categorical:
            tests += [(feature, threshold) for threshold in (values[:-1] + values[1:]) / 2]
        elif len(values) > 1:
            tests.append((feature, None))
    if len(set(y)) == 1 or not tests:
        return majority, None, {}
    best = max(tests, key=lambda test: round(gain(ask(test, X), y, weights), 9))
    parts = {answer.item(): ask(best, X) == answer for answer in np.unique(ask(best, X))}
    return majority, best, {answer: grow(X[p], y[p], weights[p], categorical) for answer, p in parts.items()}


def predict(tree, x):
    majority, test, branches = tree
    if test is None or ask(test, x).item() not in branches:
        return majority
    return predict(branches[ask(test, x).item()], x)


def show(tree, names, indent=""):
    _, (feature, _), branches = tree
    for answer, branch in branches.items():
        print(f"{indent}{names[feature]} = {answer}" + ("" if branch[1] else f": {branch[0]}"))
        if branch[1]:
            show(branch, names, indent + "|   ")


if __name__ == "__main__":
    table = np.loadtxt(Path(__file__).parents[2] / "data" / "restaurant.csv", str, delimiter=",")
    names, X, y = table[0], table[1:, :-1], table[1:, -1]
    print({str(name): round(float(gain(column, y, np.ones(12))), 3) for name, column in zip(names, X.T, strict=False)})
    show(grow(X, y, np.ones(12), categorical=range(10)), names)

"""The decision stump and AdaBoost, by the book. Labels are 0, 1, ... K - 1.

Each round:  e = the least weighted error of any stump
             a = ln((1 - e) / e) + ln(K - 1)           the second term is 0 for two classes
             w_i *= exp(a) for the samples that it gets wrong, and then w is scaled to sum to 1
"""

import numpy as np


def error(class_weights):
    """The weight that is not in the heaviest class."""
    return class_weights.sum() - class_weights.max()


def gini(class_weights):
    return class_weights.sum() - (class_weights**2).sum() / class_weights.sum()


def fit_stump(X, y, weights, impurity=error):
    """Try every feature and threshold. Returns the best of each, and the heaviest class on the left and the right."""
    best, least = None, np.inf
    for feature in range(X.shape[1]):
        values = np.unique(X[:, feature])
        for threshold in (values[:-1] + values[1:]) / 2:
            right = X[:, feature] > threshold
            sides = [np.bincount(y[side], weights[side]) for side in (~right, right)]
            if (total := impurity(sides[0]) + impurity(sides[1])) < least - 1e-12:
                best, least = (feature, threshold, sides[0].argmax(), sides[1].argmax()), total
    return best


def predict_stump(stump, X):
    feature, threshold, left, right = stump
    return np.where(X[:, feature] > threshold, right, left)


def adaboost(X, y, n_rounds, weights=None):
    """Yields each round's stump, its error, its vote, and the weights that it was fitted to."""
    weights = np.ones(len(y)) if weights is None else weights
    for _ in range(n_rounds):
        weights = weights / weights.sum()
        stump = fit_stump(X, y, weights)
        wrong = predict_stump(stump, X) != y
        e = weights[wrong].sum()
        vote = np.log((1 - e) / e) + np.log(len(set(y)) - 1)
        yield stump, e, vote, weights
        weights = weights * np.exp(vote * wrong)


def predict(rounds, X, n_classes):
    votes = np.zeros((len(X), n_classes))
    for stump, _, vote, _ in rounds:
        votes[np.arange(len(X)), predict_stump(stump, X)] += vote
    return votes.argmax(axis=1)


if __name__ == "__main__":
    X, y = np.arange(10.0)[:, None], np.array([1, 1, 1, 0, 0, 0, 1, 1, 1, 0])
    rounds = list(adaboost(X, y, 3))
    for (_, threshold, left, right), e, vote, weights in rounds:
        print(
            f"weights {weights.round(3)}\n  if x > {threshold} then {right} else {left}: error {e:.3f}, vote {vote:.3f}"
        )
    print("labels   ", y, "\npredicted", predict(rounds, X, 2))

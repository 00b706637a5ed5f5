#!/usr/bin/env python3
"""Draw the pictures of the models for docs/classifiers*.md."""

import io
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import classifiers as c
from classifiers.plots import plot_decision_boundary, plot_tree

ROOT = Path(__file__).resolve().parent.parent


class Through:
    """A model that sees the points through `transform`."""

    def __init__(self, transform, model):
        self.transform, self.model = transform, model

    def fit(self, X, y):
        self.classes_ = self.model.fit(self.transform(X), y).classes_
        return self

    def predict(self, X):
        return self.model.predict(self.transform(X))


MODELS = {
    "stump": c.DecisionStump(),
    "tree": c.DecisionTree(),
    "adaboost": c.AdaBoost(),
    "minimum-distance": c.MinimumDistance(),
    "knn": c.KNearestNeighbors(),
    "gaussian-nb": c.GaussianNB(),
    "bernoulli-nb": c.BernoulliNB(),
    "multinomial-nb": Through(lambda X: np.maximum(X + 2, 0) * 10, c.MultinomialNB()),
    "categorical-nb": Through(lambda X: np.clip(np.floor(X * 1.5), -3, 2), c.CategoricalNB()),
    "perceptron": c.Perceptron(),
    "sigmoid-perceptron": c.SigmoidPerceptron(),
    "logistic": c.LogisticRegression(),
    "least-squares": c.LeastSquaresClassifier(),
    "svm-linear": c.SVM(10, "linear"),
    "svm-poly": c.SVM(10, "poly", degree=2),
    "svm-rbf": c.SVM(10),
    "mlp": c.MLP(16, learning_rate_init=0.03, max_iter=2000, random_state=0),
}


def samples(n, seed):
    random = np.random.default_rng(seed)
    side = np.arange(n) % 2
    signs, noise, square = 2 * side[:, None] - 1, random.normal(size=(n, 2)), random.uniform(-2, 2, (n, 2))
    return {
        "linear": (signs * [1.0, 0.4] + noise * [0.3, 0.5], side),
        "diagonal": (square[:, :1] * 0.8 + signs * [-0.25, 0.25] + noise * 0.1, side),
        "axis-parallel": (square, ((square[:, 0] > -0.7) & (square[:, 1] > -0.7)).astype(int)),
        "overlapping": (signs * [0.45, 0.25] + noise * 0.65, side),
        "XOR": (square, (square[:, 0] * square[:, 1] > 0).astype(int)),
    }


def save(figure, name):
    buffer = io.BytesIO()
    figure.savefig(buffer, dpi=90)
    picture = Image.open(buffer).convert("RGB").quantize(32, Image.Quantize.MAXCOVERAGE, kmeans=2)
    picture.save(ROOT / "docs" / "images" / f"classifiers-{name}.png", optimize=True)


def main():
    for name, model in MODELS.items():
        figure = Figure((9.5, 2.1), layout="constrained")
        for ax, (title, (X, y)) in zip(figure.subplots(1, 5), samples(120, 0).items(), strict=True):
            plot_decision_boundary(model.fit(X, y), X, y, ax=ax)
            X_new, y_new = samples(5000, 1)[title]
            ax.set_title(f"{title}: {np.mean(model.predict(X_new) == y_new):.0%}", fontsize=10)
            ax.set(xticks=[], yticks=[])
        save(figure, name)

    table = np.loadtxt(ROOT / "data" / "restaurant.csv", str, delimiter=",")
    figure = Figure((8, 4.5), layout="constrained")
    plot_tree(c.DecisionTree().fit(table[1:, :-1], table[1:, -1]), table[0, :-1], ax=figure.subplots())
    save(figure, "restaurant")


if __name__ == "__main__":
    main()

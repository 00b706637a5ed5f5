"""Fit and predict with each model in `classifiers` beside its counterpart in scikit-learn or LightGBM."""

import argparse
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import classifiers as ours
from benchmarks import best_times
from classifiers.runtime.threads import thread_count

DATA = {  # features, classes, the distance between clusters, the share of random labels
    "noisy": (20, 2, 1.0, 0.1),
    "clean": (4, 2, 2.5, 0.0),
    "wide": (100, 2, 1.5, 0.02),
    "five": (20, 5, 2.0, 0.02),
}
ROUNDS = 100


class Pair(NamedTuple):
    model: Any
    peer: Any
    most_samples: int = 10**9
    most_queries: int = 10**9
    transform: Callable[[np.ndarray], np.ndarray] = np.asarray


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--models", nargs="+", metavar="NAME", help="such as tree or svm-rbf (default: all)")
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA))
    parser.add_argument(
        "--samples", nargs="+", type=int, default=[1000, 100_000], help="kernel SVMs get at most 20,000"
    )
    parser.add_argument("--threads", type=int, help="for both sides (default: all cores)")


def pairs(threads: int, n_samples: int) -> dict[str, Pair]:
    from lightgbm import LGBMClassifier
    from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree

    def counts(X: np.ndarray) -> np.ndarray:
        return np.clip(X * 2 + 6, 0, 11).astype(int)

    large, cores = n_samples > 10_000, {"threads": threads}
    rounds = 10 if large else ROUNDS  # scikit-learn takes up to a second a round; few rounds favour it
    network = {"max_iter": 3 if large else 50, "random_state": 0}
    lightgbm = LGBMClassifier(n_estimators=ROUNDS, max_depth=1, learning_rate=0.5, n_jobs=threads, verbose=-1)
    return {
        "adaboost": Pair(ours.AdaBoost(n_estimators=rounds, **cores), ensemble.AdaBoostClassifier(n_estimators=rounds)),
        "adaboost-lightgbm": Pair(ours.AdaBoost(n_estimators=ROUNDS, **cores), lightgbm),
        "gentle-lightgbm": Pair(ours.AdaBoost(None, ROUNDS, 0.5, "gentle", **cores), lightgbm),
        "stump": Pair(ours.DecisionStump(**cores), tree.DecisionTreeClassifier(max_depth=1)),
        "tree": Pair(ours.DecisionTree(**cores), tree.DecisionTreeClassifier(criterion="entropy", random_state=0)),
        "tree-gini": Pair(ours.DecisionTree("gini", **cores), tree.DecisionTreeClassifier(random_state=0)),
        "svm-rbf": Pair(ours.SVM(**cores), svm.SVC(), 20_000, 2000),
        "svm-poly": Pair(
            ours.SVM(kernel="poly", gamma="scale", **cores), svm.SVC(kernel="poly", coef0=1), 20_000, 2000
        ),
        "svm-linear": Pair(ours.SVM(kernel="linear", **cores), svm.LinearSVC(loss="hinge", random_state=0)),
        "svm-linear-squared": Pair(ours.SVM(kernel="linear", **cores), svm.LinearSVC()),
        "knn": Pair(ours.KNearestNeighbors(**cores), neighbors.KNeighborsClassifier(n_jobs=threads), most_queries=2000),
        "minimum-distance": Pair(ours.MinimumDistance(), neighbors.NearestCentroid()),
        "gaussian-nb": Pair(ours.GaussianNB(), naive_bayes.GaussianNB()),
        "bernoulli-nb": Pair(ours.BernoulliNB(), naive_bayes.BernoulliNB()),
        "multinomial-nb": Pair(ours.MultinomialNB(), naive_bayes.MultinomialNB(), transform=counts),
        "categorical-nb": Pair(ours.CategoricalNB(), naive_bayes.CategoricalNB(min_categories=12), transform=counts),
        "perceptron": Pair(ours.Perceptron(**cores), linear_model.Perceptron(n_jobs=threads)),
        "sigmoid-perceptron": Pair(
            ours.SigmoidPerceptron(**cores), linear_model.SGDClassifier("log_loss", n_jobs=threads, random_state=0)
        ),
        "logistic": Pair(ours.LogisticRegression(), linear_model.LogisticRegression()),
        "least-squares": Pair(ours.LeastSquaresClassifier(1.0), linear_model.RidgeClassifier()),
        "mlp": Pair(ours.MLP(**network), neural_network.MLPClassifier(**network)),
    }


def make_data(name: str, n_samples: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardised clusters, two a class, with some redundant and some useless features."""
    from sklearn.datasets import make_classification

    n_features, n_classes, distance, noise = DATA[name]
    shape = {"n_informative": n_features // 2, "n_redundant": n_features // 10, "n_classes": n_classes}
    X, y = make_classification(n_samples, n_features, class_sep=distance, flip_y=noise, random_state=0, **shape)
    return np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0)), y


def _times(pair: Pair, call: Callable[[Any], object]) -> str:
    """Our time and the ratio. Each side repeats a quick call for a tenth of a second, and makes a slow one once."""
    contenders = {"ours": lambda: call(pair.model), "peer": lambda: call(pair.peer)}
    own, peer = (
        min(first, best_times({name: contenders[name]}, min(200, int(0.1 / first)))[name])
        for name, first in best_times(contenders, 1).items()
    )
    return f"{own * 1e3:10.2f}{peer / own:8.1f}"


def run(args: argparse.Namespace) -> None:
    from threadpoolctl import threadpool_limits

    threads = thread_count(args.threads)
    known = list(pairs(threads, 0))
    if unknown := set(args.models or ()) - set(known):
        raise SystemExit(f"unknown models: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    print(f"Threads: {threads}. Times are ours in ms, then how many times as long the peer takes.")
    print(f"{'model':20}{'data':6}{'samples':>8}{'fit':>10}{'ratio':>8}{'predict':>10}{'ratio':>8}  accuracy  peer's")
    with threadpool_limits(threads), warnings.catch_warnings(action="ignore"):
        for n_samples in args.samples:
            n_test = max(n_samples, 10_000)
            for data in args.data:
                X, y = make_data(data, n_samples + n_test)
                for name in args.models or known:
                    pair = pairs(threads, n_samples)[name]
                    train = slice(min(n_samples, pair.most_samples))
                    columns = _compare(
                        pair, pair.transform(X[train]), y[train], pair.transform(X[-n_test:]), y[-n_test:]
                    )
                    print(f"{name:20}{data:6}{train.stop:8}{columns}", flush=True)


def _compare(pair: Pair, X: np.ndarray, y: np.ndarray, X_test: np.ndarray, y_test: np.ndarray) -> str:
    """Predicting is timed on as many samples as fitting, and accuracy measured on at least as many."""
    X_test, y_test = X_test[: pair.most_queries], y_test[: pair.most_queries]
    for model in pair.model, pair.peer:
        model.fit(X[:300], y[:300]).predict(X[:300])  # loads compiled code
    times = _times(pair, lambda model: model.fit(X, y)) + _times(pair, lambda model: model.predict(X_test[: len(X)]))
    return f"{times}{pair.model.score(X_test, y_test):10.3f}{pair.peer.score(X_test, y_test):8.3f}"

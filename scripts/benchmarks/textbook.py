"""Fit and predict with each model in `classifiers`, beside scikit-learn's best estimator for the same problem.

Both sides get one thread, and are timed by the processor time that they use. Where scikit-learn has several
estimators, each time is that of the fastest among those that come within a point of our accuracy, if any does.
"""

import argparse
import csv
import functools
import statistics
import time
import tracemalloc
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import classifiers as ours

TABLES = {  # samples to fit, features, classes
    "tiny": (150, 4, 3),
    "tall": (100_000, 20, 2),
    "wide": (200, 5000, 2),
    "2-classes": (3000, 30, 2),
    "10-classes": (3000, 30, 10),
    "50-classes": (3000, 30, 50),
    "300-classes": (6000, 30, 300),
}
TEXTS = ("sms", "documents")
N_DOCUMENTS = 50_000
MEASURES = ("fit", "predict many", "predict one")
LEAST_RATIO, BRIEF_SECONDS = 0.5, 0.01  # the least speed that we accept, and the time under which it does not matter


class Contest(NamedTuple):
    model: Any
    peers: list[Any]
    most_samples: int = 10**9
    most_queries: int = 10**9
    counts: bool = False  # whether it takes counts, and not real values


class Outcome(NamedTuple):
    seconds: list[float]  # for each of `MEASURES`
    accuracy: float


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="holds tabular/sms_spam.csv; without it, no sms")
    parser.add_argument("--models", nargs="+", metavar="NAME", help="such as tree or svm-rbf (default: all)")
    parser.add_argument("--sets", nargs="+", choices=[*TABLES, *TEXTS], default=[*TABLES, *TEXTS])
    parser.add_argument("--growth", action="store_true", help="instead, time and memory on ten times the text")


def contests(name: str) -> dict[str, Contest]:
    """Settings are the defaults, but for limits that keep the slowest of scikit-learn's cases to seconds."""
    from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree

    text, one, seed = name in TEXTS, {"threads": 1}, {"random_state": 0}
    rounds = 5 if name in ("tall", "wide", "documents", "300-classes") else 50
    depth = {"max_depth": 20 if name == "documents" else None}
    network = {"max_iter": 3 if text or name == "tall" else 20, **seed}
    dense_rows = 1000 if name == "documents" else 10**9  # NearestCentroid makes text dense
    few = 3000 if name == "documents" else 10_000  # the RBF SVM's time grows with their square
    gentle = ensemble.HistGradientBoostingClassifier(
        max_iter=rounds, learning_rate=0.5, max_depth=1, early_stopping=False
    )
    sparse_gentle = ensemble.GradientBoostingClassifier(n_estimators=rounds, learning_rate=0.5, max_depth=1)
    found = {
        "stump": Contest(ours.DecisionStump(**one), [tree.DecisionTreeClassifier(max_depth=1)]),
        "tree": Contest(
            ours.DecisionTree(**depth, **one), [tree.DecisionTreeClassifier(criterion="entropy", **depth, **seed)]
        ),
        "adaboost-discrete": Contest(
            ours.AdaBoost(None, rounds, algorithm="discrete", **one), [ensemble.AdaBoostClassifier(n_estimators=rounds)]
        ),
        "adaboost-gentle": Contest(ours.AdaBoost(None, rounds, **one), [sparse_gentle if text else gentle]),
        "minimum-distance": Contest(ours.MinimumDistance(), [neighbors.NearestCentroid()], dense_rows, dense_rows),
        "knn": Contest(ours.KNearestNeighbors(**one), [neighbors.KNeighborsClassifier()], most_queries=500),
        "gaussian-nb": Contest(ours.GaussianNB(), [] if text else [naive_bayes.GaussianNB()]),
        "bernoulli-nb": Contest(ours.BernoulliNB(), [naive_bayes.BernoulliNB()]),
        "multinomial-nb": Contest(ours.MultinomialNB(), [naive_bayes.MultinomialNB()], counts=True),
        "categorical-nb": Contest(ours.CategoricalNB(), [naive_bayes.CategoricalNB(min_categories=12)], counts=True),
        "perceptron": Contest(ours.Perceptron(**one), [linear_model.Perceptron()]),
        "sigmoid-perceptron": Contest(ours.SigmoidPerceptron(**one), [linear_model.SGDClassifier("log_loss", **seed)]),
        "logistic": Contest(
            ours.LogisticRegression(), [linear_model.LogisticRegression(solver=s) for s in ("lbfgs", "newton-cg")]
        ),
        "least-squares": Contest(ours.LeastSquaresClassifier(1.0), [linear_model.RidgeClassifier()]),
        "svm-linear": Contest(ours.SVM(kernel="linear", **one), [svm.LinearSVC(loss="hinge", **seed)]),
        "svm-rbf": Contest(ours.SVM(**one), [svm.SVC()], few, 500),
        "mlp": Contest(ours.MLP(**network), [neural_network.MLPClassifier(**network)]),
    }
    if name in TABLES and name != "tall":
        found["svm-linear"].peers.append(svm.SVC(kernel="linear"))
        if TABLES[name][2] > 10:
            found["svm-linear"] = found["svm-linear"]._replace(most_queries=500)
    if text:
        del found["categorical-nb"]
    return found


def make_table(name: str) -> tuple[np.ndarray, np.ndarray, int]:
    """Standardised clusters with some useless features and 2% of random labels; and how many samples are to fit."""
    from sklearn.datasets import make_classification

    n_samples, n_features, n_classes = TABLES[name]
    shape = {"n_informative": min(20, max(3, 2 * n_features // 3)), "n_redundant": n_features // 10}
    shape |= {"n_classes": n_classes, "n_clusters_per_class": 2 if n_classes <= 10 else 1}
    X, y = make_classification(
        n_samples + max(n_samples, 1000), n_features, class_sep=1.5, flip_y=0.02, random_state=0, **shape
    )
    return np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0)), y, n_samples


def make_documents(count: int, n_words: int = 50_000, n_topics: int = 4) -> tuple[Any, np.ndarray]:
    """Word counts of made-up documents of about 80 words, by Zipf's law. A tenth of the words follow the topic."""
    from scipy import sparse

    random = np.random.default_rng(0)
    y, lengths = random.integers(n_topics, size=count), random.poisson(80, count)
    documents = np.repeat(np.arange(count, dtype=np.int32), lengths)
    words = (n_words ** random.random(len(documents))).astype(np.int32) - 1
    topical = random.random(len(words)) < 0.1
    words[topical] = (words[topical] * n_topics + y[documents[topical]] + 20) % n_words
    words = random.permutation(n_words).astype(np.int32)[words]
    return sparse.csr_matrix((np.ones(len(words), np.int64), (documents, words)), (count, n_words)), y


def load(name: str, folder: Path | None) -> tuple[Any, Any, np.ndarray, int]:
    """The samples as real values and as counts, their labels, and how many of them are to fit."""
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

    if name in TABLES:
        X, y, n_samples = make_table(name)
        return X, np.clip(X * 2 + 6, 0, 11).astype(int), y, n_samples
    if name == "sms":
        with open(folder / "tabular" / "sms_spam.csv", encoding="utf-8", newline="") as file:
            labels, texts = zip(*list(csv.reader(file))[1:], strict=True)
        counts, y, n_samples = CountVectorizer().fit_transform(texts), np.array(labels), 4000
    else:
        (counts, y), n_samples = make_documents(N_DOCUMENTS + 10_000), N_DOCUMENTS
    return TfidfTransformer().fit_transform(counts), counts, y, n_samples


def seconds(call: Callable[[], object]) -> float:
    """The least of as many calls as fit in a twentieth of a second. Under half a second, there are at least two."""
    times: list[float] = []
    while sum(times) < (0.5 if len(times) < 2 else 0.05) and len(times) < 100:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def measure(model: Any, X: Any, y: np.ndarray, X_test: Any, y_test: np.ndarray) -> Outcome:
    first, predicted = X_test[:1], []
    calls = lambda: model.fit(X, y), lambda: predicted.append(model.predict(X_test)), lambda: model.predict(first)
    return Outcome([seconds(call) for call in calls], float(np.mean(predicted[0] == y_test)))


def compare(contest: Contest, X: Any, y: np.ndarray, n_samples: int) -> tuple[Outcome, Outcome | None]:
    train = slice(min(n_samples, contest.most_samples))
    test = slice(n_samples, n_samples + contest.most_queries)
    data = X[train], y[train], X[test], y[test]
    own = measure(contest.model, *data)
    if max(own.seconds) > 0.5:  # which may have been spent compiling
        own = measure(contest.model, *data)
    peers = [measure(peer, *data) for peer in contest.peers]
    if not peers:
        return own, None
    equals = [peer for peer in peers if peer.accuracy >= own.accuracy - 0.01]
    equals = equals or [max(peers, key=lambda peer: peer.accuracy)]
    return own, Outcome(np.min([peer.seconds for peer in equals], axis=0).tolist(), max(p.accuracy for p in equals))


def race(args: argparse.Namespace) -> None:
    print("Our time in ms, then how many times as long scikit-learn takes.")
    print(f"{'model':20}{'set':12}", *(f"{name:>17}" for name in MEASURES), "  accuracy  peer's", sep="")
    ratios, too_slow = [], []
    for name in args.sets:
        if name == "sms" and args.data is None:
            continue
        values, counts, y, n_samples = load(name, args.data)
        for model, contest in contests(name).items():
            if model not in (args.models or [model]):
                continue
            own, peer = compare(contest, counts if contest.counts else values, y, n_samples)
            row = np.divide(peer.seconds, own.seconds) if peer else np.full(len(MEASURES), np.nan)
            cells = "".join(f"{mine * 1e3:10.3f}{ratio:7.1f}" for mine, ratio in zip(own.seconds, row, strict=True))
            print(f"{model:20}{name:12}{cells}{own.accuracy:10.3f}{peer.accuracy if peer else np.nan:8.3f}", flush=True)
            if peer:
                ratios.append(row)
                under = (row < LEAST_RATIO) & (np.array(peer.seconds) > BRIEF_SECONDS)
                too_slow += [f"{model}, {name}, {MEASURES[index]}" for index in np.flatnonzero(under)]
    for name, column in [*zip(MEASURES, np.transpose(ratios), strict=True), ("all", np.ravel(ratios))]:
        mean, n_slower = statistics.geometric_mean(column), (column < 1).sum()
        print(f"{name}: geometric mean {mean:.1f}, lowest {column.min():.2f}, slower in {n_slower} of {len(column)}")
    print("Under half the speed where scikit-learn takes over 10 ms:", "; ".join(too_slow) or "none")


def growth(args: argparse.Namespace) -> None:
    """Fitting, and then predicting 1,000 documents. The kernel SVM is left out: its support vectors grow too."""
    from sklearn.feature_extraction.text import TfidfTransformer

    def use(model: Any, X: Any, y: np.ndarray) -> None:
        model.fit(X, y).predict(X[:1000])

    sides = [make_documents(count) for count in (N_DOCUMENTS // 10, N_DOCUMENTS)]
    print(f"{sides[0][0].nnz:,} and {sides[1][0].nnz:,} stored entries: ms and MB for the latter, and their growth.")
    for name, contest in contests("documents").items():
        if name in (args.models or {name} - {"svm-rbf"}):
            costs = []
            for counts, y in [sides[0], *sides]:  # the first compiles
                X = counts if contest.counts else TfidfTransformer().fit_transform(counts)
                taken = seconds(call := functools.partial(use, contest.model, X, y))
                tracemalloc.start()
                call()
                costs.append((taken * 1e3, tracemalloc.get_traced_memory()[1] / 1e6))
                tracemalloc.stop()
            cells = (f"{large:10.1f}{large / small:6.1f}x" for small, large in zip(*costs[1:], strict=True))
            print(f"{name:20}", *cells, flush=True)


def run(args: argparse.Namespace) -> None:
    from threadpoolctl import threadpool_limits

    known = list(contests("tiny"))
    if unknown := set(args.models or ()) - set(known):
        raise SystemExit(f"unknown models: {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        (growth if args.growth else race)(args)

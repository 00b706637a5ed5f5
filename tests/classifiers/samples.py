import numpy as np


def noisy(n_classes, n_samples=120):
    random = np.random.default_rng(n_classes)
    y = random.integers(0, n_classes, n_samples)
    X = random.normal(size=(n_samples, 4)) + random.normal(size=(n_classes, 4))[y]
    X[:, 0] = X[:, 0].round()
    return X, y, random.random(n_samples) + 0.1

"""The linear text classifiers, compared on spam. The matrix of word counts stays sparse throughout.

    python examples/spam.py [FILE]

FILE is the SMS Spam Collection (Almeida and Gomez Hidalgo; UCI Machine Learning Repository): a label and a message a
line, split by a tab, or as CSV with a header. Without it, a few hundred messages are made up from lists of words.
"""

import csv
import sys
import warnings

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline

import classifiers as c
from classifiers.cross_validation import cross_val_score

if len(sys.argv) > 1:
    with open(sys.argv[1], encoding="utf-8-sig", errors="replace", newline="") as file:
        lines = file.readlines()
    rows = [line.split("\t", 1) for line in lines] if "\t" in lines[0] else csv.reader(lines)
    labels, texts = zip(*(row[:2] for row in rows if row and row[0] in ("ham", "spam")), strict=True)
else:
    random, common = np.random.default_rng(0), "you the to now call today your for me is free at win late"
    topics = {"ham": "lunch home sorry meeting mum train see", "spam": "prize claim cash urgent offer text won"}
    labels = random.choice(["ham", "spam"], 300, p=[0.75, 0.25])
    texts = [" ".join(random.choice(f"{common} {topics[label]}".split(), 7)) for label in labels]

MODELS = {
    "multinomial naive Bayes": (CountVectorizer(), c.MultinomialNB()),
    "Bernoulli naive Bayes": (CountVectorizer(), c.BernoulliNB()),
    "Rocchio": (TfidfVectorizer(), c.MinimumDistance("cosine")),
    "perceptron": (TfidfVectorizer(), c.Perceptron()),
    "sigmoid perceptron": (TfidfVectorizer(), c.SigmoidPerceptron()),
    "least squares": (TfidfVectorizer(), c.LeastSquaresClassifier(alpha=1)),
    "logistic regression": (TfidfVectorizer(), c.LogisticRegression(C=10, class_weight="balanced")),
    "linear SVM": (TfidfVectorizer(), c.SVM(kernel="linear")),
}
warnings.simplefilter("ignore", c.ConvergenceWarning)  # the perceptron's, where the messages are not separable
print(f"{len(texts):,} messages; the F1 score for spam, by cross-validation:")
for name, steps in MODELS.items():
    print(f"  {name:24} {cross_val_score(make_pipeline(*steps), texts, labels, scoring='f1').mean():.3f}")

words, svm = make_pipeline(*MODELS["linear SVM"]).fit(texts, labels)
print("the SVM's strongest signs of spam:", *words.get_feature_names_out()[np.argsort(-svm.coef_[0])[:8]])

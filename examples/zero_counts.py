"""Naive Bayes without pseudo-counts: one word that spam never showed outvotes any amount of evidence."""

from classifiers import MultinomialNB

# How often "free", "prize" and "lunch" occur.
X, y = [[3, 2, 0], [2, 3, 0], [1, 0, 3], [0, 1, 4]], ["spam", "spam", "ham", "ham"]
message = [[10, 10, 1]]

for alpha in 0, 0.01, 1:
    spam = MultinomialNB(alpha).fit(X, y).predict_proba(message)[0, 1]
    print(f"alpha = {alpha}: P(spam | 'free prize' ten times, and 'lunch' once) = {spam:.4f}")

"""How mixed the classes in a group are. With ``p_c`` the share of the group's weight that class ``c`` holds:

    entropy = -sum_c p_c log2 p_c        Gini = 1 - sum_c p_c^2        error = 1 - max_c p_c

A split's gain is the impurity before it, less the impurities of its parts, each counted by its share of the weight.
For entropy this is the information gain. Searches need it at every cut, so it is built from one term a class.
"""

import math

from classifiers.runtime.kernel import inline

GINI, ENTROPY, ERROR = range(3)
# Least squares on labels of +1 and -1 ranks cuts exactly as Gini does.
CRITERIA = {"gini": GINI, "squared": GINI, "entropy": ENTROPY, "error": ERROR}
TIE = 1e-12  # gains that differ by less differ by rounding alone, and the first of them wins


@inline
def class_term(weight: float, criterion: int) -> float:
    """What a class of this weight adds to its group's total of terms."""
    if criterion == GINI:
        return weight * weight
    if criterion == ENTROPY:
        return weight * math.log2(weight) if weight > 0 else 0.0
    return weight


@inline
def add_class(terms: float, weight: float, criterion: int) -> float:
    """The total of terms with one more class."""
    return max(terms, weight) if criterion == ERROR else terms + class_term(weight, criterion)


@inline
def weighted_impurity(weight: float, terms: float, criterion: int) -> float:
    """A group's weight times its impurity, from the total of its classes' terms."""
    if criterion == GINI:
        return weight - terms / weight if weight > 0 else 0.0
    return class_term(weight, criterion) - terms

"""A linear programme, the step before the SVM's quadratic one (by_the_book/svm.py).

    maximise x1 + 6 x2   subject to   x1 <= 200,  x2 <= 300,  x1 + x2 <= 400,  x1, x2 >= 0

Linear constraints cut out a convex polygon, and a linear objective is highest at a corner. A quadratic objective on
the same polygon, like the SVM's, may be best anywhere on an edge.
"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.optimize import LinearConstraint, linprog, minimize
from scipy.spatial import ConvexHull, HalfspaceIntersection

profit = np.array([1, 6])
A, b = np.array([[1, 0], [0, 1], [1, 1], [-1, 0], [0, -1]]), np.array([200, 300, 400, 0, 0])  # A x <= b

best = linprog(-profit, A, b)  # the solver minimises
print(
    f"the best corner is {best.x}, worth {-best.fun:g}; the constraints' multipliers are {abs(best.ineqlin.marginals)}"
)
nearest = minimize(
    lambda x: ((x - [250, 350]) ** 2).sum() / 1e4, [0, 0], constraints=LinearConstraint(A, ub=b), tol=1e-12
)
print(f"quadratic: the feasible point nearest to (250, 350) is {nearest.x.round()}")

corners = HalfspaceIntersection(np.column_stack([A, -b]), np.array([1.0, 1.0])).intersections
_, ax = plt.subplots(figsize=(5, 4.5), layout="constrained")
ax.fill(*corners[ConvexHull(corners).vertices].T, alpha=0.3, label="feasible region")
x1, x2 = np.mgrid[:421:10, :421:10]
ax.clabel(ax.contour(x1, x2, x1 + 6 * x2, [600, 1200, -best.fun], colors="grey", linestyles="dashed"))
ax.plot(*best.x, "o", label="highest x1 + 6 x2")
ax.plot(*np.transpose([nearest.x, [250, 350]]), "s:", label="nearest to (250, 350)")
ax.set(xlabel="x1", ylabel="x2", aspect="equal")
ax.legend(loc="lower right")
plt.show()

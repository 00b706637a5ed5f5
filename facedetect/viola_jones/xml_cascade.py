"""An OpenCV cascade as flat arrays.

A stage adds up one leaf from each of its trees, and rejects the window if the total is under its threshold.
A node of a tree looks at one feature and goes left or right:

    Haar   left if (weighted sum of up to three rectangles) / (inner area x standard deviation) < threshold
    LBP    left if the feature's code, which compares a cell with its eight neighbours, is in the node's set

The inner area is the window without a border of one pixel. A tilted rectangle (x, y, a, b) has its top corner at
(x, y), and sides that run a steps down to the right and b steps down to the left.
"""

from dataclasses import dataclass

import numpy as np

MAX_RECTANGLES = 3


@dataclass(frozen=True, eq=False)
class XmlCascade:
    """Nodes are numbered through the whole cascade, each after its parent."""

    width: int
    height: int
    is_lbp: bool
    rectangles: np.ndarray  # int32 (n_nodes, 3, 4): x, y, width, height. For LBP, the first is the top left cell.
    weights: np.ndarray  # float32 (n_nodes, 3)
    tilted: np.ndarray  # bool (n_nodes,)
    thresholds: np.ndarray  # float32 (n_nodes,)
    code_sets: np.ndarray  # uint32 (n_nodes, 8): a bit for each LBP code
    children: np.ndarray  # int32 (n_nodes, 2): the left and right node, or 0 where the tree ends in a leaf
    leaves: np.ndarray  # float32 (n_nodes, 2): the left and right leaf, where there is one
    tree_starts: np.ndarray  # int32 (n_trees + 1,): each tree's first node, which is its root
    stage_starts: np.ndarray  # int32 (n_stages + 1,): each stage's first tree
    stage_thresholds: np.ndarray  # float32 (n_stages,): a little under the file's, as OpenCV takes them

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def n_stages(self) -> int:
        return len(self.stage_thresholds)

    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        """The x and y of the integral image's entries that each node reads.

        Haar: (n_nodes, 12), where each rectangle's sum is first - second - third + fourth. LBP: 4 x 4, row by row.
        """
        x, y, a, b = np.moveaxis(self.rectangles, -1, 0)
        if self.is_lbp:
            down, across = np.divmod(np.arange(16), 4)
            return x[:, :1] + across * a[:, :1], y[:, :1] + down * b[:, :1]
        tilted = self.tilted[:, None]
        xs = np.stack([x, x + a, x - tilted * b, x + a - tilted * b], axis=-1)
        ys = np.stack([y, y + tilted * a, y + b, y + b + tilted * a], axis=-1)
        return xs.reshape(len(x), -1), ys.reshape(len(x), -1)

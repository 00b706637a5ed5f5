"""Scoring stored detections on FDDB, by the matching that `evaluate-cascade` uses."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from facedetect.annotations.annotation import Ellipse
from facedetect.training.evaluation.matching import Truth, fit_style
from facedetect.training.readers import read_annotations

Rows = Mapping[Path, np.ndarray]
"""For each photo: detections as rows of x, y, width, height and score, best first; or faces as rows of an ellipse's two
radii, its angle, and x and y of its centre."""
RATES = 0.01, 0.1, 0.35


class Fddb:
    def __init__(self, data: Path) -> None:
        lists = sorted(data.glob("fddb/FDDB-folds/*-ellipseList.txt"))
        if not lists:
            raise SystemExit(f"no FDDB lists under {data / 'fddb'}")
        self.folds = [read_annotations(path) for path in lists]
        self.ellipses: Rows = {
            photo: np.array([(*face.axes, face.x + face.width / 2, face.y + face.height / 2) for face in faces])
            for fold in self.folds
            for photo, faces in fold.items()
        }

    def right(self, found: Rows, ellipses: Rows | None = None) -> np.ndarray:
        """Whether each detection finds a face. `ellipses` stand in for FDDB's own."""
        ellipses = ellipses or self.ellipses
        pairs = [
            (rows[:, :4], Truth.of([Ellipse.from_axes(*row) for row in ellipses[photo]], (0, 0), 0, np.inf))
            for photo, rows in found.items()
        ]
        style = fit_style(pairs)
        return np.concatenate([truth.claims(style.apply(boxes), 0.5) >= 0 for boxes, truth in pairs])

    def figures(self, found: Rows, threshold: float, ellipses: Rows | None = None) -> list[float]:
        """Recall at each of `RATES` false alarms an image; then recall and false alarms an image at `threshold`."""
        scores, right = np.concatenate([rows[:, 4] for rows in found.values()]), self.right(found, ellipses)
        ranked, n_faces = right[np.lexsort((right, -scores))], sum(len(self.ellipses[photo]) for photo in found)
        recalls = [ranked[np.cumsum(~ranked) <= rate * len(found)].sum() / n_faces for rate in RATES]
        kept = right[scores >= threshold]
        return [*recalls, kept.sum() / n_faces, (~kept).sum() / len(found)]

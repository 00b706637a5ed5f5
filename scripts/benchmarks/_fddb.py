"""Scoring on FDDB with the reference script, which lies in tools/ beside the research data."""

import importlib.util
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

Rows = Mapping[str, np.ndarray]
"""By a photo's name: detections as rows of x, y, width, height and score, or faces as FDDB's ellipses."""
_BOX = ("x", "y", "width", "height", "score")


class Fddb:
    def __init__(self, data: Path) -> None:
        self._root = data / "fddb"
        spec = importlib.util.spec_from_file_location("score_fddb", data.parent / "tools" / "score_fddb.py")
        assert spec and spec.loader
        self._script = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self._script)
        self.ellipses: Rows = self._script.read_ellipses(self._root)
        lists = sorted(self._root.glob("FDDB-folds/*-ellipseList.txt"))
        self.folds = [[line for line in path.read_text().split() if "/" in line] for path in lists]

    def path(self, name: str) -> Path:
        return self._root / "originalPics" / f"{name}.jpg"

    def score(self, found: Rows, ellipses: Rows | None = None) -> dict[str, float]:
        """What the script prints for the photos in `found`. `ellipses` stand in for FDDB's own."""
        ellipses = ellipses or self.ellipses
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "FDDB-folds").mkdir()
            with (
                (folder / "FDDB-folds" / "all-ellipseList.txt").open("w") as labels,
                (folder / "found").open("w") as out,
            ):
                for photo, rows in found.items():
                    print(photo, len(ellipses[photo]), sep="\n", file=labels)
                    np.savetxt(labels, ellipses[photo])
                    faces = [dict(zip(_BOX, row, strict=False)) for row in rows.tolist()]
                    print(json.dumps({"image": f"{photo}.jpg", "faces": faces}), file=out)
            return self._script.score(folder, folder / "found")

    def recalls(self, found: Rows) -> list[float]:
        """At 0.01, 0.1 and 0.35 false alarms an image."""
        scores = self.score(found)
        return [scores[f"recall@{rate}"] for rate in self._script.FALSE_ALARMS_PER_IMAGE]

    def claims(self, found: Rows) -> Rows:
        """For each detection, the index of the face that it finds, or -1. Rows must be best first."""
        boxes = {name: np.hstack([rows[:, :2] + rows[:, 2:4] / 2, rows[:, 2:5]]) for name, rows in found.items()}
        shift, wider, taller = self._script.fit_box_style(boxes, self.ellipses)
        for rows in boxes.values():
            rows[:, 1] += shift * rows[:, 3]
            rows[:, 2:4] *= wider, taller
        return {name: self._script.match(rows, self.ellipses[name], 0.5) for name, rows in boxes.items()}

"""Other face detectors, each as a function from a BGR image to rows of x, y, width, height and score."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

Finder = Callable[[np.ndarray], np.ndarray]


def opencv(path: Path, scored: bool) -> Finder:
    """A cascade with OpenCV's default arguments; or, if `scored`, the long tail ranked by neighbour count."""
    import cv2

    cascade = cv2.CascadeClassifier(str(path))

    def find(image: np.ndarray) -> np.ndarray:
        if not scored:
            return cascade.detectMultiScale(image)
        boxes, counts = cascade.detectMultiScale2(image, minNeighbors=1)
        return np.column_stack([np.reshape(boxes, (-1, 4)), np.ravel(counts)])

    return find


def dlib_hog(scored: bool) -> Finder:
    """Upsampled once, which finds faces from 40 pixels."""
    import dlib

    detector = dlib.get_frontal_face_detector()

    def find(image: np.ndarray) -> np.ndarray:
        boxes, scores, _ = detector.run(image, 1, -0.5 if scored else 0)
        return np.reshape(
            [(b.left(), b.top(), b.width(), b.height(), s) for b, s in zip(boxes, scores, strict=True)], (-1, 5)
        )

    return find


def yunet(data: Path, threshold: float, shrink: int = 1) -> Finder:
    """The CNN under onnxruntime, on one thread, on the image made `shrink` times smaller."""
    import cv2
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(data / "peers" / "yunet_n_dynamic.onnx", options)
    names = [output.name for output in session.get_outputs()]

    def find(image: np.ndarray) -> np.ndarray:
        if shrink > 1:
            image = cv2.resize(image, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
        padded = cv2.copyMakeBorder(image, 0, -image.shape[0] % 32, 0, -image.shape[1] % 32, cv2.BORDER_CONSTANT)
        outputs = dict(zip(names, session.run(None, {"input": cv2.dnn.blobFromImage(padded)}), strict=True))
        parts = []
        for stride in 8, 16, 32:
            scores = np.sqrt(outputs[f"cls_{stride}"] * outputs[f"obj_{stride}"]).ravel()
            cells = np.flatnonzero(scores > threshold)
            offsets, sizes = np.hsplit(outputs[f"bbox_{stride}"][0, cells], 2)
            centres = np.column_stack(np.divmod(cells, padded.shape[1] // stride)[::-1]) + offsets
            boxes = np.hstack([centres - np.exp(sizes) / 2, np.exp(sizes)]) * stride * shrink
            parts.append(np.column_stack([boxes, scores[cells]]))
        rows = np.concatenate(parts)
        return rows[np.array(cv2.dnn.NMSBoxes(rows[:, :4].tolist(), rows[:, 4].tolist(), threshold, 0.3), int)]

    return find

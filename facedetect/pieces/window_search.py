"""The sliding window: any classifier of patches becomes a detector by being asked about every place and size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from classifiers.support.arrays import row_blocks
from classifiers.support.validation import check_count, check_number
from facedetect.errors import InputError
from facedetect.viola_jones.group_rectangles import groupRectangles
from facedetect.viola_jones.scales import plan_search

from .integral_image import as_grey

_WINDOWS_AT_ONCE = 4096


def windows(
    grey: Any, size: tuple[int, int] = (24, 24), *, scale_factor: float = 1.2, step: int = 2, min_size: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Every window of a picture, and of ever smaller copies of it, a batch at a time.

    Parameters
    ----------
    grey : array of shape (height, width)
        Grey levels from 0 to 255.
    size : (int, int)
        The window's width and height.
    scale_factor : float
        How much smaller each copy is than the last.
    step : int
        The distance between windows, in pixels of the copy.
    min_size : int
        The least width of a box in the picture.

    Yields
    ------
    boxes : int ndarray of shape (n, 4)
        Each window's x, y, width and height in the picture.
    patches : uint8 ndarray of shape (n, height, width)

    Examples
    --------
    >>> [(len(boxes), boxes[-1].tolist()) for boxes, patches in windows(np.zeros((48, 48)), scale_factor=2)]
    [(169, [24, 24, 24, 24]), (1, [0, 0, 48, 48])]
    """
    picture, step = Image.fromarray(as_grey(grey, "height", "width")), check_count("step", step)
    width, height = (check_count("each side of the window", side) for side in size)
    if check_number("scale_factor", scale_factor) <= 1:
        raise InputError(f"scale_factor must be above 1, not {scale_factor}")
    if picture.width < width or picture.height < height:
        return
    plan = plan_search((width, height), picture.size, float(scale_factor), (0, 0), (0, 0))
    for scale in plan.scales[plan.boxes[:, 0] >= check_count("min_size", min_size, 0)].tolist():
        shrunk = max(width, round(picture.width / scale)), max(height, round(picture.height / scale))
        level = np.asarray(picture.resize(shrunk, Image.Resampling.BILINEAR))
        patches = np.lib.stride_tricks.sliding_window_view(level, (height, width))[::step, ::step]
        for rows in row_blocks(len(patches), patches.shape[1], _WINDOWS_AT_ONCE):
            y, x = np.mgrid[rows, : patches.shape[1]].reshape(2, -1) * step
            boxes = np.column_stack([x, y, np.full(len(x), width), np.full(len(x), height)])
            yield np.rint(boxes * scale).astype(int), patches[rows].reshape(-1, height, width)


def sliding_window(classifier: Any, grey: Any, *, min_neighbors: int = 3, **settings: Any) -> np.ndarray:
    """The boxes round the objects that a classifier finds, of shape (n_objects, 4): x, y, width and height.

    Parameters
    ----------
    classifier : fitted model or pipeline
        It has two classes, of which the second is the object. It is given patches of shape (n, height, width), or
        if it was fitted to rows of pixels, those.
    grey : array of shape (height, width)
    min_neighbors : int
        Similar windows are merged by `facedetect.groupRectangles`, and an object needs more than this many. With 0,
        every accepted window is returned.
    **settings
        `size`, `scale_factor`, `step` and `min_size`, as for `windows`.

    References
    ----------
    Rowley, Baluja and Kanade, "Neural network-based face detection", 1998.

    Examples
    --------
    >>> from classifiers import MinimumDistance
    >>> bright = MinimumDistance().fit([[200] * 16, [255] * 16], [False, True])
    >>> picture = np.zeros((20, 20))
    >>> picture[6:10, 2:6] = 255
    >>> sliding_window(bright, picture, size=(4, 4), scale_factor=2, min_neighbors=0).tolist()
    [[2, 6, 4, 4]]
    """
    if len(getattr(classifier, "classes_", ())) != 2:
        raise InputError("the classifier must be fitted to two classes: the background, and then the object")
    accepted = [np.empty((0, 4), int)]
    for boxes, patches in windows(grey, **settings):
        samples = patches.reshape(len(patches), -1) if hasattr(classifier, "n_features_in_") else patches
        accepted.append(boxes[classifier.predict(samples) == classifier.classes_[1]])
    return groupRectangles(np.concatenate(accepted), min_neighbors)[0]

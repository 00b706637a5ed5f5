"""The integral image: ``I[y, x]`` is the sum of the pixels above row ``y`` and left of column ``x``.

One pass builds it: each entry is the entry above it, plus the sum of its row of pixels so far. Any rectangle's sum then
takes four entries, those at its corners:

    A --- B
    |     |      sum = D - B - C + A
    C --- D
"""

from typing import Any

import numpy as np

from facedetect.errors import InputError


def integral_image(grey: Any) -> np.ndarray:
    """The integral image of a grey picture.

    Parameters
    ----------
    grey : array of shape (height, width)
        Whole numbers from 0 to 255.

    Returns
    -------
    ndarray of shape (height + 1, width + 1), whose first row and column are 0.

    References
    ----------
    Viola and Jones, "Rapid object detection using a boosted cascade of simple features", 2001.

    Examples
    --------
    >>> integral_image([[1, 2], [3, 4]]).tolist()
    [[0, 0, 0], [0, 1, 3], [0, 4, 10]]
    """
    grey = as_grey(grey, "height", "width")
    integral = np.zeros((grey.shape[0] + 1, grey.shape[1] + 1), np.int64)
    for y, row in enumerate(grey.tolist()):
        row_sum = 0
        for x, pixel in enumerate(row):
            row_sum += pixel
            integral[y + 1, x + 1] = integral[y, x + 1] + row_sum
    return integral


def rectangle_sum(integral: np.ndarray, x: int, y: int, width: int, height: int) -> int:
    """The sum of a rectangle of any size, from four entries of the `integral_image`.

    Parameters
    ----------
    integral : ndarray of shape (height + 1, width + 1)
    x, y, width, height : int
        The rectangle, in pixels from the top left.

    Examples
    --------
    >>> rectangle_sum(integral_image([[1, 2], [3, 4]]), x=1, y=0, width=1, height=2)
    6
    """
    right, bottom = x + width, y + height
    if not (0 <= x <= right < integral.shape[1] and 0 <= y <= bottom < integral.shape[0]):
        raise InputError(f"the rectangle {x, y, width, height} does not lie in the picture")
    return int(integral[bottom, right] - integral[bottom, x] - integral[y, right] + integral[y, x])


def as_grey(pixels: Any, *axes: str) -> np.ndarray:
    """`pixels` as uint8, if it has these axes and holds grey levels."""
    try:
        array = np.asarray(pixels)
    except ValueError as error:
        raise InputError("the patches must all have one size") from error
    if array.ndim != len(axes) or 0 in array.shape[-2:]:
        raise InputError(f"expected grey levels of shape ({', '.join(axes)}), not {array.shape}")
    if array.dtype != np.uint8 and (array.dtype.kind not in "iuf" or (array != array.clip(0, 255).round()).any()):
        raise InputError("grey levels must be whole numbers from 0 to 255; multiply those from 0 to 1 by 255 and round")
    return array.astype(np.uint8, copy=False)

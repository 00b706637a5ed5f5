"""Windows that are not neighbours: their integral images, laid out so that a vector holds one entry of several.

The scan's own code computes the integral images and the features; only the strides differ. A window therefore scores
the same here as in a scan. A patch is a window's pixels with a border of one, which its gradients need.
"""

import numpy as np

from classifiers.runtime.kernel import kernel
from facedetect.detection.cascade import Window
from facedetect.detection.channels import LANES, N_CHANNELS
from facedetect.detection.integral import integrate, pixels_needed


def patch_shape(window: Window) -> tuple[int, int]:
    return window.height + 2, window.width + 2


def block_shape(window: Window, lanes: int) -> tuple[int, int, int, int]:
    """That of the int16 integral images of `lanes` patches."""
    return window.n_rows + 1, N_CHANNELS, window.n_columns + 1, lanes


def block_strides(window: Window, lanes: int) -> tuple[int, int, int]:
    return N_CHANNELS * (window.n_columns + 1) * lanes, (window.n_columns + 1) * lanes, lanes


@kernel
def fill_block(block: np.ndarray, patches: np.ndarray, first: int) -> None:
    """Integrate uint8 `patches`, from `first` on, into a lane each. Lanes past the last patch are left as they are."""
    n_rows, _, n_columns, lanes = block.shape
    pixels = np.empty(pixels_needed(n_rows - 1, n_columns - 1), np.uint8)  # what lies past the patch reaches no entry
    plain = np.empty((n_rows, N_CHANNELS, LANES), np.int16)
    for lane in range(min(lanes, len(patches) - first)):
        index = np.uintp(first + lane)
        for y in range(patches.shape[1]):
            for x in range(patches.shape[2]):
                pixels[y, x] = patches[index, y, x]
        integrate(pixels, n_rows - 1, n_columns - 1, plain)
        for y in range(n_rows):
            for channel in range(N_CHANNELS):
                for x in range(n_columns):
                    block[y, channel, x, lane] = plain[y, channel, x]

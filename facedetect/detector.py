"""The Python interface: `detect` for one call, `Detector` to keep settings and a model."""

import io
import os
from numbers import Integral, Real
from typing import Any

import numpy as np
from PIL import Image

from facedetect.defaults import THRESHOLD
from facedetect.errors import InputError
from facedetect.face import Face, clipped_face
from facedetect.media.grey import to_grey
from facedetect.media.images import image_grey, read_grey
from facedetect.media.source import FileLike, Source
from facedetect.models import load_model

ImageLike = FileLike | Image.Image | np.ndarray


class Detector:
    """A model and its settings. It can be reused, pickled, and shared between threads.

    `model` is the path of a trained model or of an OpenCV XML cascade; None is the face model in the package.
    Faces that score under `threshold` are dropped. `min_size` and `max_size` bound the side of a face in pixels;
    None means the model's own smallest size, and no limit. `threads` is for each call; None means every core.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        threshold: float = THRESHOLD,
        min_size: int | None = None,
        max_size: int | None = None,
        threads: int | None = None,
    ) -> None:
        if not isinstance(threshold, Real) or not 0 <= threshold <= 1:
            raise InputError(f"threshold must be from 0 to 1, not {threshold!r}")
        for name, value in {"min_size": min_size, "max_size": max_size, "threads": threads}.items():
            if value is not None and (not isinstance(value, Integral) or value < 1):
                raise InputError(f"{name} must be a whole number of at least 1, not {value!r}")
        if min_size and max_size and min_size > max_size:
            raise InputError(f"min_size ({min_size}) is larger than max_size ({max_size})")
        self.model = load_model(model)
        self.threshold = float(threshold)
        self.min_size = min_size
        self.max_size = max_size
        self.threads = threads

    def detect(self, image: ImageLike, bgr: bool = False) -> list[Face]:
        """The faces in an image, best first.

        `image` is a path, the bytes of a file, an open file, a PIL image, or a grey, RGB or RGBA array.
        `bgr` says that an array has OpenCV's channel order. Of a file with several pages, this searches the first.
        """
        grey = _grey(image, bgr, self.threads)
        height, width = grey.shape
        rows = self.model.find(grey, self.threshold, self.min_size, self.max_size, self.threads)
        return [face for row in rows.tolist() if (face := clipped_face(row, width, height))]


def detect(
    image: ImageLike,
    *,
    model: str | os.PathLike[str] | None = None,
    threshold: float = THRESHOLD,
    min_size: int | None = None,
    max_size: int | None = None,
    threads: int | None = None,
    bgr: bool = False,
) -> list[Face]:
    """The faces in an image, best first. `Detector` and `Detector.detect` describe the arguments."""
    return Detector(model, threshold, min_size, max_size, threads).detect(image, bgr)


def _grey(image: Any, bgr: bool, threads: int | None) -> np.ndarray:
    if isinstance(image, Image.Image):
        source = Source(io.BytesIO(), os.fsdecode(getattr(image, "filename", "")) or "the image")
        source.check_size(*image.size)
        with source.decoding():
            return image_grey(image, threads)
    if hasattr(image, "__array__"):
        pixels = np.asarray(image)
        if pixels.ndim >= 2:
            Source(io.BytesIO(), "the array").check_size(pixels.shape[1], pixels.shape[0])
        return to_grey(pixels, bgr, threads)
    return read_grey(image, threads)

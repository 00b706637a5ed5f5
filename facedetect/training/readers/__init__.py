"""Reading datasets, whatever their format. docs/datasets.md describes the formats.

`formats` works out what a path holds, the module of that format lists its entries, and `placing` checks their boxes
against the images. Every fault in a dataset is an InputError that names the file and, where there is one, the line.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from facedetect.annotations.annotation import Annotation
from facedetect.annotations.entries import Split
from facedetect.annotations.image_lists import list_images
from facedetect.annotations.vec import read_vec
from facedetect.errors import InputError, describe

from .classes import keep_classes
from .discovery import find_sources, is_annotated
from .placing import place_boxes

__all__ = ["find_sources", "is_annotated", "list_images", "read_annotations", "read_vec"]


def read_annotations(
    path: str | os.PathLike[str],
    classes: Sequence[str] = (),
    split: Split = "train",
    images: str | os.PathLike[str] | None = None,
) -> dict[Path, list[Annotation]]:
    """The boxes of each image of a dataset, given as its folder or its annotation file.

    `classes` names the objects of a dataset that has several kinds; the other kinds are background. Where `path`
    holds both a training and a held-out part, `split` says which to read. `images` is the folder of the images, if
    they are not in a usual place.
    """
    if images is not None and not os.path.isdir(images):
        raise InputError(f"{images}: the images must be given as a folder, and there is no such folder")
    given = [] if images is None else [Path(images)]
    try:
        entries = [entry for source in find_sources(Path(path), split) for entry in source.read(split, given)]
    except OSError as error:
        raise InputError(describe(error)) from None
    if not entries:
        raise InputError(f"{path}: it lists no images")
    return place_boxes(keep_classes(entries, [classes] if isinstance(classes, str) else classes, Path(path)))

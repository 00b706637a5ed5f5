"""Reading all the labels at a path, as entries or as the faces that a search would give."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from facedetect.annotations.datasets.discovery import CSV, RESULTS, LabelSet, find_label_sets
from facedetect.annotations.datasets.placing import placed
from facedetect.annotations.entries import Box, Entry, PathLike, Split, at, flag
from facedetect.annotations.image_finder import plain, usual_folders
from facedetect.annotations.landmarks import with_our_landmarks
from facedetect.errors import InputError, describe
from facedetect.face import FACE_LABEL, Face, Frame, clipped_face


class Labelled(NamedTuple):
    """What the labels say of one file."""

    frames: list[Frame]
    fault: str = ""  # why they cannot be used: the file is gone, or is not the one that was labelled
    doubt: str = ""  # why they may leave out a face that someone meant to hide


def read_entries(path: Path, split: Split, images: PathLike | None, as_typed: bool = False) -> list[Entry]:
    """With `as_typed`, the names in our own results start from the working directory, if any of them is there."""
    if images is not None and not os.path.isdir(images):
        raise InputError(f"{images}: the images must be given as a folder, and there is no such folder")
    entries: list[Entry] = []
    try:
        label_sets = find_label_sets(path, split)
        for labels in label_sets:
            if images is not None:
                is_tree = labels.path.is_dir() and labels.path.is_relative_to(path)  # a tree may mirror the images
                mirror = [Path(images, labels.path.relative_to(path))] if is_tree else []
                entries += labels.read(split, [*mirror, Path(images)])
            else:
                entries += _as_typed(labels) if as_typed and labels.is_ours() else labels.read(split)
    except OSError as error:
        raise InputError(describe(error)) from None
    if not entries:
        raise InputError(f"{path}: it lists no images")
    return entries if label_sets[0].format in (CSV, RESULTS) else with_our_landmarks(entries)


def read_labelled(path: Path, images: PathLike | None = None) -> dict[Path, Labelled]:
    """Each file that the labels name, by its real path. A fault in one does not keep the others from being read."""
    by_image, by_file = defaultdict[Path, list[Entry]](list), defaultdict[Path, list[Entry]](list)
    for entry in read_entries(path, "all", images, as_typed=True):
        by_image[entry.image].append(entry)
    for image, entries in by_image.items():
        by_file[Path(os.path.realpath(image)) if os.path.isfile(image) else image] += entries
    found = {}
    for file, entries in by_file.items():
        try:
            found[file] = _labelled(placed(entries, check_empty=True))
        except InputError as error:
            found[file] = Labelled([], fault=str(error))
    return found


def _as_typed(results: LabelSet) -> Sequence[Entry]:
    entries = list(results.read("all", [Path()]))
    are_here = any(os.path.isfile(entry.image) for entry in entries)
    return entries if are_here else list(results.read("all", usual_folders(results.path)))


def _labelled(entries: Iterable[Entry]) -> Labelled:
    frames: dict[int | None, Frame] = {}
    doubt = ""
    for entry in entries:
        width, height = map(round, entry.size)
        frame = frames.setdefault(entry.frame, Frame(width, height, [], entry.frame, entry.time))
        doubt = doubt or entry.doubt
        for box in entry.boxes:
            if face := _face(box, width, height):
                frame.faces.append(face)
            else:
                doubt = doubt or f"{box.place}: this box covers no pixel of the picture; correct it or delete it"
    for frame in frames.values():  # a file that was listed twice has each face once
        frame.faces[:] = sorted(dict.fromkeys(frame.faces), key=lambda face: -face.score)
    return Labelled(sorted(frames.values(), key=lambda frame: frame.number or 0), doubt=doubt)


def _face(box: Box, width: int, height: int) -> Face | None:
    """None if no pixel of it is in the picture. A side of 0 is not known."""
    found = box.annotation
    points = list(zip(found.landmarks[::2], found.landmarks[1::2], strict=True))
    label = FACE_LABEL if plain(box.label) in ("", box.number, FACE_LABEL) else box.label
    with at(box.place):
        keep = flag("keep", box.keep)
    size = width or sys.maxsize, height or sys.maxsize
    return clipped_face(found[:4], box.score, points, size, id=box.track, label=label, keep=keep)

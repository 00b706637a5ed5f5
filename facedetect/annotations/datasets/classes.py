"""Choosing the classes of a dataset that are the object."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from facedetect.annotations.entries import Box, Entry, quoted
from facedetect.annotations.image_finder import plain
from facedetect.errors import InputError

ALL, UNLABELLED = "all", "unlabelled"
_MOST_NAMED = 100


def keep_classes(entries: list[Entry], classes: Sequence[str], path: Path) -> list[Entry]:
    """The entries with only the boxes of `classes`."""
    boxes = [box for entry in entries for box in entry.boxes]
    if not any(box.label for box in boxes):
        wanted = {plain(name) for name in classes}
        if not (boxes and wanted) or wanted & {ALL, UNLABELLED}:
            return entries
        entries = _labelled_by_column(entries, wanted, path)
        boxes = [box for entry in entries for box in entry.boxes]
    counts = Counter(_label(box) for box in boxes if not box.annotation.ignore)
    listing = ", ".join(f"{quoted(label)} ({count:,})" for label, count in counts.most_common(_MOST_NAMED))
    listing += f" and {len(counts) - _MOST_NAMED:,} more" if len(counts) > _MOST_NAMED else ""
    if not classes:
        if len(counts) > 1:
            raise InputError(f"{path}: it has several classes; choose with --class, or take --class {ALL}: {listing}")
        return entries
    known = {box.number: _label(box) for box in boxes if box.number} | {_label(box): _label(box) for box in boxes}
    known.setdefault(UNLABELLED, UNLABELLED)
    wanted = set()
    for name in classes:
        key = plain(name)
        if key not in known and key != ALL:
            raise InputError(f"{path}: no box has the class {name!r}; its classes are {listing}")
        wanted |= {known[key]} if key in known else set(known.values())
    return [entry._replace(boxes=list(_kept(entry.boxes, wanted))) for entry in entries]


def _labelled_by_column(entries: list[Entry], wanted: set[str], path: Path) -> list[Entry]:
    """A table may call its column of classes anything: it is the one in which the wanted names stand."""
    cells = {cell for entry in entries for box in entry.boxes for cell in box.cells}
    columns = sorted({column for column, value in cells if plain(value) in wanted})
    if len(columns) > 1:
        raise InputError(f"{path}: the classes could be in {' or '.join(map(quoted, columns))}; name one column class")
    if not columns:
        raise InputError(
            f"{path}: its boxes have no classes, so none is {quoted(min(wanted))}; "
            f"leave out --class, or add {UNLABELLED} to it to take them all"
        )
    return [
        entry._replace(boxes=[box._replace(label=dict(box.cells)[columns[0]]) for box in entry.boxes])
        for entry in entries
    ]


def _label(box: Box) -> str:
    return plain(box.label) or UNLABELLED


def _kept(boxes: list[Box], wanted: set[str]) -> Iterator[Box]:
    for box in boxes:
        if _label(box) in wanted:
            yield box
        elif not box.label:  # it may well be the object, so it cannot be background
            yield box._replace(annotation=box.annotation._replace(ignore=True))

"""The JSON, JSON Lines and text of detect-faces: each image or frame, with its faces."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from facedetect.face import FACE_LABEL, LANDMARK_COLUMNS

from .entries import ONLY_EVENTS, Box, Entry, at, number, quoted, rectangle, whole
from .image_finder import ImageFinder, result_folders
from .json_records import Record, parse_json, points, records, stated_size, word
from .text import MAX_BYTES_A_SET, read_text

_HEADING = re.compile(r"(?P<image>.{1,4096}?)(?: frame (?P<frame>\d+)(?: at (?P<time>[\d.]+) s)?)?: \d+ faces?\s*")


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    finder = None
    for place, record in _records(path):
        with at(place):
            if not (isinstance(record, dict) and isinstance(name := record.get("image"), str) and "faces" in record):
                raise ValueError('expected an object with an "image" and its "faces"')
            if "event" in record:
                raise ValueError(ONLY_EVENTS)
            finder = finder or ImageFinder(images or result_folders(path, name))
            boxes = [_box(*face) for face in records(place, record, "faces")]
            frame = whole("frame", word(record, "frame", ""))
            time = None if record.get("time") is None else number("time", word(record, "time"))
            yield Entry(place, finder.find(name), boxes, stated_size(record), frame=frame, time=time)


def is_results(head: str) -> bool:
    """Whether a file that starts so is one of these."""
    if _HEADING.fullmatch(head.lstrip().partition("\n")[0]):
        return True
    return all(re.search(pattern, head) for pattern in (r"\A\s*[\[{]", r'"image"\s*:', r'"faces"\s*:\s*\['))


def _records(path: Path) -> Iterator[tuple[str, object]]:
    text = read_text(path, MAX_BYTES_A_SET)
    if _HEADING.fullmatch(text.lstrip().partition("\n")[0]):
        yield from _text_records(path, text)
    elif text.lstrip().startswith("["):
        yield from records(path, {"images": parse_json(text, path)}, "images")
    elif text.lstrip().startswith("{\n"):  # one image's line, laid out by an editor
        yield os.fspath(path), parse_json(text, path)
    else:
        for index, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield f"{path}, line {index}", parse_json(line, path, index)


def _text_records(path: Path, text: str) -> list[tuple[str, Record]]:
    """The count in a heading is not checked, so that a face can be removed by deleting its line."""
    found: list[tuple[str, Record]] = []
    faces: list[Record] = []
    for index, line in enumerate(text.split("\n"), 1):
        if heading := _HEADING.fullmatch(line):
            faces = []
            found.append((f"{path}, line {index}", heading.groupdict() | {"faces": faces}))
            continue
        with at(f"{path}, line {index}"):
            fields = shlex.split(line)
            if not all("=" in field for field in fields):
                raise ValueError("neither a picture's name nor a face, as detect-faces prints them")
        if fields:
            faces.append(dict(field.split("=", 1) for field in fields))
    return found


def _box(place: str, face: Record) -> Box:
    with at(place):
        x, y, width, height = (number(key, word(face, key)) for key in ("x", "y", "width", "height"))
        if len(landmarks := points(face, "landmarks")) not in (0, len(LANDMARK_COLUMNS)):
            raise ValueError(f'"landmarks" is {quoted(face["landmarks"])}; write five of [x, y], or leave it out')
        score, track = number("score", word(face, "score", "1")), whole("id", word(face, "id", ""))
        label, keep = word(face, "label", FACE_LABEL), word(face, "keep", "")
        return Box(place, rectangle(x, y, width, height), label, score=score, track=track, keep=keep).marked(landmarks)

"""Printing results as text, JSON, JSON Lines or CSV: for each frame, or when a face appears and leaves."""

import csv
import io
import json
import math
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import IO, Any

from facedetect.cli.common import csv_text, printable
from facedetect.face import LANDMARK_COLUMNS, Face, Frame
from facedetect.search.tracking import MAX_GAP

CSV_COLUMNS = ("image", "x", "y", "width", "height", "score", "frame", "time", "id", *LANDMARK_COLUMNS)


class Report:
    """Writes UTF-8 to `stream`. A CSV table has `more_columns` after the usual ones."""

    def __init__(self, stream: IO[bytes], format_name: str, more_columns: Sequence[str] = ()) -> None:
        self.stream = stream
        self._format = format_name
        self._columns = (*CSV_COLUMNS, *more_columns)
        self.on_terminal = stream.isatty()
        self._separator = "\n"
        self.write({"json": "[", "csv": ",".join(self._columns) + "\n"}.get(format_name, ""))

    def add(self, name: str, frame: Frame, event: str = "") -> None:
        """With an `event`, the frame holds just the face to which it happened."""
        marks = {"event": event} if event else {}
        if self._format == "text":
            self.write(_text(name, frame, event))
        elif self._format == "csv":
            self.write(_csv(name, frame, self._columns, marks))
        elif self._format == "jsonl":
            self.write(json.dumps(marks | json_record(name, frame)) + "\n")
        else:
            self.write(self._separator + json.dumps(marks | json_record(name, frame)))
            self._separator = ",\n"

    def close(self) -> None:
        if self._format == "json":
            self.write("\n]\n")

    def write(self, text: str) -> None:
        self.stream.write(text.encode(errors="surrogateescape"))
        self.stream.flush()


class EventReport(Report):
    """Each event is printed as a frame with that one face. A face appears when it first reaches `least_score`."""

    def __init__(self, stream: IO[bytes], format_name: str, more_columns: Sequence[str], least_score: float) -> None:
        super().__init__(stream, format_name, (*more_columns, "event"))
        self._name, self._least_score = "", least_score
        self._last_seen: dict[int, Frame] = {}  # for each id in view

    def add(self, name: str, frame: Frame, event: str = "") -> None:
        if name != self._name or not frame.number:
            self._leave()
        self._name = name
        faces = [face for face in frame.faces if face.id in self._last_seen or face.score >= self._least_score]
        new = [face for face in faces if face.id not in self._last_seen]
        self._last_seen |= {face.id: replace(frame, faces=[face]) for face in faces if face.id is not None}
        self._leave(before=(frame.time or 0) - MAX_GAP)  # by when the tracker has given up, and an id cannot come back
        for face in new:
            super().add(name, replace(frame, faces=[face]), "appeared")

    def close(self) -> None:
        self._leave()
        super().close()

    def _leave(self, before: float = math.inf) -> None:
        for track in [track for track, frame in self._last_seen.items() if (frame.time or 0) < before]:
            super().add(self._name, self._last_seen.pop(track), "left")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "es" if noun.endswith("ch") else "s")


def _position(frame: Frame) -> dict[str, Any]:
    position: dict[str, Any] = {} if frame.number is None else {"frame": frame.number}
    return position if frame.time is None else position | {"time": round(frame.time, 6)}


def json_record(name: str, frame: Frame) -> dict[str, Any]:
    faces = [face.to_dict() for face in frame.faces]
    return {"image": name, **_position(frame), "width": frame.width, "height": frame.height, "faces": faces}


def _text(name: str, frame: Frame, event: str) -> str:
    place = "" if frame.number is None else f" frame {frame.number}"
    place += "" if frame.time is None else f" at {frame.time:.3f} s"
    if event:
        return f"{printable(name)}{place}: {event} {face_text(frame.faces[0])}\n"
    heading = f"{printable(name)}{place}: {counted(len(frame.faces), 'face')}\n"
    return heading + "".join(f"  {face_text(face)}\n" for face in frame.faces)


def face_text(face: Face) -> str:
    fields = face.to_dict()
    fields["score"] = f"{fields['score']:.3f}"
    fields.pop("landmarks", None)
    if "label" in fields:
        fields["label"] = shlex.quote(printable(face.label))
    return " ".join(f"{key}={value}" for key, value in fields.items())


def _csv(name: str, frame: Frame, columns: Sequence[str], marks: dict[str, str]) -> str:
    text = io.StringIO()
    # The csv module quotes a carriage return only if the terminator holds one.
    quoting: Any = csv.QUOTE_ALL if "\r" in name else csv.QUOTE_MINIMAL
    writer = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n", quoting=quoting)
    shared = {"image": csv_text(name), **_position(frame), **marks}
    writer.writerows([shared | _csv_fields(face) for face in frame.faces] or [shared])
    return text.getvalue()


def _csv_fields(face: Face) -> dict[str, Any]:
    fields = face.to_dict() | {"label": csv_text(face.label)}
    coordinates = [value for point in fields.pop("landmarks", ()) for value in point]
    return fields | dict(zip(LANDMARK_COLUMNS, coordinates, strict=False))

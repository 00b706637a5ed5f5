"""Printing results as text, JSON, JSON Lines or CSV, a frame at a time."""

import csv
import io
import json
from typing import IO, Any

from facedetect.cli.common import csv_text, printable
from facedetect.face import LANDMARK_COLUMNS, Face, Frame

FORMATS = ("text", "json", "jsonl", "csv")
LABEL_FORMATS = ("coco", "yolo", "voc", "labelme", "xmp")
CSV_COLUMNS = ("image", "x", "y", "width", "height", "score", "frame", "time", "id", *LANDMARK_COLUMNS)


class Report:
    """Writes UTF-8 to `stream`."""

    def __init__(self, stream: IO[bytes], format_name: str) -> None:
        self.stream = stream
        self._format = format_name
        self.on_terminal = stream.isatty()
        self._separator = "\n"
        self._write({"json": "[", "csv": ",".join(CSV_COLUMNS) + "\n"}.get(format_name, ""))

    def add(self, name: str, frame: Frame) -> None:
        if self._format == "text":
            self._write(_text(name, frame))
        elif self._format == "csv":
            self._write(_csv(name, frame))
        elif self._format == "jsonl":
            self._write(json.dumps(json_record(name, frame)) + "\n")
        else:
            self._write(self._separator + json.dumps(json_record(name, frame)))
            self._separator = ",\n"

    def close(self) -> None:
        if self._format == "json":
            self._write("\n]\n")
        self.stream.flush()

    def _write(self, text: str) -> None:
        self.stream.write(text.encode(errors="surrogateescape"))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)


def _position(frame: Frame) -> dict[str, Any]:
    position: dict[str, Any] = {} if frame.number is None else {"frame": frame.number}
    return position if frame.time is None else position | {"time": round(frame.time, 6)}


def json_record(name: str, frame: Frame) -> dict[str, Any]:
    faces = [face.to_dict() for face in frame.faces]
    return {"image": name, **_position(frame), "width": frame.width, "height": frame.height, "faces": faces}


def _text(name: str, frame: Frame) -> str:
    place = "" if frame.number is None else f" frame {frame.number}"
    place += "" if frame.time is None else f" at {frame.time:.3f} s"
    lines = [f"{printable(name)}{place}: {counted(len(frame.faces), 'face')}\n"]
    for face in frame.faces:
        fields = face.to_dict()
        fields["score"] = f"{fields['score']:.3f}"
        fields.pop("landmarks", None)
        lines.append("  " + " ".join(f"{key}={value}" for key, value in fields.items()) + "\n")
    return "".join(lines)


def _csv(name: str, frame: Frame) -> str:
    text = io.StringIO()
    # The csv module quotes a carriage return only if the terminator holds one.
    quoting: Any = csv.QUOTE_ALL if "\r" in name else csv.QUOTE_MINIMAL
    writer = csv.DictWriter(text, CSV_COLUMNS, lineterminator="\n", quoting=quoting)
    shared = {"image": csv_text(name), **_position(frame)}
    writer.writerows([shared | _csv_fields(face) for face in frame.faces] or [shared])
    return text.getvalue()


def _csv_fields(face: Face) -> dict[str, Any]:
    fields = face.to_dict()
    coordinates = [value for point in fields.pop("landmarks", ()) for value in point]
    return fields | dict(zip(LANDMARK_COLUMNS, coordinates, strict=False))

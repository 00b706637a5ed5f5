"""Opening the place that results go to, without losing anything that is there."""

import argparse
import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO

from facedetect.annotations import LABEL_FORMATS
from facedetect.batch.journal import HIDE, Entry, Journal, Settings, open_journal
from facedetect.cli.printing import EventReport, Report
from facedetect.defaults import THRESHOLD
from facedetect.errors import InputError
from facedetect.face import FACE_LABEL

_COLUMNS = "set of columns"


def check_named_outputs(args: argparse.Namespace) -> None:
    """Not even --overwrite lets --results or --report replace a file that the run reads, or that is not text."""
    read = [name for name in (*args.inputs, args.files_from, *args.model, args.faces) if name and os.path.isfile(name)]
    results = None if args.format in LABEL_FORMATS and args.format != "coco" else args.results
    for option, name in ("--results", results), ("--report", args.report):
        if name and (path := Path(name)).exists():
            if not path.is_file():
                raise InputError(f"{path}: {option} needs an ordinary file")
            with path.open("rb") as old:
                if any(map(path.samefile, read)) or b"\0" in old.read(64):  # a photo by another name, perhaps
                    raise InputError(f"{path}: this is an input or not a results file, and is never overwritten")


def results_shape(args: argparse.Namespace, labels: Sequence[str], has_keep_marks: bool = False) -> Settings:
    """The settings that decide how results are printed. A CSV table has only the further columns that it can fill."""
    columns = ["label"] * any(label != FACE_LABEL for label in labels) + ["keep"] * bool(args.keep or has_keep_marks)
    columns += ["roll", "yaw", "sharpness"] * args.measures
    shape = {"--format": args.format or "text", "--events": args.events or None, "--measures": args.measures or None}
    return shape | {HIDE: args.hide, _COLUMNS: columns or None}


def new_report(stream: IO[bytes], shape: Settings) -> Report:
    format_name, columns = shape.get("--format", "text"), shape.get(_COLUMNS) or ()
    if shape.get("--events"):
        return EventReport(stream, format_name, columns, THRESHOLD if shape[HIDE] else 0)  # weak patches are no events
    return Report(stream, format_name, columns)


def open_results_journal(args: argparse.Namespace, settings: Settings) -> contextlib.AbstractContextManager[Journal]:
    """For `--results`. A run can be resumed only with the same `settings`, which include the `results_shape`."""
    outputs = {"--output": bool(args.output), "--crop": bool(args.crop)}
    return open_journal(Path(args.results), settings | outputs, _render, args.resume, args.overwrite)


def _render(settings: Settings, stream: IO[bytes], entries: Iterable[Entry]) -> int:
    report = new_report(stream, settings)
    for entry in entries:
        for frame in entry.frames:
            report.add(entry.name, frame)
    length = stream.tell()
    report.close()
    return length

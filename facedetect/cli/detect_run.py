"""Carrying out the arguments of detect-faces, and printing what comes of them."""

import argparse
import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from facedetect.batch.destinations import plan_destinations
from facedetect.batch.inputs import STDIN, Input, find_inputs, read_path_list
from facedetect.batch.job import Job, Outcome
from facedetect.batch.journal import Journal, open_journal
from facedetect.batch.local import run_locally
from facedetect.cli.common import error_line, printable
from facedetect.cli.printing import CSV_COLUMNS, Report, counted
from facedetect.cli.progress import Progress
from facedetect.defaults import CROP_MARGIN, HIDING_MARGIN, HIDING_THRESHOLD, THRESHOLD
from facedetect.detector import Detector
from facedetect.errors import InputError
from facedetect.face import Frame
from facedetect.media.cropping import Crop
from facedetect.media.image_reader import configure_pillow
from facedetect.media.painting import Style
from facedetect.planes import Planes

NO_FACE = 3
_RESUMED_SETTINGS = ("format", "threshold", "min_size", "max_size", "biggest", "hide", "margin", "crop_size")
_RESUMED_FLAGS = ("fast", "all_rotations", "align")


def load_detector(args: argparse.Namespace) -> Detector:
    """The detector that the arguments ask for, with its kernels loaded."""
    settings = {name: getattr(args, name) for name in ("min_size", "max_size", "threads", "fast", "all_rotations")}
    detector = Detector(args.model, _threshold(args, bool(args.hide)), **settings)
    # Sizes that the model refuses stop the run here, not at every file, and workers need not each load the kernels.
    blank = np.zeros((2 * min(args.min_size or 64, 512),) * 2, np.uint8)
    detector.model.find(Planes(blank), detector.threshold, args.min_size, args.max_size, 1, args.fast)
    if args.align and not detector.model.has_landmarks:
        raise InputError(f"{args.model or 'the face model'}: --align needs landmarks, and this model gives none")
    return detector


def run(args: argparse.Namespace, detector: Detector) -> int:
    """Returns the exit status."""
    configure_pillow()
    return _run_batch(args, detector) if args.camera is None else _run_camera(args, detector)


def _threshold(args: argparse.Namespace, hiding: bool) -> float:
    return args.threshold if args.threshold is not None else HIDING_THRESHOLD if hiding else THRESHOLD


def _style(args: argparse.Namespace, default: str) -> Style:
    return Style(args.hide or default, HIDING_MARGIN if args.margin is None else args.margin)


def _run_camera(args: argparse.Namespace, detector: Detector) -> int:
    from facedetect.live.window import LiveView, show_camera

    ordinary, sensitive = (detector.replace(threshold=_threshold(args, hiding)) for hiding in (False, True))
    view = LiveView(ordinary, sensitive, _style(args, "blur"), bool(args.hide), args.biggest)
    report = args.format and Report(sys.stdout.buffer, args.format)
    try:
        for frame in show_camera(args.camera, view, Path(args.output or ".")):
            if report:
                report.add(args.camera, frame)
                report.stream.flush()
    finally:
        if report:
            report.close()
    return 0


def _run_batch(args: argparse.Namespace, detector: Detector) -> int:
    with contextlib.ExitStack() as stack:
        writes_pictures = args.output is not None or args.crop is not None
        paths, repeatable = _paths(args, stack, writes_pictures)
        job = Job(
            detector,
            args.biggest,
            plan_destinations(paths, args.output, args.crop) if writes_pictures else None,
            _style(args, "box"),
            args.crop and Crop(CROP_MARGIN if args.margin is None else args.margin, args.crop_size, args.align),
        )
        journal = stack.enter_context(_open_results(args, job)) if args.results else None
        report = None
        if journal:
            report = Report(journal.results, args.format, continued=journal.n_done > 0)
        elif not args.quiet:
            report = Report(sys.stdout.buffer, args.format)
        if report:
            stack.callback(report.close)

        many = args.files_from is not None or len(args.inputs) > 1 or os.path.isdir(args.inputs[0])
        count = (lambda: sum(1 for _ in find_inputs(paths(), read_pipes=False))) if repeatable else None
        progress = stack.enter_context(contextlib.closing(Progress(not args.quiet, many, count)))
        printer = _Printer(report, journal, progress, args.quiet, job.style.hides, journal.n_faces if journal else 0)
        inputs = printer.still_to_do(find_inputs(paths()))
        if args.scheduler:
            from facedetect.batch.cluster import run_on_cluster

            outcomes = run_on_cluster(job, inputs, args.scheduler)
        else:
            outcomes = run_locally(job, inputs)
        for outcome in stack.enter_context(contextlib.closing(outcomes)):
            printer.print(outcome, job.frames(outcome, progress.frames))
    return printer.finish()


def _paths(
    args: argparse.Namespace, stack: contextlib.ExitStack, repeat: bool
) -> tuple[Callable[[], Iterable[str]], bool]:
    """A function that lists the paths given, and whether it can be called again, which it can if `repeat`."""

    def given() -> Iterator[str]:
        yield from args.inputs
        if args.files_from is not None:
            yield from read_path_list(args.files_from, args.null)

    repeatable = args.files_from is None or (args.files_from != STDIN and os.path.isfile(args.files_from))
    if repeatable or not repeat:
        if args.files_from not in (None, STDIN):
            os.stat(args.files_from)  # a missing list must stop the run before the results file is started
        return given, repeatable
    spool = Path(stack.enter_context(tempfile.TemporaryDirectory()), "paths")
    with spool.open("w") as lines:
        lines.writelines(json.dumps(path) + "\n" for path in given())

    def spooled() -> Iterator[str]:
        with spool.open() as lines:
            yield from map(json.loads, lines)

    return spooled, True


def _open_results(args: argparse.Namespace, job: Job) -> contextlib.AbstractContextManager[Journal]:
    path = Path(args.results)
    if path.exists():
        given = [name for name in (*args.inputs, args.files_from, args.model) if name and os.path.exists(name)]
        if not path.is_file():
            raise InputError(f"{path}: --results needs an ordinary file")
        with path.open("rb") as old:
            if any(map(path.samefile, given)) or b"\0" in old.read(64):  # a photo by another name, perhaps
                raise InputError(f"{path}: this is an input or not a results file, and is never overwritten")
    values = {name: getattr(args, name) for name in _RESUMED_SETTINGS}
    values |= {name: getattr(args, name) or None for name in _RESUMED_FLAGS}  # as in a journal that lacks them
    settings: dict[str, Any] = {f"--{name.replace('_', '-')}": value for name, value in values.items()}
    settings["set of CSV columns"] = CSV_COLUMNS if args.format == "csv" else None
    settings["--blur, --pixelate or --fill"] = settings.pop("--hide")
    for name in ("model", "output", "crop"):
        settings[f"--{name}"] = getattr(args, name) and os.path.abspath(getattr(args, name))
    settings["common folder of the inputs"] = job.destinations and job.destinations.root
    return open_journal(path, settings, args.resume)


@dataclass
class _Printer:
    """Prints each outcome, and keeps the tally that decides the exit status."""

    report: Report | None
    journal: Journal | None
    progress: Progress
    quiet: bool
    hiding: bool
    n_faces: int
    n_resumed: int = 0
    n_searched: int = 0
    n_failed: int = 0
    n_skipped: int = 0

    def still_to_do(self, inputs: Iterable[Input]) -> Iterator[Input]:
        for item in inputs:
            if self.journal and self.journal.was_done(item):
                self.n_resumed += 1
                self.progress.file_done()
            else:
                yield item

    def print(self, outcome: Outcome, frames: Iterable[Frame]) -> None:
        name = outcome.item.name
        n_frames = n_faces = 0
        ids: set[int | None] = set()
        on_terminal = self.report is not None and self.report.stream.isatty()
        for frame in frames:
            n_frames += 1
            n_faces += len(frame.faces)
            ids.update(face.id for face in frame.faces if self.hiding)
            if self.report:
                with self.progress.cleared() if on_terminal else contextlib.nullcontext():
                    self.report.add(name, frame)
                    self.report.stream.flush()
        if self.journal and n_frames:  # an input that failed before its first line is tried again on resuming
            self.journal.record(outcome.item, n_faces)
        self.n_faces += n_faces
        self.n_searched += not (outcome.error or outcome.skipped)
        self.n_skipped += outcome.skipped
        if outcome.error:
            self.n_failed += 1
            self.progress.say(error_line(outcome.error))
        if self.hiding and outcome.copy and not self.quiet:
            faces = counted(n_faces if None in ids else len(ids), "face")
            span = f" in {n_frames} frames" if n_frames > 1 else ""
            self.progress.say(printable(f"{name}: {faces} hidden{span}, written to {_short(outcome.copy)}"))
        self.progress.file_done()

    def finish(self) -> int:
        notes = {
            f"{counted(self.n_resumed, 'file')} already done": self.n_resumed,
            f"{counted(self.n_skipped, 'file')} skipped as neither image nor video": self.n_skipped,
            f"{counted(self.n_failed, 'file')} failed": self.n_failed and self.n_failed + self.n_searched > 1,
            "no images or videos found": not (self.n_resumed or self.n_searched or self.n_failed),
        }
        if not self.quiet and any(notes.values()):
            print(error_line("; ".join(note for note, applies in notes.items() if applies)), file=sys.stderr)
        return 1 if self.n_failed else NO_FACE if self.quiet and not self.n_faces else 0


def _short(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path

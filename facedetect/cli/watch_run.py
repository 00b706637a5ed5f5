"""Carrying out the arguments of detect-faces on a live source: one search, and each output that was asked for."""

import argparse
import functools
import itertools
import os
import sys
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from classifiers.runtime.threads import thread_count
from facedetect.annotations import LABEL_FORMATS
from facedetect.batch.destinations import names_a_file
from facedetect.batch.job import measured, with_biggest_face
from facedetect.batch.ledger import OutputFolder, check_may_show_faces
from facedetect.batch.pictures import Pictures
from facedetect.cli.common import say
from facedetect.cli.printing import counted
from facedetect.cli.results_file import check_named_outputs, new_report, results_shape
from facedetect.cli.tally import NO_FACE
from facedetect.defaults import THRESHOLD
from facedetect.detector import Detector, Tracker
from facedetect.errors import InputError, describe
from facedetect.live.feed import Feed
from facedetect.live.window import Window
from facedetect.media.editing.painting import Style
from facedetect.media.editing.video_crops import VideoCrops
from facedetect.media.images.image_writer import image_format, write_image
from facedetect.media.suffixes import VIDEO_FORMATS, suffix
from facedetect.search.tracking import MAX_GAP

_NOTICE_SECONDS = 2.0


def watch(args: argparse.Namespace, detector: Detector, feed: Feed, pictures: Pictures) -> int:
    """Runs until the source ends or the user stops it. Returns the exit status."""
    if args.faces or args.keep or args.report or args.thumbnail or args.resume or args.scheduler:
        raise InputError(f"{feed.title}: --faces, --keep, --report, --thumbnail, --resume and --scheduler need files")
    if args.format in LABEL_FORMATS:
        raise InputError(f"{feed.title}: --format {args.format} is for photos")
    tracker, crops, report = Tracker(detector), None, None
    view: _View | None = None
    feed.notify, started = say, time.strftime("%Y%m%d-%H%M%S")
    with ExitStack() as stack:
        frames = tracker.follow(feed, lambda: view.obey(view.window.key()) if view else None)
        first = next(stack.enter_context(closing(frames)))  # no output is begun for a source that cannot be read
        check_named_outputs(args)
        results = args.results and _new_file(Path(args.results), args, feed)
        if args.crop:
            check_may_show_faces(args.crop, Path(args.output) if args.hide and args.output else None)
        if window := _window(args):
            view = _View(stack.enter_context(closing(window)), feed, tracker, pictures.style, args.output or ".")
        recording = _recording(args, feed, pictures.style, "" if view else f"{started}.mkv")
        if recording:
            stack.callback(recording.close)
        if results or not (args.quiet or (view and not (args.format or args.events))):
            stream = stack.enter_context(results.open("wb")) if results else sys.stdout.buffer
            report = stack.enter_context(closing(new_report(stream, results_shape(args, detector.labels))))
        if pictures.crop:
            write = functools.partial(_write_crop, Path(args.crop, started), pictures)
            crops = VideoCrops(pictures.crop, pictures.best_crops, write)
            stack.callback(crops.finish)
        if not args.quiet:
            stack.callback(_say_how_many_were_dropped, feed)

        saw_a_face, least_score = False, THRESHOLD if args.hide else 0  # weak patches are hidden, not cropped
        for frame, searched in itertools.chain([first], frames):
            if searched:
                only_biggest = args.biggest and not tracker.detector.for_hiding
                found = with_biggest_face(searched) if only_biggest else searched
                saw_a_face |= bool(found.faces)
                if crops:  # first, so that a crop is there once its event is printed
                    crops.add(frame, [face for face in found.faces if face.score >= least_score])
                    crops.finish(before=frame.time - MAX_GAP)
                if report:
                    report.add(feed.name, measured(found, frame.picture()) if args.measures else found)
            if view:
                view.obey(view.window.show(frame.picture(), view.style, found.faces, view.caption))
            if recording:  # last, since its thread takes the frame over
                recording.add(frame, found.faces)
    return NO_FACE if args.quiet and not saw_a_face else 0


def _write_crop(start: Path, pictures: Pictures, crop: Image.Image, track: int, frame: int) -> None:
    path = Path(f"{start}_face{track}_frame{frame:06}{pictures.crop_suffix or '.jpg'}")
    write_image(path, [crop], image_format(path), quality=pictures.quality)


def _say_how_many_were_dropped(feed: Feed) -> None:
    if feed.n_dropped:
        say(f"{feed.title}: {counted(feed.n_dropped, 'frame')} dropped, to keep up")


def _window(args: argparse.Namespace) -> Window | None:
    """Unless the user has chosen, a camera gets a window if it can."""
    try:
        return Window() if args.window or (args.window is None and args.camera is not None) else None
    except InputError as error:
        if args.window:
            raise
        say(f"{error}; going on without a window")
        return None


def _recording(args: argparse.Namespace, feed: Feed, style: Style, name_in_folder: str) -> Any:
    from facedetect.live.recording import Recording

    is_file = names_a_file(args.output or "")
    if not (is_file or (args.output and name_in_folder)):
        return None
    path = Path(args.output, "" if is_file else name_in_folder)
    if not style.hides:
        check_may_show_faces(path)
    _new_file(path, args, feed)
    if style.hides and not is_file:
        folder = OutputFolder(path.parent.absolute(), recipe=0, hides=True, overwrite=False)
        folder.take_for_hiding(lambda name: False)
        folder.mark(hides=True, name=path.name)
    return Recording(path, feed.video, style, thread_count(args.threads))


def _new_file(path: Path, args: argparse.Namespace, feed: Feed) -> Path:
    """A live source cannot be read again, so what came of an earlier one is never replaced unasked."""
    if path.exists() and path.stat().st_size and (not args.overwrite or (feed.is_file and path.samefile(feed.name))):
        raise InputError(f"{path}: this file exists; choose a new name or, unless it is the input, add --overwrite")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


class _View:
    """The window with its keys. While `-o` names a recording, b does nothing, or it would uncover faces there."""

    def __init__(self, window: Window, feed: Feed, tracker: Tracker, style: Style, output: str) -> None:
        self.window, self.style, self._feed, self._tracker = window, style, feed, tracker
        self._hiding_style = style if style.hides else replace(style, name="blur")
        self._is_recording = suffix(output) in VIDEO_FORMATS
        self._folder = Path(output).parent if self._is_recording else Path(output)
        self._notice, self._notice_until = "", 0.0

    @property
    def caption(self) -> str:
        hiding = "" if self._is_recording else f"b: {self._hiding_style.name} {'off' if self.style.hides else 'on'}"
        return self._notice if time.monotonic() < self._notice_until else f"q: quit   s: save   {hiding}"

    def obey(self, key: str) -> None:
        if key == "q":
            self._feed.close()
        elif key == "b" and not self._is_recording:
            self.style = Style() if self.style.hides else self._hiding_style
            self._tracker.detector = self._tracker.detector.replace(for_hiding=self.style.hides)
        elif key == "s":
            self._notice, self._notice_until = self._save(), time.monotonic() + _NOTICE_SECONDS
            print(self._notice, file=sys.stderr)

    def _save(self) -> str:
        """Save under a new name, and say how it went. A full disk is no reason to close the window."""
        stamp = time.strftime("%Y%m%d-%H%M%S")
        paths = (self._folder / f"faces-{stamp}-{count}.jpg" for count in itertools.count(1))
        path = next(path for path in paths if not os.path.lexists(path))
        try:
            if not self.window.hides:
                check_may_show_faces(path)
            write_image(path, [self.window.picture], "JPEG")
        except InputError as error:
            return describe(error)
        return f"saved {path}"

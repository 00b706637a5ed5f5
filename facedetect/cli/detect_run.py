"""Carrying out the arguments of detect-faces."""

import argparse
import contextlib
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from facedetect.annotations import LABEL_FORMATS
from facedetect.batch.cluster import run_on_cluster
from facedetect.batch.destinations import Destinations, common_root, plan_destinations
from facedetect.batch.given_faces import GivenFaces
from facedetect.batch.inputs import STDIN, URL, Input, find_inputs, read_path_list
from facedetect.batch.job import Job
from facedetect.batch.journal import FACES, HIDE, earlier_settings
from facedetect.batch.ledger import check_may_show_faces
from facedetect.batch.local import run_locally
from facedetect.batch.pictures import Pictures
from facedetect.batch.review_page import open_review_page
from facedetect.cli.common import say
from facedetect.cli.progress import ProgressBars
from facedetect.cli.recorder import Recorder
from facedetect.cli.results_file import check_named_outputs, new_report, open_results_journal, results_shape
from facedetect.defaults import CROP_MARGIN, HIDING_MARGIN, HIDING_SHAPES
from facedetect.detector import Detector
from facedetect.errors import InputError, without_password
from facedetect.files import fingerprint, text_key
from facedetect.live.feed import Feed
from facedetect.live.sources import is_pipe, is_url, open_camera, open_stream
from facedetect.media.editing.cropping import Crop
from facedetect.media.editing.painting import Style
from facedetect.media.editing.thumbnails import Thumbnail
from facedetect.media.images.image_reader import configure_pillow
from facedetect.planes import Planes
from facedetect.version import __version__

# The options that change what is found or written for a file.
_SETTINGS = ["threshold", "min_size", "max_size", "fast", "all_rotations", "biggest", "margin", "shape", "thumbnail"]
_SETTINGS += ["crop_size", "align", "arcface", "best_crop", "crop_format", "quality", "region", "fps", "keep"]
# Those that still apply when the faces come from a file.
_OUTPUT_OPTIONS = "output shape margin thumbnail crop crop_size crop_format align arcface best_crop quality overwrite"
_OUTPUT_OPTIONS += " format results measures report quiet threads scheduler files_from null"


def load_detector(args: argparse.Namespace) -> Detector:
    """The detector that the arguments ask for, with its kernels loaded."""
    names = "threshold", "min_size", "max_size", "threads", "fast", "all_rotations", "region", "fps"
    detector = Detector(args.model, **{name: getattr(args, name) for name in names}, for_hiding=bool(args.hide))
    if args.faces:
        return detector
    # Sizes that the model refuses stop the run here, not at every file, and workers need not each load the kernels.
    blank = np.zeros((2 * min(args.min_size or 64, 512),) * 2, np.uint8)
    detector.replace(threads=1, region=None).detect(Planes(blank))
    if (args.align or args.arcface) and not detector.has_landmarks:
        raise InputError(f"{', '.join(args.model)}: --align and --arcface need landmarks, and this model gives none")
    return detector


def run(args: argparse.Namespace, detector: Detector) -> int:
    """Returns the exit status."""
    configure_pillow()
    is_alone = len(args.inputs) == 1 and args.files_from is None
    opened = _open_stream(args, args.inputs[0]) if is_alone else open_camera(args.camera) if args.camera else None
    if not isinstance(opened, Feed):
        return _run_batch(args, detector, lambda name: opened if is_alone else _read_stream(args, name))
    from facedetect.cli.watch_run import watch

    return watch(args, detector, opened, _pictures(args))


def _open_stream(args: argparse.Namespace, name: str) -> Feed | bytes | None:
    """A live source, or the content of a pipe or a URL that carries a file. None for any other input."""
    if name == STDIN:
        return open_stream(sys.stdin.buffer, name) if is_pipe(sys.stdin.buffer) else sys.stdin.buffer.read()
    has_url = URL.match(name) and name in args.inputs  # a list of paths never makes us reach the network
    if has_url and not is_url(name):
        raise InputError(f"{without_password(name)}: a URL must start with rtsp, rtsps, http or https")
    return open_stream(name) if has_url or is_pipe(name) else None


def _read_stream(args: argparse.Namespace, name: str) -> bytes | None:
    if isinstance(opened := _open_stream(args, name), Feed):
        raise InputError(f"{without_password(name)}: a live source needs a run of its own")
    return opened


def _pictures(args: argparse.Namespace) -> Pictures:
    margin = CROP_MARGIN if args.margin is None else args.margin
    crop = args.crop and Crop(margin, args.crop_size, "arcface" if args.arcface else args.align)
    thumbnail = args.thumbnail and Thumbnail(args.thumbnail)
    crop_suffix = args.crop_format and f".{args.crop_format}"
    margin = HIDING_MARGIN if args.margin is None else args.margin
    style = Style(args.hide or "box", margin, args.shape or HIDING_SHAPES[0])
    return Pictures(style, thumbnail, crop, crop_suffix, args.best_crop, args.quality)


def _run_batch(args: argparse.Namespace, detector: Detector, read: Callable[[str], bytes | None]) -> int:
    many = args.files_from is not None or len(args.inputs) > 1 or os.path.isdir(args.inputs[0])
    writes_pictures, writes_labels = bool(args.output or args.crop), args.format in LABEL_FORMATS
    with contextlib.ExitStack() as stack:
        paths, repeatable = _paths(args, writes_pictures or writes_labels or args.resume or bool(args.faces))

        def listed() -> Iterator[Input]:
            return find_inputs(paths())

        # First all that may refuse the run, so that a refusal leaves every file as it was.
        check_named_outputs(args)
        if args.report and not args.hide:
            check_may_show_faces(args.report)
        given = _given_faces(args, listed()) if args.faces else None
        settings, destinations = _settings(args, given), Destinations()
        classes = given.labels if given else detector.labels
        shape = results_shape(args, classes, bool(given and given.keeps))
        if writes_pictures:
            recipe = text_key(json.dumps([__version__, settings]))
            destinations = plan_destinations(paths, args.output, args.crop, recipe, bool(args.hide), args.overwrite)
        journal = labels = None
        if writes_labels:
            from facedetect.annotations.export import open_labels

            place = args.results or (sys.stdout.buffer if args.format == "coco" else None)
            options = {"classes": classes, "landmarks": detector.has_landmarks, "overwrite": args.overwrite}
            labels = stack.enter_context(open_labels(args.format, place, common_root(paths()), **options))
        elif args.results:
            journal = stack.enter_context(open_results_journal(args, settings | shape))
        destinations.remove_outdated(listed())

        job = _job(args, detector, destinations)
        count = (lambda: sum(1 for _ in listed())) if repeatable else None
        bars = stack.enter_context(contextlib.closing(ProgressBars(not args.quiet, many, count)))
        summarises = bool(args.hide) and not (args.format or args.events or args.measures)
        recorder = Recorder(job, bars, args.quiet, summarises, labels=labels, journal=journal)
        if journal:
            journal.start(listed, destinations.has_outputs)
        if journal or not (args.quiet or writes_labels or job.only_thumbnails):
            recorder.report = new_report(journal.results if journal else sys.stdout.buffer, shape)
            stack.callback(recorder.report.close)
        if args.report:
            recorder.page = stack.enter_context(open_review_page(Path(args.report), job, _rerun(args)))

        if journal:
            recorder.replay(journal)
        inputs = recorder.still_to_do(find_inputs(paths(), read))
        inputs = given.attached(inputs) if given else inputs
        outcomes = run_on_cluster(job, inputs, args.scheduler) if args.scheduler else run_locally(job, inputs)
        for outcome in stack.enter_context(contextlib.closing(outcomes)):
            recorder.record(outcome)
    if labels and labels.note and not args.quiet:
        say(labels.note)
    if not args.quiet and (many or recorder.tally.n_resumed or recorder.tally.skipped):
        say(recorder.tally.summary(not job.only_thumbnails))
    return recorder.tally.exit_status(args.quiet)


def _job(args: argparse.Namespace, detector: Detector, destinations: Destinations) -> Job:
    needs_faces = [args.format, args.events, args.report, args.quiet, args.faces, args.biggest, args.region]
    needs_faces += [args.crop, args.hide, args.measures]
    return Job(
        detector,
        args.biggest,
        destinations,
        _pictures(args),
        keep=args.keep or (),
        measures=args.measures,
        previews=bool(args.report),
        only_photos=args.format in LABEL_FORMATS and not (args.output or args.crop),
        only_thumbnails=bool(args.thumbnail) and not any(needs_faces),
        follows_sidecars=args.format == "xmp",
    )


def _paths(args: argparse.Namespace, repeat: bool) -> tuple[Callable[[], Iterable[str]], bool]:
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
    return list(given()).__iter__, True


def _given_faces(args: argparse.Namespace, inputs: Iterable[Input]) -> GivenFaces:
    given = GivenFaces(args.faces, hiding=bool(args.hide))
    given.check_some_are_listed(inputs)
    origin = earlier_settings(Path(args.faces).absolute())
    if args.hide and origin and not (origin.get(HIDE) or origin.get(FACES)):
        cause = f"{args.faces} comes from the ordinary search, which misses faces that hiding finds"
        warnings.warn(f"{cause}; correct the --results of a run with --{args.hide} instead", stacklevel=1)
    return given


def _rerun(args: argparse.Namespace) -> list[str]:
    """The arguments that repeat this run with the faces of a file."""
    words = [f"--{args.hide}"] if args.hide else []
    for name in _OUTPUT_OPTIONS.split():
        option, value = f"--{name.replace('_', '-')}", getattr(args, name)
        if value is True:
            words.append(option)
        elif value is not None and value is not False:
            words.append(f"{option}={'x'.join(map(str, value)) if isinstance(value, tuple) else value}")
    return words + ["--"] * any(name.startswith("-") for name in args.inputs) + list(map(without_password, args.inputs))


def _settings(args: argparse.Namespace, given: GivenFaces | None) -> dict[str, Any]:
    """What decides the faces and pictures of a file. No path is among it, so folders may move between runs."""
    settings: dict[str, Any] = {HIDE: args.hide}
    settings |= {f"--{name.replace('_', '-')}": getattr(args, name) for name in _SETTINGS}
    settings["--model"] = " ".join(fingerprint(model) or model for model in args.model) or None
    settings[FACES] = given and given.key()
    return settings

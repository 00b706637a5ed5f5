"""What is done to one file: search it, then write its copy and crops. Local and Dask runs share this."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from classifiers.runtime.threads import thread_count
from facedetect.batch.destinations import Destinations
from facedetect.batch.inputs import STDIN, Input
from facedetect.detector import Detector, search_page, search_video
from facedetect.errors import ImageError, InputError, describe
from facedetect.face import Face, Frame
from facedetect.media.copies import page_picture, painted
from facedetect.media.cropping import Crop
from facedetect.media.image_reader import Page, read_pages
from facedetect.media.image_writer import image_format, write_image
from facedetect.media.painting import Canvas, Style
from facedetect.media.source import Source, UnknownFormatError, open_source
from facedetect.media.suffixes import IMAGE_FORMATS, VIDEO_FORMATS, suffix
from facedetect.tracking import Detections, Tracked, track_recording

if TYPE_CHECKING:
    from facedetect.media.video_reader import VideoFrame

_MAX_COPIED_PIXELS = 500_000_000  # Pillow holds every page while it writes them

# Given a label and a number of frames, a context whose value is called after each frame.
FrameMeter = Callable[[str, int | None], contextlib.AbstractContextManager[Callable[[], object]]]


def no_meter(label: str, n_frames: int | None) -> contextlib.AbstractContextManager[Callable[[], object]]:
    return contextlib.nullcontext(lambda: None)


@dataclass
class Outcome:
    """What came of one input. `is_pending` means that it is no still image, and has yet to be tried as a video."""

    item: Input
    frames: Sequence[Frame] = ()
    is_pending: bool = False
    copy: Path | None = None
    error: str | None = None
    skipped: bool = False


@dataclass(frozen=True)
class Job:
    """The settings of a run."""

    detector: Detector
    biggest: bool = False
    destinations: Destinations | None = None
    style: Style = dataclasses.field(default_factory=Style)
    crop: Crop | None = None

    def run(self, item: Input, threads: int) -> Outcome:
        """Do a still image, on `threads` threads. A video is left to `frames`."""
        outcome = Outcome(item, error=item.error)
        if item.error is None:
            with _recording_errors(outcome), _open(item) as source:
                try:
                    pages = read_pages(source)
                except UnknownFormatError:
                    outcome.is_pending = True
                else:
                    outcome.frames = self._image(outcome, source, pages, self.detector.replace(threads=threads))
        return outcome

    def frames(self, outcome: Outcome, meter: FrameMeter = no_meter) -> Iterator[Frame]:
        """The frames of an outcome. A pending one is done now, on all the job's threads, and `outcome` is updated."""
        was_pending, outcome.is_pending = outcome.is_pending, False
        return self._video(outcome, meter) if was_pending else iter(outcome.frames)

    def _image(self, outcome: Outcome, source: Source, pages: Iterator[Page], detector: Detector) -> list[Frame]:
        first = next(pages)
        own_suffix = next(ending for ending, name in IMAGE_FORMATS.items() if name == first.image.format)
        copy = self.destinations.copy(outcome.item, own_suffix) if self.destinations else None
        frames = [self._chosen(search_page(detector, page)) for page in itertools.chain([first], pages)]
        if not (copy or (self.crop and any(frame.faces for frame in frames))):
            return frames

        if copy and sum(frame.width * frame.height for frame in frames) > _MAX_COPIED_PIXELS:
            raise ImageError(
                f"{source.name}: its pages are over the limit of {_MAX_COPIED_PIXELS // 10**6} megapixels for a copy"
            )
        if first.is_spent or len(frames) > 1:
            pages = read_pages(source)
            first = next(pages)
        pictures = []
        for page, frame, faces in zip(itertools.chain([first], pages), frames, self._to_paint(frames), strict=False):
            picture = page_picture(page)
            for rank, face in enumerate(frame.faces if self.crop else [], 1):
                assert self.destinations is not None and self.crop is not None
                path = self.destinations.crop(outcome.item, own_suffix, rank, frame.number)
                write_image(path, [self.crop.cut(picture, face)], page.image.format or "PNG")
            if copy:
                pictures.append(painted(picture, faces, self.style))
        if copy:
            # In a folder a copy keeps its name and its true format, even where the two disagree.
            named = self.destinations is not None and self.destinations.copy_file is not None
            format_name = image_format(copy) if named else first.image.format or "PNG"
            if first.image.format == "MPO" and format_name in ("JPEG", "MPO"):
                format_name = "MPO"
                if self.style.hides:
                    del pictures[1:]  # viewers show only the first, so nobody would check the others
            write_image(copy, pictures, format_name, first, exif=not self.style.hides)
            outcome.copy = copy
        return frames

    def _to_paint(self, frames: list[Frame]) -> list[list[Face]]:
        """The faces of each page. In an animation, as in a video, hiding also covers the frames that missed a face."""
        if not self.style.hides or frames[0].time is None:
            return [frame.faces for frame in frames]
        found = (
            Detections(frame.width, frame.height, number, frame.time or 0, [(*f.box, f.score) for f in frame.faces])
            for number, frame in enumerate(frames)
        )
        return [tracked.to_hide for tracked in track_recording(found, threshold=0)]

    def _video(self, outcome: Outcome, meter: FrameMeter) -> Iterator[Frame]:
        from facedetect.media.video_reader import open_video

        threads = thread_count(self.detector.threads)
        with _recording_errors(outcome), _open(outcome.item) as source:
            with open_video(source, threads) as video, meter("searching", video.n_frames) as step:
                added_suffix = "" if suffix(outcome.item.name) in VIDEO_FORMATS else ".mkv"
                copy = self.destinations.copy(outcome.item, "", added_suffix) if self.destinations else None
                search = search_video(self.detector, video, step)
                if self.destinations is None:
                    yield from (self._chosen(tracked.frame) for tracked in search)
                    video.check()
                    return
                # A second pass paints: holding frames back while the tracker looks ahead would take gigabytes.
                found = [Tracked(self._chosen(tracked.frame), tracked.to_hide) for tracked in search]
            with open_video(source, threads) as video, meter("writing", len(found)) as step:
                self._write_video(outcome.item, video, found, copy, step)
            outcome.copy = copy
            yield from (tracked.frame for tracked in found)
            video.check()

    def _write_video(
        self, item: Input, video: Any, found: list[Tracked], copy: Path | None, step: Callable[[], object]
    ) -> None:
        from facedetect.media.video_writer import write_video

        def visit(frame: "VideoFrame", canvas: Canvas | None = None) -> None:
            if frame.number >= len(found):
                raise ImageError(f"{item.name}: the file grew while it was being read")
            tracked = found[frame.number]
            if self.crop and self.destinations and tracked.frame.faces:
                picture = frame.picture()
                for face in tracked.frame.faces:
                    path = self.destinations.crop(item, "", face.id or 0, frame.number, added_suffix=".jpg")
                    write_image(path, [self.crop.cut(picture, face, frame.displayed_aspect)], "JPEG")
            if canvas is not None:
                self.style.paint(canvas, tracked.to_hide if self.style.hides else tracked.frame.faces)
            step()

        if copy:
            write_video(copy, video, visit, self.style.hides, thread_count(self.detector.threads))
        else:
            for frame in video.frames():
                visit(frame)

    def _chosen(self, frame: Frame) -> Frame:
        return dataclasses.replace(frame, faces=biggest_face(frame.faces)) if self.biggest else frame


def biggest_face(faces: list[Face]) -> list[Face]:
    """The face with the largest area, as a list that is empty if `faces` is."""
    return sorted(faces, key=lambda face: -face.width * face.height)[:1]


def _open(item: Input) -> contextlib.AbstractContextManager[Source]:
    return open_source(item.path if item.data is None else item.data, item.name)


@contextlib.contextmanager
def _recording_errors(outcome: Outcome) -> Iterator[None]:
    item = outcome.item
    try:
        yield
    except UnknownFormatError as error:
        hint = "; for a list of paths, use --files-from -" if item.name == STDIN and item.data else ""
        outcome.skipped, outcome.error = item.optional, None if item.optional else f"{error}{hint}"
    except (InputError, OSError, MemoryError) as error:
        message = describe(error)
        outcome.error = message if message.startswith(f"{item.name}: ") else f"{item.name}: {message}"

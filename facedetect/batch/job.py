"""What is done to one file: search it, then write its copy and crops. Local and Dask runs share this."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from classifiers.runtime.threads import thread_count
from facedetect.batch.destinations import COPY, OTHER_VIDEO_SUFFIX, VIDEO_STILL_SUFFIX, Destinations, Written
from facedetect.batch.given_faces import fitted
from facedetect.batch.inputs import STDIN, Input, Stamp, stamp_of
from facedetect.batch.pictures import Pictures, PictureWriter
from facedetect.batch.previews import Preview, preview
from facedetect.detector import Detector
from facedetect.editing import measure_sharpness, quick_thumbnail
from facedetect.errors import ImageError, InputError, describe
from facedetect.face import Face, Frame
from facedetect.media.images.image_reader import Page, orientation, read_pages
from facedetect.media.orientation import displayed_size
from facedetect.media.pixels import ImageLike
from facedetect.media.source import Source, UnknownFormatError, codec_errors, open_source
from facedetect.media.suffixes import IMAGE_FORMATS, VIDEO_FORMATS, suffix
from facedetect.search.cuts import sketch
from facedetect.search.frames import search_image, search_video
from facedetect.search.recordings import FIRST_HIDING_ID, Tracked, hiding_id, with_gaps_hidden, with_kept

if TYPE_CHECKING:
    from facedetect.media.video.video_reader import Video

_MAX_COPIED_PIXELS = 500_000_000  # Pillow holds every page while it writes them
_NOT_A_PHOTO = "labels are not for videos or several pages"

# Given frames, a label and their number, it passes the frames on and shows the progress.
FrameMeter = Callable[[Iterable[Any], str, int | None], Iterable[Any]]


@dataclass
class Outcome:
    """What came of one input. `is_pending` means that it is no still image, and has yet to be tried as a video.

    `skipped` is the cause of that, and `stamp` is the input's from before it was read.
    """

    item: Input
    frames: Sequence[Frame] = ()
    is_pending: bool = False
    is_video: bool = False
    outputs: list[Written] = field(default_factory=list)
    error: str | None = None
    skipped: str = ""
    stamp: Stamp | None = None
    preview: Preview | None = None


@dataclass(frozen=True)
class Job:
    """The settings of a run."""

    detector: Detector
    biggest: bool = False
    destinations: Destinations = field(default_factory=Destinations)
    pictures: Pictures = field(default_factory=Pictures)
    keep: Sequence[int] = ()  # the ids of the tracks to leave visible
    measures: bool = False  # each face gets its sharpness
    previews: bool = False  # the workers also make the pictures for the review page
    only_photos: bool = False  # videos and files of several pages are skipped
    only_thumbnails: bool = False  # nobody asks for a photo's faces, so it is searched small, and has no frames
    follows_sidecars: bool = False  # a photo is searched the way up that its XMP sidecar says

    def run(self, item: Input, threads: int) -> Outcome:
        """Do a still image, on `threads` threads. A video is left to `frames`."""
        outcome = Outcome(item, error=item.error, stamp=stamp_of(item.path) if item.data is None else None)
        if item.error is None:
            with recording_errors(outcome), _open(outcome.item) as source:
                try:
                    pages = read_pages(source)
                except UnknownFormatError:
                    outcome.is_pending = True
                else:
                    outcome.frames = self._image(outcome, source, pages, self.detector.replace(threads=threads))
        if self.previews:
            outcome.preview = self.preview(outcome, len(outcome.frames))
        return outcome

    def frames(self, outcome: Outcome, meter: FrameMeter = lambda frames, *_: frames) -> Iterator[Frame]:
        """The frames of an outcome. A pending one is done now, on all the job's threads, and `outcome` is updated."""
        was_pending, outcome.is_pending = outcome.is_pending, False
        return self._video(outcome, meter) if was_pending else iter(outcome.frames)

    def copy_of(self, outcome: Outcome) -> Path | None:
        """The copy that was written, if one was."""
        names = [name for kind, name, _ in outcome.outputs if kind == COPY]
        return self.destinations.path(COPY, names[0]) if names else None

    def preview(self, outcome: Outcome, n_frames: int) -> Preview | None:
        """What the review page shows. In a run that writes copies, that is never the input."""
        original = Path(outcome.item.path) if outcome.item.data is None else outcome.item.data
        file = self.copy_of(outcome) if self.destinations.has_copies else original
        return preview(file, 1 if self.pictures.thumbnail else n_frames) if file and n_frames else None

    def _image(self, outcome: Outcome, source: Source, pages: Iterator[Page], detector: Detector) -> list[Frame]:
        first, settings = next(pages), self.pictures
        if self.only_photos and first.number is not None:
            outcome.skipped = _NOT_A_PHOTO
            return []
        if self.keep:
            raise InputError("--keep takes an id in a video; in a photo, mark the face on the review page")
        own_suffix = next(ending for ending, name in IMAGE_FORMATS.items() if name == first.image.format)
        writer = self._writer(outcome, own_suffix, "")
        if settings.thumbnail and self.only_thumbnails:
            writer.thumbnail(quick_thumbnail(settings.thumbnail, detector, first), first.image.format or "PNG")
            return []

        frames = [self._search(detector, page, outcome.item) for page in itertools.chain([first], pages)]
        if outcome.item.given is not None:
            frames = fitted(outcome.item.given, frames)
        frames = list(map(with_biggest_face, frames)) if self.biggest else frames
        if self.measures:
            frames = list(map(measured, frames, (page.planes(False, 1) for page in read_pages(source))))
        writer.remove_surplus_crops(frames)
        if not (writer.copy or (settings.crop and any(frame.faces for frame in frames))):
            return frames

        if writer.copy and sum(frame.width * frame.height for frame in frames) > _MAX_COPIED_PIXELS:
            raise ImageError(f"its pages are over the limit of {_MAX_COPIED_PIXELS // 10**6} megapixels for a copy")
        if first.is_spent or len(frames) > 1:
            pages = read_pages(source)
            first = next(pages)
        # In an animation, as in a video, hiding also covers the frames that missed a face.
        is_film = settings.style.hides and frames[0].time is not None
        found = with_gaps_hidden(frames) if is_film else (Tracked(frame, frame.faces) for frame in frames)
        writer.pages(first, pages, found)
        return frames

    def _search(self, detector: Detector, page: Page, item: Input) -> Frame:
        if item.given is not None:  # `fitted` adds the faces
            return Frame(*displayed_size(page.decode().size, orientation(page.image)), [], page.number, page.time)
        if not self.follows_sidecars:
            return search_image(detector, page)
        from facedetect.annotations.sidecars import search_as_shown

        return search_as_shown(detector, page, item.path)

    def _video(self, outcome: Outcome, meter: FrameMeter) -> Iterator[Frame]:
        from facedetect.media.video.video_reader import open_video

        threads = thread_count(self.detector.threads)
        added_suffix = "" if suffix(outcome.item.name) in VIDEO_FORMATS else OTHER_VIDEO_SUFFIX
        with recording_errors(outcome), _open(outcome.item) as source:
            with open_video(source, threads) as video:
                outcome.is_video = True
                if self.only_photos:
                    outcome.skipped = _NOT_A_PHOTO
                    return
                writer = self._writer(outcome, "", VIDEO_STILL_SUFFIX if self.pictures.thumbnail else added_suffix)
                search = self._video_faces(outcome.item, video, meter)
                if self.biggest:
                    search = (dataclasses.replace(each, frame=with_biggest_face(each.frame)) for each in search)
                if not (writer.copy or self.pictures.crop or self.measures):
                    yield from (tracked.frame for tracked in search if tracked.searched)
                    video.check()
                    return
                # A second pass paints: holding frames back while the tracker looks ahead would take gigabytes.
                found = list(search)
            ids = self.keep
            if ids and min(ids) < FIRST_HIDING_ID and outcome.item.given is None:  # shown by a run that did not hide
                with open_video(source, threads) as again:
                    ordinary = list(search_video(self.detector.replace(for_hiding=False), again))
                ids = [hiding_id(track_id, ordinary, found) for track_id in ids]
            found = with_kept(found, ids) if ids else found
            if writer.copy or self.pictures.crop:
                with open_video(source, threads) as video:
                    writer.video(video, found, iter(meter(found, "writing", len(found))), threads)
            if self.measures:
                with open_video(source, threads) as again:
                    pairs = zip(again.frames(), found, strict=False)
                    yield from (measured(ours.frame, frame.picture()) for frame, ours in pairs if ours.searched)
            else:
                yield from (tracked.frame for tracked in found if tracked.searched)
            video.check()

    def _video_faces(self, item: Input, video: "Video", meter: FrameMeter) -> Iterable[Tracked]:
        if item.given is None:
            return meter(search_video(self.detector, video), "searching", video.n_frames)
        actual, sketches = [], []
        for frame in meter(video.frames(), "reading", video.n_frames):
            width, height = frame.size
            actual.append(Frame(width, height, [], frame.number, frame.time))
            with codec_errors(video.name):
                sketches.append(sketch(frame.planes(False).grey))
        return with_gaps_hidden(fitted(item.given, actual), sketches)

    def _writer(self, outcome: Outcome, own_suffix: str, added_suffix: str) -> PictureWriter:
        name = self.destinations.name(outcome.item, own_suffix)
        copy = self.destinations.free_path(COPY, name + added_suffix) if self.destinations.has_copies else None
        return PictureWriter(self.pictures, self.destinations, name, copy, outcome.outputs)


def with_biggest_face(frame: Frame) -> Frame:
    """`frame` with only its face of the largest area, if it has any."""
    return dataclasses.replace(frame, faces=sorted(frame.faces, key=lambda face: -face.width * face.height)[:1])


def measured(frame: Frame, picture: ImageLike) -> Frame:
    """`frame` with each face's sharpness. Landmarks are rounded as printed, so a resumed run gets the same pose."""
    faces = [Face.from_dict(face.to_dict()) for face in frame.faces]
    pairs = zip(faces, measure_sharpness(picture, faces), strict=True)
    return dataclasses.replace(frame, faces=[dataclasses.replace(face, sharpness=value) for face, value in pairs])


def _open(item: Input) -> contextlib.AbstractContextManager[Source]:
    return open_source(item.path if item.data is None else item.data, item.name)


@contextlib.contextmanager
def recording_errors(outcome: Outcome) -> Iterator[None]:
    """Make what a block raises of bad input the failure of one file, and not of the run."""
    item = outcome.item
    try:
        yield
    except UnknownFormatError as error:
        hint = "; for a list of paths, use --files-from -" if item.name == STDIN and item.data else ""
        outcome.skipped, outcome.error = ("neither image nor video", None) if item.optional else ("", f"{error}{hint}")
    except (InputError, OSError, MemoryError) as error:
        message = describe(error)
        outcome.error = message if message.startswith(f"{item.name}: ") else f"{item.name}: {message}"

"""The Python interface to searching: `detect` for one call, `Detector` to keep settings, `Tracker` for live video."""

import copy
import os
import time as clock
import warnings
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from classifiers.runtime.threads import thread_count
from facedetect.boxes import mapped
from facedetect.defaults import THRESHOLD
from facedetect.errors import InputError
from facedetect.face import Face, Frame, clipped_faces
from facedetect.media.grey import to_planes
from facedetect.media.image_reader import Page, image_planes, read_pages, read_planes
from facedetect.media.source import FileLike, UnknownFormatError, check_size, codec_errors, open_source
from facedetect.models import load_model
from facedetect.ordered import ordered_map
from facedetect.planes import Planes
from facedetect.rotations import find_in_all_rotations
from facedetect.tracking import (
    LINGER,
    WEAK_FRACTION,
    Detections,
    Tracked,
    Tracks,
    as_rows,
    track_recording,
    tracked_faces,
)

if TYPE_CHECKING:
    from facedetect.media.video_reader import Video, VideoFrame

ImageLike = FileLike | Image.Image | np.ndarray | Planes
_SETTINGS = ("threshold", "min_size", "max_size", "threads", "fast", "all_rotations")


class Detector:
    """A model and its settings. It can be reused, pickled, and shared between threads.

    `model` is the path of a trained model or of an OpenCV XML cascade; None is the face model in the package.
    Faces that score under `threshold` are dropped. `min_size` and `max_size` bound the side of a face in pixels;
    None means the model's own smallest size, and no limit. `threads` is for each call; None means every core.
    `fast` gives up some faces, mostly small ones, for speed. `all_rotations` also finds faces that lie on their side
    or upside down, in four times as long.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        threshold: float = THRESHOLD,
        min_size: int | None = None,
        max_size: int | None = None,
        threads: int | None = None,
        *,
        fast: bool = False,
        all_rotations: bool = False,
    ) -> None:
        self.threshold = threshold
        self.min_size = min_size
        self.max_size = max_size
        self.threads = threads
        self.fast = fast
        self.all_rotations = all_rotations
        self._check_settings()
        self.model = load_model(model)
        self._warn_of_sizes_out_of_reach()

    def detect(self, image: ImageLike, bgr: bool = False) -> list[Face]:
        """The faces in an image, best first.

        `image` is a path, the bytes of a file, an open file, a PIL image, or a grey, RGB or RGBA array.
        `bgr` says that an array has OpenCV's channel order. Of a file with several pages, this searches the first.
        """
        planes = _planes(image, bgr, self)
        return clipped_faces(_find(self, planes, self.threshold, self.threads), *planes.size)

    def detect_frames(self, file: FileLike) -> Iterator[Frame]:
        """Every page of an image file or frame of a video, in order. In a video, faces are tracked and have ids."""
        with open_source(file) as source:
            try:
                pages = read_pages(source)
            except UnknownFormatError:
                from facedetect.media.video_reader import open_video

                with open_video(source, thread_count(self.threads)) as video:
                    yield from (tracked.frame for tracked in search_video(self, video))
                    video.check()
            else:
                yield from (search_page(self, page) for page in pages)

    def replace(self, **settings: Any) -> "Detector":
        """A detector with the same model and these settings changed."""
        if unknown := settings.keys() - set(_SETTINGS):
            raise TypeError(f"replace() got an unexpected keyword argument {unknown.pop()!r}")
        other = copy.copy(self)
        vars(other).update(settings)
        other._check_settings()
        if settings.keys() & {"min_size", "max_size"}:
            other._warn_of_sizes_out_of_reach()
        return other

    def _check_settings(self) -> None:
        if not isinstance(self.threshold, int | float | np.number) or not 0 <= self.threshold <= 1:
            raise InputError(f"threshold must be from 0 to 1, not {self.threshold!r}")
        for name in ("min_size", "max_size", "threads"):
            if (value := getattr(self, name)) is not None and (not isinstance(value, Integral) or value < 1):
                raise InputError(f"{name} must be a whole number of at least 1, not {value!r}")
        if self.min_size and self.max_size and self.min_size > self.max_size:
            raise InputError(f"min_size ({self.min_size}) is larger than max_size ({self.max_size})")

    def _warn_of_sizes_out_of_reach(self) -> None:
        asked, least = self.min_size or self.max_size, round(self.model.least_size)
        if asked and asked < least:
            warnings.warn(
                f"this model finds nothing smaller than {least} pixels; to find faces of {asked}, enlarge the picture",
                stacklevel=3,
            )


class Tracker:
    """Follows faces through live video, giving each a steady id and box. Use one for each stream."""

    def __init__(self, detector: Detector | None = None) -> None:
        self.detector = detector or Detector()
        self._tracks = Tracks()

    def update(self, image: ImageLike, time: float | None = None, bgr: bool = False) -> list[Face]:
        """The faces in the next frame, best first. One that goes unseen keeps its last box for half a second.

        `time` is that of the frame in seconds; None means now.
        """
        time = clock.monotonic() if time is None else time
        detector = self.detector
        planes = _planes(image, bgr, detector)
        rows = as_rows(_find(detector, planes, WEAK_FRACTION * detector.threshold, detector.threads))
        self._tracks.update(rows, time, detector.threshold)
        recent = {track.id: track.row for track in self._tracks.latest.values() if time - track.time <= LINGER}
        return tracked_faces(recent, *planes.size)


def detect(
    image: ImageLike,
    *,
    model: str | os.PathLike[str] | None = None,
    threshold: float = THRESHOLD,
    min_size: int | None = None,
    max_size: int | None = None,
    threads: int | None = None,
    fast: bool = False,
    all_rotations: bool = False,
    bgr: bool = False,
) -> list[Face]:
    """The faces in an image, best first. `Detector` and `Detector.detect` describe the arguments."""
    detector = Detector(model, threshold, min_size, max_size, threads, fast=fast, all_rotations=all_rotations)
    return detector.detect(image, bgr)


def search_page(detector: Detector, page: Page) -> Frame:
    """Decode and search one page."""
    planes = page.planes(detector.model.colour, detector.threads)
    return Frame(*planes.size, detector.detect(planes), page.number, page.time)


def search_video(detector: Detector, video: "Video", step: Callable[[], object] | None = None) -> Iterator[Tracked]:
    """Search a frame a thread, and track. `step` is called after each frame."""

    def search(frame: "VideoFrame") -> Detections:
        with codec_errors(video.name):
            planes = frame.planes(detector.model.colour)
        width, height = frame.size
        found = _find(detector, planes, WEAK_FRACTION * detector.threshold, 1)
        if planes.size != frame.size:  # it was stretched to square pixels
            found = mapped(found, lambda points: points * np.divide(frame.size, planes.size))
        return Detections(width, height, frame.number, frame.time, as_rows(found))

    n_threads = thread_count(detector.threads)
    found = ordered_map(search, video.frames(), n_threads, ahead=2 * n_threads)
    for tracked in track_recording(found, detector.threshold):
        if step:
            step()
        yield tracked


def _find(detector: Detector, planes: Planes, threshold: float, threads: int | None) -> np.ndarray:
    def find(turned: Planes) -> np.ndarray:
        return detector.model.find(turned, threshold, detector.min_size, detector.max_size, threads, detector.fast)

    return find_in_all_rotations(find, planes, threads) if detector.all_rotations else find(planes)


def _planes(image: Any, bgr: bool, detector: Detector) -> Planes:
    colour, threads = detector.model.colour, detector.threads
    if isinstance(image, Planes):
        return image
    if isinstance(image, Image.Image):
        name = os.fsdecode(getattr(image, "filename", "")) or "the image"
        check_size(name, *image.size)
        with codec_errors(name):
            return image_planes(image, colour, threads)
    if hasattr(image, "__array__"):
        pixels = np.asarray(image)
        if pixels.ndim >= 2:
            check_size("the array", pixels.shape[1], pixels.shape[0])
        return to_planes(pixels, colour, bgr, threads)
    return read_planes(image, colour, threads)

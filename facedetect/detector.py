"""The Python interface to searching: `detect` for one call, `Detector` to keep settings, `Tracker` for live video."""

import contextlib
import copy
import os
import time as clock
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from classifiers.runtime.threads import thread_count
from facedetect.face import Face, Frame
from facedetect.files import one_or_more
from facedetect.media.images.image_reader import read_pages
from facedetect.media.pixels import ImageLike, open_image, planes_of
from facedetect.media.source import FileLike, UnknownFormatError, open_source
from facedetect.models import load_model
from facedetect.ordered import RateLimit
from facedetect.search.frames import Picture, find_in_frame, picture_of, search_image, search_video
from facedetect.search.options import Options
from facedetect.search.tracking import Detection, Tracks, tracked_faces

if TYPE_CHECKING:
    from facedetect.live.feed import Feed
    from facedetect.media.video.video_reader import VideoFrame

_SETTINGS = ("threshold", "min_size", "max_size", "threads", "fast", "all_rotations", "for_hiding", "region", "fps")
ModelName = str | os.PathLike[str] | None


class Detector(Options):
    """Models and their settings. It can be reused, pickled, and shared between threads.

    Parameters
    ----------
    model : path, "face", "stumps", None, or a list of these
        A trained model or an OpenCV cascade. None is the face model, and "stumps" the one without networks. Several
        models all search each picture, and `Face.label` tells their finds apart.
    threshold : float or None
        Faces that score less are dropped. None is 0.5, or far less `for_hiding`.
    min_size, max_size : int or None
        Bounds on the side of a face, in pixels. None is the model's usual smallest size, and no limit.
    threads : int or None
        For each call. None is every core.
    fast : bool
        Give up some faces, mostly small ones, for speed.
    all_rotations : bool
        Also find faces that lie on their side or upside down, in four times as long.
    for_hiding : bool
        Search as `hide_faces` does: also for small, turned and doubtful faces, and in the alpha channel.
    region : (x, y, width, height) or None
        Search only this part of each picture. Boxes are still measured from the corner of the whole.
    fps : float or None
        Search at most so many frames of each second of video. Hiding searches every frame.

    References
    ----------
    Viola and Jones, "Rapid object detection using a boosted cascade of simple features", CVPR 2001.

    Examples
    --------
    >>> detector = Detector(min_size=60)
    >>> len(detector.detect("data/astronaut.jpg"))
    1
    """

    def __init__(
        self,
        model: ModelName | Sequence[ModelName] = None,
        threshold: float | None = None,
        min_size: int | None = None,
        max_size: int | None = None,
        threads: int | None = None,
        *,
        fast: bool = False,
        all_rotations: bool = False,
        for_hiding: bool = False,
        region: tuple[int, int, int, int] | None = None,
        fps: float | None = None,
    ) -> None:
        super().__init__(threshold, min_size, max_size, threads, fast, all_rotations, for_hiding, region, fps)
        self.check()
        self.models = tuple(load_model(name) for name in dict.fromkeys(one_or_more(model) or [None]))
        self.labels = tuple(dict.fromkeys(loaded.label for loaded in self.models))
        self.colour = any(loaded.colour for loaded in self.models)
        self.has_landmarks = any(loaded.has_landmarks for loaded in self.models)
        self.least_size = min(loaded.least_size for loaded in self.models)
        self._warn_of_sizes_out_of_reach()

    def detect(self, image: ImageLike, bgr: bool = False) -> list[Face]:
        """Find the faces in an image.

        Parameters
        ----------
        image : path, bytes, binary file, PIL image or array
            An array is (H, W), or (H, W, C) for grey, grey and alpha, RGB or RGBA. Of several pages, the first.
        bgr : bool
            Whether an array has OpenCV's channel order. The face model looks at colour, so the order matters.

        Returns
        -------
        list of Face
            Best first.

        Examples
        --------
        >>> import numpy as np
        >>> bgr = np.zeros((480, 640, 3), np.uint8)
        >>> Detector().detect(bgr, bgr=True)
        []
        """
        with open_image(image) as opened:
            return search_image(self, opened, bgr).faces

    def detect_frames(self, file: FileLike | int) -> Iterator[Frame]:
        """Find the faces in every page of an image file, or frame of a video or a live source.

        Parameters
        ----------
        file : path, bytes, binary file, URL or int
            An image or a video. Or a live source: an RTSP or HTTP stream, a pipe, or the number of a camera.

        Yields
        ------
        Frame
            In order. In a video, faces are tracked and have ids. A live source drops frames rather than lag.

        Examples
        --------
        >>> [(frame.width, len(frame.faces)) for frame in Detector().detect_frames("data/astronaut.jpg")]
        [(512, 1)]
        """
        from facedetect.live.sources import is_pipe, is_url, open_camera, open_stream

        if isinstance(file, int) or is_url(file) or is_pipe(file):
            opened = open_camera(str(file)) if isinstance(file, int) else open_stream(file)
            if not isinstance(opened, bytes):
                with contextlib.closing(Tracker(self).follow(opened)) as frames:
                    yield from (found for _, found in frames if found)
                return
            file = opened
        with open_source(file) as source:
            try:
                pages = read_pages(source)
            except UnknownFormatError:
                from facedetect.media.video.video_reader import open_video

                with open_video(source, thread_count(self.threads)) as video:
                    yield from (tracked.frame for tracked in search_video(self, video) if tracked.searched)
                    video.check()
            else:
                yield from (search_image(self, page) for page in pages)

    def replace(self, **settings: Any) -> "Detector":
        """A detector with the same models and these settings changed.

        Examples
        --------
        >>> Detector(min_size=60).replace(threshold=0.1).min_size
        60
        """
        if unknown := settings.keys() - set(_SETTINGS):
            raise TypeError(f"replace() got an unexpected keyword argument {unknown.pop()!r}")
        other = copy.copy(self)
        other._threshold = settings.pop("threshold", self._threshold)
        vars(other).update(settings)
        other.check()
        if settings.keys() & {"min_size", "max_size"}:
            other._warn_of_sizes_out_of_reach()
        return other

    def _warn_of_sizes_out_of_reach(self) -> None:
        asked, least = self.min_size or self.max_size, round(self.least_size)
        if asked and asked < least:
            warnings.warn(
                f"this model finds nothing smaller than {least} pixels; to find faces of {asked}, enlarge the picture",
                stacklevel=3,
            )


class Tracker:
    """Follows faces through live video, giving each a steady id and box. Use one for each stream.

    Parameters
    ----------
    detector : Detector or None
        None is the face model with its default settings.

    References
    ----------
    Zhang et al., "ByteTrack: multi-object tracking by associating every detection box", ECCV 2022.

    Examples
    --------
    >>> tracker = Tracker()
    >>> [tracker.update("data/astronaut.jpg", time=frame / 25)[0].id for frame in range(3)]
    [1, 1, 1]
    """

    def __init__(self, detector: Detector | None = None) -> None:
        self.detector = detector or Detector()
        self._tracks = Tracks()

    def update(self, image: ImageLike, time: float | None = None, bgr: bool = False) -> list[Face]:
        """Find and follow the faces in the next frame.

        Parameters
        ----------
        image, bgr
            As for `Detector.detect`.
        time : float or None
            That of the frame, in seconds. None is now.

        Returns
        -------
        list of Face
            Best first. One that goes unseen keeps its last box for half a second.
        """
        with open_image(image) as opened:
            planes = planes_of(opened, bgr, self.detector.colour, self.detector.threads)
        found = find_in_frame(self.detector, Picture([planes], planes.size), self.detector.threads)
        return self._track(found, clock.monotonic() if time is None else time, planes.size)

    def follow(
        self, feed: "Feed", while_waiting: Callable[[], object] = lambda: None
    ) -> Generator[tuple["VideoFrame", Frame | None], None, None]:
        """Each frame of one of this package's live sources, with its faces; or None, if `fps` skips it.

        To catch up, two frames are searched at once, and every other late one gets the `fast` search, unless hiding.
        """
        limit, n_threads = RateLimit(self.detector.fps), thread_count(self.detector.threads)
        searches: deque[tuple[VideoFrame, Future[list[Detection]] | None]] = deque()
        hurries = False
        with contextlib.closing(feed.frames(while_waiting)) as frames, ThreadPoolExecutor(2) as pool:
            for frame in frames:
                detector, search = self.detector, None
                if limit.allows(frame.time) or detector.for_hiding:
                    hurries = feed.is_late and not (hurries or detector.for_hiding)
                    detector = detector.replace(fast=True) if hurries else detector
                    search = pool.submit(find_in_frame, detector, picture_of(frame, detector.colour), n_threads)
                searches.append((frame, search))
                while len(searches) > (1 if feed.has_next and n_threads > 1 else 0):
                    frame, search = searches.popleft()
                    faces = self._track(search.result(), frame.time, frame.size) if search else None
                    yield frame, None if faces is None else Frame(*frame.size, faces, frame.number, frame.time)

    def _track(self, found: list[Detection], time: float, size: tuple[int, int]) -> list[Face]:
        self._tracks.update(found, time, self.detector.video_threshold)
        precautions = self._tracks.left_behind(time) if self.detector.for_hiding else []
        return tracked_faces([*self._tracks.in_view(time).items(), *precautions], *size)


def detect(
    image: ImageLike,
    *,
    model: ModelName | Sequence[ModelName] = None,
    threshold: float | None = None,
    min_size: int | None = None,
    max_size: int | None = None,
    threads: int | None = None,
    fast: bool = False,
    all_rotations: bool = False,
    for_hiding: bool = False,
    region: tuple[int, int, int, int] | None = None,
    bgr: bool = False,
) -> list[Face]:
    """Find the faces in an image.

    Parameters
    ----------
    image, bgr
        As for `Detector.detect`.
    model, threshold, min_size, max_size, threads, fast, all_rotations, for_hiding, region
        As for `Detector`.

    Returns
    -------
    list of Face
        Best first.

    Examples
    --------
    >>> (face,) = detect("data/astronaut.jpg")
    >>> face.x < 224 < face.x + face.width
    True
    """
    options: dict[str, Any] = {"fast": fast, "all_rotations": all_rotations, "for_hiding": for_hiding, "region": region}
    return Detector(model, threshold, min_size, max_size, threads, **options).detect(image, bgr)

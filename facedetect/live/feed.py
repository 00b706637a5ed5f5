"""A live source's frames, decoded on a thread as they come, so that a slow search drops frames and never lags."""

import contextlib
import dataclasses
import io
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

from classifiers.runtime.threads import thread_count
from facedetect.errors import InputError, without_password

if TYPE_CHECKING:
    from facedetect.media.video.video_reader import Video, VideoFrame

PATIENCE = 5.0  # seconds for a source to answer, or to send its next frame
_RETRY_PAUSE = 0.5  # seconds
_LONGEST_WAIT = 0.07  # seconds for which a frame may queue. Networks deliver them in bunches.
_LATE = 0.01  # seconds in the queue
_PIXELS_A_THREAD = 2_500_000  # each further decoding thread holds back a frame, so only large pictures get them
_MJPEG = ("mpjpeg", "mjpeg", "jpeg_pipe")


class PasswordError(InputError):
    """The server refuses the user name or the password."""


@dataclasses.dataclass
class Feed:
    """A live source. `connect` opens it, and is called again after a break if it `can_rejoin`.

    `name` is for results, `title` for messages, and `notify` is told of each break. A source that `is_file` is played
    at its own speed. `video` describes the stream, and can be read until the second frame is asked for.
    """

    name: str
    connect: Callable[[], contextlib.AbstractContextManager["Video"]]
    can_rejoin: bool = False
    is_file: bool = False
    title: str = ""
    notify: Callable[[str], object] = logging.getLogger("facedetect").warning
    n_dropped: int = 0
    is_late: bool = False  # the frame that was last taken had to wait

    def __post_init__(self) -> None:
        self.title = self.title or self.name
        self._queue: deque[tuple[float, VideoFrame]] = deque()  # with the time of arrival
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._error: Exception | None = None

    def frames(self, while_waiting: Callable[[], object] = lambda: None) -> Generator["VideoFrame", None, None]:
        """The frames that the caller is quick enough for. Their numbers count the dropped ones too."""
        arriving = self._all_frames()
        yield next(arriving)  # before the others start to queue, since a caller's first frame takes longest
        reader = threading.Thread(target=self._enqueue, args=[arriving], daemon=True)
        reader.start()
        try:
            while self._queue or not self._closed.is_set():
                with self._changed:
                    self._changed.wait_for(lambda: self._queue or self._closed.is_set(), timeout=0.05)
                    self._drop_stale()
                    arrival, frame = self._queue.popleft() if self._queue else (0, None)
                if frame:
                    self.is_late = time.monotonic() - arrival > _LATE
                    yield frame
                else:
                    while_waiting()
        finally:
            self.close()
            reader.join(timeout=1)
        if self._error:
            raise self._error

    @property
    def has_next(self) -> bool:
        """Whether a frame is waiting."""
        return bool(self._queue)

    def close(self) -> None:
        self._closed.set()

    def _drop_stale(self) -> None:
        while len(self._queue) > 1 and time.monotonic() - self._queue[0][0] > _LONGEST_WAIT:
            self._queue.popleft()
            self.n_dropped += 1

    def _enqueue(self, arriving: Generator["VideoFrame", None, None]) -> None:
        start = time.monotonic()
        try:
            for frame in arriving:
                if self._closed.wait(start + frame.time - time.monotonic() if self.is_file else 0):
                    break
                with self._changed:
                    self._queue.append((time.monotonic(), frame))
                    self._drop_stale()
                    self._changed.notify()
        except Exception as error:
            self._error = error
        arriving.close()
        self.close()

    def _all_frames(self) -> Generator["VideoFrame", None, None]:
        """The frames of one connection after another, with numbers and times that run on across the breaks."""
        number, start, latest = 0, 0.0, 0.0
        while True:
            first_number = number
            try:
                with stream_errors(self.title), self.connect() as self.video:
                    for frame in _decoded(self.video):
                        start = start or time.monotonic()
                        clock = max(time.monotonic() - start, latest) if number else 0.0
                        if number == first_number:
                            joined_at = clock
                            if number:
                                self.notify(f"{self.title}: joined again")
                        latest = clock if has_no_clock(self.video) else joined_at + frame.time
                        yield dataclasses.replace(frame, number=number, time=latest)
                        number += 1
            except InputError as error:
                if not (number and self.can_rejoin) or isinstance(error, PasswordError):  # retries may lock the account
                    raise
            if not number:
                raise InputError(f"{self.title}: it sends no pictures")
            if self.can_rejoin and number > first_number:
                self.notify(f"{self.title}: it stopped sending pictures; trying to join it again")
            if not self.can_rejoin or self._closed.wait(_RETRY_PAUSE):
                return


def _decoded(video: "Video") -> Iterator["VideoFrame"]:
    """From the first key frame on, since there is nothing to predict from before. It reads past a damaged packet."""
    from av import InvalidDataError

    has_begun, n_errors = False, 0
    while n_errors < 2:  # in a row
        try:
            for packet in video.container.demux(video.stream):
                has_begun, n_errors = has_begun or packet.is_keyframe, 0
                if has_begun and packet.size:
                    yield from video.decode(packet)
            break
        except InvalidDataError:
            n_errors += 1
        except BlockingIOError:  # macOS's cameras do not wait for their next frame
            time.sleep(0.005)
    yield from video.decode(None)


@contextlib.contextmanager
def open_live_video(
    file: Any, name: str, format_name: str | None = None, options: dict[str, str] | None = None
) -> Iterator["Video"]:
    """`file` is an address for FFmpeg, or has a method `read`."""
    import av

    from facedetect.media.source import Source
    from facedetect.media.video.video_reader import CONTAINERS, LENIENT_TAGS, Video

    # FFmpeg would study the stream for five seconds, and hold packets back to work out missing times.
    options = {"analyzeduration": "200000", "fflags": "-genpts", **(options or {})}
    options["format_whitelist"] = format_name or f"{CONTAINERS},nut"
    timeout: float | None = PATIENCE
    if not isinstance(file, str):
        options["protocol_whitelist"], timeout = "none", None
    if format_name in _MJPEG:
        options["fpsprobesize"] = "0"
    start = time.monotonic()
    try:
        container = av.open(file, "r", format_name, container_options=options, timeout=timeout, **LENIENT_TAGS)
    except (av.InvalidDataError, av.ArgumentError, av.ExitError, av.EOFError):
        if timeout and time.monotonic() - start >= timeout:
            raise TimeoutError from None
        raise InputError(f"{name}: not a video in a known format") from None
    with container:
        decoders = filter(None, (stream.codec_context for stream in container.streams.video))
        n_pixels = max((decoder.width * decoder.height for decoder in decoders), default=0)
        yield Video(container, Source(io.BytesIO(), name), min(thread_count(None), 1 + n_pixels // _PIXELS_A_THREAD))


def has_no_clock(video: "Video") -> bool:
    """MJPEG is one photo after another, and says nothing of their times."""
    return video.container.format.name in _MJPEG


@contextlib.contextmanager
def stream_errors(name: str) -> Iterator[None]:
    """Report what FFmpeg or the network raises as an InputError, which holds no password, nor does its traceback."""
    try:
        yield
    except InputError:
        raise
    except ImportError:
        raise InputError(f"{name}: video needs PyAV: pip install av") from None
    except Exception as error:
        reason = getattr(error, "reason", error)  # urllib wraps the socket's error
        cause = without_password(getattr(reason, "strerror", None) or str(reason))
        if getattr(error, "code", None) == 401 or "401 Unauthorized" in cause:
            raise PasswordError(f"{name}: the user name or the password is wrong or missing") from None
        cause = f"no answer in {PATIENCE:g} seconds" if isinstance(reason, TimeoutError) else cause
        raise InputError(f"{name}: {cause}") from None

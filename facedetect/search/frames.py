"""The search of a photo, or of the frames of a video, with every model and as the options ask."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from classifiers.runtime.threads import thread_count
from facedetect.boxes import Query, mapped
from facedetect.errors import InputError
from facedetect.face import Frame, clipped_faces
from facedetect.media.images.image_reader import Page
from facedetect.media.images.panoramas import wraps_round
from facedetect.media.pixels import Opened, planes_of, transparent_views
from facedetect.media.source import codec_errors
from facedetect.ordered import RateLimit, ordered_map
from facedetect.planes import Planes
from facedetect.search.cuts import sketch
from facedetect.search.hiding import HidingSearch
from facedetect.search.options import Options
from facedetect.search.recordings import Searched, Tracked, track_recording
from facedetect.search.rotations import find_in_all_rotations
from facedetect.search.tracking import WEAK_FRACTION, Detection, detections_of

if TYPE_CHECKING:
    from facedetect.media.video.video_reader import Video, VideoFrame


def search_video(options: Options, video: "Video") -> Iterator[Tracked]:
    """Search a frame a thread, and track."""

    def search(item: tuple["VideoFrame", bool]) -> Searched:
        frame, is_due = item
        with codec_errors(video.name):
            picture = picture_of(frame, options.colour and is_due)
        found = find_in_frame(options, picture, 1) if is_due else None
        return Searched(Frame(*frame.size, [], frame.number, frame.time), found, sketch(picture.views[0].grey))

    n_threads = thread_count(options.threads)
    limit = RateLimit(None if options.for_hiding else options.fps)
    found = ordered_map(search, ((item, limit.allows(item.time)) for item in video.frames()), n_threads, 2 * n_threads)
    yield from track_recording(found, options.video_threshold, options.for_hiding)


def search_image(options: Options, image: Opened, bgr: bool = False) -> Frame:
    """Search an image that is open."""
    reading = image, bgr, options.colour, options.threads
    planes = planes_of(*reading)
    views = [planes, *transparent_views(*reading)] if options.for_hiding else [planes]
    info, number, time = (image.image.info, image.number, image.time) if isinstance(image, Page) else ({}, None, None)
    wraps = options.for_hiding and wraps_round(info)
    found = _find(options, Picture(views, planes.size, wraps), options.threshold, options.threads)
    faces = [face for label, records in found for face in clipped_faces(records, *planes.size, label)]
    return Frame(*planes.size, sorted(faces, key=lambda face: -face.score), number, time)


class Picture(NamedTuple):
    """Only hiding looks beyond the first of its `views`. They are not of its `size` if stretched to square pixels."""

    views: list[Planes]
    size: tuple[int, int]
    wraps_round: bool = False


def picture_of(frame: "VideoFrame", colour: bool) -> Picture:
    return Picture([frame.planes(colour)], frame.size, frame.wraps_round)


def find_in_frame(options: Options, picture: Picture, threads: int | None) -> list[Detection]:
    """Down to the least score that carries a track on."""
    found = _find(options, picture, min(WEAK_FRACTION * options.video_threshold, options.threshold), threads)
    return [detection for label, records in found for detection in detections_of(records, label)]


def _find(
    options: Options, picture: Picture, threshold: float, threads: int | None
) -> Iterator[tuple[str, np.ndarray]]:
    """Each model's label, and its detections in the region, if there is one."""
    views, size, wraps = picture
    searched_size, corner = views[0].size, np.zeros(2, int)
    if options.region is not None:
        start, extent = np.reshape(options.region, (2, 2))
        if (start >= size).any():
            raise InputError(f"the region starts at {start[0]},{start[1]}, outside a picture of {size[0]}x{size[1]}")
        corner, end = start * searched_size // size // 2 * 2, (start + extent) * searched_size // size
        views, wraps = [view.cropped(*corner, *end) for view in views], wraps and extent[0] - start[0] >= size[0]
    query = Query(threshold, options.min_size, options.max_size, threads, options.fast)
    for model in options.models:
        if options.for_hiding:
            found = HidingSearch(model, query, options.all_rotations).find(views, wraps)
        elif options.all_rotations:
            found = find_in_all_rotations(model, views[0], query)
        else:
            found = model.find(views[0], query)
        if options.region is not None or searched_size != size:
            found = mapped(found, lambda points: (points + corner) * np.divide(size, searched_size))
        yield model.label, found

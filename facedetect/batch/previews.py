"""Small pictures for the review page. They are read back from the file that is shown, so they hide what it hides."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from facedetect.errors import ImageError
from facedetect.media.images.colour_spaces import in_srgb
from facedetect.media.images.copies import on_paper, page_picture, shallow
from facedetect.media.images.image_reader import orientation, read_pages
from facedetect.media.source import Source, UnknownFormatError, open_source

_SIDE = 256
_SIDE_TO_EDIT = 1280  # of a picture that a browser cannot open itself
_SIDE_OF_FRAME, _N_FRAMES = 640, 24
_BROWSERS_FORMATS = ("JPEG", "MPO", "PNG", "GIF", "WEBP", "AVIF", "BMP")


class Preview(NamedTuple):
    """`stills` are JPEGs by frame number. `linkable` says that a browser shows the `file` itself just as we do."""

    file: Path | None
    stills: dict[int, bytes]
    linkable: bool = False


def preview(file: Path | bytes, n_frames: int) -> Preview | None:
    """A picture, or some frames spread over a file of `n_frames`. None if the file cannot be read."""
    path = file if isinstance(file, Path) else None
    with contextlib.suppress(ImageError), open_source(file) as source:
        if n_frames == 1:
            with contextlib.suppress(UnknownFormatError):  # a video of one frame
                return _still(source, path)
        wanted = {index * (n_frames - 1) // (_N_FRAMES - 1) for index in range(_N_FRAMES)}
        if stills := {number: _jpeg(picture, _SIDE_OF_FRAME) for number, picture in _pictures(source, wanted)}:
            return Preview(path, stills)
    return None


def _still(source: Source, path: Path | None) -> Preview:
    page = next(read_pages(source))
    image = page.image
    is_jpeg = image.format in ("JPEG", "MPO")  # of which alone every browser heeds the orientation
    linkable = path is not None and image.format in _BROWSERS_FORMATS and (is_jpeg or orientation(image) == 1)
    side = _SIDE if linkable else _SIDE_TO_EDIT
    if is_jpeg:
        image.draft(None, (side // 2, side // 2))
    return Preview(path, {0: _jpeg(page_picture(page), side)}, linkable)


def _pictures(source: Source, wanted: set[int]) -> Iterator[tuple[int, Image.Image]]:
    try:
        pages = read_pages(source)
    except UnknownFormatError:
        from facedetect.media.video.video_reader import open_video

        with open_video(source, 1) as video:
            yield from ((frame.number, frame.picture()) for frame in video.frames() if frame.number in wanted)
    else:
        yield from ((number, page_picture(page)) for number, page in enumerate(pages) if number in wanted)


def _jpeg(picture: Image.Image, side: int) -> bytes:
    picture = shallow(picture)
    picture.thumbnail((side, side), Image.Resampling.BILINEAR)
    on_paper(in_srgb(picture)).save(data := io.BytesIO(), "JPEG", quality=60)
    return data.getvalue()

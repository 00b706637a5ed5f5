"""Writing the copy, the thumbnail and the crops of one input, once its faces are known."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from facedetect.batch.destinations import COPY, CROP, VIDEO_STILL_SUFFIX, Destinations, Written
from facedetect.defaults import THRESHOLD
from facedetect.errors import ImageError
from facedetect.face import Face, Frame
from facedetect.media.editing.cropping import Crop
from facedetect.media.editing.painting import Canvas, Style
from facedetect.media.editing.thumbnails import THUMBNAIL_QUALITY, Thumbnail
from facedetect.media.editing.video_crops import VideoCrops
from facedetect.media.images.copies import page_picture, painted
from facedetect.media.images.image_reader import Page
from facedetect.media.images.image_writer import image_format, write_image
from facedetect.media.suffixes import IMAGE_FORMATS
from facedetect.search.recordings import Tracked

if TYPE_CHECKING:
    from facedetect.media.video.video_reader import Video, VideoFrame


@dataclass(frozen=True)
class Pictures:
    """How copies and crops are made. With a `thumbnail`, that is the copy, and it has no boxes."""

    style: Style = field(default_factory=Style)
    thumbnail: Thumbnail | None = None
    crop: Crop | None = None
    crop_suffix: str | None = None  # None keeps the input's format
    best_crops: bool = False  # one for each track, in place of one for each frame
    quality: int | None = None


@dataclass(frozen=True)
class PictureWriter:
    """Writes for the input whose `Destinations.name` is `name`, and lists what it wrote in `outputs`."""

    settings: Pictures
    destinations: Destinations
    name: str
    copy: Path | None
    outputs: list[Written]

    def pages(self, first: Page, rest: Iterator[Page], found: Iterable[Tracked]) -> None:
        """For the pages of an image file."""
        style, thumbnail, pictures = self.settings.style, self.settings.thumbnail, []
        own_format = first.image.format or "PNG"
        for page, tracked in zip(itertools.chain([first], rest), found, strict=False):
            picture, frame = page_picture(page), tracked.frame
            if crop := self.settings.crop:
                for rank, face in enumerate(frame.faces, 1):
                    self._crop(crop.cut(picture, face), rank, frame.number, self.settings.crop_suffix, own_format)
            if thumbnail and not frame.number:
                self.thumbnail(self._cut(thumbnail, picture, tracked), own_format)
            elif self.copy and not thumbnail:
                pictures.append(painted(picture, tracked.to_hide if style.hides else frame.faces, style))
        if self.copy and pictures:
            format_name = self._copy_format(own_format)
            if own_format == "MPO" and format_name in ("JPEG", "MPO"):
                format_name = "MPO"
                if style.hides:
                    del pictures[1:]  # viewers show only the first, so nobody would check the others
            with self.destinations.writing(COPY, self.copy, self.outputs) as place:
                write_image(place, pictures, format_name, first, exif=not style.hides, quality=self.settings.quality)

    def video(self, video: "Video", found: Sequence[Tracked], in_turn: Iterator[Tracked], threads: int) -> None:
        """For a video that has not been read yet. `in_turn` goes through `found` as the frames are done."""
        from facedetect.media.video.video_writer import write_video

        style, thumbnail, crop = self.settings.style, self.settings.thumbnail, self.settings.crop
        suffix, only_best = self.settings.crop_suffix or VIDEO_STILL_SUFFIX, self.settings.best_crops
        crops = crop and VideoCrops(
            crop, only_best, lambda cut, track, number: self._crop(cut, track, None if only_best else number, suffix)
        )
        poster = _poster_frame([tracked.frame for tracked in found])
        unused_ids = itertools.count(1 + max((face.id or 0 for t in found for face in t.frame.faces), default=0))

        def visit(frame: "VideoFrame", canvas: Canvas | None = None) -> None:
            if (tracked := next(in_turn, None)) is None:
                raise ImageError("the file grew while it was being read")
            if crops and tracked.searched:  # a face that a user added has no id
                crops.add(frame, [replace(f, id=next(unused_ids)) if f.id is None else f for f in tracked.frame.faces])
            if thumbnail and frame.number == poster:
                self.thumbnail(self._cut(thumbnail, frame.picture(), tracked, frame.displayed_aspect), "JPEG")
            if canvas is not None:
                style.paint(canvas, tracked.to_hide if style.hides else tracked.frame.faces)

        if self.copy and not thumbnail:
            with self.destinations.writing(COPY, self.copy, self.outputs) as place:
                write_video(place, video, visit, style.hides, threads)
        else:
            for frame in video.frames():
                visit(frame)
        if crops:
            crops.finish()

    def thumbnail(self, picture: Image.Image, own_format: str) -> None:
        assert self.copy is not None
        with self.destinations.writing(COPY, self.copy, self.outputs) as place:
            quality = self.settings.quality or THUMBNAIL_QUALITY
            write_image(place, [picture], self._copy_format(own_format), quality=quality)

    def remove_surplus_crops(self, frames: Iterable[Frame]) -> None:
        """Those of faces that an earlier run had, and this one has not."""
        for frame in frames if self.settings.crop else ():
            face = len(frame.faces) + 1
            while self.destinations.remove_crop(self._crop_name(face, frame.number, self.settings.crop_suffix)):
                face += 1

    def _cut(self, thumbnail: Thumbnail, picture: Image.Image, tracked: Tracked, aspect: float = 1) -> Image.Image:
        faces: list[Face] = tracked.frame.faces
        if self.settings.style.hides:
            picture = painted(picture, tracked.to_hide, self.settings.style)
            faces = [face for face in faces if face.score >= THRESHOLD]
        return thumbnail.cut(picture, faces, aspect)

    def _crop(self, crop: Image.Image, face: int, frame: int | None, suffix: str | None, own_format: str = "") -> None:
        path = self.destinations.free_path(CROP, self._crop_name(face, frame, suffix))
        with self.destinations.writing(CROP, path, self.outputs) as place:
            write_image(place, [crop], IMAGE_FORMATS[suffix] if suffix else own_format, quality=self.settings.quality)

    def _crop_name(self, face: int, frame: int | None, suffix: str | None) -> str:
        """``a_face1.jpg``. With a new `suffix` the old one stays, or a.jpg and a.png would have the same crops."""
        stem, ending = os.path.splitext(self.name)
        if suffix and suffix != ending:
            stem, ending = self.name, suffix
        return f"{stem}_face{face}{'' if frame is None else f'_frame{frame:06}'}{ending}"

    def _copy_format(self, own_format: str) -> str:
        """In a folder a copy keeps its name and its true format, even where the two disagree."""
        return image_format(self.destinations.copy_file) if self.destinations.copy_file else own_format


def _poster_frame(frames: Sequence[Frame]) -> int:
    """The number of the frame with most face in it; of equals, that nearest the middle."""

    def merit(number: int) -> tuple[float, float]:
        area = sum(face.score * face.width * face.height for face in frames[number].faces)
        return area, -abs(number - len(frames) / 2)

    return max(range(len(frames)), key=merit)

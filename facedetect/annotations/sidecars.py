"""What a photo's present sidecar means for the next: what to start from, and which way up to search."""

import dataclasses
import os
import re
from pathlib import Path

import numpy as np

from facedetect.detector import Detector
from facedetect.face import Frame
from facedetect.media.images.copies import page_picture
from facedetect.media.images.image_reader import Page
from facedetect.media.orientation import stored_points, upright_image
from facedetect.search.frames import search_image
from facedetect.xml_tree import parse_xml

from .entries import enclosing
from .header import Header, read_header
from .photo_metadata import document, merged
from .text import MAX_BYTES_AN_IMAGE, read_bytes

_ORIENTATION = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])""")
_OWNER = re.compile(rb"""SidecarForExtension\s*(?:=\s*["']|>)\s*(\w+)""")


def new_sidecar(photo: str) -> bytes:
    """One that says all that the photo and any sidecar beside it say, but adds no faces yet."""
    present, header = _sidecar_beside(photo), read_header(photo, with_metadata=True)
    orientation = document([("tiff:Orientation", [str(_shown_orientation(photo, present, header))])])
    return merged([orientation, *filter(None, [present]), *header.metadata])


def search_as_shown(detector: Detector, page: Page, photo: str) -> Frame:
    """`search_image`, but the way up that a photo manager shows it. The faces are in the page's own pixels as usual."""
    present = _sidecar_beside(photo)
    if not present or (shown := _shown_orientation(photo, present, header := read_header(photo))) == header.orientation:
        return search_image(detector, page)
    faces = []
    for face in detector.detect(upright_image(upright_image(page_picture(page), header.undoing), shown)):
        points = np.array([(face.x, face.y), (face.x + face.width, face.y + face.height), *(face.landmarks or ())])
        first, second, *landmarks = header.displayed_points(stored_points(points, shown, header.stored_size)).tolist()
        x, y, width, height = map(round, enclosing([*first, *second])[:4])
        marks = tuple(map(tuple, landmarks)) or None
        faces.append(dataclasses.replace(face, x=x, y=y, width=width, height=height, landmarks=marks))
    return Frame(*header.size, faces, page.number, page.time)


def _sidecar_beside(photo: str) -> bytes:
    """The content of ``a.jpg.xmp`` or else of ``a.xmp``, which is the order in which Immich looks."""
    for file in map(Path, (f"{photo}.xmp", f"{os.path.splitext(photo)[0]}.xmp")):
        if file.exists() and (content := read_bytes(file, MAX_BYTES_AN_IMAGE)).strip():
            parse_xml(content, file)  # which refuses a damaged one
            return content
    return b""


def _shown_orientation(photo: str, sidecar: bytes, header: Header) -> int:
    """That of a raw file's sidecar is not taken: a JPEG may have been developed from it upright."""
    stated, owner = _ORIENTATION.search(sidecar), _OWNER.search(sidecar)
    is_own = not owner or photo.lower().endswith(owner[1].decode().lower())
    return int(stated[1]) if stated and is_own else header.orientation

"""XMP sidecars, in which photo managers keep face regions.

By the Metadata Working Group's Guidelines for Handling Image Metadata 2.0, a region is a centre and a size in
fractions of the stored pixels, before EXIF rotation. Immich and digiKam skip such a region if it has no name, so a
stranger's is named Unknown. digiKam first reads Microsoft's list of rectangles, where no name is needed, and then
skips a region in the same place. So each face goes in both lists.
"""

import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

import numpy as np

from facedetect.boxes import overlaps
from facedetect.errors import InputError
from facedetect.face import FACE_LABEL, Face
from facedetect.media.orientation import stored_points
from facedetect.media.suffixes import suffix
from facedetect.xml_tree import Node, parse_xml

from .annotation import Annotation
from .entries import Box, Entry, at, enclosing, number, quoted, rectangle
from .header import Header, check_shape
from .image_finder import LABEL_SUFFIXES, ImageFinder, files_of_images, is_image_name, visible
from .text import MAX_BYTES_AN_IMAGE, read_bytes

_SAME_FACE = 0.25  # the least overlap: programs draw a face differently
_UNKNOWN = "Unknown"
_RDF = 'xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"'
_MWG = (
    'xmlns:mwg-rs="http://www.metadataworkinggroup.com/schemas/regions/"'
    ' xmlns:stArea="http://ns.adobe.com/xmp/sType/Area#" xmlns:stDim="http://ns.adobe.com/xap/1.0/sType/Dimensions#"'
)
_MICROSOFT = (
    'xmlns:MP="http://ns.microsoft.com/photo/1.2/" xmlns:MPRI="http://ns.microsoft.com/photo/1.2/t/RegionInfo#"'
    ' xmlns:MPReg="http://ns.microsoft.com/photo/1.2/t/Region#"'
)
_EMPTY_TAG = re.compile(rb"""<([^\s/>]+)((?:"[^"]*"|'[^']*'|[^"'>])*)/>""")


class _Region(NamedTuple):
    area: Annotation
    label: str = FACE_LABEL
    name: str | None = None  # the person's
    node: Node = Node("")  # where it is in the sidecar, if it is


def read(path: Path, images: Sequence[Path] = ()) -> Iterator[Entry]:
    """`path` is a sidecar or a folder of them, in which those of raw files or without regions are passed over."""
    finder = ImageFinder(images or [path if path.is_dir() else path.parent])
    files = list(filter(has_regions, files_of_images(path, ".xmp")))
    if path.is_dir():
        others = [file for file in visible(path) if not is_image_name(file) and suffix(file) not in LABEL_SUFFIXES]
        # a.jpg.xmp is a.jpg's for certain, and a.xmp only if nothing else has a claim.
        taken = {name for file in others for name in (file.name, file.stem)}
        taken |= {Path(file.stem).stem for file in files if is_image_name(file.stem)}
        files = [file for file in files if is_image_name(file.stem) or file.stem not in taken]
    for file in files:
        root: Node = parse_xml(read_bytes(file, MAX_BYTES_AN_IMAGE), file)
        with at(str(file)):
            boxes = [Box(region.node.place, region.area, region.label) for region in _regions(root)]
            yield Entry(str(file), finder.find(file.stem), boxes, _stated_size(root), "stored fractions", lenient=True)


def has_regions(file: Path) -> bool:
    return b":RegionList" in read_bytes(file, MAX_BYTES_AN_IMAGE)


def with_faces(old: bytes, faces: Sequence[Face], header: Header, file: Path) -> bytes:
    """A sidecar with these faces too. Every byte of it is kept, and a face that it has is not added again."""
    root: Node = parse_xml(old, file)
    lists, [rdf, *_] = root.children(".//regionlist/*"), root.children(".//rdf") or [root]
    if rdf.tag != "rdf" or b"\0" in old or (not lists and root.children(".//appliedtodimensions")):
        raise InputError(f"{file}: kept, as faces cannot be added to it: it is not XMP in UTF-8 with a list of regions")
    with at(str(file)):
        check_shape(_stated_size(root), header)
        regions, rectangles = _regions(root), _rectangles(root)
    new = _absent(rectangles, regions)
    new += _absent([_Region(_stored_area(face, header), face.label) for face in faces], regions + new)
    people = [region for region in regions + new if region.label == FACE_LABEL]

    name = f"<mwg-rs:Name {_MWG}>{_UNKNOWN}</mwg-rs:Name>"
    additions = [(region.node, name) for region in regions if region.label == FACE_LABEL and region.name is None]
    about, descriptions = next((node.get("about", "") for node in rdf), ""), ""
    if lists:
        additions.append((lists[0], _region_items(new, f" {_RDF} {_MWG}")))
    else:
        size = '<mwg-rs:AppliedToDimensions stDim:w="{}" stDim:h="{}" stDim:unit="pixel"/>'.format(*header.stored_size)
        fields = f"{size}\n  <mwg-rs:RegionList><rdf:Bag>\n{_region_items(new)}  </rdf:Bag></mwg-rs:RegionList>"
        descriptions += _description(about, _MWG, "mwg-rs:Regions", fields)
    if lists := root.children(".//regioninfo//regions/*"):
        additions.append((lists[0], _rectangle_items(_absent(people, rectangles), f" {_RDF} {_MICROSOFT}")))
    elif people and not root.children(".//regioninfo"):
        fields = f"<MPRI:Regions><rdf:Bag>\n{_rectangle_items(people)}  </rdf:Bag></MPRI:Regions>"
        descriptions += _description(about, _MICROSOFT, "MP:RegionInfo", fields)
    for node, children in sorted([*additions, (rdf, descriptions)], key=lambda addition: -addition[0].end):
        old = _appended(old, node, children) if children else old  # from the end, so that no offset moves
    return old


def _absent(regions: list[_Region], others: list[_Region]) -> list[_Region]:
    """Those that mark an object which none of the `others` does."""
    areas, other_areas = (np.reshape([region.area[:4] for region in group], (-1, 4)) for group in (regions, others))
    return [
        region
        for region, row in zip(regions, overlaps(areas, other_areas), strict=True)
        if not any(others[index].label == region.label for index in np.flatnonzero(row >= _SAME_FACE))
    ]


def _regions(root: Node) -> list[_Region]:
    """Any but those of a focus point or a bar code. The standard has no type for other objects, so we describe them."""
    regions = []
    for node in map(_structure, root.children(".//regionlist/*/li")):
        name = node.get("name", node.findtext("name"))
        label = _field(node, "type").lower() or ("" if name else _field(node, "description")) or FACE_LABEL
        if _field(node, "type").lower() in ("", FACE_LABEL, "pet"):
            with at(node.place):
                regions += [_Region(_area(_structure(area)), label, name, node) for area in node.children("area")]
    return regions


def _rectangles(root: Node) -> list[_Region]:
    """Microsoft's are a corner and a size. A person may be listed without one."""
    regions = []
    for node in map(_structure, root.children(".//regioninfo//regions/*/li")):
        if len(values := _field(node, "rectangle").split(",")) == 4:
            x, y, width, height = (number("a rectangle", value) for value in values)
            regions.append(_Region(rectangle(x, y, width, height), name=_field(node, "persondisplayname")))
    return regions


def _stated_size(root: Node) -> tuple[float, float]:
    """That of the picture on which the regions were drawn, or 0 x 0."""
    for size in map(_structure, root.children(".//appliedtodimensions")):
        return number("w", _field(size, "w") or "0"), number("h", _field(size, "h") or "0")
    return 0, 0


def _area(area: Node) -> Annotation:
    if (unit := _field(area, "unit")) not in ("normalized", ""):
        raise ValueError(f"the unit of a region is {quoted(unit)}, not normalized")
    x, y = (number(name, _field(area, name)) for name in "xy")
    width, height = (number(name, _field(area, name) or _field(area, "d") or "0") for name in "wh")  # d: a circle's
    return rectangle(x - width / 2, y - height / 2, width, height)


def _structure(node: Node) -> Node:
    """RDF lets a structure's fields stand in its own element, or in a Description within it."""
    return next((child for child in node.children("description") if len(child) or child.attrib), node)


def _field(structure: Node, name: str) -> str:
    return structure.get(name) or structure.word(name)


def _stored_area(face: Face, header: Header) -> Annotation:
    """In fractions of the stored pixels."""
    corners = np.array([(face.x, face.y), (face.x + face.width, face.y + face.height)])
    return enclosing((stored_points(corners, header.orientation, header.stored_size) / header.stored_size).ravel())


def _description(about: str, namespaces: str, tag: str, fields: str) -> str:
    return (
        f'<rdf:Description rdf:about="{escape(about)}" {_RDF} {namespaces}>\n'
        f' <{tag} rdf:parseType="Resource">\n  {fields}\n </{tag}>\n</rdf:Description>\n'
    )


def _region_items(regions: list[_Region], attributes: str = "") -> str:
    items = []
    for (x, y, width, height, *_), label, name, _ in regions:
        person = f"<mwg-rs:Type>Face</mwg-rs:Type><mwg-rs:Name>{escape(name or _UNKNOWN)}</mwg-rs:Name>"
        kind = person if label == FACE_LABEL else f"<mwg-rs:Description>{escape(label)}</mwg-rs:Description>"
        items.append(
            f'   <rdf:li rdf:parseType="Resource"{attributes}>\n    {kind}\n'
            f'    <mwg-rs:Area stArea:x="{x + width / 2:.7f}" stArea:y="{y + height / 2:.7f}"'
            f' stArea:w="{width:.7f}" stArea:h="{height:.7f}" stArea:unit="normalized"/>\n   </rdf:li>\n'
        )
    return "".join(items)


def _rectangle_items(regions: list[_Region], attributes: str = "") -> str:
    items = []
    for area, _, name, _ in regions:
        person = f' MPReg:PersonDisplayName="{escape(name)}"' if name and name != _UNKNOWN else ""
        numbers = ", ".join(f"{value:.7f}" for value in area[:4])
        items.append(f'   <rdf:li{attributes} MPReg:Rectangle="{numbers}"{person}/>\n')
    return "".join(items)


def _appended(document: bytes, parent: Node, children: str) -> bytes:
    """The document with more in one element. Writing the tree out again could lose what other programs keep there."""
    if empty := _EMPTY_TAG.match(document, parent.start):
        filled = b"<%b%b>\n%b</%b>" % (empty[1], empty[2], children.encode(), empty[1])
        return document[: parent.start] + filled + document[empty.end() :]
    return document[: parent.end] + children.encode() + document[parent.end :]

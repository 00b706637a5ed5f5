"""What a photo holds in XMP, IPTC and EXIF, as one XMP document.

A photo manager that finds a sidecar believes it: digiKam then disregards the photo's own XMP, IPTC, caption and
copyright, and Immich its dates if the sidecar has any. So a new sidecar must say all of that again.
"""

import contextlib
import datetime
import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any
from xml.etree import ElementTree

from PIL import ExifTags, Image, IptcImagePlugin

from facedetect.xml_tree import parse_xml

from .text import as_typed

_RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
_NAMESPACES = (
    'xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/"'
    ' xmlns:Iptc4xmpCore="http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/" xmlns:tiff="http://ns.adobe.com/tiff/1.0/"'
    ' xmlns:exif="http://ns.adobe.com/exif/1.0/"'
)
_IPTC = {  # by the number of the dataset in record 2
    5: "dc:title", 10: "photoshop:Urgency", 15: "photoshop:Category", 20: "photoshop:SupplementalCategories",
    25: "dc:subject", 40: "photoshop:Instructions", 80: "dc:creator", 85: "photoshop:AuthorsPosition",
    90: "photoshop:City", 92: "Iptc4xmpCore:Location", 95: "photoshop:State", 100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country", 103: "photoshop:TransmissionReference", 105: "photoshop:Headline",
    110: "photoshop:Credit", 115: "photoshop:Source", 116: "dc:rights", 120: "dc:description",
    122: "photoshop:CaptionWriter",
}  # fmt: skip
_EXIF = {"ImageDescription": "dc:description", "Artist": "dc:creator", "Copyright": "dc:rights"}
_LISTS = {"dc:subject": "Bag", "photoshop:SupplementalCategories": "Bag", "dc:creator": "Seq"}
_LISTS |= dict.fromkeys(("dc:title", "dc:rights", "dc:description", "exif:UserComment"), "Alt")  # one for each language
_STALE = {("http://ns.adobe.com/tiff/1.0/", name) for name in ("ImageWidth", "ImageLength")}  # editors leave them be

Property = tuple[str, Sequence[str]]  # its name in XMP, and its values


def photo_documents(image: Image.Image) -> list[bytes]:
    """The metadata of a photo as XMP documents, the most trusted first. Damaged parts are left out."""
    own = xmp.rstrip(b"\0") if isinstance(xmp := image.info.get("xmp"), bytes) else b""
    documents = []
    for properties in _date(image, own), _position(image), None, _iptc(image), _exif_texts(image):
        with contextlib.suppress(Exception):  # of any type, from Pillow or for a tag that is missing
            content = own if properties is None else document(list(properties))
            parse_xml(content)
            documents.append(content)
    return documents


def document(properties: Sequence[Property]) -> bytes:
    elements = []
    for name, values in properties:
        texts = [escape(re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "", value).strip()) for value in values]
        if texts := list(filter(None, texts)):
            kind = _LISTS.get(name)
            language = ' xml:lang="x-default"' if kind == "Alt" else ""
            items = "".join(f"<rdf:li{language}>{text}</rdf:li>" for text in (texts[:1] if language else texts))
            elements.append(f" <{name}>{f'<rdf:{kind}>{items}</rdf:{kind}>' if kind else texts[0]}</{name}>\n")
    return _wrapped(f"<rdf:Description {_NAMESPACES}>\n{''.join(elements)}</rdf:Description>\n")


def merged(documents: Sequence[bytes]) -> bytes:
    """One document that has each property from the first of these to state it. `parse_xml` must have passed them."""
    seen, kept = set(_STALE), []

    def is_new(name: str, namespaces: dict[str, str]) -> bool:
        prefix, _, local = name.rpartition(":")
        key = namespaces.get(f"xmlns:{prefix}" if prefix else "xmlns", _RDF), local
        is_unseen = key[0] != _RDF and key not in seen
        seen.add(key)
        return is_unseen

    for content in documents:
        try:
            ElementTree.fromstring(content.strip())
        except ElementTree.ParseError:  # a prefix that is not declared: digiKam cannot read such XMP either
            continue
        root = parse_xml(content)  # which leaves each name with its own prefix
        rdf = next((node for node in root.iter() if node.tag.endswith(":RDF")), ElementTree.Element(""))
        outer = [node for node in root.iter() if rdf in node.iter()]
        for part in rdf:  # each takes along the namespaces that it had from the elements round it
            names = {key: uri for node in (*outer, part) for key, uri in node.items() if key.startswith("xmlns")}
            part[:] = [child for child in part if is_new(child.tag, names | child.attrib)]
            attributes = {name: value for name, value in part.items() if ":" in name and is_new(name, names)}
            part.attrib, part.tail = {"rdf:about": "", **names, **attributes}, "\n"
            kept += [ElementTree.tostring(part, "unicode")] if len(part) or attributes else []
    return _wrapped("".join(kept))


def _wrapped(descriptions: str) -> bytes:
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n<x:xmpmeta xmlns:x="adobe:ns:meta/">\n'
        f'<rdf:RDF xmlns:rdf="{_RDF}">\n{descriptions}</rdf:RDF>\n</x:xmpmeta>\n<?xpacket end="w"?>\n'
    ).encode()


def _date(image: Image.Image, xmp: bytes) -> Iterator[Property]:
    """Left out where it would hide a time zone: one that may be in the maker's note, or one in the photo's `xmp`."""
    tags = _exif(image, ExifTags.IFD.Exif)
    taken = datetime.datetime.strptime(tags["DateTimeOriginal"].strip(" \0"), "%Y:%m:%d %H:%M:%S").isoformat()
    fraction, zone = (str(tags.get(name, "")).strip(" :\0") for name in ("SubsecTimeOriginal", "OffsetTimeOriginal"))
    is_in_xmp = re.search(rb"DateTimeOriginal\W+" + taken.encode(), xmp)
    is_needed = "MakerNote" not in tags or b"Date" in xmp  # Immich takes any date in a sidecar before the photo's
    if zone or (is_needed and not is_in_xmp):
        yield "exif:DateTimeOriginal", [taken + (fraction and f".{fraction}") + zone]


def _position(image: Image.Image) -> Iterator[Property]:
    """From which Immich tells the time zone of a date that has none."""
    tags = image.getexif().get_ifd(ExifTags.IFD.GPSInfo)
    for name in "GPSLatitude", "GPSLongitude":
        degrees, minutes, seconds = map(float, tags[ExifTags.GPS[name]])
        degrees, minutes = divmod(60 * degrees + minutes + seconds / 60, 60)
        yield f"exif:{name}", [f"{int(degrees)},{minutes:.8f}{tags[ExifTags.GPS[name + 'Ref']]}"]


def _iptc(image: Any) -> Iterator[Property]:
    for (record, dataset), value in (IptcImagePlugin.getiptcinfo(image) or {}).items():
        if record == 2 and dataset in _IPTC:
            values = value if isinstance(value, list) else [value]
            yield _IPTC[dataset], [as_typed(text.decode("latin-1")) for text in values if text]


def _exif_texts(image: Image.Image) -> Iterator[Property]:
    for tag, value in _exif(image).items():
        if tag in _EXIF and isinstance(value, str):
            yield _EXIF[tag], [as_typed(value)]
    if isinstance(comment := _exif(image, ExifTags.IFD.Exif).get("UserComment"), bytes):
        # Eight bytes name the encoding, and UTF-16 is in the order of the rest of the EXIF.
        wide = "utf-16-le" if image.getexif().endian == "<" else "utf-16-be"
        text = comment[8:].decode(wide if comment.startswith(b"UNICODE") else "latin-1", "replace")
        yield "exif:UserComment", [as_typed(text)]


def _exif(image: Image.Image, directory: int | None = None) -> dict[str | None, Any]:
    tags = image.getexif().get_ifd(directory) if directory else image.getexif()
    return {ExifTags.TAGS.get(number): value for number, value in tags.items()}

"""A new sidecar hides nothing that a photo manager saw before. ExifTool writes the inputs and reads the results."""

import json
from pathlib import Path

import pytest
from PIL import Image

from facedetect import Detector, Face, Frame, InputError
from facedetect.annotations.export import open_labels
from facedetect.annotations.photo_metadata import document
from facedetect.annotations.sidecars import new_sidecar, search_as_shown
from facedetect.media.images.image_reader import read_pages, register_heif
from facedetect.media.source import open_source
from facedetect.xml_tree import parse_xml
from tests.annotations.test_export import REGIONS, exiftool, needs_exiftool
from tests.media.helpers import TO_STORED, exif_with, portrait

pytestmark = [needs_exiftool, pytest.mark.usefixtures("scratch")]

TAKEN = "2019:07:06 12:34:56"


def write_tags(file, tags):
    exiftool("-overwrite_original", "-charset", "iptc=UTF8", *(f"-{tag}={value}" for tag, value in tags.items()), file)


def photo(name="a.jpg", **options):
    register_heif()
    Image.new("RGB", (160, 128)).save(name, **options)
    return name


def sidecars_of(*names):
    with open_labels("xmp", None, ".") as labels:
        for name in names:
            labels.add(name, Frame(160, 128, [Face(10, 20, 30, 40, 1)]))
    found = json.loads(exiftool("-json", "-n", "-validate", "-XMP:all", *(f"{name}.xmp" for name in names)))
    assert [tags["Validate"] for tags in found] == ["0 0 0"] * len(names)
    return found


def test_a_new_sidecar_has_the_photos_xmp_and_exif_in_every_format():
    names = [photo(f"a.{ending}") for ending in ("jpg", "png", "tif", "webp", "heic")]
    xmp = {
        "Rating": 5,
        "Description": "Two\nlines & more",
        "TagsList": "Places/Köln",
        "CreateDate": "2001:01:01 01:01:01",
    }
    exif = {"Artist": "Zoë", "Copyright": "Me", "UserComment": "Größe", "ImageDescription": "older"}
    exif |= {"DateTimeOriginal": TAKEN, "SubSecTimeOriginal": "07", "OffsetTimeOriginal": "+02:00"}
    exif |= {"GPSLatitude": 33.865, "GPSLatitudeRef": "S", "GPSLongitude": 151.21, "GPSLongitudeRef": "E"}
    tags = [f"-{group}:{tag}={value}" for group, part in (("XMP", xmp), ("EXIF", exif)) for tag, value in part.items()]
    exiftool("-overwrite_original", "-api", "Compact=Shorthand", *tags, *names)
    expected = xmp | {"Creator": "Zoë", "Rights": "Me", "UserComment": "Größe", "DateTimeOriginal": f"{TAKEN}.07+02:00"}
    expected |= {"GPSLatitude": pytest.approx(-33.865), "GPSLongitude": pytest.approx(151.21)}
    for found in sidecars_of(*names):
        assert {tag: found.get(tag) for tag in expected} == expected, found["SourceFile"]


@pytest.mark.parametrize("charset", ["UTF8", "Latin"])
def test_a_new_sidecar_has_the_photos_iptc(charset):
    names = {
        "ObjectName": "Title",
        "Caption-Abstract": "Description",
        "CopyrightNotice": "Rights",
        "By-line": "Creator",
    }
    names |= {"City": "City", "Sub-location": "Location", "Headline": "Headline", "Writer-Editor": "CaptionWriter"}
    tags = [f"-IPTC:{tag}=é {name}" for tag, name in names.items()] + ["-IPTC:Keywords=sea", "-IPTC:Keywords=<sun>"]
    exiftool("-overwrite_original", "-charset", f"iptc={charset}", *tags, photo())
    [found] = sidecars_of("a.jpg")
    assert [found[name] for name in names.values()] == [f"é {name}" for name in names.values()]
    assert found["Subject"] == ["sea", "<sun>"]


def test_a_property_is_known_by_its_namespace_whatever_its_prefix():
    packet = (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/" xmlns:xap="http://ns.adobe.com/xap/1.0/">'
        '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><r:Description about="" xap:Rating="1">'
        '<xap:Label>Red</xap:Label><City xmlns="http://ns.adobe.com/photoshop/1.0/">Oslo</City>'
        "</r:Description></r:RDF></x:xmpmeta>"
    )
    write_tags("a.xmp", {"Rating": 4})
    merged = parse_xml(new_sidecar(photo(xmp=packet.encode())), "the sidecar")
    assert [node.text for name in ("rating", "label", "city") for node in merged.iter(name)] == ["4", "Red", "Oslo"]
    assert not any(node.get("rating") for node in merged.iter())


def test_a_date_hides_no_time_zone_and_damaged_xmp_is_passed_over():
    exif = Image.Exif()
    exif[0x013B], exif[0x8769] = "Me", {0x9003: TAKEN, 0x927C: b"a maker's note, which may hold the time zone"}
    zoned = document([("exif:DateTimeOriginal", ["2019-07-06T12:34:56+09:00"])])
    packets = b"<x:xmpmeta><rdf:RDF>", b"<undeclared:RDF/>", zoned, document([("exif:DateTimeDigitized", ["2001"])])
    found = sidecars_of(*(photo(f"{index}.jpg", exif=exif, xmp=xmp) for index, xmp in enumerate(packets)))
    assert [tags["Creator"] for tags in found] == ["Me"] * 4
    assert [tags.get("DateTimeOriginal") for tags in found] == [None, None, f"{TAKEN}+09:00", TAKEN]


@pytest.mark.parametrize(
    ("other", "owner", "orientation"), [("a.mov", {}, 6), ("a.CR2", {"SidecarForExtension": "CR2"}, 1)]
)
def test_a_new_sidecar_starts_from_one_that_is_shared(other, owner, orientation):
    Path(other).touch()
    write_tags(photo(), {"XMP:Rating": 1, "XMP:Title": "Within", "EXIF:DateTimeOriginal": "2000:01:01 00:00:00"})
    write_tags("a.xmp", {"Rating": 4, "DateTimeOriginal": TAKEN, "Orientation#": 6} | owner)
    before = Path("a.xmp").read_bytes()
    [found] = sidecars_of("a.jpg")
    assert [found[tag] for tag in ("Rating", "DateTimeOriginal", "Title")] == [4, TAKEN, "Within"]
    assert found["Orientation"] == orientation and Path("a.xmp").read_bytes() == before


def test_faces_are_not_added_to_regions_that_were_drawn_before_a_crop():
    exiftool("-overwrite_original", REGIONS.replace("W=160", "W=300"), photo())
    with pytest.raises(InputError, match="a picture of 300 x 128"):
        sidecars_of("a.jpg")
    assert not Path("a.jpg.xmp").exists()


def test_heic_is_turned_by_its_boxes_and_not_by_its_exif():
    photo("exif.heic"), photo("irot.heic", exif=exif_with(6).tobytes())
    write_tags("exif.heic", {"Orientation#": 6}), write_tags("irot.heic", {"EXIF:all": ""})
    found = sidecars_of("exif.heic", "irot.heic")
    assert [(tags["Orientation"], tags["RegionAppliedToDimensionsW"]) for tags in found] == [(1, 160), (6, 160)]


@pytest.mark.parametrize(("in_photo", "in_sidecar"), [(1, 6), (6, 1), (8, 5), (6, 6)])
def test_a_photo_is_searched_the_way_up_that_its_sidecar_says(in_photo, in_sidecar):
    stored = portrait() if in_sidecar == 1 else portrait().transpose(TO_STORED[in_sidecar])
    stored.save("a.png", exif=exif_with(in_photo)), stored.save("b.png", exif=exif_with(in_sidecar))
    Path("a.xmp").write_text(
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""'
        f' xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="{in_sidecar}"/></rdf:RDF>'
    )
    with open_labels("xmp", None, ".") as labels:
        for name in "a.png", "b.png":
            with open_source(name) as source:
                labels.add(name, search_as_shown(Detector(), next(read_pages(source)), name))
    turned, plain = json.loads(exiftool("-json", "-n", "-struct", "-XMP:all", "a.xmp", "b.png.xmp"))
    assert len(plain["RegionInfo"]["RegionList"]) == 1 and turned["RegionInfo"] == plain["RegionInfo"]
    assert turned["Orientation"] == in_sidecar

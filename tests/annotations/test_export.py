"""What we write is read by us, and by pycocotools, supervision and ExifTool, to the same faces."""

import io
import json
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facedetect import Face, Frame, InputError
from facedetect.annotations.export import LABEL_FORMATS, open_labels
from facedetect.media.images.image_reader import read_grey, register_heif
from facedetect.training.readers import list_images, read_annotations, read_faces

MARKS = ((18.5, 32.0), (31.0, 31.5), (25.0, 40.0), (20.0, 50.5), (30.0, 50.0))
FACES = [Face(10, 20, 30, 40, 0.875, MARKS), Face(0, 0, 9, 7, 0.75), Face(133, 97, 27, 31, 0.5)]
ALBUM = {
    "a.jpg": Frame(160, 128, FACES),
    "R&D <é> 'x'.2.png": Frame(64, 96, FACES[:1]),
    "nobody.jpg": Frame(32, 32, []),
    "train ride/a.jpg": Frame(48, 80, FACES[1:2]),
    "1/2/3/4/5/6/deep.jpg": Frame(80, 80, FACES[:2]),
}
PER_IMAGE = [name for name in LABEL_FORMATS if name != "coco"]
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in ALBUM.items():
        Path("photos", name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (frame.width, frame.height)).save(Path("photos", name))


def export(format, destination, album=ALBUM, **options):
    with open_labels(format, destination, "photos", **options) as labels:
        for name, frame in album.items():
            labels.add(Path("photos", name), frame)
    return Path(destination or "photos")


def by_name(found, root="photos"):
    return {image.resolve().relative_to(Path(root).resolve()).as_posix(): value for image, value in found.items()}


def boxes(frames):
    return {name: [face.box for face in frame.faces] for name, frame in frames.items()}


def read_back(path, root="photos", **options):
    return {name: frame for name, [frame] in by_name(read_faces(path, **options), root).items()}


def exiftool(*arguments):
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, check=True, text=True).stdout


@pytest.mark.parametrize(
    ("format", "destination"),
    [("coco", "out/faces.json"), *((name, "out/labels") for name in PER_IMAGE), *((name, None) for name in PER_IMAGE)],
)
def test_labels_read_back(format, destination):
    Image.new("L", (8, 8)).save("photos/never searched.jpg")
    path = export(format, destination)
    options = {"images": "photos"} if (format, destination) == ("xmp", "out/labels") else {}
    frames, training = read_back(path, **options), by_name(read_annotations(path, ["face"], **options))
    assert boxes(frames) == boxes(ALBUM)
    assert {name: [tuple(np.round(box[:4], 3)) for box in found] for name, found in training.items()} == boxes(ALBUM)
    first, second, _ = frames["a.jpg"].faces
    assert first.score == (1 if format in ("yolo", "xmp") else 0.875)
    assert second.landmarks is None
    if format in ("coco", "yolo", "labelme"):
        assert np.allclose(first.landmarks, MARKS, atol=1e-3)
        assert np.allclose(training["a.jpg"][0].landmarks, np.ravel(MARKS), atol=1e-3)


@pytest.mark.parametrize("format", ["coco", "yolo", "voc", "labelme"])
def test_labels_move_with_their_photos_or_are_told_where_they_are(format):
    path = export(format, "out/labels.json" if format == "coco" else "out")
    Path("moved").mkdir()
    for name in "out", "photos":
        shutil.move(name, "moved")
    assert boxes(read_back("moved" / path, "moved/photos")) == boxes(ALBUM)
    shutil.move("moved/photos", "elsewhere")
    assert boxes(read_back("moved" / path, "elsewhere", images="elsewhere")) == boxes(ALBUM)


def test_pycocotools_reads_and_scores_coco():
    pytest.importorskip("pycocotools")
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    dataset = COCO(export("coco", "faces.json"))
    found = {image["file_name"]: dataset.imgToAnns[key] for key, image in dataset.imgs.items()}
    assert {name: [tuple(face["bbox"]) for face in faces] for name, faces in found.items()} == boxes(ALBUM)
    assert found["a.jpg"][0]["keypoints"] == [value for point in MARKS for value in (*point, 2)]
    judge = COCOeval(dataset, dataset.loadRes(list(map(dict, dataset.anns.values()))), "bbox")
    judge.evaluate(), judge.accumulate(), judge.summarize()
    assert judge.stats[0] == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:.*shape")  # it passes over LabelMe's points
@pytest.mark.parametrize("landmarks", [True, False])
def test_supervision_reads_the_same_boxes(landmarks):
    reader = pytest.importorskip("supervision").DetectionDataset
    album = {name: frame for name, frame in ALBUM.items() if "/" not in name}
    for format in "coco", "yolo", "voc", "labelme":
        export(format, format, album, landmarks=landmarks)
    for dataset in (
        reader.from_coco("photos", "coco"),
        reader.from_yolo("photos", "yolo", "yolo/facedetect.yaml"),
        reader.from_pascal_voc("photos", "voc"),
        reader.from_labelme("photos", "labelme"),
    ):
        assert dataset.classes[0] == "face"
        found = {Path(path).name: objects.xyxy.round(2).tolist() for path, objects in dataset.annotations.items()}
        assert found == {name: [[x, y, x + w, y + h] for x, y, w, h in rows] for name, rows in boxes(album).items()}


def turned_photo(name, orientation):
    """Stored as 96 x 64 with a bright box at (8, 16, 32, 24). Returns that box as a search would see it."""
    image, exif = Image.new("L", (96, 64)), Image.Exif()
    image.paste(255, (8, 16, 40, 40))
    exif[0x0112] = orientation
    image.save(Path("photos", name), exif=exif.tobytes())
    grey = read_grey(Path("photos", name))
    rows, columns = np.nonzero(grey > 127)
    box = map(int, (columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1))
    return Frame(*grey.shape[::-1], [Face(*box, 1.0)])


@needs_exiftool
def test_exiftool_finds_regions_on_the_stored_pixels_in_all_eight_orientations():
    register_heif()
    names = [(f"{turn}.{ending}", turn) for turn in range(1, 9) for ending in ("jpg", "png", "tif", "heic")]
    album = {name: turned_photo(name, turn) for name, turn in names}
    export("xmp", None, album)
    files = [f"photos/{name}.xmp" for name in album]
    tags = json.loads(exiftool("-json", "-struct", "-n", "-validate", "-RegionInfo", "-Orientation", *files))
    for (_, turn), found in zip(names, tags, strict=True):
        [region] = found["RegionInfo"]["RegionList"]
        assert (found["Validate"], found["Orientation"], region["Type"]) == ("0 0 0", turn, "Face")
        assert found["RegionInfo"]["AppliedToDimensions"] == {"W": 96, "H": 64, "Unit": "pixel"}
        assert [region["Area"][key] for key in "XYWH"] == pytest.approx([24 / 96, 28 / 64, 32 / 96, 24 / 64], abs=1e-6)
    assert read_back("photos") == album


@pytest.mark.parametrize("format", ["coco", "yolo", "voc", "labelme"])
def test_the_other_formats_are_on_the_image_as_displayed(format):
    album = {f"{turn}.jpg": turned_photo(f"{turn}.jpg", turn) for turn in range(1, 9)}
    assert read_back(export(format, "out.json" if format == "coco" else "out", album)) == album


ANN = "{Name=Ann,Type=Face,Area={X=0.16,Y=0.32,W=0.2,H=0.3,Unit=normalized}}"  # about the first of FACES
REGIONS = f"-RegionInfo={{AppliedToDimensions={{W=160,H=128,Unit=pixel}},RegionList=[{ANN}]}}"
RECTANGLES = "-RegionInfoMP={Regions=[{PersonDisplayName=Ann,Rectangle=0.06|, 0.17|, 0.2|, 0.3}]}"


def is_subsequence(old, new):
    rest = iter(new)
    return all(byte in rest for byte in old)


@needs_exiftool
@pytest.mark.parametrize(
    ("file", "tags", "names"),
    [
        ("a.jpg.xmp", [], [None] * 3),
        ("a.xmp", [REGIONS], ["Ann", None, None]),
        ("a.jpg.xmp", ["-api", "Compact=Shorthand,OneDesc", REGIONS], ["Ann", None, None]),
        ("a.jpg", [REGIONS], ["Ann", None, None]),
        ("a.jpg.xmp", [REGIONS.replace("Name=Ann,", "")], [None] * 3),
        ("a.jpg.xmp", [RECTANGLES], ["Ann", None, None]),
    ],
    ids=["no regions", "Adobe's name", "attributes", "within the photo", "no name", "Microsoft's"],
)
def test_a_sidecar_is_added_to_and_loses_nothing(file, tags, names):
    exiftool("-overwrite_original", "-XMP:Rating=4", "-XMP:Title=Café", *tags, path := Path("photos", file))
    before = path.read_bytes()
    for _ in range(2):
        export("xmp", None, {"a.jpg": ALBUM["a.jpg"]}, overwrite=True)
    [sidecar] = Path("photos").glob("*.xmp")
    assert is_subsequence(before, path.read_bytes())
    [found] = json.loads(exiftool("-json", "-struct", "-validate", "-n", "-XMP:all", sidecar))
    assert (found["Rating"], found["Title"], found["Validate"]) == (4, "Café", "0 0 0")
    regions, rectangles = found["RegionInfo"]["RegionList"], found["RegionInfoMP"]["Regions"]
    assert [region["Name"] for region in regions] == [name or "Unknown" for name in names]  # as Immich needs
    assert [rectangle.get("PersonDisplayName") for rectangle in rectangles] == names  # as digiKam does
    for region, rectangle in zip(regions, rectangles, strict=True):
        x, y, width, height = map(float, rectangle["Rectangle"].split(","))
        assert [region["Area"][key] for key in "XYWH"] == pytest.approx(
            [x + width / 2, y + height / 2, width, height], abs=1e-6
        )
    assert boxes(read_back("photos"))["a.jpg"][1:] == boxes(ALBUM)["a.jpg"][1:]


def test_an_empty_list_of_regions_is_filled():
    export("xmp", None, {"a.jpg": Frame(160, 128, [])})
    sidecar = Path("photos/a.jpg.xmp")
    sidecar.write_bytes(b"\n" + sidecar.read_bytes().replace(b"<rdf:Bag>\n  </rdf:Bag>", b"<rdf:Bag />"))
    assert boxes(read_back(export("xmp", None))) == boxes(ALBUM)


@pytest.mark.parametrize("content", [b"<x:xmpmeta><rdf:RDF>", b"<other/>", "<rdf:RDF/>".encode("utf-16")])
def test_a_sidecar_that_cannot_be_added_to_is_kept(content):
    Path("photos/a.jpg.xmp").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.jpg\.xmp"):
        export("xmp", None, overwrite=True)
    assert Path("photos/a.jpg.xmp").read_bytes() == content


@pytest.mark.parametrize("format", ["coco", "yolo", "voc", "labelme"])
def test_corrected_labels_are_kept_unless_overwriting(format):
    destination = "out.json" if format == "coco" else "out"
    corrected = ALBUM | {"a.jpg": replace(ALBUM["a.jpg"], faces=FACES[:1])}
    export(format, destination, corrected)
    with pytest.raises(InputError, match=r"kept.*--overwrite"):
        export(format, destination)
    assert boxes(read_back(destination)) == boxes(corrected)
    assert boxes(read_back(export(format, destination, overwrite=True))) == boxes(ALBUM)


@pytest.mark.parametrize("format", PER_IMAGE)
def test_a_second_run_changes_nothing(format):
    before = {path: path.stat().st_mtime_ns for path in export(format, "out").rglob("*")}
    assert {path: path.stat().st_mtime_ns for path in export(format, "out").rglob("*")} == before


@pytest.mark.parametrize(
    ("root", "photo", "destination", "line"),
    [
        ("images", "images/a.jpg", "labels", "./../images/a.jpg"),
        ("images/val", "images/val/a.jpg", "labels/val", "./../../images/val/a.jpg"),
        ("set", "set/a.jpg", None, "./a.jpg"),
        ("set", "set/a.jpg", "labels", None),
        ("images", "images/a.jpg", None, None),
        ("set", "set/images/a.jpg", None, None),
    ],
)
def test_there_is_a_data_yaml_only_where_ultralytics_would_find_the_labels(root, photo, destination, line):
    os.renames("photos/a.jpg", photo)
    with open_labels("yolo", destination, root) as labels:
        labels.add(photo, Frame(160, 128, [replace(FACES[0], landmarks=((-3.0, 9.0), *MARKS[1:]))]))
    folder = Path(destination or root)
    assert (folder / "data.yaml").exists() == bool(line) == ("no data.yaml" not in labels.note)
    assert not line or (folder / "images.lst").read_text() == f"{line}\n"
    assert next(folder.rglob("a.txt")).read_text().split()[5:9] == ["0", "0", "0", "0.193750"]
    assert list(boxes(read_back(folder, root)).values()) == [[FACES[0].box]]


@pytest.mark.parametrize("destination", [None, "labels"])
def test_labelme_finds_each_file_beside_its_photo_and_is_warned_of_any_other_tree(destination):
    with open_labels("labelme", destination, "photos") as labels:
        labels.add("photos/train ride/a.jpg", ALBUM["train ride/a.jpg"])
    assert Path("photos/train ride/a.json").exists() == (not destination) == (not labels.note)


@pytest.mark.parametrize("format", LABEL_FORMATS)
def test_each_class_keeps_its_name(format):
    faces = [replace(FACES[0], label="R&D sign"), replace(FACES[0], label="face"), replace(FACES[2], label="plate")]
    album, destination = {"a.jpg": Frame(160, 128, faces)}, "out.json" if format == "coco" else None
    [frame] = read_back(export(format, destination, album, classes=["face", "plate"])).values()
    assert [(face.box, face.label) for face in frame.faces] == [(face.box, face.label) for face in faces]
    if format == "yolo":
        export(format, destination, {"nobody.jpg": Frame(32, 32, [replace(FACES[1], label="pawn")])})
        assert Path("photos/classes.txt").read_text() == "face\nplate\nR&D sign\npawn\n"
    if format == "coco":
        [frame] = read_back(export(format, "one.json", album, label="thing")).values()
        assert {face.label for face in frame.faces} == {"thing"}


def test_photos_of_one_stem_never_share_a_label_file():
    Image.new("L", (40, 40)).save("photos/a.png")
    album = {"a.jpg": ALBUM["a.jpg"], "a.png": Frame(40, 40, FACES[1:2])}
    for format in "voc", "labelme":
        assert boxes(read_back(export(format, format, album, overwrite=True))) == boxes(album)
    with pytest.raises(InputError, match="rename"):
        export("yolo", "yolo", album, overwrite=True)


@pytest.mark.parametrize("format", PER_IMAGE)
def test_a_folder_that_is_named_like_a_photo_is_a_folder(format):
    os.rename("photos/train ride", "photos/ride.jpg")
    album = {name.replace("train ride", "ride.jpg"): frame for name, frame in ALBUM.items()}
    assert boxes(read_back(export(format, None, album))) == boxes(album)
    assert len(list_images(Path("photos"))) == len(album)


@pytest.mark.parametrize("name", [" space.jpg", "two\nlines.jpg"])
def test_a_table_can_name_any_photo(name):
    os.rename("photos/a.jpg", Path("photos", name))
    Path("photos/faces.csv").write_text(f'image,x,y,width,height\n"{name}",1,2,3,4\n')
    assert boxes(read_back("photos/faces.csv")) == {name: [(1, 2, 3, 4)]}


def test_a_run_that_fails_leaves_no_coco_file():
    with pytest.raises(InputError, match="single pictures"):
        export("coco", "out/faces.json", ALBUM | {"nobody.jpg": Frame(32, 32, [], 0)})
    assert os.listdir("out") == []


def test_coco_goes_to_a_stream_and_may_be_empty():
    with open_labels("coco", stream := io.BytesIO(), "photos"):
        pass
    document = json.loads(stream.getvalue())
    assert (document["images"], document["annotations"]) == ([], [])

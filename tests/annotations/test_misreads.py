"""Files that could be read, without a word, as something that they do not say."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facedetect import Face, Frame, InputError
from facedetect.annotations.datasets.reading import read_labelled
from facedetect.cli.printing import Report
from facedetect.training.data.listing import list_sources, sort_datasets
from facedetect.training.readers import read_annotations, read_faces
from tests.training.dataset_writers import words, write

MARKS = (44, 12, 52, 12, 48, 16, 45, 20, 51, 20)  # in a box of (40, 8, 16, 16)
OWN_LEFT = (52, 12, 44, 12, 48, 16, 51, 20, 45, 20)


@pytest.fixture(autouse=True)
def picture(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.new("L", (64, 64)).save("a.png")


def read(name, *lines, classes=(), **options):
    [found] = read_annotations(write(Path(name), lines), classes, **options).values()
    return found


def boxes(found):
    return [tuple(round(value, 4) for value in box[:4]) for box in found if not box.ignore]


def coco(*annotations, **category):
    images, rows = [{"id": 1, "file_name": "a.png"}], [{"image_id": 1, "category_id": 1} | row for row in annotations]
    return json.dumps({"images": images, "annotations": rows, "categories": [{"id": 1, "name": "x"} | category]})


def labelme(*shapes):
    rows = [{"label": "x", "shape_type": kind, "points": points} | rest for kind, points, rest in shapes]
    return json.dumps({"shapes": rows, "imagePath": "..\\old\\a.png"})


def cvat(shapes):
    return f'<annotations><image name="a.png" width="64" height="64">{shapes}</image></annotations>'


def keypoints(values, visibility=2):
    return [value for x, y in np.reshape(values, (-1, 2)).tolist() for value in (x, y, visibility)]


CORNERS = "<xmin>9</xmin><ymin>17</ymin><xmax>48</xmax><ymax>36</ymax>"
POLYGON = "<polygon><pt><x>8</x><y>16</y></pt><pt><x>48</x><y>20</y></pt><pt><x>9</x><y>36</y></pt></polygon>"
GROUP = {"group_id": 3}
ONE_BOX = {
    "the image's size beside w and h": ("a.csv", "image,width,height,x,y,w,h", "a.png,64,64,8,16,40,20"),
    "box_width": ("a.csv", "image,width,height,x,y,box_width,box_height", "a.png,64,64,8,16,40,20"),
    "the box's size beside corners": ("a.csv", "image,width,height,x1,y1,x2,y2", "a.png,40,20,8,16,48,36"),
    "four corners": ("a.csv", "image,x1,y1,x2,y2,x3,y3,x4,y4", "a.png,8,16,48,18,46,36,9,30"),
    "a box of no area": ("a.csv", "filename,xmin,xmax,ymin,ymax", "a.png,8,48,16,36", "a.png,40,40,40,40"),
    "an invalid box": ("a.csv", "image,x,y,w,h,invalid", "a.png,8,16,40,20,0", "a.png,1,1,5,5,1"),
    "Detectron's corners": ("a.json", coco({"bbox": [8, 16, 48, 36], "bbox_mode": 0})),
    "CVAT's rotation in COCO": ("a.json", coco({"bbox": [18, 6, 20, 40], "attributes": {"rotation": 90}})),
    "wrapped objects": ("a.xml", f"<annotation><all><object><bndbox>{CORNERS}</bndbox></object></all></annotation>"),
    "LabelMe's XML": (
        "a.xml",
        f"<annotation><object>{POLYGON}</object><object><deleted>1</deleted>{POLYGON}</object></annotation>",
    ),
    "drawn upwards": ("a.json", labelme(("rectangle", [[48, 36], [8, 16]], {}), ("line", [[0, 0], [5, 5]], {}))),
    "an outline in two pieces": (
        "a.json",
        labelme(("polygon", [[8, 16], [9, 30], [20, 20]], GROUP), ("polygon", [[40, 36], [48, 30], [41, 20]], GROUP)),
    ),
    "LabelMe's own labels": (
        "a.json",
        labelme(*(("rectangle", [[8, 16], [48, 36]], {"label": name}) for name in ("x", "__ignore__", "_background_"))),
    ),
    "unmarked keypoints": ("a.json", coco({"bbox": [8, 16, 40, 20], "keypoints": [None, np.nan, 0] * 5})),
    "a spreadsheet's": ("a.csv", "Image Name;X;Y;Width;Height;Score;Frame;Time;Id", "a.png;8,0;16;40;20;0,875;;;"),
    "a rotated box": ("b.xml", cvat('<box label="x" xtl="18" ytl="6" xbr="38" ybr="46" rotation="270"/><tag/>')),
    "an ellipse": ("b.xml", cvat('<ellipse label="x" cx="28" cy="26" rx="20" ry="10"/>')),
    "a polygon": ("b.xml", cvat('<polygon label="x" points="8,16;48,20;9,36"/><polyline points="0,0;9,9"/>')),
    "a mask": ("b.xml", cvat('<mask label="x" rle="0, 800" left="8" top="16" width="40" height="20"/>')),
}  # fmt: skip


@pytest.mark.parametrize("file", ONE_BOX.values(), ids=list(ONE_BOX))
def test_each_of_these_is_one_box(file):
    assert boxes(read(*file)) == [(8, 16, 40, 20)]


FRACTIONS = "<xmin>.1</xmin><ymin>.2</ymin><xmax>.6</xmax><ymax>.9</ymax>"
REFUSED = [
    ("not fractions", "a.json", coco({"bbox": [0.1, 0.2, 0.5, 0.5]})),
    ("not fractions", "a.xml", f"<annotation><object><bndbox>{FRACTIONS}</bndbox></object></annotation>"),
    ("two corners", "a.json", coco({"bbox": [8, 16, 48, 36], "area": 800})),
    ("image of 128 x 128", "a.csv", "filename,width,height,xmin,ymin,xmax,ymax", "a.png,128,128,8,16,48,36"),
    ("detected boxes", "found.txt", "a", "1", "8 16 40 20 0.9"),
    ("neither VOC's <bndbox> nor LabelMe's", "a.xml", "<annotation><object/></annotation>"),
    ("shape_type 'cuboid'", "a.json", labelme(("cuboid", [[1, 1]], {}))),
    ("Git LFS", "a.json", "version https://git-lfs.github.com/spec/v1"),
    ("only frames of videos", "a.jsonl", '{"image": "a.png", "frame": 0, "time": 0, "faces": []}'),
]


@pytest.mark.parametrize("case", REFUSED, ids=[case[0] for case in REFUSED])
def test_each_of_these_is_refused_with_the_cause(case):
    with pytest.raises(InputError, match=case[0]):
        read(*case[1:])


def test_a_class_that_is_asked_for_is_never_passed_over():
    table = (
        "a.csv",
        "filename,cell_type,stain,xmin,xmax,ymin,ymax",
        "a.png,white,red,2,30,2,30",
        "a.png,red,,32,62,32,62",
    )
    assert boxes(read(*table, classes=["White"])) == [(2, 2, 28, 28)]
    with pytest.raises(InputError, match="could be in 'cell_type' or 'stain'"):
        read(*table, classes=["red"])
    for file in table, ("info.dat", "a.png 2 2 2 28 28 32 32 30 30"):
        with pytest.raises(InputError, match="no classes, so none is 'blue'"):
            read(*file, classes=["blue"])
        assert len(read(*file, classes=["blue", "unlabelled"])) == 2
    with pytest.raises(InputError, match="its classes are 'face'"):
        read("wider.txt", "a.png", "1", "2 2 28 28", classes=["cat"])


@pytest.mark.parametrize("settings", [None, "names: [face]", "names: [face]\nkpt_shape: [5, 2]"])
@pytest.mark.parametrize("values", [MARKS, OWN_LEFT])
def test_yolov5_faces_landmarks_are_no_outline(settings, values):
    if settings:
        write(Path("data.yaml"), [settings])
    first, second = read("a.txt", words(0, 0.75, 0.25, 0.25, 0.25, *np.divide(values, 64)), "0 .2 .2 .1 .1")
    assert boxes([first]) == [(40, 8, 16, 16)]
    assert (first.landmarks, second.landmarks) == (MARKS, ())


@pytest.mark.parametrize("n_corners", [3, 4, 7, 12])
def test_outlines_of_equal_length_are_no_keypoints(n_corners):
    rng = np.random.default_rng(n_corners)
    write(Path("data.yaml"), ["names: [thing]"])
    for _ in range(20):
        angles = rng.uniform(0, 7, (3, 1)) + np.linspace(0, 2 * np.pi, n_corners, endpoint=False)
        corners = rng.uniform(0.2, 0.8, (3, 1, 2)) + rng.uniform(0.02, 0.2) * np.dstack(
            [np.cos(angles), np.sin(angles)]
        )
        found = read("a.txt", *(words(0, *outline.ravel()) for outline in corners))
        assert np.allclose(boxes(found), 64 * np.hstack([corners.min(axis=1), np.ptp(corners, axis=1)]), atol=1e-3)


def test_landmarks_are_put_in_our_order_or_left_out():
    def landmarks(*file):
        return read(*file)[0].landmarks

    box, names = {"bbox": [40, 8, 16, 16]}, ["nose", "left_eye", "right_eye", "mouth_left", "mouth_right"]
    nose_first = keypoints(OWN_LEFT[4:6] + OWN_LEFT[:4] + OWN_LEFT[6:])
    assert landmarks("a.json", coco(box | {"keypoints": nose_first}, keypoints=names)) == MARKS
    assert landmarks("a.json", coco(box | {"keypoints": keypoints([0] * 10, 0)})) == ()
    assert landmarks("a.json", coco(box | {"keypoints": keypoints((44, 9, 52, 9, 55, 16, 52, 22, 44, 22))})) == ()
    points = ";".join(f"{x},{y}" for x, y in np.reshape(MARKS, (-1, 2)))
    shapes = f'<box xtl="40" ytl="8" xbr="56" ybr="24" group_id="1"/><points points="{points}" group_id="1"/>'
    assert landmarks("b.xml", cvat(shapes)) == MARKS
    columns = ",".join(f"{name}_{axis}" for name in names for axis in "xy")
    [unmarked] = read("a.csv", f"image,x,y,w,h,{columns}", "a.png,40,8,16,16" + ",-1" * 10)
    assert (unmarked.landmarks, unmarked.turn) == ((), 0)


@pytest.mark.parametrize(("orientation", "first_eye"), [(6, (52, 44)), (5, (12, 52))])
def test_landmarks_turn_with_their_box(orientation, first_eye):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("L", (96, 64)).save("a.png", exif=exif)
    document = json.loads(coco({"bbox": [40, 8, 16, 16], "keypoints": keypoints(MARKS)}))
    document["images"][0] |= {"width": 96, "height": 64}
    assert read("a.json", json.dumps(document))[0].landmarks[:2] == first_eye


def test_a_labelme_box_that_was_copied_stays_two_and_a_circle_is_whole():
    copies = [("rectangle", [[x, 0], [x + 9, 9]], GROUP) for x in (0, 20)]
    found = read("a.json", labelme(*copies, ("circle", [[30, 30], [33, 34]], {})))
    assert boxes(found) == [(0, 0, 9, 9), (20, 0, 9, 9), (25, 25, 10, 10)]


def test_a_cvat_track_labels_the_frames_in_which_it_is_in_view():
    os.renames("a.png", "images/frame_000003.PNG")
    shapes = [f'<box frame="{3 + out}" outside="{out}" xtl="8" ytl="16" xbr="48" ybr="36"/>' for out in (0, 1)]
    assert boxes(read("b.xml", '<annotations><track label="x">', *shapes, "</track></annotations>")) == [
        (8, 16, 40, 20)
    ]


def test_a_cvat_track_of_points_casts_doubt_on_its_frame():
    """Hiding refuses such a frame, since the point may mark a face that no box covers."""
    os.renames("a.png", "images/frame_000003.PNG")
    box, point = '<box frame="3" xtl="8" ytl="16" xbr="48" ybr="36"/>', '<points frame="3" points="2,2"/>'
    Path("b.xml").write_text(f"<annotations><track>{box}</track><track>{point}</track></annotations>")
    [labelled] = read_labelled(Path("b.xml")).values()
    assert "<points> covers nothing" in labelled.doubt and len(labelled.frames[0].faces) == 1


def test_a_cvat_project_keeps_its_held_out_subset_apart():
    subsets = "Train", "Default", "Test"
    for subset in subsets:
        Path("images", subset).mkdir(parents=True)
        Image.new("L", (9, 9)).save(f"images/{subset}/a.png")
    write(Path("b.xml"), ["<annotations>", *(f'<image name="a.png" subset="{s}"/>' for s in subsets), "</annotations>"])
    for split, expected in ("train", subsets[:2]), ("val", subsets[2:]), ("all", subsets):
        assert tuple(image.parent.name for image in read_annotations("b.xml", split=split)) == expected


@pytest.mark.parametrize("name", ["a&b.png", "it's.png", "a&amp;b.png"])
def test_dlib_escapes_nothing(name):
    os.rename("a.png", name.replace("&amp;", "&"))
    image = f"<image file='{name}' width='64' height='64'><box top='2' left='1' width='30' height='40'/></image>"
    assert boxes(read("set.xml", f"<dataset><images>{image}</images></dataset>")) == [(1, 2, 30, 40)]


@pytest.mark.parametrize(
    "file",
    [("set/a.csv", "image,x,y,w,h", "a.png,8,16,40,20"), ("set/a.txt", "0 .4375 .40625 .625 .3125")],
    ids=["csv", "yolo"],
)
def test_images_may_be_anywhere(file):
    os.renames("a.png", "far/away/a.png")
    with pytest.raises(InputError, match="no image"):
        read(*file)
    assert boxes(read(*file, images="far/away")) == [(8, 16, 40, 20)]


def test_a_folder_of_opencv_haartraining():
    os.renames("a.png", "positive/rawdata/a.png")
    write(Path("positive/info.txt"), ["rawdata/a.png 1 8 8 40 40"])
    write(Path("negative/bg.txt"), ["../b.png"])
    Image.new("L", (9, 9)).save("b.png")
    write(Path("cascades/0/AdaBoostCARTHaarClassifier.txt"), [1, 1, 2, "0 0 4 8 0 -1", "2 0 2 8 0 2", "haar_x2"])
    sources = list_sources(*sort_datasets(["."]))
    assert [(Path(source.name).name, len(source.boxes)) for source in sources] == [("a.png", 1), ("b.png", 0)]


def test_sidecars_and_results_give_way_to_a_datasets_own_annotations():
    write(Path("out.jsonl"), ['{"image": "a.png", "faces": []}'])
    write(Path("a.png.xmp"), ["<r:RDF><m:RegionList><r:Bag/></m:RegionList></r:RDF>"])
    write(Path("info.dat"), ["a.png 1 8 16 40 20"])
    assert list(map(boxes, read_annotations(".").values())) == [[(8, 16, 40, 20)]]


def results(path, format, frames):
    Path(path).parent.mkdir(exist_ok=True)
    with open(path, "wb") as stream:
        report = Report(stream, format)
        for name, frame in frames:
            report.add(name, frame)
        report.close()
    return path


@pytest.mark.parametrize("format", ["json", "jsonl", "csv"])
def test_results_read_back_and_frames_are_not_trained_on(format):
    face = Face(40, 8, 16, 16, 0.75, tuple(zip(MARKS[::2], MARKS[1::2], strict=True)))
    Image.new("L", (9, 9)).save("=nobody.png")
    Path("clip.mp4").touch()
    size = (0, 0) if format == "csv" else (64, 48)
    clip = [Frame(*size, [Face(1, 2, 3, 4, 0.5, None, 0)], 0, 0.0), Frame(*size, [], 1, 0.04)]
    stills = {"a.png": Frame(64, 64, [face]), "=nobody.png": Frame(9, 9, [])}
    path = results(f"out/r.{format}", format, [*stills.items(), *(("clip.mp4", frame) for frame in clip)])
    expected = {name: [frame] for name, frame in stills.items()} | {"clip.mp4": clip}
    assert read_faces(path) == {Path(name).resolve(): frames for name, frames in expected.items()}
    with pytest.warns(match=r"left out \(2\)"):
        found = read_annotations(path, ["face"])
    assert [[box.landmarks for box in found] for found in found.values()] == [[MARKS], []]


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_results_are_not_taken_for_those_of_the_copies_beside_them(format):
    path = results(f"out/r.{format}", format, [("a.png", Frame(64, 64, [Face(40, 8, 16, 16, 0.75)]))])
    Image.new("L", (64, 64)).save("out/a.png")
    assert list(read_faces(path)) == [Path("a.png").resolve()]
    with pytest.raises(InputError, match="both here and in"):
        read_annotations(path)


def test_the_text_results_read_back_with_a_face_deleted():
    path = Path(
        results("r.txt", "text", [("a.png", Frame(64, 64, [Face(40, 8, 16, 16, 0.75), Face(1, 1, 5, 5, 0.5)]))])
    )
    lines = path.read_text().splitlines()[:-1]
    assert boxes(read(path, *lines)) == [(40, 8, 16, 16)]
    with pytest.raises(InputError, match="line 3: neither"):
        read(path, *lines, "a note")


def test_results_for_a_picture_of_another_size_are_refused():
    with pytest.raises(InputError, match=r"line 1: .* 128 x 128"):
        read_faces(results("r.jsonl", "jsonl", [("a.png", Frame(128, 128, []))]))

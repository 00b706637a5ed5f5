"""What hiding finds by default, and what its masks cover."""

import dataclasses
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageOps

import facedetect
from facedetect import Detector, Face
from facedetect.boxes import Query, detections, overlaps
from facedetect.detection.grouping import Candidates
from facedetect.detection.model import CascadeModel
from facedetect.face import faces_to_hide
from facedetect.planes import Planes
from facedetect.search.hiding import HidingSearch
from facedetect.training.readers import read_annotations
from tests.media.helpers import FACE, TO_STORED, detail, overlap, portrait, read_clip, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

PHOTO = portrait()
FEATURES = (98, 38, 28, 30)  # the eyes, nose and mouth in `PHOTO`
MOST_MISSED, MOST_STRAYS = 0.09, 1.0  # a little over what the face model does on the labelled photos below


def features():
    mask = Image.new("L", PHOTO.size)
    x, y, width, height = FEATURES
    mask.paste(255, (x, y, x + width, y + height))
    return mask


def left_showing(picture, mask):
    return np.asarray(facedetect.hide_faces(picture, style="fill"))[np.asarray(mask) > 127].max()


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize("shrink", [1, 2])
def test_small_and_turned_faces_are_hidden_unasked(orientation, shrink):
    picture, mask = (image.reduce(shrink) for image in (PHOTO, features()))
    if orientation != 1:
        picture, mask = (image.transpose(TO_STORED[orientation]) for image in (picture, mask))
    assert left_showing(picture, mask) == 0


@pytest.mark.parametrize(("min_size", "n_hidden"), [(None, 1), (10, 1), (20, 0)])
def test_a_face_that_proves_smaller_than_those_searched_for_is_hidden_too(min_size, n_hidden):
    model = SimpleNamespace(least_size=8, find=lambda planes, query: detections([(5, 5, 7, 9)], 0.9 * (not query.fast)))
    assert len(HidingSearch(model, Query(0.1, min_size)).find([Planes(np.zeros((40, 40), np.uint8))])) == n_hidden


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_a_turned_picture_with_only_a_small_face_is_searched_in_that_turn(orientation):
    class OnlySmallUpright:
        least_size = 10

        def find(self, planes, query):
            size = 16 * max(planes.size) // 90  # it may be shown the picture shrunk
            is_found = planes.grey[0, 0] and query.min_size <= size < (query.max_size or 90)
            return detections([(0, 0, size, size)] * bool(is_found), 0.9)

    picture = Image.new("L", (90, 60))
    picture.paste(255, (0, 0, 16, 16))
    turned = picture.transpose(TO_STORED[orientation])
    [(x, y, width, height)] = HidingSearch(OnlySmallUpright(), Query(0.1)).find([Planes(np.asarray(turned))])["box"]
    assert (x, y, x + width, y + height) == turned.getbbox()


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_a_doubtful_face_beside_a_clear_one_is_found_whichever_way_up(orientation):
    def find(planes, query):
        is_upright = planes.grey[0, 0] and not query.max_size
        boxes = [(0, 0, 40, 40), (60, 40, 40, 40)][: bool(is_upright) * (1 + query.thorough)]
        return detections(boxes, [0.9, 0.2][: len(boxes)])

    picture = Image.new("L", (120, 90))
    picture.paste(255, (0, 0, 40, 40))
    turned = picture if orientation == 1 else picture.transpose(TO_STORED[orientation])
    search = HidingSearch(SimpleNamespace(least_size=10, find=find), Query(0.1))
    assert search.find([Planes(np.asarray(turned))])["score"].tolist() == pytest.approx([0.9, 0.2])


def test_a_detector_that_is_switched_to_hiding_takes_its_threshold_unless_one_was_given():
    hiding = Detector().replace(for_hiding=True)
    assert hiding.threshold == Detector(for_hiding=True).threshold < hiding.replace(for_hiding=False).threshold == 0.5
    assert Detector(threshold=0.5).replace(for_hiding=True).threshold == 0.5


def test_a_kept_face_shows_whole_and_its_neighbour_is_hidden():
    pair = np.hstack([np.asarray(PHOTO)[:, 60:170]] * 2)
    left, right = sorted(facedetect.detect(pair)[:2], key=lambda face: face.x)
    result = np.asarray(facedetect.hide_faces(pair, style="fill", keep=[left]))
    x, y, width, height = FEATURES
    rows, columns = slice(y, y + height), slice(x - 60, x - 60 + width)
    assert np.array_equal(result[rows, columns], pair[rows, columns]) and not result[:, 110:][rows, columns].any()
    tracked = [dataclasses.replace(left, id=4), dataclasses.replace(right, id=5)]
    assert facedetect.hide_faces(pair, tracked, keep=[4]) == facedetect.hide_faces(pair, [right])
    with pytest.raises(facedetect.InputError, match="keep"):
        facedetect.hide_faces(pair, keep=[left.box])


def test_only_weak_patches_and_second_boxes_go_with_a_kept_face():
    kept = Face(100, 100, 100, 100, 0.99, keep=True)
    going = [Face(95, 90, 120, 125, 0.8), Face(115, 120, 20, 20, 0.1), Face(60, 70, 190, 190, 0.1)]
    staying = [Face(150, 100, 100, 100, 0.9), Face(160, 150, 35, 35, 0.9), Face(185, 100, 30, 30, 0.1)]
    staying += [Face(100, 100, 100, 100, 0.9, id=2), Face(100, 100, 100, 100, 0.9, label="plate")]
    assert faces_to_hide([*going, kept, *staying]) == staying


class WholeSquares:
    """A model that finds a white square of 40 pixels only if all of it is in one piece."""

    label, colour, has_landmarks, least_size = "face", False, False, 10

    def find(self, planes, *settings):
        rows, columns = np.nonzero(planes.grey > 128)
        is_whole = np.ptp(rows) == np.ptp(columns) == 39
        return detections([(columns.min(), rows.min(), 40, 40)] * int(is_whole), 0.9)


@pytest.mark.parametrize("shift", [-15, -25])
def test_a_face_that_the_seam_of_a_panorama_cuts_is_hidden(shift, monkeypatch):
    monkeypatch.setattr("facedetect.detector.load_model", lambda name: WholeSquares())
    pixels = np.zeros((100, 201), np.uint8)
    pixels[30:70, :40] = 255
    picture = Image.fromarray(np.roll(pixels, shift, axis=1))
    tags = 'xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" GPano:ProjectionType="equirectangular"'
    picture.save("round.jpg", xmp=f"<rdf:Description {tags}/>".encode(), quality=95)
    assert left_showing("round.jpg", picture) == 0 < left_showing(picture, picture)


@pytest.mark.parametrize("turn", [False, True], ids=["upright", "on their side"])
def test_few_faces_are_missed_and_few_patches_stray_in_real_photos(shared, turn):
    labelled = list(read_annotations(shared / "data" / "photos" / "photos.csv").items())[::70]
    missed, n_strays = [], 0
    for path, annotations in labelled:
        grey = np.asarray(Image.open(path))
        boxes = np.array(
            [(annotation.x, annotation.y, annotation.width, annotation.height) for annotation in annotations], float
        )
        if turn:
            grey, boxes = grey.T, boxes[:, [1, 0, 3, 2]]
        faces = facedetect.detect(grey, for_hiding=True)
        showing = np.asarray(facedetect.hide_faces(np.full_like(grey, 255), faces, style="fill")) > 0
        for (x, y, width, height), annotation in zip(boxes.clip(0).astype(int), annotations, strict=True):
            if width + height >= 32 and not annotation.ignore:
                missed.append(showing[y : y + height, x : x + width].mean() > 0.3)
        n_strays += (overlaps(np.reshape([face.box for face in faces], (-1, 4)), boxes).max(axis=1) < 0.1).sum()
    print(f"{sum(missed)} of {len(missed)} faces missed; {n_strays / len(labelled):.2f} stray patches a photo")
    assert np.mean(missed) <= MOST_MISSED and n_strays / len(labelled) <= MOST_STRAYS


@pytest.mark.parametrize("rival", [(64, 0, 150, 150), (100, 38, 16, 16)], ids=["a loose window", "one on an eye"])
def test_a_face_is_hidden_though_the_scan_far_prefers_another_window_there(rival, monkeypatch):
    hits = Candidates.of(np.array([rival, FACE]), np.array([100.0, 1]), np.zeros(2))
    monkeypatch.setattr(CascadeModel, "hits", lambda *_: hits)
    assert left_showing(PHOTO, features()) == 0
    assert any(overlap(face.box, FACE) > 0.5 and face.score > 0.9 for face in facedetect.detect(PHOTO, for_hiding=True))


class Capricious:
    """A model whose detections are unrelated from one scan to the next, as if each setting reshuffled them."""

    least_size = 10

    def find(self, planes, query):
        threshold, min_size, max_size, _, fast, _ = query
        rng = np.random.default_rng([*planes.grey[0, :8], min_size, max_size or 0, fast])
        sides = rng.uniform(min_size, max_size or 70, (25, 1)) * rng.uniform(0.8, 1.2, (25, 2))
        scores = rng.random(25) ** 4 * rng.choice([0.45, 1])
        found = detections(np.hstack([rng.uniform(0, 60, (25, 2)), sides]), scores)
        return found[found["score"] >= threshold]


@pytest.mark.parametrize("seed", range(6))
def test_a_harder_search_never_uncovers_a_face(seed):
    planes = Planes(np.random.default_rng(seed).integers(0, 256, (150, 150), np.uint8))
    y, x = np.mgrid[0.5:150, 0.5:150]

    def ovals(search, scale):
        boxes = search.find([planes])["box"].T[:, :, None, None]
        return (np.hypot((x - boxes[0]) / boxes[2] - 0.5, (y - boxes[1]) / boxes[3] - 0.5) <= scale / 2).any(axis=0)

    ladders = {
        "min_size": [60, 32, 20, None, 12, 10],
        "max_size": [30, 50, None],
        "threshold": [0.7, 0.5, 0.1, 0.01],
        "fast": [True, False],
    }
    usual = Query(0.05)
    series = [[HidingSearch(Capricious(), usual._replace(**{name: one})) for one in ladders[name]] for name in ladders]
    for searches in *series, [HidingSearch(Capricious(), usual, all_rotations) for all_rotations in (False, True)]:
        assert ovals(searches[-2], 1).any()
        for lighter, harder in itertools.combinations(searches, 2):
            assert ovals(harder, np.sqrt(2))[ovals(lighter, 1)].all(), (lighter, harder)


@pytest.mark.parametrize("style", ["blur", "pixelate", "fill"])
@pytest.mark.parametrize("seed", range(5))
def test_an_oval_keeps_no_detail_of_any_part_of_the_box(style, seed):
    rng = np.random.default_rng(seed)
    face = Face(*rng.integers(0, 40, 2).tolist(), *rng.integers(30, 80, 2).tolist(), 1)
    noise = rng.integers(0, 256, (120, 120, 3), np.uint8)
    hidden = np.asarray(facedetect.hide_faces(noise, [face], style=style, margin=rng.choice([0, 0.1, 0.3])), float)
    box = hidden[face.y : face.y + face.height, face.x : face.x + face.width]
    assert abs(box - (0 if style == "fill" else 127.5)).max() <= (0 if style == "fill" else 30)


def test_an_oval_spares_the_corners_and_fades_out_and_a_box_does_neither():
    white, face = np.full((400, 400), 255, np.uint8), Face(150, 140, 100, 120, 1)
    oval, box = (np.asarray(facedetect.hide_faces(white, [face], style="fill", shape=s)) for s in ("oval", "box"))
    rows, columns = np.nonzero(box == 0)
    assert set(box.flat) == {0, 255} and len(rows) == (np.ptp(rows) + 1) * (np.ptp(columns) + 1)
    assert oval[rows.min(), columns.min()] == 255 and len(set(oval[200])) > 4
    assert face.y - rows.min() > rows.max() - face.y - face.height + 5  # for the forehead


@pytest.mark.parametrize("style", ["--fill", "--blur"])
@pytest.mark.parametrize("kind", ["also", "black ink", "white ink", "grey"])
def test_no_face_is_left_in_the_alpha_channel(cli, style, kind):
    grey = PHOTO.convert("L")
    colour = (
        PHOTO.copy() if kind == "also" else Image.new("L" if kind == "grey" else "RGB", PHOTO.size, kind.split()[0])
    )
    colour.putalpha(grey if kind == "white ink" else ImageOps.invert(grey))
    colour.save("in.png")
    assert cli("in.png", style, "-o", "out.png").status == 0
    for result in Image.open("out.png"), facedetect.hide_faces(np.asarray(colour), style=style[2:]):
        assert max(detail(channel, FEATURES) for channel in result.split()) < detail(grey, FEATURES) / 3


def test_a_video_that_lies_on_its_side_is_hidden_and_has_one_face(cli):
    write_clip("in.mkv", [PHOTO.transpose(TO_STORED[6])] * 4)
    assert "1 face hidden in 4 frames" in cli("in.mkv", "--fill", "-o", "out.mkv").err
    mask = np.asarray(features().transpose(TO_STORED[6])) > 0
    assert max(frame[mask].max() for frame in read_clip("out.mkv")[1]) < 10

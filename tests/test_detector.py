import contextlib
import io
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageFilter

import facedetect
from facedetect import Detector, Face, ImageError, InputError
from facedetect.boxes import detections
from facedetect.face import clipped_faces
from facedetect.media.pixels import planes_of
from facedetect.models import load_model
from facedetect.ordered import ordered_map
from tests.media.helpers import FACE, detail, has_face, portrait, write_clip

pytestmark = pytest.mark.usefixtures("scratch")

RGB = np.asarray(portrait())


def test_every_kind_of_input_gives_the_same_faces(photo):
    path = Path(photo("photo.png"))
    expected = facedetect.detect(RGB)
    assert has_face(expected[:1])
    with path.open("rb") as file:
        files = [str(path), path, path.read_bytes(), bytearray(path.read_bytes()), file, Image.open(path)]
        arrays = [
            RGB / 255,
            RGB.astype(np.uint16) * 257,
            np.asfortranarray(RGB),
            np.asarray(portrait().convert("RGBA")),
        ]
        for image in files + arrays:
            assert facedetect.detect(image) == expected
        assert not file.closed
    assert facedetect.detect(RGB[:, :, ::-1].copy(), bgr=True) == expected


def test_every_public_name_is_there():
    names = [name for name in facedetect.__all__ if name != "__version__"]
    assert [getattr(facedetect, name).__name__ for name in names] == names


def test_a_pil_image_is_left_as_it_was(photo):
    image = Image.open(photo())
    facedetect.hide_faces(image)
    assert image.mode == "RGB" and detail(image) > 5


def test_faces_are_plain_values_inside_the_image_best_first():
    faces = facedetect.detect(RGB[30:, 95:], threshold=0.001)
    assert faces and [face.score for face in faces] == sorted((face.score for face in faces), reverse=True)
    for face in faces:
        assert {type(value) for value in face.box} == {int} and type(face.score) is float
        assert 0 <= face.x < face.x + face.width <= 145 and 0 <= face.y < face.y + face.height <= 130
    assert clipped_faces(detections([(-3.2, 4.6, 10, 10), (20, 0, 5, 5)], 0.5), 12, 12) == [Face(0, 5, 7, 7, 0.5)]


@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (1, 500), (500, 2, 3), (0, 9, 4), (5, 5, 1)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_tiny_images_have_no_faces(shape, dtype):
    assert facedetect.detect(np.ones(shape, dtype)) == []


def test_sizes_bound_the_search():
    assert has_face(facedetect.detect(RGB, min_size=32, max_size=80))
    assert not has_face(facedetect.detect(RGB, min_size=110))


@pytest.mark.parametrize("options", [{}, {"for_hiding": True}, {"all_rotations": True}])
def test_only_the_region_is_searched(options, monkeypatch):
    pair, detector = np.hstack([RGB, RGB]), Detector(region=(301, 5, 110, 999), **options)
    model, areas = detector.models[0], []
    find = type(model).find
    monkeypatch.setattr(type(model), "find", lambda *given: areas.append(given[1].grey.size) or find(*given))
    faces = detector.detect(pair)
    assert has_face(faces[:1], (328, 26, 48, 48)) and not has_face(faces) and 328 < faces[0].landmarks[2][0] < 376
    assert max(areas) <= 111 * 156
    with pytest.raises(InputError, match="outside a picture of 240x160"):
        detector.detect(RGB)


def test_a_video_is_searched_in_its_region_and_at_its_rate_but_hiding_skips_no_frame():
    write_clip("pair.mkv", [Image.fromarray(np.hstack([RGB, RGB]))] * 11)
    detector = Detector(region=(300, 0, 110, 100), fps=5)
    frames = list(detector.detect_frames("pair.mkv"))
    assert [frame.number for frame in frames] == [0, 5, 10]
    assert all(has_face(frame.faces, (328, 26, 48, 48)) and not has_face(frame.faces) for frame in frames)
    assert len(list(detector.replace(for_hiding=True).detect_frames("pair.mkv"))) == 11


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_that_stays_open_gives_each_frame_as_it_comes():
    os.mkfifo("pipe")
    clip, enough = write_clip(Path("clip.ts"), [portrait()] * 50).read_bytes(), threading.Event()

    def send():
        with open("pipe", "wb", buffering=0) as pipe:
            pipe.write(clip)
            return enough.wait(60)

    with ThreadPoolExecutor(1) as pool, contextlib.closing(Detector().detect_frames("pipe")) as frames:
        sent = pool.submit(send)
        first, second = next(frames), next(frames)
        enough.set()
    assert sent.result() and first.time < second.time and has_face(second.faces) and second.faces[0].id == 1


def test_several_models_share_one_decoding_and_label_their_finds(monkeypatch):
    plates = SimpleNamespace(label="plate", colour=False, has_landmarks=False, least_size=8)
    plates.find = lambda *_: detections([(150, 90, 40, 20)], 0.7)
    monkeypatch.setattr("facedetect.detector.load_model", lambda name: plates if name == "plates" else load_model(name))
    detector, (face, *_) = Detector(["plates", None]), facedetect.detect(RGB)
    decodings = []
    monkeypatch.setattr("facedetect.search.frames.planes_of", lambda *given: decodings.append(1) or planes_of(*given))
    assert detector.detect(RGB) == [face, Face(150, 90, 40, 20, 0.7, label="plate")] and len(decodings) == 1
    assert detector.labels == ("plate", "face")
    assert {(found.id, found.label) for found in facedetect.Tracker(detector).update(RGB)} == {
        (1, "face"),
        (2, "plate"),
    }


def test_a_label_a_keep_mark_and_measures_are_written_only_when_they_say_something():
    assert not {"label", "keep"} & set(Face(*FACE, 0.9).to_dict())
    marked = Face(*FACE, 0.9, label="plate", keep=True)
    assert Face.from_dict(marked.to_dict()) == marked
    measured = Face(*FACE, 0.9, ((0, 0), (8, 0), (4, 4), (0, 8), (8, 8)), sharpness=12.5)
    assert (measured.to_dict()["roll"], measured.to_dict()["yaw"]) == (0, 0)
    assert Face.from_dict(measured.to_dict()) == measured


def test_sharpness_falls_with_blur_whatever_the_depth_of_the_pixels():
    faces = [Face(*FACE, 0.9)]
    pictures = [portrait().filter(ImageFilter.GaussianBlur(radius)) for radius in (0, 1, 2)]
    sharp, soft, blurred = (facedetect.measure_sharpness(picture, faces)[0] for picture in pictures)
    assert sharp > 1.5 * soft > 2 * blurred
    assert facedetect.measure_sharpness(RGB.astype(np.uint16) * 257, faces) == pytest.approx([sharp], rel=0.02)


def test_a_detector_is_pickled_and_shared_between_threads():
    detector = pickle.loads(pickle.dumps(Detector(threshold=0.1)))
    images = [RGB[:, shift:] for shift in range(24)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(detector.detect, images)) == [facedetect.detect(i, threshold=0.1) for i in images]


@pytest.mark.parametrize(
    "settings",
    [
        {"threshold": 50},
        {"threshold": float("nan")},
        {"threshold": "0.5"},
        {"min_size": (30, 30)},
        {"min_size": 0},
        {"min_size": 90, "max_size": 40},
        {"threads": 0},
        {"fps": 0},
        {"fps": "5"},
        {"region": (0, 0, 10)},
        {"region": (0, 0, 0, 10)},
        {"region": (-1, 0, 10, 10)},
        {"region": (0, 0, 0.5, 0.5)},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        Detector(**settings)
    with pytest.raises(InputError, match=next(iter(settings))):
        Detector().replace(**settings)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (None, "not NoneType"),
        ("gone.jpg", "gone.jpg: No such"),
        (".", "directory"),
        (b"", "empty"),
        (io.StringIO(), "rb"),
    ],
)
def test_bad_images_are_named(image, message):
    with pytest.raises(ImageError, match=message):
        facedetect.detect(image)


def test_a_live_tracker_holds_a_face_through_a_blink():
    tracker, blank = facedetect.Tracker(), np.zeros_like(RGB)
    seen = [tracker.update(image, time)[:1] for time, image in [(0, RGB), (0.1, blank), (0.2, RGB), (5, blank)]]
    assert [[face.id for face in faces] for faces in seen] == [[1], [1], [1], []]


def test_drawing_hiding_and_cropping():
    face = Face(*FACE, 0.9)
    drawn = np.asarray(facedetect.draw_faces(RGB[:, :, ::-1], [face], bgr=True))
    assert drawn[50, 88].tolist() == [0, 230, 64] and np.array_equal(drawn[100:], RGB[100:])
    assert detail(facedetect.hide_faces(RGB)) < detail(RGB) / 3
    assert [crop.size for crop in facedetect.crop_faces(RGB, [face], margin=0.25)] == [(72, 72)]
    assert facedetect.crop_faces(RGB, size=(30, 40))[0].size == (30, 40)
    with pytest.raises(InputError, match="style"):
        facedetect.hide_faces(RGB, style="box")


def test_ordered_map_keeps_order_and_reads_only_a_little_ahead():
    taken = []
    results = ordered_map(lambda item: -item, (taken.append(i) or i for i in range(10_000)), n_threads=3, ahead=5)
    assert [next(results) for _ in range(20)] == [-i for i in range(20)]
    results.close()
    assert len(taken) <= 26


def test_photos_need_neither_opencv_nor_pyav_and_help_needs_no_numba(photo, tmp_path):
    for name in ("cv2", "av"):
        Path(f"{name}.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    script = (
        "import sys; from facedetect.cli.detect_faces import main, parse_arguments\n"
        "parse_arguments(['x']); assert not {'numba', 'numpy'} & set(sys.modules)\n"
        f"assert main([{photo()!r}, '--blur', '-o', 'out.jpg']) == 0"
    )
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env)
    assert ran.returncode == 0, ran.stderr
    assert Path("out.jpg").exists()

from pathlib import Path

import pytest

import facedetect
from facedetect.models.file_format import read_model, save_model

FORMAT_1 = Path(__file__).with_name("format_1.npz")  # the first face model, cut short and saved by version 0.1.0


def test_a_format_1_file_finds_what_it_did_when_it_was_saved(data, tmp_path):
    save_model(read_model(FORMAT_1), tmp_path / "again.npz")
    for path in FORMAT_1, tmp_path / "again.npz":
        faces = facedetect.detect(data / "astronaut.jpg", model=path, threshold=0.8)
        assert [face.box for face in faces] == [(181, 64, 86, 113), (420, 428, 33, 44), (149, 359, 43, 57)]
        assert [face.score for face in faces] == pytest.approx([0.991383, 0.962142, 0.888485], abs=1e-6)
        assert faces[0].landmarks is None

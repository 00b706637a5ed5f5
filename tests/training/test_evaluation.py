import numpy as np
from PIL import Image

from facedetect.cli.evaluate_cascade import main
from facedetect.training.annotations import Annotation
from facedetect.training.evaluation import evaluate


def test_a_case_worked_by_hand(tmp_path):
    Image.new("L", (9, 9)).save(tmp_path / "a.png")
    truth = [Annotation(x, 0, 40, 40, ignore=x == 200) for x in (0, 100, 200, 300)] + [Annotation(400, 0, 8, 8)]
    # A find, the same object again, an ignored object, nothing, a find.
    found = np.array([[x, 0, 40, 40, score] for x, score in [(2, 0.9), (4, 0.8), (200, 0.7), (600, 0.6), (100, 0.3)]])
    result = evaluate(lambda grey: found, {tmp_path / "a.png": truth}, min_size=20)
    assert result.correct.tolist() == [True, False, False, True]
    assert result.at_threshold(0.5) == (1 / 3, 2)
    assert [result.at_threshold(result.threshold_for(rate)) for rate in (0, 1, 2)] == [
        (1 / 3, 0),
        (1 / 3, 1),
        (2 / 3, 2),
    ]


def test_the_command_prints_the_recall(trained, unseen_scenes, capsys):
    assert main(["--annotations", str(unseen_scenes), "--model", str(trained)]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "60 objects in 60 images"
    assert float(lines[2].split()[2]) >= 0.95

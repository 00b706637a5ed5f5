import numpy as np
import pytest
from PIL import Image

from facedetect.annotations.annotation import Annotation
from facedetect.errors import InputError
from facedetect.training.readers import list_images, read_annotations
from facedetect.training.recipe import Recipe, read_recipe
from tests.training.dataset_writers import load_dataset

CLEAN = "image,x,y,width,height,ignore\nsub/é a.jpg,1.5,2,30,40,0\nsub/é a.jpg,5,6,7,8,1\nempty.jpg,,,,,\n"


def read(tmp_path, text):
    (tmp_path / "sub").mkdir(exist_ok=True)
    for name in "sub/é a.jpg", "empty.jpg", "a.jpg":
        Image.new("L", (60, 60)).save(tmp_path / name)
    (tmp_path / "boxes.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_annotations(tmp_path / "boxes.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("sub/", "sub\\"),
        CLEAN.replace("image,x,y,width", '"Image","X",Y,WIDTH'),
        CLEAN.replace(",0\n", ",FALSE\n").replace(",1\n", ",True\n"),
        "Labels of March\n\n" + CLEAN.replace("\n", "\n\n,,,,,\n"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == {
        tmp_path / "sub" / "é a.jpg": [Annotation(1.5, 2, 30, 40), Annotation(5, 6, 7, 8, ignore=True)],
        tmp_path / "empty.jpg": [],
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("image,x,y,width,height\n", "no rows"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("1.5", "1,5"), "line 2: more values"),
        (CLEAN.replace("1.5", '"1,234"'), "line 2: x is '1,234'"),
        (CLEAN.replace("1.5", "nan"), "line 2: x is 'nan'"),
        (CLEAN.replace(",30,", ",,"), "line 2: width"),
        (CLEAN.replace(",30,", ",-30,"), "line 2: .* no area"),
        (CLEAN.replace(",1\n", ",maybe\n"), "line 3: ignore"),
        (CLEAN.replace("ignore", "x"), "two columns"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_turn_is_the_nose_against_the_middle_of_the_box(tmp_path):
    [[box]] = read(tmp_path, "image,x,y,width,height,nose_x,photo\na.jpg,10,0,40,40,40,7").values()
    assert (box.turn, box.photo) == (0.25, "7")


def test_a_box_outside_its_image_is_refused(tmp_path):
    Image.new("L", (50, 50)).save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"line 2: .* lies outside"):
        read(tmp_path, "image,x,y,width,height\na.png,100,10,30,30")


def test_a_large_photo_shrinks_with_its_boxes(tmp_path):
    pixels = np.zeros((1501, 3001), np.uint8)
    pixels[400:800, 2000:2400] = 255
    Image.fromarray(pixels).save(tmp_path / "a.png")
    read(tmp_path, "image,x,y,width,height\na.png,2000,400,400,400")
    dataset = load_dataset(tmp_path / "boxes.csv")
    for pixels, box in (dataset.photos[0].pixels, dataset.photos[0].boxes[0, :4]), dataset.positives[0][:2]:
        rows, columns = np.nonzero(pixels > 127)
        assert pixels.size <= 1 << 20
        assert [columns.min(), rows.min(), np.ptp(columns) + 1, np.ptp(rows) + 1] == pytest.approx(list(box), abs=1)


def test_folders_leave_out_what_is_not_a_photo(tmp_path):
    for name in "b.JPG", "a.png", "._a.png", "Thumbs.db", "notes.txt":
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == ["a.png", "b.JPG"]


def test_a_recipe_overrides_only_what_it_names(tmp_path):
    (tmp_path / "r.toml").write_bytes(b"\xef\xbb\xbfstumps = 64\r\n[[views]]\r\nturn = [0.1, inf]\r\n")
    recipe = read_recipe(tmp_path / "r.toml")
    assert (recipe.stumps, recipe.samples, recipe.views[0].turn) == (64, Recipe().samples, (0.1, np.inf))


@pytest.mark.parametrize(
    "text",
    ["stump = 8", "stumps = 'many'", "stumps = 6", "seed = -1", "views = 3", "views = []", "[[views]]\ntilt = [9, 1]"],
)
def test_a_bad_recipe_is_refused(tmp_path, text):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(InputError, match=r"r\.toml"):
        read_recipe(tmp_path / "r.toml")

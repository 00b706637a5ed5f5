import base64
import dataclasses
import html
import io
import re
import shlex
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facedetect.annotations.annotation import Annotation
from facedetect.boxes import Query
from facedetect.cli import detect_faces, evaluate_cascade, train_cascade
from facedetect.errors import InputError
from facedetect.models import load_model
from facedetect.models.file_format import read_model
from facedetect.planes import Planes
from facedetect.training import run
from facedetect.training.choices import choose_recipe
from facedetect.training.data import shelf
from facedetect.training.data.dataset import load_sources
from facedetect.training.data.listing import ListedImage, list_sources, sort_datasets
from facedetect.training.recipe import Recipe, View, checked_settings, format_recipe, read_settings
from facedetect.training.settings import changed
from tests.training.conftest import write_scenes
from tests.training.dataset_writers import load_dataset

ROOT = Path(__file__).parents[2]
QUICK = {"label": "square", "stumps": 16, "samples": 300, "features": 200, "mining_passes": 0.2, "networks": ()}


def write_stripes(folder):
    """Made by integer arithmetic alone, so that every machine and library gives the same pixels."""
    y, x = np.mgrid[:70, :90]
    for index in range(12):
        pixels = ((x + index) * (y + 3) * 7 + x * x) % 251
        pixels[20:48, 30:58] = 40 + 150 * (y[20:48, 30:58] // 7 % 2) + pixels[20:48, 30:58] // 8
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{index}.png")
    rows = [f"{index}.png,30,20,28,28" for index in range(12)]
    (folder / "boxes.csv").write_text("\n".join(["image,x,y,width,height", *rows]))
    return folder / "boxes.csv"


def test_the_tutorial_works(tmp_path, monkeypatch, capsys):
    tutorial = (ROOT / "docs" / "training.md").read_text().split("\n## ")[0]
    monkeypatch.chdir(tmp_path)
    for name, seed, count in ("photos", 1, 60), ("test", 2, 12):
        (tmp_path / name).mkdir()
        write_scenes(tmp_path / name, seed, count)
    shutil.copy("test/2.png", "street.png")
    commands = {"train-cascade": train_cascade, "evaluate-cascade": evaluate_cascade, "detect-faces": detect_faces}
    lines = list(map(shlex.split, "".join(re.findall(r"```sh\n(.*?)```", tutorial, re.S)).splitlines()))
    assert [name for name, *_ in lines] == list(commands)
    for name, *arguments in lines:
        capsys.readouterr()
        assert commands[name].main(arguments) == 0
    assert capsys.readouterr().out.count('"score"') == 2


def test_a_stopped_run_carries_on_only_with_its_own_settings(scenes, tmp_path):
    def stop(line):
        if "left" in line:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run.train_cascade(scenes, tmp_path / "a.npz", log=stop, **QUICK)
    with pytest.raises(InputError, match="other data or settings"):
        run.train_cascade(scenes, tmp_path / "a.npz", jitter=0.3, **QUICK)
    resumed, unbroken = (run.train_cascade(scenes, tmp_path / name, **QUICK) for name in ("a.npz", "b.npz"))
    assert resumed.model.read_bytes() == unbroken.model.read_bytes()
    assert resumed.report.read_text().replace("a.npz", "b.npz") == unbroken.report.read_text()


def test_pixels_past_the_limit_stay_out_of_memory_and_give_the_same_model(scenes, tmp_path, monkeypatch):
    expected = run.train_cascade(scenes, tmp_path / "a.npz", **QUICK).model.read_bytes()
    monkeypatch.setattr(shelf, "IN_MEMORY", 100_000)
    data = load_dataset(scenes)
    held = [item[0].size for item in data.positives + data.photos if isinstance(item[0], np.ndarray)]
    assert 50_000 < sum(held) <= 100_000 < sum(photo.pixels.size for photo in data.photos) / 10
    assert run.train_cascade(scenes, tmp_path / "b.npz", **QUICK).model.read_bytes() == expected


def test_running_out_of_negatives_leaves_a_model_and_says_so(tmp_path):
    lines = []
    settings = QUICK | {"stumps": 2000}
    trained = run.train_cascade(write_stripes(tmp_path), tmp_path / "model.npz", log=lines.append, **settings)
    assert trained.ran_out
    assert "negatives ran out" in lines[-2]
    best = load_model(trained.model).find(
        Planes(np.asarray(Image.open(tmp_path / "0.png"))), Query(0.5, None, None, 1)
    )[0]
    assert best["box"] == pytest.approx([30, 20, 28, 28], abs=5)


def test_the_report_shows_a_wrong_label_under_its_own_name(patch_folders, tmp_path):
    for source, name in zip(patch_folders, ["Positives", "neg"], strict=True):
        shutil.copytree(source, tmp_path / "set" / name)
    name = "a&b 'wrong'.png"
    Image.fromarray(np.tri(19, dtype=np.uint8) * 200).save(tmp_path / "set" / "Positives" / name)
    trained = run.train_cascade(tmp_path / "set", tmp_path / "model.npz", **QUICK)
    page = trained.report.read_text()
    assert name not in page
    assert html.escape(name) in "".join(page.split("hardest positives")[1].split("</figure>")[:5])
    links = re.findall(r'(?:src|href)="data:image/png;base64,(.*?)"', page)
    assert len(links) == len(re.findall("src=|href=", page)) > 50
    assert {Image.open(io.BytesIO(base64.b64decode(link))).size for link in links} == {(20, 20)}
    rates = np.array(re.findall(r"<tr><td>(\d+)<td>([\d.]+)<td>([\d.]+)", page.replace(",", "")), float)
    assert rates[:, 0].tolist() == [8, 16]
    assert rates[0, 1] >= rates[1, 1] > 0.7
    assert rates[0, 2] > rates[1, 2]
    kept = tomllib.loads(html.unescape(page.split("<pre>")[1].split("</pre>")[0]))
    assert Recipe(**checked_settings(kept)) == trained.recipe


def boxed(count, width, height, is_background=True):
    return [ListedImage(np.zeros((300, 400), np.uint8), "", [Annotation(9, 9, width, height)], is_background)] * count


def test_settings_follow_the_data_unless_they_are_given():
    few, many = (choose_recipe(boxed(count, 50, 50), {}) for count in (150, 20_000))
    assert (few.samples, few.held_out, few.jitter, few.mining_passes) == (3000, 0.2, 1.5, 2)
    assert many == Recipe(
        mining_passes=0.2, small_size=50, networks=many.networks, networks_on_trial=True, leniency=0.5
    )
    assert [recipe.networks[0].patches for recipe in (few, many)] == [360_000, 1_000_000]
    assert choose_recipe(boxed(45_000, 50, 50), {}).stumps == 1024
    assert choose_recipe(boxed(150, 14, 18), {}).object_size == 16
    long = choose_recipe(boxed(150, 200, 50), {"samples": 500})
    assert (long.object_size, long.views[0].tilt, long.samples) == (30, (-3, 3), 500)


@pytest.mark.parametrize("name", ["face.toml", "stumps.toml"])
def test_a_shipped_recipe_leaves_nothing_to_choose(name):
    given = read_settings(ROOT / "data" / name)
    assert choose_recipe(boxed(5000, 32, 40), given) == Recipe(**given)


def test_a_recipe_survives_being_written():
    recipe = Recipe(classic=True, aspect=2.5, stages=3, views=(View('a "b"\\é', (0.1, np.inf)), View()))
    assert Recipe(**checked_settings(tomllib.loads(format_recipe(recipe)))) == recipe
    assert changed(recipe) != changed(dataclasses.replace(recipe, stage_recall=0.99))


def test_large_crops_give_their_parts_as_negatives():
    crop, wall = ListedImage(np.zeros((200, 400), np.uint8), "crop", None, False), boxed(1, 50, 50)[0]
    part, _ = load_sources([crop, wall], 30, 1, with_parts=True).photos
    assert (part.pixels.shape, part.boxes[:, :5].tolist()) == ((80, 160), [[0, 0, 160, 80, 0]])


@pytest.mark.parametrize("names", [("pos", "neg"), ("Positives", "Backgrounds"), ("cars", "non-cars")])
def test_folder_names_tell_objects_from_backgrounds(tmp_path, names):
    for name in (*names, "notes"):
        (tmp_path / name).mkdir()
    assert sort_datasets([tmp_path]) == ([], [tmp_path / names[0]], [tmp_path / names[1]])
    Image.new("L", (9, 9)).save(tmp_path / "notes" / "a.png")
    with pytest.raises(InputError, match="--positives"):
        sort_datasets([tmp_path / "notes"])


def test_objects_below_the_background_folder_are_not_backgrounds(patch_folders):
    objects, clutter = patch_folders
    sources = list_sources([], [objects], [objects.parent])
    assert {source.image.parent for source in sources if source.is_background} == {clutter}


@pytest.mark.parametrize(
    "extra",
    [
        ["-o", "labels.xml", "--classic"],
        ["-o", "m.xml"],
        ["-o", "m.npz", "--classic"],
        ["-o", "m.npz", "--stages", "3"],
        ["-o", "m.xml", "--classic", "--stumps", "8"],
        ["-o", "m.npz", "--aspect", "nan"],
    ],
)
def test_a_request_that_cannot_work_is_refused_at_once(extra, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("labels.xml").write_text("<dataset/>")
    with pytest.raises(SystemExit, match="2"):
        train_cascade.main(["labels.xml", *extra])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["<dataset/>"]


@pytest.mark.parametrize(("column", "cell", "label"), [("", "", "pieces"), (",class", ",Rook", "Rook")])
def test_a_model_is_named_after_its_class_or_else_its_file(scenes, tmp_path, column, cell, label):
    header, *rows = scenes.read_text().splitlines()
    table = scenes.with_name(f"{label}.txt.csv")
    table.write_text("\n".join([header + column, *(row + cell for row in rows)]))
    trained = run.train_cascade(table, tmp_path / "pieces.npz", **QUICK | {"label": ""})
    table.unlink()
    assert read_model(trained.model).label == label

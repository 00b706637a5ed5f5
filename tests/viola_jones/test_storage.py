"""A cascade is the same as XML, YAML or JSON, gzipped, or in memory. OpenCV itself writes the other forms."""

import dataclasses
import gzip

import cv2
import numpy as np
import pytest

from facedetect import CascadeClassifier, ModelError
from tests.viola_jones.helpers import needs_opencv_4, new_layout, old_layout, photo, random_model, rows

LAYOUTS = [("tilted", new_layout), ("lbp", new_layout), ("tilted", old_layout)]


def fields(classifier):
    return {name: np.asarray(value).tolist() for name, value in dataclasses.asdict(classifier._model.cascade).items()}


def in_memory(text):
    return cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)


def converted(text, path):
    """The XML `text`, written again by OpenCV in the form that `path` names."""

    def copy(name, node):
        if node.isMap():
            target.startWriteStruct(name, cv2.FileNode_MAP | cv2.FileNode_FLOW * (name == "featureParams"))
            for key in node.keys():  # noqa: SIM118
                copy(key, node.getNode(key))
            target.endWriteStruct()
        elif node.isSeq():
            target.startWriteStruct(name, cv2.FileNode_SEQ | cv2.FileNode_FLOW * node.at(0).isInt())
            for index in range(node.size()):
                if name == "stages":
                    target.writeComment(f"stage {index}")
                copy("", node.at(index))
            target.endWriteStruct()
        else:
            target.write(name, node.string() if node.isString() else int(node.real()) if node.isInt() else node.real())

    source, target = in_memory(text), cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    copy("cascade", source.getFirstTopLevelNode())
    target.release()
    return str(path)


@pytest.mark.parametrize(("kind", "layout"), LAYOUTS)
def test_every_form_holds_the_same_cascade(kind, layout, save, tmp_path):
    text = layout(random_model(np.random.default_rng(0), kind, (20, 24), n_stages=4))
    expected = fields(CascadeClassifier(save(text)))
    for ending in "yml", "json", "xml.gz", "yml.gz":
        assert fields(CascadeClassifier(converted(text, tmp_path / f"a.{ending}"))) == expected
    windows = "\ufeff" + (tmp_path / "a.yml").read_text().replace("\n", "\r\n")
    for content in text, gzip.compress(text.encode()), windows:
        assert fields(CascadeClassifier.from_memory(content)) == expected
    classifier, storage = CascadeClassifier(), in_memory(text)
    assert classifier.read(storage.getFirstTopLevelNode()) is True
    assert fields(classifier) == expected


@needs_opencv_4
@pytest.mark.parametrize("ending", ["yml", "json", "xml.gz"])
def test_opencv_finds_the_same_with_each_form(ending, tmp_path):
    path = converted(
        new_layout(random_model(np.random.default_rng(0), "tilted", (20, 24), 14)), tmp_path / f"a.{ending}"
    )
    ours, theirs = (kind(path).detectMultiScale2(photo()) for kind in (CascadeClassifier, cv2.CascadeClassifier))
    assert rows(*ours) == rows(*theirs) != []


def test_what_is_no_cascade_in_memory():
    storage = in_memory("%YAML:1.0\n---\na: 1\n")
    with pytest.raises(ModelError, match="no <stages>"):
        CascadeClassifier().read(storage.getFirstTopLevelNode())
    with pytest.raises(ModelError, match="use from_memory"):
        CascadeClassifier().read("<opencv_storage/>")
    with pytest.raises(ModelError, match="text or bytes, not int"):
        CascadeClassifier.from_memory(3)

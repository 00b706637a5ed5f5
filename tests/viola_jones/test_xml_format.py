import codecs
import dataclasses
import gzip
import re

import numpy as np
import pytest

from facedetect import ModelError
from facedetect.viola_jones.storage import MAX_FILE_BYTES
from facedetect.viola_jones.xml_model import load_xml_model
from tests.viola_jones.helpers import Model, Node, new_layout, old_layout

CHILD = Node([(4, 1, 3, 2, -1.0), (4, 1, 1, 2, 3.0)], True, [0.25], [0.5, 0.75])
HAAR = Model(10, 8, False, [(-1.5, [Node([(0, 0, 6, 4, -1.0), (0, 0, 3, 4, 2.0)], False, [0.125], [-0.5, CHILD])])])
NEW, OLD = new_layout(HAAR), old_layout(HAAR)
LBP = new_layout(Model(10, 8, True, [(0.5, [Node([(1, 2, 3, 2)], False, [-1, 2, 3, 4, 5, 6, 7, 88], [-1.0, 1.0])])]))
LAUGHS = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(12))


def fields(path):
    return {
        name: np.asarray(value).tolist() for name, value in dataclasses.asdict(load_xml_model(path).cascade).items()
    }


@pytest.mark.parametrize("text", [NEW, OLD])
def test_a_cascade_worked_by_hand(text, save):
    read = fields(save(text))
    assert (read["width"], read["height"], read["tilted"], read["thresholds"]) == (10, 8, [False, True], [0.125, 0.25])
    assert read["rectangles"][1] == [[4, 1, 3, 2], [4, 1, 1, 2], [0, 0, 0, 0]]
    assert read["weights"] == [[-1, 2, 0], [-1, 3, 0]]
    assert (read["children"], read["leaves"]) == ([[0, 1], [0, 0]], [[-0.5, 0], [0.5, 0.75]])
    assert read["stage_thresholds"] == [np.float32(-1.5) - np.float32(1e-5)]


def test_a_cascade_of_stumps_ignores_the_order_of_its_children(save):
    assert fields(save(LBP.replace("0 -1 0", "-1 0 0"))) == fields(save(LBP))


@pytest.mark.parametrize(
    "content",
    [
        NEW.replace("\n", "\r\n"),
        "\n\n  " + NEW,
        NEW.partition("\n")[2],
        codecs.BOM_UTF8 + NEW.encode(),
        codecs.BOM_UTF16_LE + NEW.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + NEW.encode("utf-16-be"),
        "<!-- a licence, before the declaration -->\n" + NEW,
        NEW.replace("<stages>", "<!------ Castrillón -- <credits> ------>\n<stages>").encode("latin-1"),
        NEW.replace("-1.0", "-1.").replace("0.125", "1.2500000000000000e-001"),
        NEW.replace("<tilted>0</tilted>", "").replace("BOOST", '\n"BOOST"\n'),
    ],
    ids=range(10),
)
def test_files_as_people_save_them(content, save):
    assert fields(save(content)) == fields(save(NEW))


DAMAGED = [
    ("", "empty"),
    (NEW[:300], "cut short"),
    (NEW[:-5], "cut short"),
    (NEW.replace("<stages>", "<!-- <stages>"), "cut short"),
    ("<!--" * 500_000, "empty"),
    ("\n\n<!DOCTYPE html>\n<html lang=en><body>&nbsp;", "web page"),
    ("<html><head></head></html>", "web page"),
    ("404: Not Found", "not valid XML"),
    (gzip.compress(NEW.encode())[:-20], "gzip file is damaged"),
    (gzip.compress(b" " * (MAX_FILE_BYTES + 1), 1), "larger than the limit"),
    ("version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ("%YAML:1.0\n---\ncascade: [1, 2", "not valid YAML or JSON"),
    ("%YAML:1.0\n---\na: &a [1]\nb: *a", "an alias"),
    ('{"a": ' + "[" * 40 + "]" * 40 + "}", "nested too deeply"),
    ('{"a": ' + "[" * 100_000, "nest"),
    ('{"a": {"b": 1}}', "no <stages>"),
    (NEW.replace('"1.0"', '"1.0" encoding="nothing"'), "not valid XML"),
    (NEW.replace('"1.0"', '"1.0" encoding="shift_jis"'), "not valid XML"),
    (NEW.replace("</stages>", "</stage>"), "mismatched tag: line"),
    (f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><opencv_storage>&e12;</opencv_storage>', "DOCTYPE"),
    ('<!DOCTYPE a [<!ENTITY e SYSTEM "other.xml">]><opencv_storage>&e;</opencv_storage>'.encode("utf-16"), "DOCTYPE"),
    ("<opencv_storage>" + "<a>" * 100_000 + "</a>" * 100_000 + "</opencv_storage>", "no <stages>"),
    (NEW + " " * MAX_FILE_BYTES, "larger than the limit"),
    ("<annotation><object/></annotation>", "not an OpenCV cascade"),
    ("<opencv_storage/>", "not an OpenCV cascade"),
    (NEW.replace("HAAR", "HOG"), "'HOG'; as in OpenCV 4, only HAAR and LBP"),
    (NEW.replace("BOOST", "A\nB"), "stage type"),
    (NEW.replace("<maxCatCount>0", "<maxCatCount>256"), "maxCatCount"),
    (NEW.replace("<width>10", "<width>2"), "the width is 2"),
    (NEW.replace("<width>10", "<width>4294967306"), "the width is 4294967306"),
    (OLD.replace("10 8", "1000 1000"), "more than 65536 pixels"),
    (OLD.replace("10 8", "10"), "<size> has 1 numbers"),
    (re.sub("(?s)<stages>.*</stages>", "<stages/>", NEW), "there is no stage"),
    (re.sub("(?s)<trees>.*</trees>", "<trees/>", OLD), "stage 0: there is no tree"),
    (NEW.replace("stageThreshold", "other"), "stage 0: <stageThreshold> is missing"),
    (OLD.replace("left_val", "other"), "<left_val> is missing"),
    (NEW.replace("0.125", "0,125"), "'0,125' is not a finite number"),
    (NEW.replace("0.125", "nan"), "not a finite number"),
    (NEW.replace("0.75", "1e39"), "not a finite number"),
    (NEW.replace(" 0.125", ""), "has 7 numbers, and each node takes 4"),
    (NEW.replace(" 0.75", ""), "<leafValues> has 2 numbers, not 3"),
    (NEW.replace("1 0.25", "2 0.25"), "stage 0: tree 0: the feature index is 2"),
    (NEW.replace("1 0.25", "-1 0.25"), "the feature index is -1"),
    (NEW.replace("1 0.25", "0.5 0.25"), "the feature index is 0.5"),
    (NEW.replace("0 1 0 0.125", "0 2 0 0.125"), "a child index is 2"),
    (NEW.replace("-1 -2 1", "-1 -3 1"), "a child index is -3"),
    (OLD.replace("<right_node>1", "<right_node>2"), "a child index is 2"),
    (NEW.replace("-1 -2 1", "-1 1 1"), "cycle"),
    (OLD.replace("<right_node>1", "<right_node>0"), "cycle"),
    (NEW.replace("0 0 6 4", "5 0 6 4"), "feature 0: rectangle 0: 5 0 6 4 does not mark out"),
    (OLD.replace("0 0 6 4", "0 5 6 4"), "inside the 10x8 window"),
    (NEW.replace("0 0 6 4", "-1 0 6 4"), "inside the 10x8 window"),
    (NEW.replace("0 0 6 4", "5 0 -3 4"), "inside the 10x8 window"),
    (NEW.replace("0 0 6 4", "0.5 0 6 4"), "whole pixels"),
    (NEW.replace("4 1 3 2", "1 1 3 2"), "inside the 10x8 window"),  # these three fit if they are taken as upright
    (NEW.replace("4 1 3 2", "4 4 3 2"), "inside the 10x8 window"),
    (LBP.replace("1 2 3 2", "2 2 3 2"), "inside the 10x8 window"),
    (NEW.replace("<rects>", "<rects>" + "<_>0 0 1 1 1</_>" * 2), "4 rectangles"),
    (LBP.replace(" 88", " 4294967296"), "a word of the code set"),
]


@pytest.mark.parametrize(("content", "cause"), DAMAGED, ids=[cause for _, cause in DAMAGED])
def test_a_damaged_file_gets_one_line_with_its_name_and_the_cause(content, cause, save):
    path = save(content)
    with pytest.raises(ModelError) as caught:
        load_xml_model(path)
    name, _, message = str(caught.value).partition(": ")
    assert name == path and cause in message and "\n" not in message and len(message) < 200

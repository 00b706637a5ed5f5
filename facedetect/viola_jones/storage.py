"""OpenCV's FileStorage, which holds one tree as XML, YAML or JSON, gzipped or not.

Each is read into the elements that the XML has: an item of a list is named ``_``, and a list of numbers is text.
"""

import gzip
import io
import re
import zlib
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from facedetect.errors import InputError, ModelError
from facedetect.xml_tree import parse_xml

MAX_FILE_BYTES = 16 << 20  # the largest cascade that OpenCV ships has 2.7 MB
_MOST_DEPTH = 32  # a cascade has 10
_XML_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_YAML_OR_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*(%YAML|---|\{|\w+:[ \t]*(!!\S+)?\r?\n)")
_NOT_YAML = re.compile(r"^%YAML.*|(?<!\S)//.*")  # OpenCV's own header, and the comments that it writes in JSON
_TIGHT_KEY = re.compile(r"(?<=\w):(?=\S)")  # OpenCV writes { key:1 }


def parse_storage(content: bytes) -> Element:
    """The root, whose children are what was stored. A ModelError gives the cause."""
    if content.startswith(b"\x1f\x8b") and len(content) <= MAX_FILE_BYTES:
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_FILE_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise ModelError("the gzip file is damaged or cut short") from None
    if len(content) > MAX_FILE_BYTES:
        raise ModelError(f"larger than the limit of {MAX_FILE_BYTES >> 20} MB for a cascade")
    if content.startswith(b"version https://git-lfs"):
        raise ModelError("a Git LFS pointer, not the file itself; run git lfs pull")
    return _from_yaml(content) if _YAML_OR_JSON.match(content) else _from_xml(content)


def from_file_node(node: Any, tag: str = "cascade") -> Element:
    """A ``cv2.FileNode`` and all below it."""
    element = Element(tag)
    if node.isMap():
        element.extend(from_file_node(node.getNode(key), key) for key in node.keys())  # noqa: SIM118
    elif node.isSeq():
        items = [from_file_node(node.at(index), "_") for index in range(node.size())]
        if items and not (node.at(0).isSeq() or node.at(0).isMap()):
            element.text = " ".join(item.text or "" for item in items)
        else:
            element.extend(items)
    elif not node.isNone():
        element.text = node.string() if node.isString() else repr(node.real())
    return element


def _from_xml(content: bytes) -> Element:
    # The credits in published cascades hold "--" and stray Latin-1, which OpenCV allows in comments and XML does not.
    content = _XML_COMMENT.sub(lambda comment: b"\n" * comment[0].count(b"\n"), content)
    if not content.strip():
        raise ModelError("the file is empty")
    if re.match(rb"\W*(!doctype\s+)?html\b", content.lstrip()[:200], re.IGNORECASE):
        raise ModelError("a web page, not a cascade: download the raw file, not the page that shows it")
    try:
        return parse_xml(content)
    except InputError as error:
        raise ModelError(str(error)) from None


def _from_yaml(content: bytes) -> Element:
    """JSON is YAML too. Only the parser's events are used, so nothing is built or run from a tag."""
    import yaml

    text = _TIGHT_KEY.sub(": ", _NOT_YAML.sub("", content.decode("utf-8-sig", "replace"))).replace("\t", " ")
    root = Element("opencv_storage")
    parents: list[tuple[Element, list[str] | None]] = []  # each with its numbers so far, or None for a mapping
    key = None
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.AliasEvent) or len(parents) > _MOST_DEPTH:
                raise ModelError("not an OpenCV cascade: it has an alias, or is nested too deeply")
            if isinstance(event, yaml.CollectionStartEvent):
                element = SubElement(parents[-1][0], key or "_") if parents else root
                parents.append((element, [] if isinstance(event, yaml.SequenceStartEvent) else None))
                key = None
            elif isinstance(event, yaml.CollectionEndEvent):
                element, numbers = parents.pop()
                element.text = " ".join(numbers or ())
            elif isinstance(event, yaml.ScalarEvent) and parents:
                element, numbers = parents[-1]
                if numbers is not None:
                    numbers.append(event.value)
                elif key is None:
                    key = event.value
                else:
                    SubElement(element, key).text, key = event.value, None
    except yaml.YAMLError as error:
        line = f": line {mark.line + 1}" if (mark := getattr(error, "problem_mark", None)) else ""
        raise ModelError(f"not valid YAML or JSON: {getattr(error, 'problem', 'it is not text')}{line}") from None
    return root

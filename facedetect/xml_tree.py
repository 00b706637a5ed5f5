"""Parsing a user's XML: annotations, sidecars and cascades. Entities are refused, and nothing is fetched."""

from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from facedetect.errors import InputError


class Node(Element):
    """An element that knows where it is."""

    place = ""  # the file and line, for messages
    start = end = 0  # the offsets in bytes of its two tags

    def children(self, path: str) -> list["Node"]:
        return [child for child in self.iterfind(path) if isinstance(child, Node)]

    def word(self, path: str) -> str:
        return self.findtext(path, "").strip()


def parse_xml(content: bytes, file: object = None) -> Any:
    """The root `Element` of a document, or InputError.

    Given the name of its `file`, the elements are `Node`s, and their tags and attributes are in lower case without
    any prefix. That takes twice as long.
    """
    builder, parser = TreeBuilder(Node if file else None), expat.ParserCreate()
    body = content.lstrip()  # XML allows nothing before its declaration, but editors leave blank lines there
    skipped_bytes = len(content) - len(body)
    skipped_lines = content.count(b"\n", 0, skipped_bytes)

    def line() -> int:
        return parser.CurrentLineNumber + skipped_lines

    def fault(cause: str) -> InputError:
        return InputError(f"{file}, line {line()}: {cause}" if file else f"{cause}: line {line()}")

    def start(tag: str, attributes: dict[str, str]) -> None:
        node: Any = builder.start(_bare(tag), {_bare(name): value for name, value in attributes.items()})
        node.place, node.start = f"{file}, line {line()}", parser.CurrentByteIndex + skipped_bytes

    def end(tag: str) -> None:
        node: Any = builder.end(_bare(tag))
        node.end = parser.CurrentByteIndex + skipped_bytes

    def doctype(name: str, system: str | None, public: str | None, has_definitions: bool) -> None:
        if has_definitions:
            raise fault("a DOCTYPE with definitions is refused, as they could expand without limit")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = (start, end) if file else (builder.start, builder.end)
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, doctype
    is_at_end = False
    try:
        parser.Parse(body, False)
        is_at_end = True
        parser.Parse(b"", True)
    except InputError:
        raise
    except expat.ExpatError as error:
        cause = "the file is cut short" if is_at_end and b"<" in body else expat.ErrorString(error.code)
        raise fault(f"not valid XML: {cause}") from None
    except (LookupError, ValueError):
        raise fault("not valid XML: its encoding is not supported; save the file as UTF-8") from None
    return builder.close()


def _bare(name: str) -> str:
    return name.rpartition(":")[2].lower()

"""Taking values from JSON, with a message for each way in which they can be wrong."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from facedetect.errors import InputError

from .entries import number, quoted

Record = dict[str, Any]


def parse_json(text: str, file: object, first_line: int = 1, trim: Callable[[Record], Record] | None = None) -> Any:
    """`text` starts on the `first_line` of `file`. Each object passes through `trim` as it is read."""
    try:
        return json.loads(text, object_hook=trim)
    except json.JSONDecodeError as error:
        place = f"{file}, line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{file}: the JSON is nested too deeply, or holds too long a number") from None


def records(place: object, parent: Record, key: str) -> Iterator[tuple[str, Record]]:
    """The objects in a list. JSON is often one long line, so the place of each is its position."""
    items = parent.get(key, [])
    if not isinstance(items, list):
        raise InputError(f'{place}: "{key}" is not a list')
    for index, record in enumerate(items):
        if not isinstance(record, dict):
            raise InputError(f"{place}, {key}[{index}]: not an object")
        yield f"{place}, {key}[{index}]", record


def word(record: Record, key: str, default: str | None = None) -> str:
    """A name or a number, as text. Without a `default` it must be there."""
    value = default if record.get(key) is None else record[key]
    if not isinstance(value, str | int | float):
        raise ValueError(f'"{key}" is {"missing" if value is None else quoted(value)}')
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def stated_size(record: Record, keys: tuple[str, str] = ("width", "height")) -> tuple[float, float]:
    width, height = (number(key, str(record.get(key) or 0)) for key in keys)
    return width, height


def points(record: Record, key: str) -> list[float]:
    """A list of [x, y], as x, y, x, y..."""
    pairs = record.get(key) or []
    if not (isinstance(pairs, list) and all(isinstance(pair, list) and len(pair) == 2 for pair in pairs)):
        raise ValueError(f'"{key}" is {quoted(pairs)}; write a list of [x, y]')
    return [number("a coordinate", str(value)) for pair in pairs for value in pair]

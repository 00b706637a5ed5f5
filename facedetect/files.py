"""Files: taking one or several, and writing one so that a reader sees all of it or none of it."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

TEMPORARY_PREFIX = ".partial-"


def one_or_more(names: Any) -> list[Any]:
    """A list of the paths or names in an argument that may also be a single one, or None."""
    return [names] if names is None or isinstance(names, str | os.PathLike) else list(names)


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path to write to, which replaces `path` once the block succeeds. Missing folders are made."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f"{TEMPORARY_PREFIX}{os.urandom(6).hex()}{target.suffix}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)

"""Files: taking one or several, writing one whole or not at all, knowing it again, and locking it."""

import contextlib
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

TEMPORARY_PREFIX = ".partial-"


def one_or_more(names: Any) -> list[Any]:
    """A list of the paths or names in an argument that may also be a single one, or None."""
    return [names] if names is None or isinstance(names, str | os.PathLike) else list(names)


@contextlib.contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path to write to, which replaces `path` once the block succeeds. Missing folders are made."""
    target = Path(path)
    if not (folder := target.parent).is_dir():
        folder.mkdir(parents=True, exist_ok=True)
    temporary = folder / f"{TEMPORARY_PREFIX}{os.urandom(6).hex()}{target.suffix}"
    try:
        yield temporary
        os.replace(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def fingerprint(path: str | os.PathLike[str]) -> str | None:
    """The length and checksum of a file, which survive copying and moving it. None if it is no readable file."""
    length = checksum = 0
    try:
        if not os.path.isfile(path):
            return None
        with open(path, "rb") as file:
            while block := file.read(1 << 20):
                length, checksum = length + len(block), zlib.crc32(block, checksum)
    except OSError:
        return None
    return f"{length}-{checksum:08x}"


def text_key(text: str) -> int:
    """A 64-bit hash that is the same in every process."""
    import hashlib  # here, since it loads OpenSSL and most runs have no use for it

    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())


def lock(file: IO[bytes], wait: bool) -> bool:
    """Keep other processes' locks off an open file until it is closed. False if one has it, and we do not `wait`."""
    if os.name == "posix":
        import fcntl

        try:
            fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))  # which forked workers do not inherit
        except (BlockingIOError, PermissionError):
            return False
        except OSError:  # a network file system without locks
            pass
    return True

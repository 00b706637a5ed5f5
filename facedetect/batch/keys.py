"""Remembering millions of files in a few bytes each."""

from collections.abc import Iterable

import numpy as np


def text_key(text: str) -> int:
    """A 64-bit hash that is the same in every process."""
    import hashlib  # here, since it loads OpenSSL and most runs have no use for it

    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())


class Keys:
    """A multiset of 64-bit keys."""

    def __init__(self, keys: Iterable[int]) -> None:
        self._keys = np.sort(np.fromiter(keys, np.uint64))
        self._taken = np.zeros(len(self._keys), bool)

    def __contains__(self, key: int) -> bool:
        return self._find(key) is not None

    def take(self, key: int) -> bool:
        """Remove one copy of `key`, and say whether there was one."""
        index = self._find(key)
        if index is not None:
            self._taken[index] = True
        return index is not None

    def _find(self, key: int) -> int | None:
        start, stop = (self._keys.searchsorted(np.uint64(key), side) for side in ("left", "right"))
        return next((index for index in range(start, stop) if not self._taken[index]), None)

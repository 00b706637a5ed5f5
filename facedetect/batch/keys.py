"""Remembering millions of files in a few bytes each."""

from collections.abc import Iterable

import numpy as np


def text_key(text: str) -> int:
    """A 64-bit hash that is the same in every process."""
    import hashlib  # here, since it loads OpenSSL and most runs have no use for it

    return int.from_bytes(hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest())


class Keys:
    """A set of 64-bit keys."""

    def __init__(self, keys: Iterable[int]) -> None:
        self._keys = np.sort(np.fromiter(keys, np.uint64))

    def __contains__(self, key: int) -> bool:
        index = self._keys.searchsorted(np.uint64(key))
        return bool(index < len(self._keys) and int(self._keys[index]) == key)

"""Keeps the text of sources on this machine, since binaries hold only a digest of it.

A program that was loaded from a binary gets its text back from here, if it was compiled here.
"""

import hashlib
import json
from collections.abc import Mapping

from aiocl._compiler import cache

Texts = Mapping[str, str]

recent = cache.MemoryCache[Texts]()


def digest_of(texts: Texts) -> str:
    return hashlib.sha256(_encoded(texts)).hexdigest()


def remember(texts: Texts) -> str:
    """Store `texts` in the cache, and return the digest that finds them."""
    digest, encoded = digest_of(texts), _encoded(texts)
    recent.put(digest, texts, len(encoded))
    cache.write(_key(digest), encoded)
    return digest


def recall(digest: str) -> Texts | None:
    texts = recent.get(digest)
    if texts is None and (encoded := cache.read(_key(digest))) is not None:
        texts = json.loads(encoded)
        recent.put(digest, texts, len(encoded))
    return texts


def _encoded(texts: Texts) -> bytes:
    return json.dumps(dict(texts), sort_keys=True).encode()


def _key(digest: str) -> str:
    # A key is a file's name, so a digest from a binary cannot be used as it is. Unlike other keys,
    # this one leaves out the toolchain: a text stays right after an upgrade.
    return hashlib.sha256(ascii(("texts", digest)).encode()).hexdigest()

"""Results of earlier builds: a few in this process, and more on disk.

The disk is only ever a short cut. An entry that is damaged, missing or unwritable is a miss.
"""

import hashlib
import os
import threading
import zlib
from collections import OrderedDict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

from aiocl._compiler import clang
from aiocl._model import cache_folder

SHARDS = 32
SHARD_ENTRIES = 128
SHARD_BYTES = 8 << 20
MEMORY_ENTRIES = 128
MEMORY_BYTES = 32 << 20
_DIGEST_BYTES = 32

T = TypeVar("T")


@cache
def _toolchain() -> bytes:
    """A digest of Clang, the built-ins, and every file of the compiler and the interpreter."""
    package, zig = Path(__file__).parent.parent, clang.executable()
    files, folders = [(str(zig), zig.stat())], [str(package / "_compiler"), str(package / "_core")]
    for folder in folders:
        for entry in os.scandir(folder):
            if not entry.is_dir():
                files.append((entry.path, entry.stat()))
            elif entry.name != "__pycache__":
                folders.append(entry.path)
    stamps = sorted((path, info.st_size, info.st_mtime_ns) for path, info in files)
    return hashlib.sha256(ascii(stamps).encode()).digest()


def make_key(description: object, *contents: bytes) -> str:
    """Make a cache key from `description`: plain data whose repr is the same in every process."""
    digest = hashlib.sha256(_toolchain())
    digest.update(ascii([description, *map(len, contents)]).encode())
    for data in contents:
        digest.update(data)
    return digest.hexdigest()


class MemoryCache(Generic[T]):
    """The most recently used values, bounded in number and in total size."""

    def __init__(self) -> None:
        self.clear()
        os.register_at_fork(after_in_child=self.clear)

    def clear(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[str, tuple[T, int]] = OrderedDict()

    def get(self, key: str) -> T | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: str, value: T, size: int) -> None:
        with self._lock:
            self._entries[key] = (value, size)
            total = sum(size for _, size in self._entries.values())
            while len(self._entries) > MEMORY_ENTRIES or total > MEMORY_BYTES:
                total -= self._entries.popitem(last=False)[1][1]


def _path(key: str) -> Path | None:
    if os.environ.get("AIOCL_CACHE") == "0":
        return None
    root = os.environ.get("AIOCL_CACHE_DIR") or cache_folder()
    return Path(root, f"shard-{int(key[:2], 16) % SHARDS:02}", key) if root else None


def _checksum(key: str, body: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(body)
    return digest.digest()


def read(key: str) -> bytes | None:
    path = _path(key)
    if path is None:
        return None
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    checksum, body = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    if checksum != _checksum(key, body):
        return None
    with suppress(OSError):
        path.touch()
    return zlib.decompress(body)


def write(key: str, content: bytes) -> None:
    import tempfile  # late, to keep start-up quick

    path = _path(key)
    if path is None:
        return
    body = zlib.compress(content, 1)
    if len(body) > SHARD_BYTES:
        return
    with suppress(OSError):
        path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        # Renaming a temporary file means that other processes see a whole entry or none. If one is
        # left behind, it is evicted in time like any entry.
        descriptor, temporary = tempfile.mkstemp(dir=path.parent)
        with os.fdopen(descriptor, "wb") as file:
            file.write(_checksum(key, body) + body)
        os.replace(temporary, path)
        _trim(path.parent)


def _trim(shard: Path) -> None:
    entries = []
    for entry in os.scandir(shard):
        with suppress(FileNotFoundError):
            info = entry.stat()
            entries.append((info.st_mtime_ns, info.st_size, entry.path))
    total = 0
    for count, (_, size, path) in enumerate(sorted(entries, reverse=True), 1):
        total += size
        if count > SHARD_ENTRIES or total > SHARD_BYTES:
            Path(path).unlink(missing_ok=True)

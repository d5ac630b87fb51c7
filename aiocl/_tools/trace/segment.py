"""One file of a journal. It is mapped, so what is written survives the death of the process.

A full item is a length followed by that many bytes of `marshal` data. Most commands differ from an
earlier one only in their ids and times. Those are written as a *brief* item, which has just these
numbers and the offset of the earlier item, its *model*.

The unused part of the file is zeros. The last word to be written of each item is never 0, so a
reader can tell a whole item from one that was cut short, and stops there.
"""

import marshal
import mmap
import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aiocl._tools.trace.records import EDGES_FIELD, Entry

_WORD = struct.Struct("q")
# A brief item has the negated offset of its model, its own id, the id of the previous command, and
# the times when it was queued, started and ended.
_BRIEF = struct.Struct("6q")
_BRIEF_SIZE, _pack_brief = _BRIEF.size, _BRIEF.pack_into
_FIRST_SIZE = 1 << 16


class Segment:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = path.open("xb+", buffering=0)
        self._size, self._end = _FIRST_SIZE, _WORD.size  # so that no offset is 0
        self._reserve(_FIRST_SIZE)
        self._map = mmap.mmap(self._file.fileno(), _FIRST_SIZE)
        self._models: dict[Entry, int] = {}

    def write(self, item: Any) -> None:
        if isinstance(item, tuple):  # A label can be any object, but `marshal` takes few types.
            id, kind, name, label, *rest = item
            item = (id, kind, str(name), None if label is None else str(label), *rest)
        data = marshal.dumps(item, 2)  # later versions spend time on finding repeated objects
        start, end = self._end, self._end + _WORD.size + len(data)
        if end > self._size:
            self._reserve(2 * end)
            self._map.resize(2 * end)
            self._size = 2 * end
        self._map[start + _WORD.size : end] = data
        _WORD.pack_into(self._map, start, len(data))
        self._end = end
        if isinstance(item, tuple) and isinstance(item[EDGES_FIELD], int):
            self._models[item[2:EDGES_FIELD]] = -start

    def write_briefly(self, entry: Entry) -> bool:
        """Write an entry as a brief item, or return False if it must be written in full.

        The entry's edges must be a single number, the id of the previous command.
        """
        model, start = self._models.get(entry[2:EDGES_FIELD]), self._end
        if model is None or start + _BRIEF_SIZE > self._size:
            return False
        previous, _, queued, _, started, ended, _, _ = entry[EDGES_FIELD:]
        _pack_brief(self._map, start, model, entry[0], previous, queued, started, ended)
        self._end = start + _BRIEF_SIZE
        return True

    def close(self) -> None:
        self._map.close()
        self._file.close()
        self._models.clear()

    def _reserve(self, size: int) -> None:
        os.posix_fallocate(self._file.fileno(), 0, size)  # or a full disk would be a SIGBUS


def read_segment(path: Path) -> Iterator[Any]:
    data = memoryview(path.read_bytes())
    position = _WORD.size
    items: dict[int, Any] = {}
    while position + _WORD.size <= len(data) and (length := _WORD.unpack_from(data, position)[0]):
        if length > 0:
            start = position + _WORD.size
            items[position] = marshal.loads(data[start : start + length])
            yield items[position]
            position = start + length
        else:
            _, id, previous, queued, started, ended = _BRIEF.unpack_from(data, position)
            if not ended:
                return
            model = items[-length]
            _, status, *_, worker, error = model[EDGES_FIELD:]
            times = queued, queued, started, ended
            yield (id, *model[1:EDGES_FIELD], previous, status, *times, worker, error)
            position += _BRIEF.size

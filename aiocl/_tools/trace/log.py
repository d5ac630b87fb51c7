"""The finished entries of a recording, within its limit."""

from collections import OrderedDict
from typing import Any

from aiocl._tools.trace.records import EDGES_FIELD, EDGES_PER_RECORD, Entry, edge_count

FIELDS_PER_ENTRY = 17
# An entry whose edges take more fields than this must come through `add`, which counts them.
MANY_EDGE_FIELDS = 2 * EDGES_PER_RECORD


class Log:
    """Writers add each entry's fields to one flat list, and `read` makes entries of them again.

    A tuple kept for each entry would give the garbage collector more to scan with every command.
    After extending `fields` itself, a writer calls `trim` if that has grown past `capacity`.
    """

    def __init__(self, limit: int) -> None:
        self.fields: list[Any] = []
        self.capacity = (limit + limit // 8) * FIELDS_PER_ENTRY
        self._limit = limit
        self._edge_limit = EDGES_PER_RECORD * limit
        self._entries: OrderedDict[int, Entry] = OrderedDict()
        self._edges = self._unread_edges = self._dropped = 0

    def add(self, entry: Entry) -> None:
        self.fields += entry
        if type(entry[EDGES_FIELD]) is tuple and len(entry[EDGES_FIELD]) > MANY_EDGE_FIELDS:
            self._unread_edges += edge_count(entry)
            if self._unread_edges > self._edge_limit // 8:
                self.read()
        if len(self.fields) > self.capacity:
            self.trim()

    def trim(self) -> None:
        excess = len(self.fields) // FIELDS_PER_ENTRY - self._limit
        del self.fields[: excess * FIELDS_PER_ENTRY]
        self._dropped += excess + len(self._entries)
        self._entries.clear()
        self._edges = 0

    def read(self) -> dict[int, Entry]:
        """The newest entries, oldest first."""
        entries = self._entries
        for entry in zip(*[iter(self.fields)] * FIELDS_PER_ENTRY, strict=True):
            entries[entry[0]] = entry
            self._edges += edge_count(entry)
            while self._edges > self._edge_limit or len(entries) > self._limit:
                self._edges -= edge_count(entries.popitem(last=False)[1])
                self._dropped += 1
        self.fields.clear()
        self._unread_edges = 0
        return entries

    @property
    def dropped(self) -> int:
        self.read()
        return self._dropped

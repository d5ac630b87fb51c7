"""The finished entries of a recording, within its limit."""

from collections import OrderedDict
from typing import Any

from aiocl._tools.trace.records import EDGES_PER_RECORD, Entry, edge_count

WIDTH = 15  # of an entry
MANY_LINKS = 2 * EDGES_PER_RECORD  # an entry with more must come through `add`


class Log:
    """Writers extend one flat list, which makes no work for the collector; readers sort it out.

    After extending `fields`, a writer calls `trim` if that has grown past `capacity`.
    """

    def __init__(self, limit: int) -> None:
        self.fields: list[Any] = []
        self.capacity = (limit + limit // 8) * WIDTH
        self._limit = limit
        self._edge_limit = EDGES_PER_RECORD * limit
        self._entries: OrderedDict[int, Entry] = OrderedDict()
        self._edges = self._unread_edges = self._dropped = 0

    def add(self, entry: Entry) -> None:
        self.fields += entry
        if type(entry[7]) is tuple and len(entry[7]) > MANY_LINKS:
            self._unread_edges += edge_count(entry)
            if self._unread_edges > self._edge_limit // 8:
                self.read()
        if len(self.fields) > self.capacity:
            self.trim()

    def trim(self) -> None:
        excess = len(self.fields) // WIDTH - self._limit
        del self.fields[: excess * WIDTH]
        self._dropped += excess + len(self._entries)
        self._entries.clear()
        self._edges = 0

    def read(self) -> dict[int, Entry]:
        """The newest entries, oldest first."""
        entries = self._entries
        for entry in zip(*[iter(self.fields)] * WIDTH, strict=True):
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

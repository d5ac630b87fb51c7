"""Weak tables whose clean-up runs no Python code.

That of `weakref.finalize`, `WeakSet` and `WeakKeyDictionary` does. A signal's handler can run
there, and then its exception is lost and the entry stays. Here each callback is a `dict.pop`, which
takes the dead reference that it is called with as its default.
"""

import atexit
import functools
import weakref
from typing import Any, Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

_removers: dict[int, tuple[weakref.ref[Any], weakref.ref[Any]]] = {}
# The last collection clears weak references before it runs finalisers, which may use their objects.
atexit.register(_removers.clear)


def drop_with(owner: object, table: dict[Key, Any], key: Key) -> None:
    """Remove `key` from `table` when `owner` is freed."""
    remover = remover_for(owner, table, key)
    _removers[id(remover)] = remover, remover_for(owner, _removers, id(remover))


def remover_for(owner: Value, table: dict[Key, Any], key: Key) -> weakref.ref[Value]:
    """As `drop_with`, but only for as long as the result is kept, so the table can be freed."""
    return weakref.ref(owner, functools.partial(table.pop, key))


class WeakTable(Generic[Key, Value]):
    """A value for each of some objects, for as long as that lives. They are known by identity."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[Key], Value]] = {}

    def __contains__(self, key: Key) -> bool:
        return id(key) in self._entries

    def __getitem__(self, key: Key) -> Value:
        return self._entries[id(key)][1]

    def __setitem__(self, key: Key, value: Value) -> None:
        entries, place = self._entries, id(key)
        known = entries.get(place)
        entries[place] = known[0] if known else remover_for(key, entries, place), value

    def get(self, key: Key, default: Value) -> Value:
        known = self._entries.get(id(key))
        return known[1] if known else default

    def setdefault(self, key: Key, default: Value) -> Value:
        if key not in self:
            self[key] = default
        return self[key]

    def living(self) -> list[Key]:
        keys = (reference() for reference, _ in self._entries.copy().values())
        return [key for key in keys if key is not None]

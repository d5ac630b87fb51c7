"""Vector clocks that stay cheap with 100,000 unordered commands.

Commands are divided into numbered *chains*, in which each is ordered after the one before. A clock
holds one position for each chain, and has *seen* the commands up to that position. For example, a
clock with position 3 for chain 0 comes after the first three commands of that chain.

A clock is an immutable trie. So clocks share the parts in which they agree, and a *join*, which
takes the greater position for each chain, only looks at the parts that differ.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

_BITS = 4
_FAN = 1 << _BITS


class Clock:
    """A node of the trie, indexed by the bits of a chain's number from `shift` upwards.

    In a leaf, `shift` is 0 and `parts` are positions. Otherwise `parts` are clocks, each with any
    smaller shift.
    """

    __slots__ = ("parts", "shift")

    def __init__(self, shift: int, parts: tuple[Any, ...]) -> None:
        self.shift = shift
        self.parts = parts


EMPTY = Clock(0, (0,) * _FAN)


def position(clock: Clock, chain: int) -> int:
    while (digit := chain >> clock.shift) < _FAN:
        if not clock.shift:
            found: int = clock.parts[digit]
            return found
        chain -= digit << clock.shift
        clock = clock.parts[digit]
    return 0


def advanced(clock: Clock, chain: int, to: int) -> Clock:
    """Return a copy of `clock` in which `chain` has the later position `to`."""
    shift = max(chain.bit_length() - 1, 0) // _BITS * _BITS
    if shift > clock.shift:
        parts: list[Any] = [clock, *(EMPTY,) * (_FAN - 1)]
    else:
        shift, parts = clock.shift, list(clock.parts)
    digit = chain >> shift
    parts[digit] = advanced(parts[digit], chain - (digit << shift), to) if shift else to
    return Clock(shift, tuple(parts))


def join(first: Clock, second: Clock) -> Clock:
    """Return a clock that has seen all that either has. It is `first` if `second` adds nothing."""
    if first is second or second is EMPTY:
        return first
    if first is EMPTY:
        return second
    return _JOINS[max(first.shift, second.shift)](first, second)


def _join(first: Clock, second: Clock) -> Clock:
    if first.shift > second.shift:
        parts = (join(first.parts[0], second), *first.parts[1:])
    elif first.shift < second.shift:
        parts = (join(first, second.parts[0]), *second.parts[1:])
    else:
        parts = tuple(map(join if first.shift else max, first.parts, second.parts))
    if parts == first.parts:
        return first
    return second if parts == second.parts else Clock(max(first.shift, second.shift), parts)


# Each level of the trie has its own cache of joins. In a shared cache, the leaves of a large join
# would evict its upper levels, and every later join would have to redo all the work.
_JOINS = {shift: functools.lru_cache(maxsize=1024)(_join) for shift in range(0, 64, _BITS)}


def covers(clock: Clock, other: Clock) -> bool:
    return join(clock, other) is clock


def unseen(clock: Clock, other: Clock, base: int = 0) -> Iterator[int]:
    """The chains on which `other` is ahead of `clock`, the newest first."""
    while clock.shift > other.shift:
        clock = clock.parts[0]
    if covers(clock, other):
        return
    for digit in reversed(range(_FAN)):
        if not other.shift:
            if other.parts[digit] > clock.parts[digit]:
                yield base + digit
        elif other.parts[digit] is not EMPTY:
            lower = EMPTY if digit else clock
            mine = clock.parts[digit] if clock.shift == other.shift else lower
            yield from unseen(mine, other.parts[digit], base + (digit << other.shift))

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

_Item = TypeVar("_Item")

class AddressIndex(Generic[_Item]):
    """Finds, among things that each have some bytes, those that share any with a given set."""

    @property
    def ranges(self) -> Mapping[_Item, bytes]:
        """Each item's bytes, oldest item first."""

    def add(self, item: _Item, ranges: bytes) -> None:
        """An item with no bytes is left out."""

    def take(self, item: _Item) -> bytes:
        """Remove the item if it is there, and return the bytes that it had."""

    def near(self, ranges: bytes) -> Iterator[_Item]:
        """Those that would overlap if nothing had gaps. Of equal ones, the newest comes first."""

    def overlapping(self, ranges: bytes) -> Iterator[_Item]: ...
    def has_any_of(self, ranges: bytes) -> bool: ...
    def unclaimed(self, ranges: bytes) -> bytes:
        """The bytes of `ranges` that no item has."""

"""Joins the records of a work-item's stores into the assignments that its source made."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from aiocl._compiler import Point
from aiocl._core.bytecode import Tap
from aiocl._devices.interpreter import LaunchValues, Part
from aiocl._model import KernelVariable

Item = tuple[int, int, int]
Record = tuple[int, int, int, Item]
"""As an `Inspector` gives it: the point, the address, the value and the work-item."""


@dataclass
class Deed:
    """A tap that is no store, or else a run of neighbouring stores from one line."""

    point: Point
    item: Item
    address: int
    data: bytearray

    @property
    def end(self) -> int:
        return self.address + len(self.data)

    def assignments(self, values: LaunchValues, parts: Iterable[Part]) -> Iterator[KernelVariable]:
        for part in parts:
            data = self.data[part.address - self.address :][: part.size]
            yield values.value_of(part, data, is_float=self.point.is_float)


def deeds_of(records: Iterable[Record], points: Sequence[Point], joins_all: bool) -> list[Deed]:
    """A vector or a struct is stored one scalar at a time, each by all lanes before the next.

    With `joins_all`, neighbouring stores of one line are joined even if the source has several.
    """
    deeds: list[Deed] = []
    latest: dict[Item, Deed] = {}
    for number, address, value, item in records:
        point, last = points[number], latest.get(item)
        data = (value % (1 << 8 * point.size)).to_bytes(point.size, "little")
        may_join = point.kind == Tap.STORE and (joins_all or point.continues)
        if may_join and last and last.point[:2] == point[:2] and last.end == address:
            last.data += data
        else:
            latest[item] = Deed(point, item, address, bytearray(data))
            deeds.append(latest[item])
    return deeds

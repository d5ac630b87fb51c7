"""Converts between NumPy arrays, places and addresses in the host's memory."""

from __future__ import annotations

from typing import Any

from aiocl._model import Place, np


class _Window:
    def __init__(self, address: int, size: int, writable: bool, owner: object) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, not writable),
        }


def bytes_at(address: int, size: int, owner: object, writable: bool = True) -> np.ndarray[Any, Any]:
    """An array over raw memory that keeps `owner` alive."""
    return np.asarray(_Window(address, size, writable, owner))


def whole_array(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """The array that this is a view of, or else itself. Tools know memory by its identity.

    The address would not do: once a temporary array is gone, another can get the same address
    although the host has not waited for anything.
    """
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def address_at(place: Place) -> int:
    """The address of a place in host memory, or in a storage that the host can reach."""
    return place.offset + (0 if place.storage is None else place.storage.allocation.address)


def data_at(place: Place) -> int:
    """As `address_at`, but where the device keeps the bytes."""
    if place.storage is None:
        return place.offset
    return place.offset + place.storage.allocation.address + place.storage.allocation.shift

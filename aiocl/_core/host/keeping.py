"""Where a version of some of the host's bytes is kept."""

from typing import NamedTuple


class Keeping(NamedTuple):
    """The bytes of the ranges `layout` lie packed from `address` on.

    With no layout, each byte lies at its host address plus `address`.
    """

    layout: bytes
    address: int


IN_PLACE = Keeping(b"", 0)

"""What an object or a library keeps of each of its sources, since its binary must not hold them.

A link wants the sources, to compare them and to measure their kernels' types. It finds them in the
cache if they were compiled on this machine. Elsewhere it makes do with their interfaces.
"""

import dataclasses
import json
from collections.abc import Sequence

from aiocl import _compiler as compiler
from aiocl._compiler import Interface
from aiocl._devices.driver import second_opinion
from aiocl._devices.driver.sources import SourceUnit
from aiocl._devices.driver.toolchain import Toolchain


@dataclasses.dataclass(frozen=True)
class UnitRecord:
    """A binary holds all but `source`. There is no `interface` if Clang has not read the unit."""

    allows_non_uniform_groups: bool
    source: SourceUnit | None = None
    digest: str = ""
    interface: Interface | None = None

    @classmethod
    def of(cls, source: SourceUnit) -> "UnitRecord":
        return cls(source.allows_non_uniform_groups, source)

    def remembered(self) -> "UnitRecord":
        """The record with a digest, by which the cache now has its source."""
        if self.digest or self.source is None:
            return self
        texts = {"unit": json.dumps(dataclasses.asdict(self.source))}
        return dataclasses.replace(self, digest=compiler.remember(texts))

    def recalled(self) -> "UnitRecord":
        """The record with its source, if the cache has that."""
        if self.source is not None or (texts := compiler.recall(self.digest)) is None:
            return self
        # A digest from a binary could be that of any entry.
        source = SourceUnit(**json.loads(texts["unit"])) if "unit" in texts else None
        return dataclasses.replace(self, source=source)

    def described(self, toolchain: Toolchain) -> "UnitRecord":
        """The record with its interface, if that can be had."""
        if self.interface is not None or self.source is None:
            return self
        return dataclasses.replace(self, interface=second_opinion.interface(self.source, toolchain))


def sources_of(records: Sequence[UnitRecord]) -> list[SourceUnit]:
    """All the sources of one object or library, or none: it takes them all to make it again."""
    sources = [record.source for record in records if record.source is not None]
    return sources if len(sources) == len(records) else []

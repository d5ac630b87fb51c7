"""The cache of linked and lowered code.

The same units give the same code in many guises: as objects or inside an executable's binary, in
any order, and whatever their files are called. All of those share one entry.
"""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from aiocl._compiler import cache
from aiocl._compiler.binary import join_sections, split_sections
from aiocl._compiler.lowering import ProgramCode
from aiocl._compiler.unit import Unit


class _Entry(NamedTuple):
    code: ProgramCode
    files: list[str]
    """What the files were called when the code was made."""
    resolved: list[str]
    """The digests of the units of which even the unused functions are known to link."""


recent = cache.MemoryCache[_Entry]()


def find(units: Sequence[Unit], required: Collection[Unit], settings: object) -> ProgramCode | None:
    """The code of `units`, if a link has shown that nothing in the `required` ones is undefined."""
    for order_matters in (False, True):
        key, files = _identify(units, settings, order_matters)
        entry = recent.get(key) or _stored(key)
        if entry is not None and set(_digests(required)) <= set(entry.resolved):
            return _with_files(entry, files)
    return None


def keep(
    units: Sequence[Unit],
    required: Collection[Unit],
    settings: object,
    order_matters: bool,
    code: ProgramCode,
) -> None:
    key, files = _identify(units, settings, order_matters)
    entry = _Entry(code, files, _digests(required))
    stored = join_sections([json.dumps([entry.files, entry.resolved]).encode(), code.to_bytes()])
    cache.write(key, stored)
    recent.put(key, entry, len(stored))


def _digests(units: Collection[Unit]) -> list[str]:
    return [unit.code_digest.hex() for unit in units]


def _identify(
    units: Sequence[Unit], settings: object, order_matters: bool
) -> tuple[str, list[str]]:
    """The key, and the names of the files. The key says only which of those names are equal."""
    if not order_matters:
        units = sorted(units, key=lambda unit: unit.code_digest)
    numbers: dict[str, int] = {}
    pattern = [[numbers.setdefault(file, len(numbers)) for file in unit.files] for unit in units]
    description = ("code", settings, order_matters, pattern)
    return cache.make_key(description, *(unit.code_digest for unit in units)), list(numbers)


def _stored(key: str) -> _Entry | None:
    stored = cache.read(key)
    if stored is None:
        return None
    record, code = split_sections(stored)
    entry = _Entry(ProgramCode.from_bytes(code), *json.loads(record))
    recent.put(key, entry, len(stored))
    return entry


def _with_files(entry: _Entry, files: list[str]) -> ProgramCode:
    if files == entry.files:
        return entry.code
    names = dict(zip(entry.files, files, strict=True))
    kernels = {}
    for name, kernel in entry.code.kernels.items():
        variants = {}
        for variant, code in kernel.variants.items():
            moved = (one._replace(file=names.get(one.file, one.file)) for one in code.frames)
            variants[variant] = code._replace(frames=tuple(moved))
        kernels[name] = kernel._replace(variants=variants)
    coverable = (one._replace(file=names.get(one.file, one.file)) for one in entry.code.coverable)
    return entry.code._replace(kernels=kernels, coverable=tuple(coverable))

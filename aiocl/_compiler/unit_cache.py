"""The cache of compiled units.

A source without a file gets its name from the order in which its context met it. So it is compiled
and cached under one fixed name, and the result is then renamed.
"""

import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from aiocl._compiler import cache, texts
from aiocl._compiler.binary import describe_unit, join_sections, restore_unit, split_sections
from aiocl._compiler.clang import Supervisor
from aiocl._compiler.dependencies import are_current
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.options import Options
from aiocl._compiler.program import UNNAMED, Source
from aiocl._compiler.unit import Compiled
from aiocl._model import Target

# A program that mentions any of these can see its own name, or could be confused with it.
_NAME_WORDS = ("__FILE", "__BASE_FILE__", "__builtin_FILE", UNNAMED)
_UNNAMED_IN_LOG = re.compile(rf"(?<!/){UNNAMED}")

recent = cache.MemoryCache[Compiled]()


def compile_cached(
    supervisor: Supervisor,
    source: Source,
    headers: Mapping[str, bytes],
    options: Options,
    target: Target,
    will_link: bool,
) -> Compiled:
    # The order of the headers matters only between two spellings of one name, which keep theirs.
    headers = dict(sorted(headers.items(), key=lambda item: os.path.normpath(item[0])))
    rest = (headers, options, target, will_link)
    given = [options.text, *headers, *map(os.fsdecode, (source.data, *headers.values()))]
    if source.directory is not None or source.name == UNNAMED or _sees_its_name(given):
        return _compile(supervisor, source, *rest)
    try:
        compiled = _compile(supervisor, replace(source, name=UNNAMED), *rest)
    except BuildFailure as failure:
        raise BuildFailure(_renamed(failure.log, source.name)) from None
    unit = compiled.unit
    if unit and unit.texts and _sees_its_name(unit.texts.values()):  # in a header from the disk
        return _compile(supervisor, source, *rest)
    log = _renamed(compiled.log, source.name)
    return compiled._replace(unit=unit and unit.renamed(source.name), log=log)


def _sees_its_name(contents: Iterable[str]) -> bool:
    return any(word in text for text in contents for word in _NAME_WORDS)


def _renamed(log: str, name: str) -> str:
    return _UNNAMED_IN_LOG.sub(lambda _: name, log)


def _compile(
    supervisor: Supervisor,
    source: Source,
    headers: Mapping[str, bytes],
    options: Options,
    target: Target,
    will_link: bool,
) -> Compiled:
    given = options.text, options.scrutiny, options.names_variables
    description = ("unit", replace(source, data=b""), list(headers), given, target)
    key = cache.make_key(description, source.data, *headers.values())
    compiled = recent.get(key) or _stored(key)
    if not compiled or compiled.dependencies is None or not are_current(compiled.dependencies):
        from aiocl._compiler.frontend import compile_unit  # late, to keep start-up quick

        compiled = compile_unit(supervisor, source, headers, options, target, will_link)
        _store(key, compiled)
    size = len(compiled.unit.ir) + len(source.data) if compiled.unit else len(compiled.log)
    recent.put(key, compiled, size)
    return compiled


def _store(key: str, compiled: Compiled) -> None:
    unit = compiled.unit
    if unit is None or unit.texts is None:
        return
    texts.remember(unit.texts)
    if compiled.dependencies is not None:
        record = [describe_unit(unit), compiled.log, compiled.dependencies]
        cache.write(key, join_sections([json.dumps(record).encode(), unit.ir.encode()]))


def _stored(key: str) -> Compiled | None:
    entry = cache.read(key)
    if entry is None:
        return None
    record, ir = split_sections(entry)
    description, log, dependencies = json.loads(record)
    unit = restore_unit(description, ir)
    found = texts.recall(unit.texts_digest)
    return None if found is None else Compiled(replace(unit, texts=found), log, dependencies)

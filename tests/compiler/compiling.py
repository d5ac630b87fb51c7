"""Short ways to call the compiler."""

import pytest

from aiocl import _compiler
from aiocl._compiler import BuildFailure, Source, parse_options
from aiocl._model.enums import Stage
from aiocl._model.target import Target

TARGET = Target()
KERNEL = "kernel void k(global int *out) { *out = 1; }"


def _source(source, target):
    return source if isinstance(source, Source) else Source.of(source, target.limits.source_bytes)


def compiled(source, options="", target=TARGET, **keywords):
    parsed = parse_options(options, Stage.COMPILE, [target])
    return _compiler.compile_source(_source(source, target), parsed, target, **keywords)


def built(source, options="", target=TARGET, **keywords):
    parsed = parse_options(options, Stage.BUILD, [target])
    if not isinstance(source, _compiler.Built):
        source = _source(source, target)
    return _compiler.build(source, parsed, target, **keywords)


def linked(inputs, options="", **keywords):
    """Text among `inputs` is compiled first, as a.cl, b.cl and so on."""
    objects = [
        compiled(Source(item.encode(), f"{letter}.cl")) if isinstance(item, str) else item
        for letter, item in zip("abcdefgh", inputs, strict=False)
    ]
    return _compiler.link(objects, parse_options(options, Stage.LINK, [TARGET]), TARGET, **keywords)


def failure(step, *arguments, **keywords):
    """The log of a step that must fail."""
    with pytest.raises(BuildFailure) as caught:
        step(*arguments, **keywords)
    return caught.value.log


def signature(source, options=""):
    return compiled(source, options).units[0].kernels[0]

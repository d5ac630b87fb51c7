"""Warns a checked program of what builds here, but not on every driver."""

from collections.abc import Iterator, Sequence

from aiocl._compiler import ir
from aiocl._compiler.clang import Supervisor
from aiocl._compiler.resolution import source_name
from aiocl._compiler.unit import Unit

_PLAIN_INLINE = "available_externally"
_REQUIRED_SIZE = "intel_reqd_sub_group_size"


def portability_warnings(supervisor: Supervisor, units: Sequence[Unit]) -> str:
    if not any(map(_may_need_warnings, units)):
        return ""
    modules = [ir.read_module(unit.ir, unit.name, supervisor.checkpoint) for unit in units]
    sources = (_of_inline_functions, _of_long_longs, _of_required_sizes)
    return "".join(dict.fromkeys(warning for source in sources for warning in source(modules)))


def _may_need_warnings(unit: Unit) -> bool:
    return _PLAIN_INLINE in unit.ir or _REQUIRED_SIZE in unit.ir or ir.may_have_long_longs(unit.ir)


def _of_inline_functions(modules: Sequence[ir.Module]) -> Iterator[str]:
    defined = [
        function for module in modules for function in module.functions() if function.is_defined
    ]
    external = {f.name for f in defined if f.linkage != _PLAIN_INLINE and not f.is_internal}
    for function in defined:
        if function.linkage == _PLAIN_INLINE and function.name not in external:
            yield (
                f"{ir.place_of(function)}: warning: inline function '{source_name(function.name)}'"
                " has no external definition, so it links only where a driver inlines it; write"
                " 'static inline'\n"
            )


def _of_long_longs(modules: Sequence[ir.Module]) -> Iterator[str]:
    for place in filter(None, map(ir.first_long_long, modules)):
        yield (
            f"{place}: warning: OpenCL C reserves 'long long', which is 128 bits wide here and 64"
            " on some drivers; write 'long', and 'L' for 'LL'\n"
        )


def _of_required_sizes(modules: Sequence[ir.Module]) -> Iterator[str]:
    for kernel in (kernel for module in modules for kernel in module.kernels()):
        if _REQUIRED_SIZE in kernel.attachments:
            yield (
                f"{ir.place_of(kernel)}: warning: {_REQUIRED_SIZE} is ignored, as this device lacks"
                " cl_intel_required_subgroup_size; ask get_sub_group_size()\n"
            )

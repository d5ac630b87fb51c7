"""Samplers."""

from typing import Any

from aiocl._host import devices_with_images
from aiocl._icd.dispatch import implements, info_function
from aiocl._icd.memory import flatten_properties, load_properties
from aiocl._icd.objects import ContextHandle, Properties, SamplerHandle
from aiocl._model import AddressingMode, ErrorCode, FilterMode, Sampler
from aiocl._model.capi import QUERIES

_DEFAULTS: dict[int, int] = {
    QUERIES["SAMPLER_NORMALIZED_COORDS"].code: True,
    QUERIES["SAMPLER_ADDRESSING_MODE"].code: AddressingMode.CLAMP,
    QUERIES["SAMPLER_FILTER_MODE"].code: FilterMode.NEAREST,
}


@implements("clCreateSampler")
def create_sampler(
    context: ContextHandle,
    normalized: bool,
    addressing: AddressingMode,
    filter: FilterMode,
    properties: Properties = None,
) -> SamplerHandle:
    devices_with_images(context.context)
    return SamplerHandle(Sampler(addressing, filter, normalized), context, properties)


@implements("clCreateSamplerWithProperties")
def create_sampler_with(context: ContextHandle, properties: int) -> SamplerHandle:
    given = load_properties(properties, list(_DEFAULTS), ErrorCode.INVALID_VALUE)
    chosen: dict[int, Any] = _DEFAULTS | (given or {})
    normalized, addressing, filter = chosen.values()
    return create_sampler(context, normalized, addressing, filter, given)


implements("clGetSamplerInfo")(
    info_function(
        {
            "SAMPLER_REFERENCE_COUNT": SamplerHandle.reference_count,
            "SAMPLER_CONTEXT": lambda handle: handle.context.lend(),
            "SAMPLER_NORMALIZED_COORDS": lambda handle: handle.sampler.normalized_coords,
            "SAMPLER_ADDRESSING_MODE": lambda handle: handle.sampler.addressing,
            "SAMPLER_FILTER_MODE": lambda handle: handle.sampler.filter,
            "SAMPLER_PROPERTIES": lambda handle: flatten_properties(handle.properties),
        }
    )
)

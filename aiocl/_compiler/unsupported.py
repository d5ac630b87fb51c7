"""Name the optional features that a device lacks, when a program uses one."""

import re
from collections.abc import Iterator

from aiocl._compiler import ir, sub_groups
from aiocl._compiler.errors import BuildFailure
from aiocl._model import Target

# For each feature: the names that give it away in a diagnostic, and its types in the IR.
_FEATURES = {
    "images": (
        r"image[123]d\w*_t|(read|write)_image(f|i|ui|h)|get_image_\w+|__opencl_c_images",
        ("Image",),
    ),
    "samplers": (r"sampler_t", ("Sampler",)),
    "pipes": (r"pipe|\w*(read|write)_pipe|get_pipe_\w+|reserve_id_t", ("Pipe", "ReserveId")),
    "device-side enqueue": (
        r"enqueue_(kernel|marker)|get_default_queue|ndrange_(t|[123]D)|queue_t|clk_event_t"
        r"|CLK_ENQUEUE_\w+|get_kernel_\w+|blocks support disabled",
        ("Queue", "DeviceEvent"),
    ),
}
_HALF_NAMES = r"(as_)?half(2|3|4|8|16)?|cl_khr_fp16|convert_half\w*|HALF_[A-Z_10]+|M_\w+_H"
_HALF_NOT_ENABLED = r"requires cl_khr_fp16|\bhalf[]\d[]*'( \(aka [^)]*\))?\)? is not allowed"


def notes_for(log: str) -> str:
    """A line for each missing feature that the errors in `log` point to."""
    errors = _errors_in(log)
    return "".join(
        f"note: this device does not support {feature}\n"
        for feature, (names, _) in _FEATURES.items()
        if re.search(rf"\b({names})\b", errors)
    )


def note_on_halves(log: str, target: Target) -> str:
    """A line that says what is lacking, if the errors in `log` are about half arithmetic."""
    errors = _errors_in(log)
    if not target.has("cl_khr_fp16") and re.search(rf"\b({_HALF_NAMES})\b", errors):
        return "note: this device does not support half arithmetic (cl_khr_fp16)\n"
    if re.search(_HALF_NOT_ENABLED, errors):
        return "note: half arithmetic needs '#pragma OPENCL EXTENSION cl_khr_fp16 : enable'\n"
    return ""


def notes_on_sub_groups(log: str, target: Target) -> str:
    """A line for each thing that is lacking, if the errors in `log` are about sub-groups."""
    names = set(re.findall(r"\w*sub_?group\w*", _errors_in(log)))
    if names and not target.has(sub_groups.FEATURE):
        return "note: this device does not support sub-groups\n"
    patterns = sub_groups.FUNCTIONS | {"cl_khr_subgroup_extended_types": sub_groups.TYPED_FUNCTIONS}
    return "".join(
        f"note: this device does not support {extension}\n"
        for extension, pattern in patterns.items()
        if not target.has(extension) and any(re.fullmatch(pattern, name) for name in names)
    )


def _errors_in(log: str) -> str:
    return "\n".join(line.partition("error: ")[2] for line in log.splitlines()[:500])


def refuse_unsupported(module: ir.Module) -> None:
    """Refuse a module that uses the types of a missing feature, or the attribute `alias`.

    Clang cannot be left to do this: before OpenCL C 3.0, it accepts these types whatever the
    device.
    """
    features = {
        f"spirv.{name}": feature for feature, (_, names) in _FEATURES.items() for name in names
    }
    errors: dict[str, str] = {}
    if any(variable.keyword == "alias" for variable in module.variables()):
        errors["alias"] = f"{module.name}: error: the attribute 'alias' is not supported"
    for function in module.functions():
        for position, handle in _handles(function) if function.is_defined else ():
            feature = features.get(handle)
            if feature and feature not in errors:
                place = ir.place_of(function, position)
                errors[feature] = (
                    f"{place if place.line else ir.place_of(function)}: error: "
                    f"this device does not support {feature}"
                )
    if errors:
        raise BuildFailure("\n".join(errors.values()))


def _handles(function: ir.Function) -> Iterator[tuple[int | None, str]]:
    """Yield the position and name of each handle type in a function. The signature's is None."""
    for type_ in (function.result, *(parameter.type for parameter in function.parameters)):
        yield None, _handle_in(type_)
    for position, (_, operation, _) in ir.Body(function).involving(ir.Kind.HANDLE):
        for type_ in (operation.type, *(operand.type for operand in operation.operands)):
            yield position, _handle_in(type_)


def _handle_in(type_: ir.Type) -> str:
    while type_.element is not None:
        type_ = type_.element
    return type_.name if type_.kind is ir.Kind.HANDLE else ""

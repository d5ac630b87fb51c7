"""Name the optional features that aiocl lacks, when a program uses one."""

import re

from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.symbols import Module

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
    "sub-groups": (r"\w*sub_group\w*", ()),
    "half arithmetic (cl_khr_fp16)": (r"half(2|3|4|8|16)?|cl_khr_fp16|convert_half\w*", ()),
}
_IR_TYPE = re.compile(r'target\("spirv\.(\w+)"')


def notes_for(log: str) -> str:
    """A line for each missing feature that the errors in `log` point to."""
    errors = "\n".join(line.partition("error: ")[2] for line in log.splitlines()[:500])
    return "".join(
        f"note: this device does not support {feature}\n"
        for feature, (names, _) in _FEATURES.items()
        if re.search(rf"\b({names})\b", errors)
    )


def refuse_unsupported_types(module: Module) -> None:
    """Before OpenCL C 3.0, Clang accepts these types whatever the device."""
    features = {name: feature for feature, (_, types) in _FEATURES.items() for name in types}
    errors: dict[str, str] = {}
    for function in module.symbols.values():
        if not function.is_function and " alias " in function.header.partition('"')[0][:200]:
            errors["alias"] = f"{module.name}: error: the attribute 'alias' is not supported"
        for index in range(function.index, function.index + function.length):
            if "target(" not in module.lines[index]:
                continue
            for name in _IR_TYPE.findall(module.lines[index]):
                if name in features and features[name] not in errors:
                    place = module.place(index)
                    errors[features[name]] = (
                        f"{place if place.line else function.place}: error: "
                        f"this device does not support {features[name]}"
                    )
    if errors:
        raise BuildFailure("\n".join(errors.values()))

"""Name the optional features that a device lacks, when a program uses one."""

import re

from aiocl._compiler import ir, sub_groups
from aiocl._compiler.errors import BuildFailure
from aiocl._model import IMAGES, Target

# For each feature: what it is called, and the names that give it away in a diagnostic.
_FEATURES = (
    (IMAGES, "images", r"image[123]d\w*_t|(read|write)_image(f|i|ui|h)|get_image_\w+|" + IMAGES),
    (IMAGES, "samplers", r"sampler_t"),
    ("cl_khr_depth_images", "depth images (cl_khr_depth_images)", r"image2d(_array)?_depth_t"),
    ("__opencl_c_read_write_images", "read_write images", r"__read_write"),
    ("__opencl_c_pipes", "pipes", r"pipe|\w*(read|write)_pipe|get_pipe_\w+|reserve_id_t"),
    (
        "__opencl_c_device_enqueue",
        "device-side enqueue",
        r"enqueue_(kernel|marker)|get_default_queue|ndrange_(t|[123]D)|queue_t|clk_event_t"
        r"|CLK_ENQUEUE_\w+|get_kernel_\w+|blocks support disabled",
    ),
)
_HALF_NAMES = r"(as_)?half(2|3|4|8|16)?|cl_khr_fp16|convert_half\w*|HALF_[A-Z_10]+|M_\w+_H"
_HALF_NOT_ENABLED = r"requires cl_khr_fp16|\bhalf[]\d[]*'( \(aka [^)]*\))?\)? is not allowed"


def notes_for(log: str, target: Target) -> str:
    """A line for each missing feature that the errors in `log` point to."""
    # A call that has no overload for an argument names its type only in a note.
    errors = "\n".join([_errors_in(log), *re.findall(r"no known conversion from '(.*?)'", log)])
    return "".join(
        f"note: this device does not support {words}\n"
        for feature, words, names in _FEATURES
        if not target.has(feature) and re.search(rf"\b({names})\b", errors)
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


def refuse_aliases(module: ir.Module) -> None:
    if any(variable.keyword == "alias" for variable in module.variables()):
        raise BuildFailure(f"{module.name}: error: the attribute 'alias' is not supported")

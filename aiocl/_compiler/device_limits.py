"""Refuses a program that needs more of a device than it has, whatever a launch's arguments are."""

from collections.abc import Iterable

from aiocl._compiler import ir
from aiocl._compiler.errors import BuildFailure
from aiocl._model import IRAddressSpace, KernelSignature, Limits

# The specification ties this number of arguments to the least size that it allows for them.
_LEAST_PARAMETER_BYTES = 1024
_MOST_PARAMETERS_THEN = 128


def check_kernel(kernel: KernelSignature, local_bytes: int, limits: Limits) -> None:
    """`local_bytes` is the size of the kernel's own `local` variables."""
    count, size = len(kernel.parameters), sum(parameter.size for parameter in kernel.parameters)
    if local_bytes > limits.local_bytes:
        problem = (
            f"needs {local_bytes} bytes of local memory, past the device's local_mem_size of"
            f" {limits.local_bytes}"
        )
    elif size > limits.parameter_bytes:
        problem = (
            f"takes {size} bytes of arguments, past the device's max_parameter_size of"
            f" {limits.parameter_bytes}"
        )
    elif count > _MOST_PARAMETERS_THEN and limits.parameter_bytes <= _LEAST_PARAMETER_BYTES:
        problem = (
            f"takes {count} arguments, past the {_MOST_PARAMETERS_THEN} that go with the device's"
            f" max_parameter_size of {limits.parameter_bytes}"
        )
    else:
        return
    raise BuildFailure(f"{kernel.file}:{kernel.line}: error: kernel '{kernel.name}' {problem}")


def may_lack_local_memory(kernel: KernelSignature, local_bytes: int, limits: Limits) -> bool:
    """Whether the kernel's `local` variables can be why its build, or some launch, is refused."""
    takes_more = any(parameter.kind == "local" for parameter in kernel.parameters)
    return local_bytes > (0 if takes_more else limits.local_bytes)


def check_constants(modules: Iterable["ir.Module"], limits: Limits) -> None:
    """Add up the `constant` variables of a whole program, used or not, as NVIDIA's compiler does.

    The modules must not have been optimised, so that the answer is the same with and without the
    checks. Variables with private linkage are Clang's own, such as a private array's first values.
    """
    sizes = [
        (ir.read_type(variable).size, variable.name)
        for module in modules
        for variable in module.variables()
        if variable.space == IRAddressSpace.CONSTANT
        if variable.is_defined and variable.linkage != "private"
    ]
    if (total := sum(size for size, _ in sizes)) > limits.constant_bytes:
        raise BuildFailure(
            f"error: the program's constant variables need {total} bytes, past the device's"
            f" max_constant_buffer_size of {limits.constant_bytes}; the largest is"
            f" '{max(sizes)[1]}'"
        )

"""Works out what the source calls a variable, from the name that Clang and LLVM gave it."""

import re

from aiocl._compiler.ir.values import Global, Local

KERNEL_BODY_PREFIX = "__clang_ocl_kern_imp_"
"""Clang puts a kernel's code in a function of this name, which the kernel and other code call."""
_TEMPORARY = re.compile(r"(agg\.|ref\.tmp|retval\d*(\.|$)|byval-temp)")


def variable_name(address: Local | Global) -> str:
    """The name is empty for what has none in the source, such as a literal or a temporary."""
    name = address.name
    if name.startswith("."):
        return ""
    if isinstance(address, Local):  # Inlining and copying add to the name, after a dot.
        return "" if name.isdigit() or _TEMPORARY.match(name) else name.partition(".")[0]
    # A function's variable is FUNCTION.NAME, and LLVM adds a number if that is taken.
    words = [word for word in name.split(".") if not word.isdigit()]
    return words[-1] if words else ""

"""What a kernel takes and requires, as plain data."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any

from aiocl._model.lazy import cached_property
from aiocl._model.lazy_numpy import np

# A type's layout, in a form that JSON holds: a NumPy type code such as "f4",
# {"element": Layout, "count": int}, or {"fields": [[name, offset, Layout], ...], "size": int}.
Layout = str | dict[str, Any]
POINTER = "P"


class IRAddressSpace(enum.IntEnum):
    """Numbered as in LLVM IR and in stored binaries, which differ from the C API."""

    PRIVATE = 0
    GLOBAL = 1
    CONSTANT = 2
    LOCAL = 3


class ParameterKind(enum.StrEnum):
    SCALAR = "scalar"
    VECTOR = "vector"
    STRUCT = "struct"  # or a union
    POINTER = "pointer"  # to global or constant memory
    LOCAL = "local"
    IMAGE = "image"
    SAMPLER = "sampler"


@dataclass(frozen=True)
class DeclaredParameter:
    """One kernel parameter. `type_name` and `qualifiers` are as clGetKernelArgInfo gives them.

    `size` is the bytes of the value itself: 8 for a pointer, 16 for a float3. `width` is a
    vector's declared number of components, and 1 for every other kind. `layout` describes the
    value or, for a pointer, the scalar or vector that it points to (None for anything else).
    `alignment` is what an installed driver's code assumes of the address that a pointer is given.
    An image has its `access` qualifier, and as `image_type` its type's name, through any typedef.
    """

    name: str
    type_name: str
    kind: ParameterKind
    address_space: IRAddressSpace
    qualifiers: tuple[str, ...]  # of "const", "restrict", "volatile"
    size: int
    layout: Layout | None
    width: int = 1
    alignment: int = 1
    access: str = ""  # "read_only", "write_only" or "read_write"
    image_type: str = ""

    @cached_property
    def dtype(self) -> np.dtype[Any] | None:
        """`layout` for NumPy. A vector is a sub-array (of 4 for 3 components), a pointer is u8."""
        return None if self.layout is None else _dtype(self.layout)

    @property
    def holds_pointers(self) -> bool:
        """Whether this is a struct with a pointer somewhere inside."""
        return self.layout is not None and _holds_pointers(self.layout)


@dataclass(frozen=True)
class KernelSignature:
    """`attributes` is the text of CL_KERNEL_ATTRIBUTES."""

    name: str
    parameters: tuple[DeclaredParameter, ...]
    attributes: str
    required_work_group_size: tuple[int, int, int] | None
    allows_non_uniform_groups: bool
    file: str
    line: int


def _holds_pointers(layout: Layout) -> bool:
    if isinstance(layout, str):
        return layout == POINTER
    if "element" in layout:
        return _holds_pointers(layout["element"])
    return any(_holds_pointers(inner) for _, _, inner in layout["fields"])


def _dtype(layout: Layout) -> np.dtype[Any]:
    if isinstance(layout, str):
        return np.dtype(layout)
    if "element" in layout:
        element = _dtype(layout["element"])
        return np.dtype((element.base, (layout["count"], *element.shape)))
    fields = layout["fields"]
    return np.dtype(
        {
            "names": [name for name, _, _ in fields],
            "offsets": [offset for _, offset, _ in fields],
            "formats": [_dtype(inner) for _, _, inner in fields],
            "itemsize": layout["size"],
        }
    )

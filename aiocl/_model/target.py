"""What a device's compiler accepts: language versions, extensions, features and limits."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from aiocl._model.enums import ErrorCode
from aiocl._model.errors import Error
from aiocl._model.extensions import EXTENSIONS, SUB_GROUP_EXTENSIONS, Extension

Macros = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class LanguageVersion:
    """One OpenCL C version: the Clang standard that compiles it, and macros laid over that."""

    number: tuple[int, int]
    clang_standard: str
    macros: Macros = ()

    @property
    def flag(self) -> str:
        """The value that `-cl-std=` takes."""
        return "CL{}.{}".format(*self.number)


@dataclass(frozen=True)
class Limits:
    """The most that one build may use."""

    source_bytes: int = 16 << 20
    expanded_bytes: int = 8 << 20
    inlined_instructions: int = 4_000_000
    program_instructions: int = 8_000_000
    nested_loops: int = 128
    seconds: float = 300.0
    memory_bytes: int = 4 << 30
    local_bytes: int = 1 << 20
    constant_bytes: int = 4 << 30
    parameter_bytes: int = 1 << 30


KNOWN_VERSIONS = {
    row.number: row
    for row in (
        LanguageVersion((1, 0), "CL1.0"),
        LanguageVersion((1, 1), "CL1.1"),
        LanguageVersion((1, 2), "CL1.2"),
        LanguageVersion((2, 0), "CL2.0"),
        LanguageVersion((3, 0), "CL3.0"),
        LanguageVersion(
            (3, 1), "CL3.0", (("CL_VERSION_3_1", "310"), ("__OPENCL_C_VERSION__", "310"))
        ),
    )
}

VERSIONS = tuple(row for row in KNOWN_VERSIONS.values() if row.number <= (3, 0))

IMAGES = "__opencl_c_images"
SUB_GROUPS = "__opencl_c_subgroups"

FEATURES = (
    "__opencl_c_3d_image_writes",
    "__opencl_c_atomic_order_acq_rel",
    "__opencl_c_atomic_order_seq_cst",
    "__opencl_c_atomic_scope_all_devices",
    "__opencl_c_atomic_scope_device",
    "__opencl_c_fp64",
    "__opencl_c_generic_address_space",
    IMAGES,
    "__opencl_c_int64",
    "__opencl_c_integer_dot_product_input_4x8bit",
    "__opencl_c_integer_dot_product_input_4x8bit_packed",
    "__opencl_c_program_scope_global_variables",
    "__opencl_c_read_write_images",
    SUB_GROUPS,
    "__opencl_c_work_group_collective_functions",
)
_DOUBLES = ("cl_khr_fp64", "__opencl_c_fp64")
_3D_WRITES = ("cl_khr_3d_image_writes", "__opencl_c_3d_image_writes")
_OF_IMAGES = ("__opencl_c_read_write_images", "cl_khr_depth_images", "cl_khr_image2d_from_buffer")
# What a device must also list, in order to keep an extension or a feature.
_NEEDS = {
    **dict.fromkeys(_DOUBLES, _DOUBLES),
    **dict.fromkeys(_3D_WRITES, (*_3D_WRITES, IMAGES)),
    **dict.fromkeys(_OF_IMAGES, (IMAGES,)),
    **dict.fromkeys(SUB_GROUP_EXTENSIONS, (SUB_GROUPS,)),
}


@dataclass(frozen=True)
class Target:
    """The compiler's view of a device. Narrow or extend it with `dataclasses.replace`.

    Leaving out an extension or a feature also removes those that need it, or are its other name.
    `macros` are defined in every program, as a driver defines its own. Some drivers accept a
    struct argument that holds a pointer under fewer versions than the specification does:
    `pointer_argument_versions` lists those.
    """

    versions: tuple[LanguageVersion, ...] = VERSIONS
    extensions: tuple[Extension, ...] = EXTENSIONS
    features: tuple[str, ...] = FEATURES
    macros: Macros = ()
    api_version: tuple[int, int] = (3, 0)
    limits: Limits = field(default_factory=Limits)
    pointer_argument_versions: tuple[tuple[int, int], ...] | None = None

    def __post_init__(self) -> None:
        if not self.versions:
            raise ValueError("a device must list at least one OpenCL C version")
        lost = {name for name, needed in _NEEDS.items() if not all(map(self.has, needed))}
        extensions = tuple(row for row in self.extensions if row.name not in lost)
        object.__setattr__(self, "extensions", extensions)
        object.__setattr__(self, "features", tuple(n for n in self.features if n not in lost))

    def has(self, name: str) -> bool:
        """Whether it lists an extension or a feature."""
        return name in self.features or any(row.name == name for row in self.extensions)

    @property
    def default_version(self) -> LanguageVersion:
        """The highest 1.x version: the default of `-cl-std`, and the legacy version string's."""
        ordered = sorted(self.versions, key=lambda row: row.number)
        return next((row for row in reversed(ordered) if row.number < (2, 0)), ordered[0])

    @property
    def standards(self) -> dict[str, LanguageVersion]:
        """The versions that `-cl-std` can name. The specification has no flag for 1.0."""
        return {row.flag: row for row in self.versions if row.number != (1, 0)}


def target_with(
    versions: Sequence[tuple[int, int]], extensions: Sequence[str], features: Sequence[str]
) -> Target:
    """The target for a device's lists. It refuses whatever the compiler does not have."""
    known = {row.name: row for row in EXTENSIONS}
    _check_known("extension", extensions, known)
    _check_known("feature", features, FEATURES)
    if not versions:
        raise Error("a device must list an OpenCL C version", ErrorCode.INVALID_VALUE)
    return Target(
        tuple(map(_version, versions)), tuple(known[name] for name in extensions), tuple(features)
    )


def _version(number: tuple[int, int]) -> LanguageVersion:
    if number in KNOWN_VERSIONS:
        return KNOWN_VERSIONS[number]
    newest = KNOWN_VERSIONS[max(KNOWN_VERSIONS)]
    if number < newest.number:
        raise Error("there is no OpenCL C {}.{}".format(*number), ErrorCode.INVALID_VALUE)
    # A version from the future is the newest one, with its own macros.
    major, minor = number
    value = str(100 * major + 10 * minor)
    macros = dict(newest.macros, __OPENCL_C_VERSION__=value)
    macros[f"CL_VERSION_{major}_{minor}"] = value
    return LanguageVersion(number, newest.clang_standard, tuple(macros.items()))


def _check_known(what: str, names: Sequence[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise Error(
                f"the interpreter has no {what} {name!r}; it has {', '.join(known)}",
                ErrorCode.INVALID_VALUE,
            )

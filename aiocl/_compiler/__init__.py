"""From OpenCL C to kernels that are ready to run. Knows nothing of queues or event loops.

Every function here blocks and is thread-safe. Setting the `cancel` event makes it end its child
processes and raise BuildCancelled.
"""

from aiocl._compiler.binary import load_binary
from aiocl._compiler.errors import BuildCancelled, BuildFailure, InvalidBinary, OptionsError
from aiocl._compiler.options import Options, Stage, parse_options
from aiocl._compiler.pipeline import build, compile_source, link
from aiocl._compiler.program import BinaryType, Built, Executable, Source
from aiocl._compiler.signature import AddressSpace, KernelSignature, Parameter, ParameterKind
from aiocl._compiler.target import KNOWN_VERSIONS, Extension, LanguageVersion, Limits, Target

__all__ = [
    "KNOWN_VERSIONS",
    "AddressSpace",
    "BinaryType",
    "BuildCancelled",
    "BuildFailure",
    "Built",
    "Executable",
    "Extension",
    "InvalidBinary",
    "KernelSignature",
    "LanguageVersion",
    "Limits",
    "Options",
    "OptionsError",
    "Parameter",
    "ParameterKind",
    "Source",
    "Stage",
    "Target",
    "build",
    "compile_source",
    "link",
    "load_binary",
    "parse_options",
]

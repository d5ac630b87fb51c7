"""From OpenCL C to kernels that are ready to run. Knows nothing of queues or event loops.

Every function here blocks and is thread-safe. Setting the `cancel` event makes it end its child
processes and raise BuildCancelled.
"""

import importlib
from typing import TYPE_CHECKING

from aiocl._compiler.errors import BuildCancelled, BuildFailure, InvalidBinary, OptionsError
from aiocl._compiler.options import Options, Stage, parse_options
from aiocl._compiler.program import BinaryType, Built, Executable, Source
from aiocl._model.signature import AddressSpace, KernelSignature, Parameter, ParameterKind
from aiocl._model.target import KNOWN_VERSIONS, Extension, LanguageVersion, Limits, Target

if TYPE_CHECKING:
    from aiocl._compiler.binary import load_binary
    from aiocl._compiler.pipeline import build, compile_source, link
else:
    # Opening a context needs only the data above. The rest loads later, mostly on a build's thread.
    _LATER = dict.fromkeys(("build", "compile_source", "link"), "pipeline")
    _LATER["load_binary"] = "binary"

    def __getattr__(name: str) -> object:
        if name not in _LATER:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_LATER[name]}"), name)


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

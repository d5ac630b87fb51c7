"""Compile one source to a unit: IR that no pass has touched, and its kernels' signatures."""

import re
import resource
from collections.abc import Mapping, Sequence

from aiocl._compiler.capabilities import refuse_missing_types
from aiocl._compiler.clang import Outcome, Supervisor, mebibytes
from aiocl._compiler.errors import BuildFailure
from aiocl._compiler.includes import CompileFiles
from aiocl._compiler.ir import read_module
from aiocl._compiler.library import PRELUDE
from aiocl._compiler.options import COMPILE_SWITCHES, Options, unlisted_standard
from aiocl._compiler.program import Source
from aiocl._compiler.resolution import check_calls
from aiocl._compiler.signatures import needs_type_information, read_signature
from aiocl._compiler.texts import digest_of
from aiocl._compiler.unit import Compiled, Unit, by_role
from aiocl._compiler.unsupported import (
    note_on_halves,
    notes_for,
    notes_on_sub_groups,
    refuse_aliases,
)
from aiocl._model import IMAGES, KernelSignature, LanguageVersion, Scrutiny, Target

CODE_FLAGS = (
    # -O2 with no passes, because at -O0 Clang drops the bodies of plain inline functions.
    *("-O2", "-disable-llvm-passes", "-disable-lifetime-markers", "-emit-llvm", "-o", "-"),
    # The link verifies the IR, once it has renamed any variable whose name LLVM reserves.
    "-disable-llvm-verifier",
    *("-cl-kernel-arg-info", "-gno-column-info", "-fdebug-compilation-dir=."),
    # Keep the optimiser from deleting the mistakes that we report.
    *("-fsanitize=array-bounds", "-fsanitize-trap=array-bounds", "-fstrict-flex-arrays=1"),
    *("-fno-delete-null-pointer-checks", "-fno-finite-loops", "-no-enable-noundef-analysis"),
    # This marks each declaration, for ir/lifetimes.py. A larger variable is refused anyway.
    *("-ftrivial-auto-var-init=zero", f"-ftrivial-auto-var-init-max-size={1 << 20}"),
)
# A strict compile has Clang give the type of each access, by which the checks find punning.
STRICT_FLAGS = ("-no-struct-path-tbaa", "-no-pointer-tbaa")
# The second keeps a variable that its function returns apart from the result.
VARIABLE_FLAGS = ("-debug-info-kind=limited", "-fno-elide-constructors")
# Errors in this Clang, but warnings in the older ones that GPU drivers are built on.
LENIENT_FLAGS = (
    "-Wno-error=implicit-int",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=int-conversion",
)
# Clang must be told of these extensions, because they change which types it accepts. Any other
# needs only its macro, and its name in `_pragmas`.
EXTENSIONS_WITH_TYPES = ("cl_khr_fp16", "cl_khr_fp64", "cl_khr_int64_", "cl_khr_3d_image_writes")
EXPANSION_CHECK_DELAY_SECONDS = 0.5
PREPROCESSOR_MEMORY_BYTES = 768 << 20
_FILE_NAME = re.compile(rb"[^\n;{}#]{1,4096}\.(cl|ocl|c|h)", re.IGNORECASE)


def compile_unit(
    supervisor: Supervisor,
    source: Source,
    headers: Mapping[str, bytes],
    options: Options,
    target: Target,
    will_link: bool,
) -> Compiled:
    version = options.version_for(target)
    if version is None:
        raise BuildFailure(f"error: {unlisted_standard(options, target)}")
    supervisor.start_clang_early()
    files = CompileFiles(supervisor, source, headers, _pragmas(target), options)
    arguments = [*_language_flags(version, target), *_user_flags(options), *files.arguments]
    outcome = _run_with_expansion_limit(supervisor, arguments, will_link)
    log = options.warnings + outcome.log
    sources, dependencies = files.read_back()
    if not outcome.succeeded:
        if _FILE_NAME.fullmatch(source.data):
            log += "note: this source is the name of a file; in Python, pass a Path to read it\n"
        missed_a_file = "fatal error" in log
        log += (
            notes_for(log, target) + note_on_halves(log, target) + notes_on_sub_groups(log, target)
        )
        return Compiled(None, log, None if missed_a_file else dependencies)

    ir = outcome.output.decode()
    module = read_module(ir, source.name, supervisor.checkpoint)
    refuse_aliases(module)
    refuse_missing_types(module, target)
    check_calls([module], {}, supervisor.limits)
    if needs_type_information(module) and not options.names_variables:
        typed = supervisor.finish(
            supervisor.start([*arguments, *CODE_FLAGS, "-debug-info-kind=limited"])
        )
        if not typed.succeeded:
            raise BuildFailure(typed.log)
        if will_link:
            supervisor.start_clang_early()
        module = read_module(typed.output.decode(), source.name, supervisor.checkpoint)
    non_uniform = version.number >= (2, 0) and "-cl-uniform-work-group-size" not in options.switches
    kernels = tuple(read_signature(kernel, non_uniform) for kernel in module.kernels())
    _check_pointer_arguments(kernels, version, target)
    optimise = "-cl-opt-disable" not in options.switches
    texts = by_role(sources, source.name)
    unit = Unit(source.name, ir, optimise, kernels, digest_of(texts), texts, non_uniform)
    return Compiled(unit, log, dependencies)


def _run_with_expansion_limit(
    supervisor: Supervisor, arguments: list[str], will_link: bool
) -> Outcome:
    """Compile, and refuse a source whose macros expand without bound.

    Clang has no limit for that. So if the compile is slow, a second Clang runs only the
    preprocessor, with limits on its output and its memory.
    """
    compiler = supervisor.start([*arguments, *CODE_FLAGS])
    if will_link:
        supervisor.start_clang_early()
    supervisor.wait(compiler, seconds=EXPANSION_CHECK_DELAY_SECONDS)
    if not compiler.finished:
        most = supervisor.limits.expanded_bytes
        memory = min(PREPROCESSOR_MEMORY_BYTES, supervisor.limits.memory_bytes)
        expander = supervisor.start(
            [*arguments, "-E", "-P", "-w", "-fminimize-whitespace"],
            {resource.RLIMIT_FSIZE: most, resource.RLIMIT_AS: memory},
        )
        supervisor.wait(compiler, expander)
        if expander.output_bytes >= most:
            raise BuildFailure(
                f"error: macros and includes expand the source past the limit of {mebibytes(most)}"
            )
        if expander.ran_out_of_memory:
            raise BuildFailure(
                f"error: expanding macros exceeded the memory limit of {mebibytes(memory)}"
            )
        expander.end()
    return supervisor.finish(compiler)


def _check_pointer_arguments(
    kernels: Sequence[KernelSignature], version: LanguageVersion, target: Target
) -> None:
    allowed = target.pointer_argument_versions
    if allowed is None or version.number in allowed:
        return
    for kernel in kernels:
        for parameter in kernel.parameters:
            if parameter.holds_pointers:
                raise BuildFailure(
                    f"{kernel.file}:{kernel.line}: error: under {version.flag} on this device, "
                    f"struct kernel parameters may not contain pointers, as '{parameter.name}' does"
                )


def _language_flags(version: LanguageVersion, target: Target) -> list[str]:
    extensions = [row.name for row in target.extensions if row.affects_language]
    features = [
        name
        for name in target.features
        # Before 2.0 the only feature macros are those that an extension brings.
        if version.number >= (2, 0) or name.startswith("__opencl_c_integer_dot_product")
    ]
    major, minor = target.api_version
    macros = {
        **dict.fromkeys(extensions + features, "1"),
        "__OPENCL_VERSION__": str(major * 100 + minor * 10),
        **dict(version.macros + target.macros),
    }
    typed = [name for name in extensions if name.startswith(EXTENSIONS_WITH_TYPES)]
    enabled = "".join(f",+{name}" for name in (*typed, *target.features))
    return [
        f"-cl-std={version.clang_standard}",
        f"-cl-ext=-all{enabled}",
        *["-U__IMAGE_SUPPORT__"] * (not target.has(IMAGES)),
        *(flag for name, value in macros.items() for flag in (f"-U{name}", f"-D{name}={value}")),
        *("-fdeclare-opencl-builtins", "-include", str(PRELUDE), "-ferror-limit", "20"),
    ]


def _user_flags(options: Options) -> list[str]:
    return [
        *(() if options.makes_warnings_errors else LENIENT_FLAGS),
        *options.warning_options,
        # This one would complain of the extensions that Clang is not told of.
        "-Wno-pedantic-core-features",
        *(switch for switch in sorted(options.switches) if COMPILE_SWITCHES[switch]),
        *(STRICT_FLAGS if options.scrutiny is Scrutiny.STRICT else ["-relaxed-aliasing"]),
        *(VARIABLE_FLAGS if options.names_variables else ["-debug-info-kind=line-tables-only"]),
        *["-fdenormal-fp-math=preserve-sign"] * options.flushes_denormals,
        *(f"-D{definition}" for definition in options.defines),
    ]


def _pragmas(target: Target) -> str:
    """Pragmas that make Clang accept `#pragma OPENCL EXTENSION` for the device's extensions.

    A `begin` and `end` pair registers a name that Clang may not know.
    """
    return "".join(
        f"#pragma OPENCL EXTENSION {row.name} : {behaviour}\n"
        for row in target.extensions
        if row.affects_language
        for behaviour in ("begin", "end")
    )

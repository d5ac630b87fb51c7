"""Experiments on builds, links and the language."""

import ctypes
import time

from aiocl._devices.driver import ALL_TYPES, c_versions, list_ids, query, words
from aiocl._model import BuildStatus
from aiocl._probe.subject import MOMENT, Fields, Subject, on_main_thread, soon

_UNDEFINED = "void missing(void); kernel void k(int x) { missing(); }"
_POINTER_IN_STRUCT = "typedef struct { global int *p; } S; kernel void k(S s) { s.p[0] = 1; }"
_INTERPRETER_VERSIONS = [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0)]
_BUILD_PATIENCE = 10.0


def _link(on: Subject, context: int, callback: object = None) -> tuple[int | None, int]:
    unit, code = on.program(_UNDEFINED, context), ctypes.c_int32()
    on.cl.clCompileProgram(unit, 0, None, None, 0, None, None, None, None)
    arguments = (context, 0, None, None, 1, words([unit]), callback, None, ctypes.byref(code))
    return on.cl.clLinkProgram(*arguments), code.value


def _contexts(on: Subject) -> dict[str, int]:
    """One for each type of device, as the result of a failed link can depend on it."""
    others = list_ids(on.cl.clGetDeviceIDs, on.platform, ALL_TYPES)
    devices = {on.type_of(device): device for device in (on.device, *others, on.device)}
    return {kind: on.context_on(device) for kind, device in devices.items()}


def failed_link(on: Subject) -> Fields:
    contexts = _contexts(on)
    null = [kind for kind, context in contexts.items() if not _link(on, context)[0]]
    if len(null) == len(contexts):
        return {"failed_link_returns": "null", "null_link_devices": []}
    return {"failed_link_returns": "program", "null_link_devices": null}


def failed_link_with_callback(on: Subject) -> Fields:
    given: list[tuple[int | None, bool]] = []

    def note(program: int | None, _: object) -> None:
        ask = on.cl.clGetProgramInfo  # only aiocl takes a dead handle without harm
        is_valid = on.is_aiocl and query(ask, "PROGRAM_CONTEXT", program or 0, default=0)
        given.append((program, bool(is_valid)))

    # Where a link returns NULL, it can only report an error.
    contexts = _contexts(on).values()
    context = next((context for context in contexts if _link(on, context)[0]), on.context)
    program, code = _link(on, context, on.callback("object", note))
    fields: Fields = {"failed_link_with_callback": "error" if code else "success"}
    if soon(lambda: given, _BUILD_PATIENCE):
        handle, is_valid = given[0]
        same = "program" if handle == program or is_valid else "dead_handle"
        fields["failed_link_callback_gets"] = same if handle else "null"
    return fields


def failed_build_with_callback(on: Subject) -> Fields:
    inside: list[bool] = []
    callback = on.callback("object", lambda *_: inside.append(on_main_thread()))
    # New and long, so that no cache or quick thread ends it before the call returns.
    filler = "".join(f"int f{n}(int x) {{ return x * {n}; }}\n" for n in range(3000))
    program = on.program(f"{filler} kernel void k(int x) {{ oops_{time.time_ns()} }}")
    code = on.cl.clBuildProgram(program, 0, None, None, callback, None)
    before_return = bool(inside)
    status = query(on.cl.clGetProgramBuildInfo, "PROGRAM_BUILD_STATUS", program, on.device)
    soon(lambda: inside, _BUILD_PATIENCE)
    blocks = status != BuildStatus.IN_PROGRESS
    return {
        "builds_block": blocks,
        "build_callback": "before_return" if before_return and inside[0] else "later",
        **({"failed_build_with_callback": "error" if code else "success"} if blocks else {}),
    }


def build_that_cannot_begin(on: Subject) -> Fields:
    calls: list[None] = []
    callback = on.callback("object", lambda *_: calls.append(None))
    # No input of this link was compiled.
    unit = words([on.program(_UNDEFINED)])
    on.cl.clLinkProgram(on.context, 0, None, None, 1, unit, callback, None, None)
    return {"callback_when_build_cannot_begin": soon(lambda: calls, 2 * MOMENT)}


def language(on: Subject) -> Fields:
    versions = sorted(set(c_versions(on.device)))
    with_pointers = [
        version
        for version in versions
        if version >= (1, 2) and on.builds(_POINTER_IN_STRUCT, "-cl-std=CL{}.{}".format(*version))
    ]
    is_ours = versions == _INTERPRETER_VERSIONS
    as_specified = with_pointers == [version for version in versions if version >= (2, 0)]
    has_macro = on.builds("#ifndef cl_khr_icd\n#error\n#endif\nkernel void k(int x) {}")
    return {
        "opencl_c_versions": None if is_ours else versions,
        "struct_pointer_versions": None if is_ours and as_specified else with_pointers,
        "macros": ["cl_khr_icd"] if has_macro else [],
    }

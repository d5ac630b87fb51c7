"""Experiments on builds, links and the language."""

import ctypes
import time

from aiocl._devices.driver.api import query, words
from aiocl._devices.driver.discovery import ALL_TYPES, c_versions, found
from aiocl._enums import BuildStatus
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


def failed_link(on: Subject) -> Fields:
    """One device of each type is tried, as the result can depend on it."""
    others = found(on.cl.clGetDeviceIDs, on.platform, ALL_TYPES)
    devices = {on.type_of(device): device for device in (*others, on.device)}
    null = [kind for kind, device in devices.items() if not _link(on, on.context_on(device))[0]]
    if len(null) == len(devices):
        return {"failed_link_returns": "null", "null_link_devices": []}
    return {"failed_link_returns": "program", "null_link_devices": null}


def failed_link_with_callback(on: Subject) -> Fields:
    given: list[int | None] = []
    callback = on.callback("object", lambda program, _: given.append(program))
    program, code = _link(on, on.context, callback)
    fields: Fields = {"failed_link_with_callback": "error" if code else "success"}
    if soon(lambda: given, _BUILD_PATIENCE):
        same = "program" if given[0] == program else "dead_handle"
        fields["failed_link_callback_gets"] = same if given[0] else "null"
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

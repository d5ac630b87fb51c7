"""Experiments on builds, links and the language."""

import ctypes
import time

from aiocl._devices.driver import ALL_TYPES, c_versions, list_ids, query, words
from aiocl._model import BuildStatus
from aiocl._probe.subject import SHORT_WAIT, Fields, Subject, becomes_true, on_main_thread

_UNDEFINED = "void missing(void); kernel void k(int x) { missing(); }"
_POINTER_IN_STRUCT = "typedef struct { global int *p; } S; kernel void k(S s) { s.p[0] = 1; }"
_INTERPRETER_VERSIONS = [(1, 0), (1, 1), (1, 2), (2, 0), (3, 0)]
_BUILD_WAIT = 10.0


def _link(subject: Subject, context: int, callback: object = None) -> tuple[int | None, int]:
    unit, code = subject.program(_UNDEFINED, context), ctypes.c_int32()
    subject.cl.clCompileProgram(unit, 0, None, None, 0, None, None, None, None)
    arguments = (context, 0, None, None, 1, words([unit]), callback, None, ctypes.byref(code))
    return subject.cl.clLinkProgram(*arguments), code.value


def _contexts(subject: Subject) -> dict[str, int]:
    """A context for each type of device, as the result of a failed link can depend on the type."""
    others = list_ids(subject.cl.clGetDeviceIDs, subject.platform, ALL_TYPES)
    devices = {
        subject.type_of(device): device for device in (subject.device, *others, subject.device)
    }
    return {kind: subject.context_on(device) for kind, device in devices.items()}


def failed_link(subject: Subject) -> Fields:
    contexts = _contexts(subject)
    null = [kind for kind, context in contexts.items() if not _link(subject, context)[0]]
    if len(null) == len(contexts):
        return {"failed_link_returns": "null", "null_link_devices": []}
    return {"failed_link_returns": "program", "null_link_devices": null}


def failed_link_with_callback(subject: Subject) -> Fields:
    given: list[tuple[int | None, bool]] = []

    def note(program: int | None, _: object) -> None:
        ask = subject.cl.clGetProgramInfo  # A dead handle could crash any driver but aiocl.
        is_valid = subject.is_aiocl and query(ask, "PROGRAM_CONTEXT", program or 0, default=0)
        given.append((program, bool(is_valid)))

    # Prefer a context whose failed links return a program: NULL always comes with an error code.
    contexts = _contexts(subject).values()
    context = next((context for context in contexts if _link(subject, context)[0]), subject.context)
    program, code = _link(subject, context, subject.callback("object", note))
    fields: Fields = {"failed_link_with_callback": "error" if code else "success"}
    if becomes_true(lambda: given, _BUILD_WAIT):
        handle, is_valid = given[0]
        same = "program" if handle == program or is_valid else "dead_handle"
        fields["failed_link_callback_gets"] = same if handle else "null"
    return fields


def failed_build_with_callback(subject: Subject) -> Fields:
    inside: list[bool] = []
    callback = subject.callback("object", lambda *_: inside.append(on_main_thread()))
    # The source is new and long, so that a build in the background cannot end before the call does.
    filler = "".join(f"int f{n}(int x) {{ return x * {n}; }}\n" for n in range(3000))
    program = subject.program(f"{filler} kernel void k(int x) {{ oops_{time.time_ns()} }}")
    code = subject.cl.clBuildProgram(program, 0, None, None, callback, None)
    before_return = bool(inside)
    status = query(
        subject.cl.clGetProgramBuildInfo, "PROGRAM_BUILD_STATUS", program, subject.device
    )
    becomes_true(lambda: inside, _BUILD_WAIT)
    blocks = status != BuildStatus.IN_PROGRESS
    return {
        "builds_block": blocks,
        "build_callback": "before_return" if before_return and inside[0] else "later",
        **({"failed_build_with_callback": "error" if code else "success"} if blocks else {}),
    }


def build_that_cannot_begin(subject: Subject) -> Fields:
    calls: list[None] = []
    callback = subject.callback("object", lambda *_: calls.append(None))
    # No input of this link was compiled.
    unit = words([subject.program(_UNDEFINED)])
    subject.cl.clLinkProgram(subject.context, 0, None, None, 1, unit, callback, None, None)
    return {"callback_when_build_cannot_begin": becomes_true(lambda: calls, 2 * SHORT_WAIT)}


def language(subject: Subject) -> Fields:
    versions = sorted(set(c_versions(subject.device)))
    with_pointers = [
        version
        for version in versions
        if version >= (1, 2)
        and subject.builds(_POINTER_IN_STRUCT, "-cl-std=CL{}.{}".format(*version))
    ]
    is_ours = versions == _INTERPRETER_VERSIONS
    as_specified = with_pointers == [version for version in versions if version >= (2, 0)]
    has_macro = subject.builds("#ifndef cl_khr_icd\n#error\n#endif\nkernel void k(int x) {}")
    return {
        "opencl_c_versions": None if is_ours else versions,
        "struct_pointer_versions": None if is_ours and as_specified else with_pointers,
        "macros": ["cl_khr_icd"] if has_macro else [],
    }

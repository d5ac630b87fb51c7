"""Every choice that OpenCL leaves to an implementation, as one value."""

import dataclasses
import functools
import math
import typing
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, Self

from aiocl._model.enums import ErrorCode
from aiocl._model.errors import Error

Versions = tuple[tuple[int, int], ...]

LIMIT_FIELDS = (
    "local_mem_size",
    "max_constant_buffer_size",
    "max_constant_args",
    "max_parameter_size",
    "max_work_group_size",
    "max_work_item_sizes",
    "max_mem_alloc_size",
)
"""The fields of `Semantics` that lower the `Device` field of the same name."""

SUB_GROUP_SIZES = (1, 2, 4, 8, 16, 32, 64, 128)
"""The sizes that the interpreter can run. A ballot has no room for a larger one."""


@dataclass(frozen=True, kw_only=True)
class Semantics:
    """How a context behaves where drivers differ. The defaults follow the specification.

    Wherever a field says "any", the context's seed decides each case.
    """

    # Builds

    builds_block: bool = False
    """Whether `start_*` returns only once the work is done."""
    build_callback: Literal["later", "before_return"] = "later"
    """When `notify` runs. "before_return" makes a build that has one block."""
    build_order: Literal["as_finished", "any"] = "as_finished"
    """The order in which overlapping builds are seen to end."""
    failed_link_returns: Literal["program", "null"] = "program"
    """Whether a failed link hands out its program, and so its log."""
    null_link_devices: tuple[str, ...] = ()
    """Names or types ("gpu") of devices whose presence in a context makes that "null"."""
    failed_link_callback_gets: Literal["program", "null", "dead_handle"] = "program"
    """What `notify` is given after a failed link. Any use of a dead handle is an error."""
    failed_link_with_callback: Literal["success", "error"] = "success"
    """What a `start_link_program` that blocked reports when the link failed."""
    failed_build_with_callback: Literal["success", "error"] = "success"
    """The same for `start_build_program` and `start_compile_program`."""
    callback_when_build_cannot_begin: bool = False
    """Whether `notify` runs even though the call was refused."""

    # Delivery of callbacks

    callback_thread: Literal["other", "trigger", "waiter"] = "other"
    """Who runs event callbacks: another task or thread, the call that set them off, or a wait."""
    late_callback: Literal["later", "inside_call", "at_next_wait"] = "later"
    """When a callback runs that is added after its status was reached."""
    callback_order_within_status: Literal["registered", "reversed", "any"] = "registered"
    """The order of one event's callbacks for the same status."""
    callback_order_across_statuses: Literal["in_order", "registered", "reversed", "any"] = (
        "in_order"
    )
    """The order of one event's SUBMITTED, RUNNING and COMPLETE callbacks."""
    callback_order_across_events: Literal["in_order", "reversed", "any"] = "in_order"
    """The order of callbacks of different events that are due together."""
    callback_status: Literal["registered", "current"] = "registered"
    """Whether a callback is given the status it asked for, or the event's at that moment."""
    callbacks_overlap: Literal["never", "when_waiting", "freely"] = "when_waiting"
    """Whether a callback starts before the last has ended. Only threads can overlap "freely"."""
    callback_delay: float = 0.0
    """Seconds for which callbacks gather before any of them runs."""
    callback_timing: Literal["prompt", "any"] = "prompt"
    """Whether a due callback may let other tasks go first."""
    waits_overtake_callbacks: bool = True
    """Whether a wait can return while the event's callbacks have not finished."""
    dependents_overtake_callbacks: bool = True
    """Whether a command can start while its dependencies' callbacks have not finished."""

    # Failure

    dependent_status: int | Literal["inherited"] = (
        ErrorCode.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
    )
    """The status of a command whose dependency failed: a code, the cause's own, or even 0."""
    dependent_callback: Literal["status", "inherited", "complete", "never"] = "status"
    """What that command's callbacks are given: its status, the cause's code, 0, or no call."""
    failure_spreads: Literal["wait_list", "queue", "context"] = "queue"
    """What else fails: commands that list the event, those ordered after it too, or all."""
    failure_fires_early_callbacks: bool = True
    """Whether SUBMITTED and RUNNING callbacks run for a command that never got there."""
    queue_after_failure: Literal["fails_until_observed", "usable", "unusable"] = (
        "fails_until_observed"
    )
    """What happens to commands that are enqueued behind one that has failed."""

    # Scheduling

    needs_flush: bool = False
    """Whether commands stay put until their own queue is flushed or waited for."""
    out_of_order_queues: Literal["reorder", "keep_order", "unsupported"] = "reorder"
    """What an out-of-order queue does."""
    ready_order: Literal["oldest", "newest", "any"] = "oldest"
    """Which ready command starts next, within a queue and between queues."""
    start_timing: Literal["prompt", "any"] = "prompt"
    """Whether a ready command may let the host go first."""
    work_group_order: Literal["ascending", "any"] = "ascending"
    """The order in which a kernel's work-groups are begun."""

    # Lifetime

    destructors_run: Literal["later", "inside_release", "at_close"] = "later"
    """When the destructor callbacks of a buffer that is no longer used run."""
    svm_free_callback: Literal["before_completion", "after_completion"] = "before_completion"
    """Whether an enqueued free's function has run by the time its event completes."""

    # Kernels and the language

    has_svm: bool = True
    """Whether the interpreter's devices keep their shared virtual memory."""
    svm_pointers_accept_empty_null: bool = True
    """Whether size 0 with NULL, which is `set_svm_pointers([])`, clears the set or is refused."""
    svm_pointers_accept_empty_pointer: bool = False
    """The same for size 0 with a pointer, which only the C API can say."""
    struct_pointer_versions: Versions | None = None
    """The OpenCL C versions in which a struct argument may hold a pointer; None for 2.0 on."""
    opencl_c_versions: Versions | None = None
    """The OpenCL C versions of the interpreter's devices; None for each device's own."""
    macros: tuple[str, ...] = ()
    """Macros defined in every program on the interpreter, as NAME or NAME=VALUE."""
    sub_group_size: int | None = None
    """Work-items in a sub-group of the interpreter's devices; 0 for none, None for their own."""

    # Limits of the interpreter's devices. Each can only lower a device's own, and None keeps it.

    local_mem_size: int | None = None
    """Bytes of local memory for a work-group: the kernel's variables and its arguments."""
    max_constant_buffer_size: int | None = None
    """Bytes of each `constant` argument, and of all of a program's `constant` variables."""
    max_constant_args: int | None = None
    """How many `constant` arguments a kernel may take."""
    max_parameter_size: int | None = None
    """Bytes of all of a kernel's arguments, in which a pointer counts as 8."""
    max_work_group_size: int | None = None
    """Work-items in a work-group."""
    max_work_item_sizes: tuple[int, ...] | None = None
    """Work-items along each of a work-group's three dimensions."""
    max_mem_alloc_size: int | None = None
    """Bytes of one buffer or SVM allocation."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = _frozen(getattr(self, field.name))
            object.__setattr__(self, field.name, value)
            if value is not None and field.name == "sub_group_size":
                object.__setattr__(self, field.name, check_sub_group_size(value))
            elif value is not field.default:
                _check(field.name, value)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        names = [field.name for field in dataclasses.fields(self)]
        for name in changes:
            if name not in names:
                raise Error(
                    f"semantics have no field {name!r}; the fields are {', '.join(names)}",
                    ErrorCode.INVALID_VALUE,
                )
        return dataclasses.replace(self, **changes)


def _frozen(value: object) -> object:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value


def _is_limit(value: object) -> bool:
    return type(value) is int and value > 0


def check_sub_group_size(value: object, name: str = "sub_group_size") -> int:
    size = int(value) if isinstance(value, Integral) and not isinstance(value, bool) else -1
    if size in (0, *SUB_GROUP_SIZES):
        return size
    raise Error(
        f"{name} must be a power of two up to {SUB_GROUP_SIZES[-1]}, or 0 for no sub-groups,"
        f" not {value!r}",
        ErrorCode.INVALID_VALUE,
    )


def _check(name: str, value: object) -> None:
    kind: Any = Semantics.__annotations__[name]
    if kind is not bool and (choices := field_choices(name)):
        valid, expected = value in choices, "one of " + ", ".join(map(repr, choices))
    elif kind is bool:
        valid, expected = isinstance(value, bool), "true or false"
    elif kind is float:
        valid = isinstance(value, int | float) and 0 <= value < math.inf
        expected = "a number of seconds"
    elif kind == tuple[str, ...]:
        valid = isinstance(value, tuple) and all(isinstance(item, str) for item in value)
        expected = "a list of strings"
    elif kind == Versions | None:
        valid = isinstance(value, tuple) and all(
            isinstance(item, tuple) and [type(part) for part in item] == [int, int]
            for item in value
        )
        expected = "a list of (major, minor) pairs"
    elif name == "max_work_item_sizes":
        valid = isinstance(value, tuple) and len(value) == 3 and all(map(_is_limit, value))
        expected = "a list of three whole numbers above 0"
    elif name in LIMIT_FIELDS:
        valid, expected = _is_limit(value), "a whole number above 0"
    else:
        valid = value == "inherited" or (isinstance(value, int) and -(2**31) <= value <= 0)
        expected = "'inherited', 0 or a negative code"
    if not valid:
        raise Error(f"{name} must be {expected}, not {value!r}", ErrorCode.INVALID_VALUE)


@functools.cache
def field_choices(name: str) -> tuple[object, ...]:
    """Every value of a field that has a fixed set of them; empty for any other field."""
    hint = Semantics.__annotations__[name]
    if hint is bool:
        return (False, True)
    origin: Any = typing.get_origin(hint)
    return typing.get_args(hint) if origin is Literal else ()

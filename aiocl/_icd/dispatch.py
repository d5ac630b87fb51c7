"""Joins the table of entry points to the functions in `api` that implement them.

The table gives each parameter a role, such as "queue" or "waits". By that role, an integer from C
is turned into an object for the implementation. Four roles are alike in every entry point, so they
are handled here and the implementation never sees them: `answer`, `found`, `new_event` and
`errcode`. The wait that `blocking` asks for is made here too.

An implementation fails by raising `Error`. What it returns depends on the roles of its entry point:

    answer      the bytes of the value that was asked for
    found       a list of handles
    new_event   the event, or for a map the event and the address
    otherwise   a handle, an address, or None
"""

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from aiocl._core.blocks import load_words, store_word
from aiocl._core.signals import uninterrupted
from aiocl._host import Event
from aiocl._icd.handles import KINDS, BadHandle, Handle
from aiocl._icd.interrupts import wait_interruptibly
from aiocl._icd.memory import (
    MEMORY,
    load_string,
    store_bytes,
    store_int32,
    store_optional_int32,
    store_words,
)
from aiocl._icd.misuse import misuse_in
from aiocl._icd.objects import EventHandle, QueueHandle
from aiocl._icd.process import PROCESS
from aiocl._model import CommandError, Error, ErrorCode
from aiocl._model.capi import QUERIES, ROLES, Function, callback_type
from aiocl._run import fail, say
from aiocl._scheduler import InheritedContextError

Words = tuple[int, ...]
Waits = list[Event] | None
Implementation = TypeVar("Implementation", bound=Callable[..., Any])

IMPLEMENTATIONS: dict[str, Callable[..., Any]] = {}

_say_once = functools.cache(say)


def implements(*names: str) -> Callable[[Implementation], Implementation]:
    def register(implementation: Implementation) -> Implementation:
        IMPLEMENTATIONS.update(dict.fromkeys(names, implementation))
        return implementation

    return register


class FailureWithResult(Error):
    """An error code that comes with an object all the same, as from a failed link."""

    def __init__(self, error: Error, result: Handle) -> None:
        super().__init__(str(error), error.code)
        self.result = result


class Callback(NamedTuple):
    """A C function and the user data that is its last argument."""

    address: int
    user_data: int

    def required(self, kind: str) -> Callable[..., None]:
        if not self.address:
            raise Error("the callback is NULL", ErrorCode.INVALID_VALUE)
        function = callback_type(kind)(self.address)
        flags = PROCESS.flags
        registered_by = flags.last_thread

        def call(*arguments: object) -> None:
            # At exit, the program may have freed what an earlier callback uses.
            if not flags.stopped and flags.last_thread == registered_by:
                function(*arguments, self.user_data)

        return call

    def optional(self, kind: str) -> Callable[..., None] | None:
        return self.required(kind) if self.address or self.user_data else None


def info_function(getters: Mapping[str, Callable[[Any], object]]) -> Callable[[Any, int], bytes]:
    """Make the implementation of a clGet*Info call from a getter for each of its queries."""
    by_code = {QUERIES[name].code: (QUERIES[name].encode, get) for name, get in getters.items()}

    def answer(subject: object, query: int) -> bytes:
        if query not in by_code:
            raise Error(f"{query:#x} is not a query that is supported", ErrorCode.INVALID_VALUE)
        encode, get = by_code[query]
        value = get(subject)
        return b"" if value is None else encode(value)

    return answer


def wait_for_events(events: list[Event]) -> None:
    context = events[0].context
    try:
        wait_interruptibly(
            context, events[0].wait if len(events) == 1 else lambda: context.wait(events)
        )
    except CommandError as error:
        raise Error(str(error), ErrorCode.EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST) from None


def bind(function: Function) -> Callable[..., int]:
    """Make the function that the shim calls with an entry point's C arguments, as integers."""
    entry_point = _EntryPoint(function)

    @uninterrupted
    def call(*words: int) -> int:
        return entry_point.call(words)

    return call


class _EntryPoint:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._implementation = IMPLEMENTATIONS[function.name]
        self._readers: list[_Reader] = []
        position = 0
        for role in function.roles:
            if reader := _reader(function.name, role, position):
                self._readers.append(reader)
            position += len(ROLES[role])
        self._deliver = _deliverer(function)
        self._errcode = function.position("errcode")

    def call(self, words: Words) -> int:
        errcode = 0 if self._errcode is None else words[self._errcode]
        try:
            arguments = []
            for reader in self._readers:
                arguments.append(reader.read(words))
            result = self._deliver(self._implementation(*arguments), words)
        except Exception as cause:
            code = _code_of(self._function, words, cause)
            store_optional_int32(errcode, code)
            if isinstance(cause, FailureWithResult):
                return cause.result.address
            return code if self._function.result == "code" else 0
        if errcode:
            store_int32(MEMORY, errcode, 0)
        return result


def _code_of(function: Function, words: Words, cause: Exception) -> int:
    if isinstance(cause, Error):
        error = cause
        if isinstance(cause, InheritedContextError):  # The error code alone would be a riddle.
            _say_once(str(cause))
    elif isinstance(cause, MemoryError):
        error = Error("out of memory", ErrorCode.OUT_OF_HOST_MEMORY)
    elif isinstance(cause, OSError):
        error = Error(str(cause), ErrorCode.OUT_OF_RESOURCES)
    else:
        import traceback

        details = "".join(traceback.format_exception(cause)).rstrip()
        fail(f"internal error in {function.name}:\n{details}")
        error = Error(repr(cause), ErrorCode.OUT_OF_RESOURCES)
    misuse = misuse_in(function, words, error) if PROCESS.tools else None
    for tool in PROCESS.tools:
        tool.call_refused(function.name, error)
        if misuse is not None:
            tool.call_misused(misuse)
    return error.code


class _Reader:
    """Takes one parameter from the C arguments. This one passes a number on as it is."""

    def __init__(self, at: int) -> None:
        self._at = at

    def read(self, words: Words) -> object:
        return words[self._at]


class _HandleReader(_Reader):
    def __init__(self, at: int, kind: type[Handle], function: str) -> None:
        self._at, self._kind, self._live, self._function = at, kind, kind.live, function

    def read(self, words: Words) -> object:
        handle = self._live.get(words[self._at])
        if handle is not None and handle.references:
            return handle
        return self._kind.given_to(self._function, words[self._at])


class _Converter(_Reader):
    def __init__(self, convert: Callable[[Words], object]) -> None:
        self._convert = convert

    def read(self, words: Words) -> object:
        return self._convert(words)


def _reader(function: str, role: str, at: int) -> _Reader | None:
    if role in ("uint", "bits", "size", "ptr", "blocking"):
        return _Reader(at)
    if role in KINDS:
        return _HandleReader(at, KINDS[role], function)
    convert = _conversion(function, role, at)
    return None if convert is None else _Converter(convert)


def _conversion(function: str, role: str, at: int) -> Callable[[Words], object] | None:
    if role == "int":
        return lambda words: words[at] - (words[at] >> 63 << 64)
    if role == "text":
        return lambda words: os.fsdecode(load_string(words[at])) if words[at] else None
    if role == "callback":
        return lambda words: Callback(words[at], words[at + 1])
    if role == "waits":
        return lambda words: _wait_list(function, words[at], words[at + 1])
    kind = KINDS.get(role.rstrip("?[]"))
    if kind is None:
        return None
    if role.endswith("[]"):
        return lambda words: kind.listed_at(function, words[at], words[at + 1])
    return lambda words: kind.given_to(function, words[at]) if words[at] else None


def _wait_list(function: str, count: int, array: int) -> Waits:
    if not (count or array):
        return None
    code = ErrorCode.INVALID_EVENT_WAIT_LIST
    if not (count and array):
        raise Error(f"a wait list of {count} events is {'not ' * bool(array)}NULL", code)
    try:
        return [EventHandle.given_to(function, one).event for one in load_words(array, count)]
    except BadHandle as bad:
        raise EventHandle.refusal(bad.address, code) from None


def _deliverer(function: Function) -> Callable[[Any, Words], int]:
    if (answer := function.position("answer")) is not None:
        return lambda value, words: deliver_answer(value, *words[answer:])
    if (found := function.position("found")) is not None:
        return lambda handles, words: _deliver_found(handles, *words[found:])
    if (new_event := function.position("new_event")) is not None:
        return _event_deliverer(new_event, function.position("blocking"), function.result == "ptr")
    if function.result in KINDS:
        return lambda handle, words: handle.address
    return lambda address, words: address or 0


def deliver_answer(value: bytes | list[bytes], capacity: int, target: int, size_out: int) -> int:
    """If the value is a list, `target` is an array of pointers, with room for an item at each."""
    size = len(value) * (8 if isinstance(value, list) else 1)
    if target:
        if capacity < size:
            raise Error(f"the answer needs {size} bytes, not {capacity}", ErrorCode.INVALID_VALUE)
        if isinstance(value, list):
            for address, item in zip(load_words(target, len(value)), value, strict=True):
                if address:
                    store_bytes(address, item)
        else:
            store_bytes(target, value)
    if size_out:
        store_word(size_out, size)
    return 0


def _deliver_found(handles: Sequence[Handle], capacity: int, target: int, count_out: int) -> int:
    if (target and not capacity) or not (target or count_out):
        raise Error("there is room neither for handles nor their number", ErrorCode.INVALID_VALUE)
    store_optional_int32(count_out, len(handles))
    if target:
        store_words(target, [handle.address for handle in handles[:capacity]])
    return 0


def _event_deliverer(
    new_event: int, blocking: int | None, maps: bool
) -> Callable[[Any, Words], int]:
    def deliver(result: Any, words: Words) -> int:
        event, address = result if maps else (result, 0)
        if blocking is not None and words[blocking]:
            wait_for_events([event])
        if words[new_event]:
            queue = QueueHandle.at(words[0])
            store_word(words[new_event], EventHandle(event, queue.context, queue).address)
        return address

    return deliver

"""Handles: the addresses that stand for objects in C, and their reference counts.

There is no lock here, because the garbage collector can make any thread release an object at any
point. Each count changes in one statement, which the GIL keeps whole.
"""

import ctypes
import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

from aiocl._core.blocks import load_words
from aiocl._core.signals import uninterrupted
from aiocl._icd.memory import store_words
from aiocl._icd.process import PROCESS
from aiocl._model import Error, ErrorCode
from aiocl._run import Unreleased

_QUARANTINE = 1 << 16  # An address is reused only after this many others of its kind.
_BLOCK = 1 << 10  # Addresses are allocated this many at a time.
_RELEASES = {"queue": "clReleaseCommandQueue", "mem": "clReleaseMemObject", "svm": "clSVMFree"}
_NOUNS = {"queue": "command queue", "svm": "SVM allocation"}


class BadHandle(Error):
    """A call was given something other than a valid handle of the `kind` that it takes."""

    def __init__(
        self, message: str, code: int, kind: str, address: int, is_of_another_kind: bool = False
    ) -> None:
        super().__init__(message, code)
        self.kind = kind
        self.address = address
        self.is_of_another_kind = is_of_another_kind


class Addresses:
    """Hands out the addresses of handles. At each is a pointer to the dispatch table.

    A loader reads through a handle before we can check it, so that memory is never freed. An
    address is reused only much later, so that a stale handle is recognised, and only for the same
    kind of object, so that it is never taken for another kind.
    """

    def __init__(self) -> None:
        self.dispatch_table = 0
        self._fresh: list[int] = []
        self._released: dict[str, deque[int]] = defaultdict(deque)

    def give_back(self, kind: str, address: int) -> None:
        self._released[kind].append(address)

    def take(self, kind: str) -> int:
        if len(released := self._released[kind]) > _QUARANTINE:
            return released.popleft()
        try:
            return self._fresh.pop()
        except IndexError:
            malloc = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_size_t)(
                ("malloc", ctypes.CDLL(None))
            )
            start: int | None = malloc(8 * _BLOCK)
            if start is None:
                raise MemoryError from None
            store_words(start, [self.dispatch_table] * _BLOCK)
            self._fresh.extend(range(start + 8, start + 8 * _BLOCK, 8))
            return start


ADDRESSES = Addresses()
KINDS: dict[str, type["Handle"]] = {}
_holders: dict[weakref.ref[Any], bool] = {}
"""The wrappers from `held_by` that still hold their handles."""


class Handle:
    """An object that stays valid while the program has references or other objects hold it."""

    # `handle_kind` sets the first three for each subclass.
    kind = ""
    invalid = ErrorCode.INVALID_VALUE
    live = dict[int, Any]()  # noqa: RUF012 (Cython refuses a ClassVar here)
    kernel_name = cast("str | None", None)

    def __init__(self, *parents: "Handle", address: int = 0) -> None:
        self.references = 1
        self._holds = 0
        self._loans = 0  # Each lets the program use the handle without a reference.
        self._parents = parents
        for parent in parents:
            parent.hold()
        self.address = address or ADDRESSES.take(self.kind)
        self.live[self.address] = self
        for tool in PROCESS.handle_tools:
            tool.object_created(self.address)

    @classmethod
    def at(cls, address: int) -> Self:
        try:
            return cls.live[address]  # type: ignore[no-any-return]
        except KeyError:
            raise cls.refusal(address) from None

    @classmethod
    def given_to(cls, function: str, address: int) -> Self:
        """As `at`, for a handle that the program passes to an entry point."""
        handle: Self | None = cls.live.get(address)
        if handle is None:
            raise cls.refusal(address)
        if not handle.references:
            handle.note_use_after_release(function)
        return handle

    @classmethod
    def listed_at(cls, function: str, count: int, array: int) -> list[Self]:
        """The objects in an array, which must be NULL exactly when it is empty."""
        if bool(count) != bool(array):
            problem = "NULL" if count else "not NULL"
            raise Error(
                f"a list of {count} {cls.kind} handles is {problem}", ErrorCode.INVALID_VALUE
            )
        return [cls.given_to(function, address) for address in load_words(array, count)]

    @classmethod
    def refusal(cls, address: int, code: int | None = None) -> Error:
        other = next((kind for kind in KINDS if address in KINDS[kind].live), None)
        what = "NULL" if not address else f"a {other} handle" if other else "released or unknown"
        message = f"the {cls.kind} handle {address:#x} is {what}"
        return BadHandle(message, code or cls.invalid, cls.kind, address, other is not None)

    def note_use_after_release(self, function: str) -> None:
        if not (self._loans or function.startswith("clRelease")):  # A release is refused instead.
            for tool in PROCESS.handle_tools:
                tool.released_object_used(function, self.address)

    def lend(self) -> int:
        """The address, as a query's answer. The program may use that for as long as it is valid."""
        self._loans += 1
        return self.address

    def retain(self) -> None:
        self.references += 1

    def release(self) -> None:
        if not self.references:
            message = f"this {self.kind} was released more often than retained"
            raise BadHandle(message, self.invalid, self.kind, self.address)
        self.references -= 1
        if not self.references:
            for tool in PROCESS.handle_tools:
                tool.object_released(self)
            self.released()
            self._destroy_if_unused()

    def reference_count(self) -> int:
        return self.references or 1  # At 0, the objects that hold it count as one reference.

    def held_by(self, function: Callable[..., None]) -> Callable[..., None]:
        """Wrap `function`, and keep this handle valid until the wrapper is called or dropped.

        `function` is a callback that is given the handle, so the program may use it meanwhile.
        """

        def call(*arguments: object) -> None:
            self._loans += 1
            try:
                function(*arguments)
            finally:
                self._loans -= 1
                drop(watch)

        @uninterrupted
        def drop(holder: weakref.ref[Any]) -> None:
            if holders.pop(holder, False) and not flags.stopped:
                self.drop_hold()

        holders, flags = _holders, PROCESS.flags  # They outlast this module's globals.
        self.hold()
        watch = weakref.ref(call, drop)
        holders[watch] = True
        return call

    def hold(self) -> None:
        """Keep the handle valid until `drop_hold`, even if the program releases it."""
        self._holds += 1

    def drop_hold(self) -> None:
        self._holds -= 1
        self._destroy_if_unused()

    def noun(self) -> str:
        return _NOUNS.get(self.kind, self.kind)

    def describe(self) -> str:
        return self.noun()

    def identity(self) -> object:
        """What tells it from others of its kind, if a program may well keep one of each."""
        return None

    def as_unreleased(self) -> Unreleased:
        release = _RELEASES.get(self.kind, f"clRelease{self.kind.title()}")
        return Unreleased(
            self.address,
            self.describe(),
            self.references,
            release,
            self.kernel_name,
            self.noun(),
            self.identity(),
        )

    def released(self) -> None:
        """The program has let go of its last reference."""

    def destroyed(self) -> None:
        """The handle has become invalid."""

    def _destroy_if_unused(self) -> None:
        if self.references or self._holds or self.live.pop(self.address, None) is None:
            return
        ADDRESSES.give_back(self.kind, self.address)
        self.destroyed()
        for parent in self._parents:
            parent.drop_hold()


Kind = TypeVar("Kind", bound=type[Handle])


def handle_kind(name: str, invalid: ErrorCode) -> Callable[[Kind], Kind]:
    """Make a subclass of `Handle` one of the `KINDS`. `invalid` is the code for a bad handle."""

    def register(kind: Kind) -> Kind:
        kind.kind, kind.invalid, kind.live = name, invalid, {}
        KINDS[name] = kind
        return kind

    return register

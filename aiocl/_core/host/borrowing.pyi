from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Generic, Protocol, TypeVar

from aiocl._core.host.pages import Keeping
from aiocl._core.ranges import AddressIndex

class _Fallible(Protocol):
    @property
    def serial(self) -> int: ...
    @property
    def failure(self) -> object: ...

_Command = TypeVar("_Command", bound=_Fallible)
_Place = TypeVar("_Place")

class Borrowed(Generic[_Command, _Place]):
    """The source or the target of one command."""

    command: _Command
    place: _Place
    ranges: bytes
    is_target: bool
    is_raw: bool
    """Whether it came as a bare pointer, and not as an array."""
    closable: bytes
    """The bytes whose whole pages may be closed. At first there are none."""
    is_checked: bool
    """If this is cleared, the command uses the host's memory in place, and is late."""
    is_staged: bool
    """Set it for a source that has to be packed, too, when it is copied."""
    is_reported: bool
    """Once it is set, a source is no longer compared."""
    copy: Keeping | None
    """Its bytes lie there packed."""
    veil: object
    """None unless it is hidden."""

    def is_only_spoilt(self) -> bool:
        """Whether it is a checked target with no page to close, so an early use goes unseen."""

    def __init__(
        self, command: _Command, place: _Place, ranges: bytes, is_target: bool, is_raw: bool
    ) -> None: ...

class Borrower(ABC, Generic[_Command, _Place]):
    """The host's memory that the pending transfers of one context have borrowed.

    A transfer borrows its host memory from the enqueue until the host learns of its end, and
    meanwhile works on a copy. A source is *watched*: it is copied at once, and compared again at
    the end. A target is *hidden* behind a veil, and gets its data only at the end.

    Transfers may pass an array from one to the next with no wait between. So a byte belongs only to
    the latest read into it, and a write of hidden bytes takes them from that read's copy. Such a
    write has to be *late*: it borrows when it starts, and not when it is enqueued. So does any
    transfer that shares bytes with a late one, or with a transfer of another context.
    """

    watched: AddressIndex[Borrowed[_Command, _Place]]
    hidden: AddressIndex[Borrowed[_Command, _Place]]
    ended_sides: Mapping[_Command, Sequence[Borrowed[_Command, _Place]]]
    """Those of the commands that have ended, and that still have some bytes."""
    abandoned: dict[_Command, None]
    """The commands that `is_abandoned` picked, until the host learns of their end."""

    def __init__(
        self, everywhere: Collection[Borrower[Any, Any]], drop: Callable[[object], None], limit: int
    ) -> None:
        """`everywhere` always has those of all open contexts. `drop` gets each side that is done.

        Past `limit` bytes of copies, the oldest that have ended are given back early.
        """

    def borrows_any_of(self, ranges: bytes) -> bool: ...
    def is_in_use(self, side: Borrowed[_Command, _Place]) -> bool:
        """Whether a transfer of any context has some of its bytes."""

    def sides_of(self, command: _Command) -> Sequence[Borrowed[_Command, _Place]]:
        """Those of an unfinished command."""

    # A command's life
    def added(
        self, command: _Command, sides: list[Borrowed[_Command, _Place]], is_late: bool
    ) -> None:
        """Once anything has been hidden, call `keep_handler_first` before this."""

    def retake_source(self, command: _Command) -> None:
        """Accept what the host has done to the source of a write that is about to start."""

    def starting(self, command: _Command) -> Sequence[Borrowed[_Command, _Place]]:
        """The command's sides, each with the copy that it is to use, if any."""

    def ended(self, command: _Command) -> None: ...
    def learnt(self, command: _Command) -> None: ...

    # Giving back early
    def settle(self, ranges: bytes) -> None:
        """A command needs the true bytes in the host's memory, and may change them."""

    def reveal_ended(self, ranges: bytes) -> None:
        """Deliver the data of the reads into these bytes that have ended."""

    def give_all_back(self) -> None:
        """A bare pointer's memory may be gone, so it gets no data."""

    # What a subclass has to say
    @abstractmethod
    def source_freed(self, source: Borrowed[_Command, _Place]) -> None: ...
    @abstractmethod
    def source_changed(self, source: Borrowed[_Command, _Place], offset: int) -> None: ...
    @abstractmethod
    def target_changed(self, read: Borrowed[_Command, _Place]) -> None: ...
    @abstractmethod
    def lend_to_another_context(self, side: Borrowed[_Command, _Place]) -> None:
        """That side is about to borrow bytes that a transfer of this context has."""

    @abstractmethod
    def is_abandoned(self, side: Borrowed[_Command, _Place]) -> bool:
        """Asked of each side of a command that has failed."""

    @abstractmethod
    def is_kept_alive(self, read: Borrowed[_Command, _Place]) -> bool:
        """Whether a target that the host has changed is sure not to have been freed."""

    @abstractmethod
    def pack(self, source: Borrowed[_Command, _Place]) -> None: ...
    @abstractmethod
    def begin_hiding(self) -> object:
        """This comes once, before the first veil. A guard's subject is the result and the read."""

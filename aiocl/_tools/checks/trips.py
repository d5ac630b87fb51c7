"""Hears of the host's accesses to closed pages, on one thread that serves all checked contexts."""

from __future__ import annotations

import functools
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import NamedTuple

from aiocl._core.host import Guard, keep_handler_first, serve_trip, start_listening, stop_listening
from aiocl._model import Site, site_of_frames
from aiocl._scheduler import is_exiting
from aiocl._tools.view import ContextView


class Trip(NamedTuple):
    address: int
    writes: bool | None
    """None if the processor does not tell."""
    site: Site


class Trips:
    """Serves one context's guards. `on_death` is called if a crash is about to end the process."""

    def __init__(self, view: ContextView, on_death: Callable[[], None]) -> None:
        self._view = view
        self._on_death = on_death
        self.is_listening = False

    def listen(self) -> None:
        if not self.is_listening:
            self.is_listening = True
            _LISTENER.add(self)

    def guard(self, on_trip: Callable[[Trip], None], start: int, end: int, memory: object) -> Guard:
        """`on_trip` is called under the lock, while the thread that tripped waits.

        The guard keeps `memory` alive.
        """
        self.listen()
        keep_handler_first()
        return Guard(start, end, ((self, on_trip),), memory)

    def close(self) -> None:
        if self.is_listening:
            self.is_listening = False
            _LISTENER.remove(self)

    def tell_of_death(self) -> None:
        self._view.locked(self._on_death)

    def tell(self, on_trip: Callable[[Trip], None], trip: Trip) -> None:
        self._view.locked(on_trip, trip)

    def locate(self, thread: int, return_addresses: list[int]) -> Site:
        if self._view.locate_addresses is not None:
            return self._view.locate_addresses(return_addresses)
        frame = sys._current_frames().get(thread)
        frames = traceback.walk_stack(frame) if frame else ()
        return site_of_frames((one.f_code.co_filename, line or 0) for one, line in frames)


OnTrip = tuple[Trips, Callable[..., None]]
"""Whose a guard is, and the function to call with the rest of its subject and then the trip."""
_Subject = tuple[OnTrip, *tuple[object, ...]]


class _Listener:
    """Its thread runs while any context needs it."""

    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._users: dict[Trips, None] = {}
        self._has_thread = False

    def add(self, user: Trips) -> None:
        with self._lock:
            self._users[user] = None
            if self._has_thread or not is_exiting():  # An exiting Python may start no thread.
                start_listening()
                if not self._has_thread:
                    threading.Thread(target=self._run, name="aiocl trips", daemon=True).start()
                self._has_thread = True

    def remove(self, user: Trips) -> None:
        with self._lock:
            self._users.pop(user, None)
            if not self._users and self._has_thread:
                stop_listening()

    def _run(self) -> None:
        while True:
            serve_trip(self._answer)
            with self._lock:
                if not self._users:
                    self._has_thread = False
                    return

    def _answer(
        self,
        subject: _Subject | None,
        address: int,
        writes: bool | None,
        thread: int,
        return_addresses: list[int],
    ) -> None:
        if subject is None:
            for user in list(self._users):
                user.tell_of_death()
        else:
            (user, on_trip), *arguments = subject
            trip = Trip(address, writes, user.locate(thread, return_addresses))
            user.tell(functools.partial(on_trip, *arguments), trip)


_LISTENER = _Listener()

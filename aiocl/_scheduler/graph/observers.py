"""The one way to watch a context. Traces, checks, exploration and line profiles all use it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from aiocl._model import NO_TAPPING, Allocation, Artifact, CommandError, Scrutiny
from aiocl._scheduler.graph.call import Call
from aiocl._scheduler.graph.command import Command
from aiocl._scheduler.graph.wait import Wait

if TYPE_CHECKING:
    from aiocl._core.machine import Listener, Watch
    from aiocl._core.pool import TransferJob
    from aiocl._model import Argument, Finding, Launch, Storage


class Probes:
    """What observers ask to have measured inside one launch on the interpreter."""

    __slots__ = ("counts_instructions", "listener", "watch")

    def __init__(self) -> None:
        self.watch: Watch | None = None
        """Native code that is to see each memory access."""
        self.listener: Listener | None = None
        """Native code that is to hear the taps. The kernel then runs in its form for debugging."""
        self.counts_instructions = False


class Observer:
    """Override the hooks that you need, and add it with `ContextView.observe`.

    A hook runs under the lock, on the thread that acted, so it must not wait or call the API.
    `current_call()` tells it which callback is acting, if any. If a hook raises, the context's
    block is cancelled and raises that exception.
    """

    sees_every_step = True
    """Set this to False if it may hear of a small command only afterwards: see `ran_at_once`."""

    scrutiny = Scrutiny.PLAIN
    """Raise this to have kernels built for checking. The highest among the observers counts."""

    tapping = NO_TAPPING
    """Set this to have programs built for debugging as well. The observers' wishes add up."""

    is_interactive = False
    """Set this if it may keep a launch waiting for the user, so that no one calls that slow."""

    needs_wait_sites = False
    """Set this to have `wait.site` filled in even for a wait that needs no sleep."""

    # Commands of every kind

    def command_added(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        """A queue's command, a user event or a build was made, and has not started.

        `wait_for` is its wait list, finished events included. `after_all` says that it is a marker
        or barrier that waits for everything before it in its queue.
        """

    def status_changed(self, command: Command) -> None:
        """It has become SUBMITTED or RUNNING."""

    def command_ended(self, command: Command) -> None:
        """It has its final status. After this, it lets go of its operation and job."""

    def ran_at_once(self, command: Command, after_all: bool) -> None:
        """A command with nothing to wait for completed inside the call that enqueued it.

        This comes afterwards, in the place of the three hooks above, and only if no observer
        `sees_every_step`.
        """
        self.command_added(command, (), after_all)
        self.command_ended(command)

    def launch_starting(self, command: Command, probes: Probes) -> None:
        """The interpreter is about to run a kernel, and will apply what is set in `probes`."""

    def transfer_starting(self, command: Command, job: TransferJob) -> None:
        """The interpreter is about to copy or fill memory with this job, which may be changed."""

    def failure_began(self, error: CommandError) -> None:
        """A command failed first, with no help from the user. This does not observe the failure."""

    def build_refused(self) -> None:
        """A compile, link or build that was given a callback could not begin."""

    def program_built(self, artifact: Artifact) -> None:
        """The interpreter has made an executable. This comes only if an observer has `tapping`."""

    # The program's own code

    def call_started(self, call: Call) -> None:
        """A callback or host function is about to run."""

    def call_finished(self, call: Call, error: BaseException | None) -> None:
        """It has returned, or raised `error`."""

    def wait_started(self, wait: Wait) -> None:
        """The host began to wait, possibly for something that had already ended."""

    def wait_finished(self, wait: Wait) -> None:
        """The wait is over. `wait.satisfied` is False if it was cancelled."""

    def waited_at_once(self, wait: Wait) -> None:
        """A wait needed no sleep. This comes afterwards, in the place of the two hooks above."""
        self.wait_started(wait)
        self.wait_finished(wait)

    def completion_seen(self, command: Command) -> None:
        """The host asked for the status or the times of a command that has ended."""

    def start_seen(self, command: Command) -> None:
        """The host asked for the status of a command, and it was RUNNING."""

    # Memory

    def allocated(self, storage: Storage) -> None:
        """A buffer, sub-buffer or SVM allocation was made. To keep `storage` would keep it too."""

    def released(self, storage: Storage) -> None:
        """The program has released a buffer. Commands and kernels' arguments may still have it."""

    def freed(self, allocation: Allocation, by: Command | None) -> None:
        """A buffer's last user let go of it, or SVM was freed: `by` a command, or by the host."""

    # Kernels' arguments

    def argument_set(self, kernel: object, index: int, argument: Argument) -> None:
        """The program has set an argument for later launches."""

    def arguments_used(self, kernel: object, command: Command, launch: Launch) -> None:
        """It has enqueued a launch that takes the arguments which were set."""

    # The context

    def finding_made(self, finding: Finding) -> None:
        """The checks found a bug of a kind or in a place that they had not reported yet."""

    def context_closed(self) -> None:
        """Nothing more will happen, whether the block ended well or not."""


_HOOKS = [name for name, member in vars(Observer).items() if callable(member) and name[0] != "_"]


class Observers(Observer):
    """All of a context's observers, as one: calling a hook here calls it on each that has it.

    Code on the path of every command tests a `hear_*` flag first, so that it costs one lookup when
    nothing is watching.
    """

    def __init__(self, on_error: Callable[[BaseException], None]) -> None:
        self.sees_every_step = False
        self._on_error = on_error
        self.members: list[Observer] = []
        self.hear_commands = self.hear_statuses = self.hear_launches = False
        self.hear_waits = self.hear_memory = self.hear_transfers = self.hear_arguments = False
        self.need_every_status = self.needs_wait_sites = False
        self._of_commands: list[Observer] = []
        self._of_waits: list[Observer] = []
        self._of_transfers: list[Observer] = []

    def add(self, observer: Observer) -> None:
        self.members.append(observer)
        self.sees_every_step |= observer.sees_every_step
        self.needs_wait_sites |= observer.needs_wait_sites
        self.scrutiny = max(self.scrutiny, observer.scrutiny)
        self.tapping |= observer.tapping
        self.is_interactive |= observer.is_interactive
        for name in _HOOKS:
            if name not in vars(Observers) and (members := self._with(name)):
                setattr(self, name, self._call_each([getattr(one, name) for one in members]))
        self._of_commands = self._with("command_added", "command_ended", "ran_at_once")
        self._of_waits = self._with("wait_started", "wait_finished", "waited_at_once")
        self._of_transfers = self._with("transfer_starting")
        self.hear_commands = self.sees_every_step or bool(self._of_commands)
        self.hear_waits = self.sees_every_step or bool(
            self._of_waits or self._with("completion_seen")
        )
        self.hear_transfers = bool(self._of_transfers)
        self.hear_statuses = bool(self._with("status_changed"))
        self.need_every_status = self.hear_statuses and self.sees_every_step
        self.hear_launches = bool(self._with("launch_starting"))
        self.hear_arguments = bool(self._with("argument_set"))
        self.hear_memory = self.sees_every_step or bool(self._with("allocated", "freed"))

    def _with(self, *hooks: str) -> list[Observer]:
        """The members for which any of these hooks does something."""
        return [
            member
            for member in self.members
            if any(getattr(type(member), hook) is not getattr(Observer, hook) for hook in hooks)
        ]

    def _call_each(self, hooks: list[Callable[..., None]]) -> Callable[..., None]:
        def call_each(*arguments: object) -> None:
            for hook in hooks:
                try:
                    hook(*arguments)
                except Exception as error:  # Letting it out would leave a change half made.
                    self._on_error(error)

        return call_each

    # The commonest hooks are written out, so that compiled code can call them directly.

    def command_added(self, command: Command, wait_for: Sequence[Command], after_all: bool) -> None:
        for member in self._of_commands:
            try:
                member.command_added(command, wait_for, after_all)
            except Exception as error:
                self._on_error(error)

    def command_ended(self, command: Command) -> None:
        for member in self._of_commands:
            try:
                member.command_ended(command)
            except Exception as error:
                self._on_error(error)

    def ran_at_once(self, command: Command, after_all: bool) -> None:
        for member in self._of_commands:
            try:
                member.ran_at_once(command, after_all)
            except Exception as error:
                self._on_error(error)

    def transfer_starting(self, command: Command, job: TransferJob) -> None:
        for member in self._of_transfers:
            try:
                member.transfer_starting(command, job)
            except Exception as error:
                self._on_error(error)

    def waited_at_once(self, wait: Wait) -> None:
        for member in self._of_waits:
            try:
                member.waited_at_once(wait)
            except Exception as error:
                self._on_error(error)

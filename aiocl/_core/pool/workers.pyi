class Share:
    """An equal part of one pool's time, however many jobs are submitted with it."""

class Job:
    """Work that needs no GIL, and runs in slices, on the caller's thread or in a `Pool`."""

    owner: object
    """Whatever the submitter wants to keep with the job. The native code ignores it."""
    @property
    def started_ns(self) -> int:
        """When the first slice began, on the clock of `time.monotonic_ns`; 0 before that."""
    @property
    def ended_ns(self) -> int: ...
    @property
    def worker(self) -> int:
        """The worker that ran the last slice, or -1 for a caller of `run`."""
    @property
    def stopped(self) -> bool:
        """Whether `cancel` or a fault cut the work short."""
    def run(self, budget: int) -> bool:
        """Work on this thread for about `budget` nanoseconds. Returns whether the job has ended.

        The time is estimated from the work done, and not read from a clock.
        An unfinished job can be run again or submitted, and carries on where it paused.
        """
    def fits(self, budget: int) -> bool:
        """False if the job is sure to outlast `budget`."""
    def cancel(self) -> None:
        """Ask the job to stop. A submitted job still comes back from `take_finished`."""

class Pool:
    """Worker threads, started when first needed, that share their time between jobs."""

    def __init__(self, workers: int) -> None: ...
    def fileno(self) -> int:
        """A descriptor that becomes readable when there is news, unless a thread is in `sleep`."""
    def submit(self, job: Job, share: Share | None = None) -> None:
        """The jobs that are given no share have one between them."""
    def take_finished(self) -> list[Job]:
        """The jobs that no worker will touch again, oldest first. Never blocks."""
    def wake(self) -> None:
        """Announce news, as a job does when it ends. It lasts until the next `take_finished`."""
    def ticket(self) -> int:
        """Take one before looking for a reason to sleep, so that no `rouse` can be missed."""
    def sleep(self, ticket: int, seconds: float) -> bool:
        """Block until there is news, a signal, or a `rouse` since the ticket was taken.

        If it returns True, there is news, and it is up to the caller to take it.
        """
    def rouse(self) -> None:
        """Wake every thread that is in `sleep`."""
    def disown(self) -> None:
        """Close it in the child of a fork, which has the pool's memory but none of its threads."""
    def halt(self) -> None:
        """Cancel every job and join the workers. The pool takes no more jobs."""
    def close(self) -> list[Job]:
        """Halt it, close its descriptor, and return the jobs not yet taken."""

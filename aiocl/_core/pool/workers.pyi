class Job:
    """Work that runs without the GIL, in slices, on the caller's thread or in a `Pool`."""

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
        """A descriptor that is readable while `take_finished` has something to report."""
    def submit(self, job: Job) -> None: ...
    def take_finished(self) -> list[Job]:
        """The jobs that no worker will touch again, oldest first. Never blocks."""
    def wake(self) -> None:
        """Make the descriptor readable until the next `take_finished`."""
    def close(self) -> list[Job]:
        """Cancel every job, join the workers, and return the jobs not yet taken."""

"""Jobs, which need no GIL, and the pool of threads that runs them.

A `Job` is a kernel launch, a `Copy` or a `Fill`. It works in *slices*: it is given a budget of
time, and pauses when that is spent. So a small job can run at once on the caller's thread, with
`Job.run`, and move to a `Pool` only if it turns out to be long:

    if not job.run(50_000):
        pool.submit(job)

The pool divides a job into *strands*, at most one for each worker. A worker runs one slice of a
strand and puts it at the back of the queue, so even an endless kernel leaves time for other jobs,
and can be cancelled. Each `Share` has a queue of its own, and those take turns. Workers never call
Python. When a job ends they wake a thread that is in `Pool.sleep`, or else make the pool's
descriptor readable. `Pool.take_finished` collects the job.
"""

from aiocl._core.pool.transfer import Copy, Fill, TransferJob
from aiocl._core.pool.workers import Job, Pool, Share

__all__ = ["Copy", "Fill", "Job", "Pool", "Share", "TransferJob"]

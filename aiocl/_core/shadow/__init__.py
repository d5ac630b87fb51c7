"""The native half of the checks on kernels.

A `KernelWatch` is attached to one launch, and sees each of its accesses to memory. It keeps *shadow
memory*: a record of which work-items last read and wrote each piece of memory, and of which bytes
hold unspecified values. It compares every new access with that record. After the launch it gives a
`Report` for each problem, and the bytes that the launch read and wrote, which the checks between
commands need.

Sets of bytes pass to and from Python as the *ranges* of `aiocl._core.ranges`. A `ByteSet` keeps one
from command to command, such as the bytes of a buffer that have been written.
"""

from aiocl._core.shadow.kernel_watch import ByteSet, KernelWatch, pages_written_by_host, poison
from aiocl._core.shadow.report import Left, Problem, Report
from aiocl._core.shadow.watched import Watched

__all__ = [
    "ByteSet",
    "KernelWatch",
    "Left",
    "Problem",
    "Report",
    "Watched",
    "pages_written_by_host",
    "poison",
]

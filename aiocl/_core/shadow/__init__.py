"""The native half of the checks on kernels: data races, and reads of unwritten memory.

A `KernelWatch` is attached to one launch, and sees each of its accesses to global and local memory.
It keeps *shadow memory*, a record of which work-items last read and wrote each piece of memory, and
compares every new access with that record. After the launch it gives a `Report` for each problem,
and the bytes that the launch read and wrote, which the checks between commands need.

Sets of bytes pass to and from Python as *ranges*: a `bytes` object of sorted, disjoint (start, end)
pairs of 64-bit integers. `overlap` intersects two such sets, and `Written` remembers from one
command to the next which bytes of a buffer have been written.
"""

from aiocl._core.shadow.kernel_watch import KernelWatch, Written, overlap
from aiocl._core.shadow.report import Problem, Report

__all__ = ["KernelWatch", "Problem", "Report", "Written", "overlap"]

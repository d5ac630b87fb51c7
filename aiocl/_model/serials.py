"""One count for the whole process, which puts things of different kinds in one order."""

import itertools

next_serial = itertools.count(1).__next__
"""Numbers commands, queues, calls and allocations in the order in which they are made."""

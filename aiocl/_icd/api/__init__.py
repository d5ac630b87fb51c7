"""The entry points, by the chapter of the specification. Importing this registers them all."""

from aiocl._icd.api import (
    absent,
    buffers,
    contexts,
    devices,
    events,
    kernels,
    programs,
    queues,
    references,
    sub_groups,
    svm,
)

__all__ = [
    "absent",
    "buffers",
    "contexts",
    "devices",
    "events",
    "kernels",
    "programs",
    "queues",
    "references",
    "sub_groups",
    "svm",
]

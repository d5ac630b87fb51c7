"""The entry points, by the chapter of the specification. Importing this registers them all."""

from aiocl._icd.api import (
    absent,
    buffers,
    contexts,
    devices,
    events,
    images,
    kernels,
    programs,
    queues,
    references,
    samplers,
    sub_groups,
    svm,
)

__all__ = [
    "absent",
    "buffers",
    "contexts",
    "devices",
    "events",
    "images",
    "kernels",
    "programs",
    "queues",
    "references",
    "samplers",
    "sub_groups",
    "svm",
]

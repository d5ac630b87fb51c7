"""The kinds of bug that the checks find."""

import enum
from typing import Self


class FindingKind(enum.StrEnum):
    meaning: str
    """One sentence, for reports that are read without the manual."""

    def __new__(cls, value: str, meaning: str = "") -> Self:
        kind = str.__new__(cls, value)
        kind._value_, kind.meaning = value, meaning
        return kind

    HAZARD = "hazard", "Two commands touch the same bytes, one writes, and nothing orders them."
    DATA_RACE = "data-race", "Two work-items touch the same bytes in no order, and one writes."
    ASYNC_COPY = "async-copy", "An async copy lacks its wait, or differs within a work-group."
    GROUP_ARGUMENTS = "group-arguments", "A call of a whole work-group gets wrong arguments."
    SPIN_LOCK = "spin-lock", "A work-item spins until another of its own group acts."
    ALIASING = "aliasing", "A restrict or constant argument overlaps another that is written."
    UNINITIALIZED_READ = "uninitialized-read", "Memory that nothing has written is relied on."
    UNSPECIFIED_VALUE = "unspecified-value", "A kernel relies on an operation that has no result."
    PARTIAL_RESULT = "partial-result", "A kernel's result has elements that nothing wrote."
    MISALIGNED = "misaligned", "An address is no multiple of its type's alignment."
    DANGLING_POINTER = "dangling-pointer", "A variable is used after its function has returned."
    SIGNED_OVERFLOW = "signed-overflow", "The result of signed arithmetic does not fit its type."
    TYPE_PUNNING = "type-punning", "A launch reads bytes as another type than it wrote them."
    OUT_OF_BOUNDS = "out-of-bounds", "An access is outside its buffer, image, variable or array."
    IMAGE_MISUSE = "image-misuse", "A built-in or a sampler does not suit its image or coordinates."
    NULL_POINTER = "null-pointer", "A kernel accesses memory through a null pointer."
    BARRIER_DIVERGENCE = "barrier-divergence", "Only a part of a work-group reaches a barrier."
    UNREACHABLE = "unreachable", "A work-item reaches a trap, or code that is undefined."
    MAPPED_BUFFER = "mapped-buffer", "A command uses memory that the host has mapped."
    READ_ONLY_WRITE = "read-only-write", "Memory that is only for reading is written."
    WRITE_ONLY_READ = "write-only-read", "A kernel reads a WRITE_ONLY buffer."
    SVM_FREED = "svm-freed", "SVM is freed while a command needs it, or is used after that."
    PENDING_TRANSFER = "pending-transfer", "The host touches the memory of an unfinished transfer."
    UNMAPPED_ACCESS = "unmapped-access", "The host touches a device's memory without a map."
    OVERLAPPING_BUFFERS = "overlapping-buffers", "Two buffers lie over the same host memory."
    SHARED_KERNEL = "shared-kernel", "A thread replaces a kernel argument that another has set."
    RELEASED_HANDLE = "released-handle", "A handle is used or released after its last release."
    REFUSED_CALL = "refused-call", "A call is refused for what can only be a mistake."
    BLOCKING_CALLBACK = "blocking-callback", "A callback blocks its thread on OpenCL."
    LEAK = "leak", "Objects are made and never released."
    INCOMPLETE = "incomplete", "A launch touched too much memory to be checked in full."

"""What a `KernelWatch` says about each problem that it found."""

from typing import TypedDict


class Report(TypedDict):
    problem: int
    instruction: int
    earlier: int
    region: int
    span: int
    offset: int
    region_offset: int
    write: bool
    other_write: bool
    other_group: bool
    across_barrier: bool
    item: list[int]
    other_item: list[int]

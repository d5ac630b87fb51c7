"""Names the memory that a watch's report is about."""

from aiocl._core.bytecode import Storage
from aiocl._core.shadow import Report
from aiocl._devices.interpreter import InterpretedLaunch
from aiocl._tools.checks.memories import Memory


def is_local(report: Report, ran: InterpretedLaunch) -> bool:
    regions = ran.listing.code.regions
    return report["region"] >= 0 and regions[report["region"]].storage == Storage.LOCAL


def describe_place(report: Report, ran: InterpretedLaunch, memory: Memory | None) -> str:
    if report["region"] < 0:
        return f"byte {report['offset']} of {memory.name if memory else 'global memory'}"
    place = f"byte {report['region_offset']} of {ran.listing.region_name(report['region'])}"
    if is_local(report, ran):
        return f"{place} in local memory"
    return f"{place}, in {memory.name}" if memory else place

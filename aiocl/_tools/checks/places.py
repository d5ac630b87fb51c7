"""Names the memory that a watch's report is about."""

from aiocl._core.bytecode import Storage
from aiocl._core.shadow import Report
from aiocl._devices.interpreter import InterpretedLaunch
from aiocl._model import ImageLayout
from aiocl._tools.checks.memories import Memory


def is_local(report: Report, ran: InterpretedLaunch) -> bool:
    regions = ran.listing.code.regions
    return report["region"] >= 0 and regions[report["region"]].storage == Storage.LOCAL


def image_of(report: Report, ran: InterpretedLaunch) -> ImageLayout | None:
    return ran.listing.image_of(report["region"], ran.command.operation.arguments)


def describe_place(report: Report, ran: InterpretedLaunch, memory: Memory | None) -> str:
    if report["region"] < 0:
        return f"byte {report['offset']} of {memory.name if memory else 'global memory'}"
    offset, name = report["region_offset"], ran.listing.region_name(report["region"])
    image = image_of(report, ran)
    place = f"pixel {image.pixel_at(offset)} of {name}" if image else f"byte {offset} of {name}"
    if is_local(report, ran):
        return f"{place} in local memory"
    return f"{place}, in {memory.name}" if memory else place

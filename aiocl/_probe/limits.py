"""The limits that a device reports. A driver may allow more, but promises only these."""

from aiocl._devices.driver import sub_groups_of
from aiocl._model import LIMIT_FIELDS, SUB_GROUP_SIZES, Device, reported_parameter_size
from aiocl._probe.subject import Fields, Subject


def limits(subject: Subject) -> Fields:
    # Each field is named after its query.
    seen = {name: subject.device_info(name.upper()) for name in LIMIT_FIELDS}
    seen["max_work_item_sizes"] = (*seen["max_work_item_sizes"], 1, 1)[:3]
    if subject.is_aiocl:
        # The interpreter's own limits depend on this machine, and do not come from a profile.
        plain = Device()
        own = {name: getattr(plain, name) for name in LIMIT_FIELDS}
        own["max_parameter_size"] = reported_parameter_size(plain)
        return {name: None if value == own[name] else value for name, value in seen.items()}
    # A custom device may report 0, which the interpreter cannot imitate.
    return {name: value for name, value in seen.items() if value}


def sub_groups(subject: Subject) -> Fields:
    most = min(subject.device_info("MAX_WORK_GROUP_SIZE"), 2 * SUB_GROUP_SIZES[-1])
    info = sub_groups_of(subject.kernel, subject.device, [most])
    if info is None:  # NVIDIA has none, but its warps are the size that programs expect of it.
        return {"sub_group_size": subject.device_info("WARP_SIZE_NV", default=0)}
    # PoCL makes one sub-group of each row of work-items, which the interpreter cannot imitate.
    is_own = subject.is_aiocl and info.max_size == Device.sub_group_size
    is_fixed = info.max_size in SUB_GROUP_SIZES
    return {"sub_group_size": info.max_size if is_fixed and not is_own else None}

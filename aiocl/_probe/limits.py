"""The limits that a device reports. A driver may allow more, but promises only these."""

from aiocl._model import LIMIT_FIELDS, Device, reported_parameter_size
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

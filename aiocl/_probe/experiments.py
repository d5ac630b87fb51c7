"""The list of experiments, and how a child process runs some and prints their answers."""

import json
import os
from collections.abc import Callable

from aiocl._devices.driver import query
from aiocl._model import Error
from aiocl._probe import builds, callbacks, commands, delivery, inside, limits
from aiocl._probe.subject import Fields, Subject

ANSWER_PREFIX = "aiocl probe answers: "
"""This marks the lines that are answers, because drivers print to the same stream."""


def identity(subject: Subject) -> Fields:
    version = query(subject.cl.clGetDeviceInfo, "DRIVER_VERSION", subject.device)
    return {
        "device": subject.device_info("NAME").strip(),
        "driver": f"{subject.platform_names[0]} {version}",
    }


EXPERIMENTS: dict[str, Callable[[Subject], Fields]] = {
    experiment.__name__: experiment
    for experiment in (
        builds.failed_link,
        builds.failed_link_with_callback,
        builds.failed_build_with_callback,
        builds.build_that_cannot_begin,
        delivery.callback_thread,
        callbacks.late_callback,
        callbacks.callback_order,
        delivery.callbacks_on_other_threads,
        callbacks.overtaking_callbacks,
        commands.failed_dependency,
        commands.spread_of_failure,
        commands.queue_after_failure,
        commands.flushing,
        commands.out_of_order_queues,
        commands.order_of_work,
        commands.destructors,
        commands.shared_virtual_memory,
        builds.language,
        limits.limits,
        limits.sub_groups,
        inside.turns_of_the_loop,
    )
}


def main(device: str, *names: str) -> None:
    for name in names:
        try:
            answer = {"fields": (EXPERIMENTS | {"identity": identity})[name](Subject(device))}
        except (Error, OSError) as error:
            print(f"\n{ANSWER_PREFIX}{json.dumps({'problem': str(error)})}", flush=True)
        else:
            print(f"\n{ANSWER_PREFIX}{json.dumps(answer)}", flush=True)
    os._exit(0)  # An ordinary exit could wait for work that never ends.

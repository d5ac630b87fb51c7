"""A linked program: it makes launches, and turns their faults into what the user reads."""

import math

from aiocl import _compiler as compiler
from aiocl._compiler import Built, Variant
from aiocl._core.launch import Launch as LaunchJob
from aiocl._devices.interpreter.artifact import PREFERRED_MULTIPLE, InterpreterArtifact
from aiocl._devices.interpreter.batches import default_group
from aiocl._devices.interpreter.faults import kernel_fault
from aiocl._devices.interpreter.image_arguments import add_images
from aiocl._devices.interpreter.launch import Details, LoadedProgram
from aiocl._devices.interpreter.listing import Listing
from aiocl._devices.interpreter.memory import regions_of, values_of
from aiocl._devices.interpreter.tiering import NativeCompiler
from aiocl._devices.interpreter.values import LaunchValues
from aiocl._devices.svm_space import SVMSpace
from aiocl._model import (
    Device,
    KernelFault,
    Launch,
    SubGroupInfo,
    WorkGroupInfo,
    format_site,
)
from aiocl._scheduler import Command, Probes


class InterpreterExecutable(InterpreterArtifact):
    def __init__(
        self, built: Built, device: Device, parts_sub_groups: bool, native: NativeCompiler | None
    ) -> None:
        super().__init__(built)
        assert built.executable is not None
        self.code = built.executable.code
        self.kernels = built.executable.kernels
        self.global_bytes = self.code.global_bytes
        rest = device.sub_group_size or 1, parts_sub_groups
        tapped = built.executable.tapped
        self.tapped = tapped and LoadedProgram(tapped, *rest)
        # The two forms cannot share variables that kernels write to, so then one must serve all.
        has_one_form = self.tapped and self.tapped.code.global_bytes
        self.program = (has_one_form and self.tapped) or LoadedProgram(self.code, *rest, native)
        self._sub_group_size = device.sub_group_size
        self._with_images = {
            name
            for name, kernel in self.kernels.items()
            if any(parameter.kind in ("image", "sampler") for parameter in kernel.parameters)
        }
        most = device.max_work_group_size
        multiple = min(PREFERRED_MULTIPLE, most)
        self.work_groups = {
            name: WorkGroupInfo(
                most, multiple, built.executable.local_bytes[name], code.private_bytes
            )
            for name, code in self.code.kernels.items()
        }

    def disassemble(self, kernel: str) -> str:
        return compiler.disassemble(self.code.kernels[kernel], self.built.source_line)

    def default_group(self, kernel: str, global_size: tuple[int, ...]) -> tuple[int, ...]:
        return default_group(self.code.kernels[kernel], global_size)

    def sub_groups(self, kernel: str, local_size: tuple[int, ...]) -> SubGroupInfo | None:
        size, items = self._sub_group_size, math.prod(local_size)
        return SubGroupInfo(min(size, items), -(-items // size)) if size else None

    def uses_sub_groups(self, kernel: str) -> bool:
        return self.code.kernels[kernel].variants[Variant.GENERAL].uses_sub_groups

    def launch(self, command: Command, group_seed: int, probes: Probes) -> LaunchJob:
        operation: Launch = command.operation
        _, _, offset, global_size, local_size, arguments, reachable, _ = operation
        name, values = command.name, values_of(arguments)
        if name in self._with_images:
            add_images(values, arguments, probes.watch is not None)
        program = self.program if probes.listener is None else self.tapped or self.program
        if program is self.tapped:  # Its own choice could differ, and change the results.
            local_size = local_size or self.default_group(name, global_size)
        job = program.launch(
            name,
            offset,
            global_size,
            local_size,
            values,
            regions_of(reachable) if reachable else (),
            group_seed,
            probes.watch,
            probes.listener,
        )
        if probes.counts_instructions:
            job.count_instructions()
        return job

    def position(self, command: Command) -> str:
        return format_site(self.program.position(_job_of(command)))

    def listing(self, command: Command) -> Listing:
        details: Details = _job_of(command).details
        return Listing(details.code, self.built.source_line)

    def launch_values(self, command: Command) -> LaunchValues:
        details: Details = _job_of(command).details
        return LaunchValues(details.code, command.operation, details.variables)

    def fault(self, command: Command, svm: SVMSpace) -> KernelFault | None:
        fields = _job_of(command).fault
        if fields is None:
            return None
        listing, values = self.listing(command), self.launch_values(command)
        return kernel_fault(command, fields, listing, values, svm.find)


def _job_of(command: Command) -> LaunchJob:
    assert isinstance(command.job, LaunchJob)
    return command.job

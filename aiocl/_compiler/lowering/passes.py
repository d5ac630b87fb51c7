"""Runs the passes, in order, over each kernel of a module."""

from collections.abc import Callable, Iterable

from aiocl._compiler import ir
from aiocl._compiler.lowering import cfg
from aiocl._compiler.lowering.code import Bytecode, Grouping, KernelCode, ProgramCode, Variant
from aiocl._compiler.lowering.constants import number_variables
from aiocl._compiler.lowering.divergence import find_varying
from aiocl._compiler.lowering.emit import emit
from aiocl._compiler.lowering.errors import LoweringError
from aiocl._compiler.lowering.graph import Function
from aiocl._compiler.lowering.images import read_image_fields
from aiocl._compiler.lowering.inductions import split_inductions
from aiocl._compiler.lowering.irreducible import make_reducible
from aiocl._compiler.lowering.keeping import Keeping
from aiocl._compiler.lowering.loops import order_blocks
from aiocl._compiler.lowering.members import bring_members_together
from aiocl._compiler.lowering.nans import settle_nans
from aiocl._compiler.lowering.notes import (
    mark_loads_before_swaps,
    mark_unused_loads,
    note_used_atomics,
)
from aiocl._compiler.lowering.promote import promote_private_variables
from aiocl._compiler.lowering.provenance import attach_regions
from aiocl._compiler.lowering.rebuild import rebuild
from aiocl._compiler.lowering.retries import fuse_retries
from aiocl._compiler.lowering.schedule import schedule
from aiocl._compiler.lowering.selection import select_instructions
from aiocl._compiler.lowering.shadows import add_shadows
from aiocl._compiler.lowering.short_circuits import join_short_circuits
from aiocl._compiler.lowering.translate import KernelIR, translate
from aiocl._compiler.lowering.variables import lay_out_variables
from aiocl._core.bytecode import Storage
from aiocl._model import PLAIN_FORM, Form

MAX_PRIVATE_BYTES = 512 << 10
MAX_VARIABLE_BYTES = 4 << 30
_MOST_INSTRUCTIONS_TO_SPECIALISE = 1500
# Code that can split its groups has more to do for its local ids, so only large arrays justify it.
_MOST_PRIVATE_BYTES_IN_WHOLE_GROUPS = 4 << 10


def lower(
    text: str, checkpoint: Callable[[], None] = lambda: None, form: Form = PLAIN_FORM
) -> ProgramCode:
    """Lower the IR of a linked module. `checkpoint` is called often, and raises to cancel."""
    module = ir.read_module(text, checkpoint=checkpoint)
    variables, places = number_variables(module), ir.Places(module)
    _check_variable_sizes(variables)
    kernels = {
        kernel.name: _lower_kernel(KernelIR(kernel, variables, places, form))
        for kernel in module.kernels()
    }
    return ProgramCode(kernels, tuple(lay_out_variables(module, variables)))


def _check_variable_sizes(variables: Iterable[ir.Variable]) -> None:
    sizes = {variable.name: ir.read_type(variable).size for variable in variables}
    if (total := sum(sizes.values())) > MAX_VARIABLE_BYTES:
        raise LoweringError(
            f"the program's variables and constants need {total} bytes; the limit is"
            f" {MAX_VARIABLE_BYTES}, and the largest is '{max(sizes, key=sizes.__getitem__)}'"
        )


def _lower_kernel(kernel: KernelIR) -> KernelCode:
    function, keeping = _prepare(kernel)
    private_bytes = _bytes_in(function, Storage.PRIVATE)
    if private_bytes > MAX_PRIVATE_BYTES:
        raise LoweringError(
            f"kernel '{function.name}' needs {private_bytes} bytes of private memory for each"
            f" work-item; the limit is {MAX_PRIVATE_BYTES}"
        )
    others = []
    is_small = sum(map(len, kernel.blocks.values())) <= _MOST_INSTRUCTIONS_TO_SPECIALISE
    if is_small and kernel.form.is_plain:
        if function.grouping == Grouping.IDENTITY:
            if not function.cooperates:
                others.append(Variant.PACKED)
            if function.uses_sub_groups:  # In a row, their ids are the same for every batch.
                others.append(Variant.ROWS)
        elif any(
            n.op == "query" and n.imm[0].endswith("_id") and n.imm[1] for n in function.nodes()
        ):
            others.append(Variant.ROWS)
    general = _finish(kernel, function, keeping, Variant.GENERAL)
    variants: dict[int, Bytecode] = {Variant.GENERAL: general}
    for variant in others:
        variants[variant] = _finish(kernel, *_prepare(kernel), variant)
    return KernelCode(
        function.name,
        variants,
        function.grouping,
        _bytes_in(function, Storage.LOCAL),
        private_bytes,
        function.splits_groups,
        tuple(function.prints),
    )


def _prepare(kernel: KernelIR) -> tuple[Function, Keeping]:
    """The passes that do not depend on which values are uniform."""
    keeping = Keeping(kernel.function.module, kernel.places, kernel.form.keeps_variables)
    function = translate(kernel, keeping)
    cfg.number_blocks(function)
    cfg.turn_traps_into_checks(function)
    cfg.remove_trivial_phis(function)
    cfg.merge_chains(function)
    function.remove_dead_nodes()
    promote_private_variables(function, keeping)
    read_image_fields(function)
    make_reducible(function)
    fuse_retries(function)
    if function.scrutiny:
        join_short_circuits(function)
    attach_regions(function, keeping)
    order_blocks(function)
    is_large = _bytes_in(function, Storage.PRIVATE) > _MOST_PRIVATE_BYTES_IN_WHOLE_GROUPS
    function.splits_groups = is_large and not function.cooperates
    if function.scrutiny:
        mark_unused_loads(function)
        mark_loads_before_swaps(function)
        note_used_atomics(function)
        add_shadows(function)
    return function, keeping


def _bytes_in(function: Function, storage: Storage) -> int:
    return sum(region.size for region in function.regions if region.storage == storage)


def _finish(kernel: KernelIR, function: Function, keeping: Keeping, variant: Variant) -> Bytecode:
    find_varying(function, variant)
    split_inductions(function)
    algebra = rebuild(function, variant)
    if keeping.is_wanted:
        keeping.drop_unseen(function)
    settle_nans(function, algebra)
    if kernel.form.is_plain:  # The watch sees each lane's access by itself.
        bring_members_together(function)
    select_instructions(function, algebra)
    schedule(function, algebra.prologue)
    return emit(function, algebra.prologue, kernel.places, keeping)

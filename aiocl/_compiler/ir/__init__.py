"""The one reader and writer of LLVM IR, its structures, and the rewrites that work on them.

Clang prints IR as text, and reads it back to link and optimise it. No code outside this package
looks at that text, and within it only the reader does. So a strange name, or a string that looks
like IR, has one place in which to be understood.

`read_module` gives a `Module`, with its named structs and its symbols: each `Function` and
`Variable`, and which symbols it uses. That outline is all that most steps need. The large parts are
parsed only when they are asked for:

    module = read_module(text)
    for function in module.functions():
        for position, instruction in Body(function).with_opcodes("sdiv"):
            dividend, divisor = instruction.operation.operands

An `Instruction` holds an `Operation`, whose operands are `Value`s, each with its `Type`. A constant
expression holds an `Operation` too. `read_contents` gives a variable's initialiser, and
`MetadataList`, `DebugRecord` and `Places` read metadata.

A rewrite changes a symbol's attributes in place, and its instructions through an `Edit`.
`write_module` then gives the text again, in which whatever was not changed is copied as it was
read. Every step takes time in proportion to the module's size, and calls the module's `checkpoint`
as it goes, so that a build can be cancelled.

    Structures   types, values, module
    Reading      reader (a module), parser (one line), metadata, spelling (names and numbers), names
    Writing      writer, editing, file_names
    Rewrites     long_long, array_indices, lifetimes, undefined_behaviour, private_variables,
                 alignment, denormals, inlining, declarations, points
"""

from typing import TYPE_CHECKING

from aiocl._compiler.ir.file_names import files_in, rename_files
from aiocl._model import load_on_demand

if TYPE_CHECKING:
    from aiocl._compiler.ir.alignment import require_alignment
    from aiocl._compiler.ir.array_indices import INDEX, array_of, describe_indices
    from aiocl._compiler.ir.declarations import DESCRIPTION, VARIABLE, mark_variables
    from aiocl._compiler.ir.denormals import flush_arguments, flush_denormals, flushes_denormals
    from aiocl._compiler.ir.editing import drop_promises, remove_calls, rename
    from aiocl._compiler.ir.handles import with_plain_handles
    from aiocl._compiler.ir.inlining import (
        drop_restrict,
        inline_everything,
        make_internal,
        make_portable,
        put_callers_first,
    )
    from aiocl._compiler.ir.lifetimes import DECLARED, ENDED, RESULT_DECLARED, mark_lifetimes
    from aiocl._compiler.ir.long_long import (
        first_long_long,
        has_wide_products,
        may_have_long_longs,
        split_long_longs,
    )
    from aiocl._compiler.ir.loop_turns import END_TURN, mark_turns
    from aiocl._compiler.ir.metadata import DebugRecord, MetadataList, Place, Places, place_of
    from aiocl._compiler.ir.module import Contents, Function, Module, Parameter, Symbol, Variable
    from aiocl._compiler.ir.names import KERNEL_BODY_PREFIX, variable_name
    from aiocl._compiler.ir.points import (
        BRANCH,
        ENTER,
        RESULT,
        STEP,
        mark_points,
        operation_of,
    )
    from aiocl._compiler.ir.private_variables import KEEP, keep_private_accesses
    from aiocl._compiler.ir.reader import (
        Body,
        read_attachments,
        read_contents,
        read_module,
        read_type,
    )
    from aiocl._compiler.ir.types import BFLOAT, DOUBLE, HALF, LABEL, VOID, Kind, Type, round_up
    from aiocl._compiler.ir.undefined_behaviour import define_behaviour
    from aiocl._compiler.ir.values import (
        BINARY_OPCODES,
        CAST_OPCODES,
        Aggregate,
        Attachments,
        Blank,
        Expression,
        Global,
        Instruction,
        Local,
        Number,
        Operation,
        String,
        Value,
        type_in_memory,
    )
    from aiocl._compiler.ir.writer import write_function, write_module, write_type
else:
    # A build that is found in the cache needs none of these.
    __getattr__ = load_on_demand(
        __name__,
        {
            "alignment": ("require_alignment",),
            "array_indices": ("INDEX", "array_of", "describe_indices"),
            "declarations": ("DESCRIPTION", "VARIABLE", "mark_variables"),
            "denormals": ("flush_arguments", "flush_denormals", "flushes_denormals"),
            "editing": ("drop_promises", "remove_calls", "rename"),
            "handles": ("with_plain_handles",),
            "inlining": (
                *("drop_restrict", "inline_everything", "make_internal"),
                *("make_portable", "put_callers_first"),
            ),
            "lifetimes": ("DECLARED", "ENDED", "RESULT_DECLARED", "mark_lifetimes"),
            "long_long": (
                *("first_long_long", "has_wide_products"),
                *("may_have_long_longs", "split_long_longs"),
            ),
            "loop_turns": ("END_TURN", "mark_turns"),
            "metadata": ("DebugRecord", "MetadataList", "Place", "Places", "place_of"),
            "module": ("Contents", "Function", "Module", "Parameter", "Symbol", "Variable"),
            "names": ("KERNEL_BODY_PREFIX", "variable_name"),
            "points": ("BRANCH", "ENTER", "RESULT", "STEP", "mark_points", "operation_of"),
            "private_variables": ("KEEP", "keep_private_accesses"),
            "reader": ("Body", "read_attachments", "read_contents", "read_module", "read_type"),
            "types": ("BFLOAT", "DOUBLE", "HALF", "LABEL", "VOID", "Kind", "Type", "round_up"),
            "undefined_behaviour": ("define_behaviour",),
            "values": (
                *("BINARY_OPCODES", "CAST_OPCODES", "Aggregate", "Attachments", "Blank"),
                *("Expression", "Global", "Instruction", "Local", "Number"),
                *("Operation", "String", "Value", "type_in_memory"),
            ),
            "writer": ("write_function", "write_module", "write_type"),
        },
    )

__all__ = [
    "BFLOAT",
    "BINARY_OPCODES",
    "BRANCH",
    "CAST_OPCODES",
    "DECLARED",
    "DESCRIPTION",
    "DOUBLE",
    "ENDED",
    "END_TURN",
    "ENTER",
    "HALF",
    "INDEX",
    "KEEP",
    "KERNEL_BODY_PREFIX",
    "LABEL",
    "RESULT",
    "RESULT_DECLARED",
    "STEP",
    "VARIABLE",
    "VOID",
    "Aggregate",
    "Attachments",
    "Blank",
    "Body",
    "Contents",
    "DebugRecord",
    "Expression",
    "Function",
    "Global",
    "Instruction",
    "Kind",
    "Local",
    "MetadataList",
    "Module",
    "Number",
    "Operation",
    "Parameter",
    "Place",
    "Places",
    "String",
    "Symbol",
    "Type",
    "Value",
    "Variable",
    "array_of",
    "define_behaviour",
    "describe_indices",
    "drop_promises",
    "drop_restrict",
    "files_in",
    "first_long_long",
    "flush_arguments",
    "flush_denormals",
    "flushes_denormals",
    "has_wide_products",
    "inline_everything",
    "keep_private_accesses",
    "make_internal",
    "make_portable",
    "mark_lifetimes",
    "mark_points",
    "mark_turns",
    "mark_variables",
    "may_have_long_longs",
    "operation_of",
    "place_of",
    "put_callers_first",
    "read_attachments",
    "read_contents",
    "read_module",
    "read_type",
    "remove_calls",
    "rename",
    "rename_files",
    "require_alignment",
    "round_up",
    "split_long_longs",
    "type_in_memory",
    "variable_name",
    "with_plain_handles",
    "write_function",
    "write_module",
    "write_type",
]

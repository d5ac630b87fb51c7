"""Writes the structures as text that Clang reads. What was never read is copied out as it is."""

from collections.abc import Iterable, Mapping, Sequence

from aiocl._compiler.ir.module import Contents, Function, Module, Variable
from aiocl._compiler.ir.parser import KNOWN_OPCODES, ONE_TYPE_FOR_BOTH, TAIL_MARKS, TYPE_FIRST
from aiocl._compiler.ir.reader import LINES_PER_STEP
from aiocl._compiler.ir.spelling import write_bytes, write_name, write_number, write_text
from aiocl._compiler.ir.types import Kind, Type
from aiocl._compiler.ir.values import (
    CAST_OPCODES,
    Aggregate,
    Attachments,
    Attributes,
    Blank,
    Expression,
    Global,
    Instruction,
    Local,
    Number,
    Operation,
    String,
    Value,
)


def write_module(module: Module) -> bytes:
    lines = module.unread_preamble.copy()
    lines += (f"%{write_name(n)} = type {_struct_body(t)}" for n, t in module.structs.items())
    lines += map(_variable, module.variables())
    for function in module.functions():
        module.checkpoint()
        lines += _function_lines(function)
    for name, words in module.attribute_groups.items():
        lines.append(f"attributes {name} = {{ {' '.join(words)} }}")
    lines += module.unread_named_metadata
    lines += module.unread_metadata
    pieces = []
    for start in range(0, len(lines), LINES_PER_STEP):
        module.checkpoint()
        pieces.append("\n".join(lines[start : start + LINES_PER_STEP]).encode())
    return b"\n".join(pieces)


def write_function(function: Function) -> str:
    return "\n".join(_function_lines(function))


def _words(*words: str) -> str:
    return " ".join(filter(None, words))


def _function_lines(function: Function) -> list[str]:
    parameters = [
        _words(write_type(type_), _attributes(attributes), name and f"%{write_name(name)}")
        for type_, attributes, name in function.parameters
    ]
    signature = _words(
        function.linkage,
        *function.qualifiers,
        write_type(function.result),
        f"@{write_name(function.name)}({', '.join(parameters + ['...'] * function.is_variadic)})",
        function.unnamed_address,
        *function.attributes,
    )
    attachments = _attachments(function.attachments, " ")
    if not function.is_defined:
        return [f"declare{attachments} {signature}"]
    return [f"define {signature}{attachments} {{", *function.unread_body, "}"]


def _variable(variable: Variable) -> str:
    # Of the qualifiers, only this one follows the address space.
    late = "externally_initialized"
    return _words(
        f"@{write_name(variable.name)} =",
        variable.linkage or ("" if variable.is_defined else "external"),
        *(word for word in variable.qualifiers if word != late),
        f"addrspace({variable.space})" if variable.space else "",
        late if late in variable.qualifiers else "",
        variable.keyword,
        variable.unread_contents,
    )


def write_contents(contents: Contents) -> str:
    type_, initialiser, align, options, attachments = contents
    parts = [_words(write_type(type_), _value(initialiser) if initialiser else ""), *options]
    return ", ".join(parts + [f"align {align}"] * bool(align)) + _attachments(attachments, ", ")


def write_blocks(blocks: Mapping[str, Iterable[Instruction]]) -> list[str]:
    lines = []
    for label, instructions in blocks.items():
        lines.append(f"{write_name(label)}:")
        lines += map(write_instruction, instructions)
    return lines


def write_instruction(instruction: Instruction) -> str:
    result = f"%{write_name(instruction.result)} = " if instruction.result else ""
    attachments = _attachments(instruction.attachments, ", ")
    return f"  {result}{_operation(instruction.operation)}{attachments}"


def _attachments(attachments: Attachments, separator: str) -> str:
    return "".join(f"{separator}!{purpose} {node}" for purpose, node in attachments.items())


def _attributes(attributes: Attributes) -> str:
    words = []
    for name, argument in attributes.items():
        text = write_type(argument) if isinstance(argument, Type) else argument
        words.append(f"align {text}" if name == "align" else f"{name}({text})" if text else name)
    return " ".join(words)


def write_type(type_: Type) -> str:
    kind = type_.kind
    if kind is Kind.INTEGER:
        return f"i{type_.bits}"
    if kind is Kind.POINTER:
        return f"ptr addrspace({type_.space})" if type_.space else "ptr"
    if kind is Kind.STRUCT:
        return f"%{write_name(type_.name)}" if type_.name else _struct_body(type_)
    if kind is Kind.HANDLE:
        return f"target({write_text(type_.name)}{type_.details})"
    if type_.element is None:
        return type_.name
    element = write_type(type_.element)
    if kind is Kind.FUNCTION:
        return f"{element} ({', '.join([*map(write_type, type_.fields), '...'])})"
    return _enclosed(type_, f"{type_.count} x {element}")


def _struct_body(type_: Type) -> str:
    return _enclosed(type_, ", ".join(map(write_type, type_.fields)))


def _enclosed(type_: Type, inside: str) -> str:
    """Put the brackets of a vector, array or struct around its parts, for a type or a constant."""
    if type_.kind is Kind.STRUCT:
        return f"<{{ {inside} }}>" if type_.is_packed else f"{{ {inside} }}"
    return f"<{inside}>" if type_.kind is Kind.VECTOR else f"[{inside}]"


def _value(value: Value) -> str:
    if isinstance(value, Local):
        return f"%{write_name(value.name)}"
    if isinstance(value, Global):
        return f"@{write_name(value.name)}"
    if isinstance(value, Number):
        return write_number(value.bits, value.type)
    if isinstance(value, Blank):
        return value.keyword
    if isinstance(value, String):
        return f"c{write_bytes(value.data)}"
    if isinstance(value, Aggregate):
        return _enclosed(value.type, _typed(*value.members))
    if isinstance(value, Expression):
        operation = value.operation
        return _words(operation.opcode, *operation.flags, f"({_typed_operands(operation)})")
    return value.text


def _typed(*values: Value) -> str:
    return ", ".join(f"{write_type(value.type)} {_value(value)}" for value in values)


def _typed_operands(operation: Operation) -> str:
    operands = _typed(*operation.operands)
    if operation.opcode in CAST_OPCODES:
        return f"{operands} to {write_type(operation.type)}"
    if operation.opcode in TYPE_FIRST:
        return write_type(operation.type) + (operands and f", {operands}")
    return operands


def _operation(operation: Operation) -> str:
    opcode, operands = operation.opcode, operation.operands
    if opcode == "call":
        return _call(operation)
    if opcode not in KNOWN_OPCODES:
        return _words(opcode, *operation.suffix)
    pairs = zip(operands[::2], operands[1::2], strict=False)
    if opcode in ONE_TYPE_FOR_BOTH:
        text = f"{_typed(operands[0])}, {_value(operands[1])}"
    elif opcode == "phi":
        edges = ", ".join(f"[ {_value(value)}, {_value(label)} ]" for value, label in pairs)
        text = f"{write_type(operation.type)} {edges}"
    elif opcode == "switch":
        head, *cases = (_typed(*pair) for pair in pairs)
        text = _words(head, "[", *cases, "]")
    elif opcode == "ret" and not operands:
        text = "void"
    else:
        text = _typed_operands(operation)
    for word in operation.suffix:
        # Of these words, only those about the order of an atomic access follow without a comma.
        text += f", {word}" if word[0].isdigit() or word.startswith("align ") else f" {word}"
    return _words(opcode, *operation.flags, text)


def _call(operation: Operation) -> str:
    callee, *values = operation.operands
    attributes: Sequence[Attributes] = operation.argument_attributes or [{}] * len(values)
    arguments = ", ".join(
        _words(write_type(value.type), _attributes(said), _value(value))
        for value, said in zip(values, attributes, strict=True)
    )
    bundles = ", ".join(f"{write_text(tag)}({_typed(*facts)})" for tag, facts in operation.bundles)
    return _words(
        *(flag for flag in operation.flags if flag in TAIL_MARKS),
        "call",
        *(flag for flag in operation.flags if flag not in TAIL_MARKS),
        write_type(operation.type),
        f"{_value(callee)}({arguments})",
        *operation.suffix,
        bundles and f"[ {bundles} ]",
    )

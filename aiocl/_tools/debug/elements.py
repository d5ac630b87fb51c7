"""Finds what a request to watch names in a launch, or says why there is no such thing."""

from aiocl._compiler import TypeKind
from aiocl._devices.interpreter import RAW, LaunchValues, Part, Span, element_of, member_named
from aiocl._model import WatchRequest
from aiocl._tools.debug.searches import some_of

NO_NAMES = "the program is from a binary that was built without the names of its variables"


class NotFound(Exception):
    """Its message says what there is instead."""


def find_elements(
    values: LaunchValues, request: WatchRequest, is_its_kernel: bool
) -> list[tuple[Span, Part]]:
    """A variable of a function has a part for each place that calls the function.

    In another kernel than the request's, only the variables at program scope count.
    """
    variables = values.code.symbols.variables
    seen = [
        s for s in values.variables if is_its_kernel or variables[s.variable].is_at_program_scope
    ]
    name, path = request.variable, request.path
    if is_its_kernel and (argument := values.arguments.get(name)):
        spans, first = [argument], [_element_of_argument(values, argument, path)]
        path = path[1:]
    elif spans := [span for span in seen if span.part.name == name]:
        first = [span.part for span in spans]
    elif not values.variables and values.arguments:
        raise NotFound(NO_NAMES)
    else:
        known = some_of(filter(None, (span.part.name for span in values.variables)))
        raise NotFound(f"kernel '{request.kernel}' has no variable '{name}'; it has {known}")
    found, failure = [], NotFound()
    for span, part in zip(spans, first, strict=True):
        try:
            for step in path:
                part = inside(values, part, step)
            found.append((span, part))
        except NotFound as error:  # Another function may have a variable of that name.
            failure = error
    if not found:
        raise failure
    return found


def _element_of_argument(values: LaunchValues, span: Span, path: tuple[int | str, ...]) -> Part:
    whole = span.part
    if whole.type == RAW:
        raise NotFound(NO_NAMES)
    type_ = values.types[whole.type]
    if type_.kind != TypeKind.POINTER or not (size := values.types[type_.element].size):
        raise NotFound(f"'{whole.name}' has the type {type_.name}, which has no elements")
    if not path or isinstance(path[0], str):
        raise NotFound(f"'{whole.name}' is a pointer: name an element, such as {whole.name}[0]")
    first = -((whole.address - span.bounds.address) // size)
    end = (span.bounds.address + span.bounds.size - whole.address) // size
    _check_index(whole, path[0], first, end)
    return element_of(values.types, whole, path[0])


def _check_index(whole: Part, index: int, first: int, end: int) -> None:
    if not first <= index < end:
        known = f"its indices are {first} to {end - 1}" if first < end else "it has none"
        raise NotFound(f"'{whole.name}' has no element {index}; {known}")


def inside(values: LaunchValues, whole: Part, step: int | str) -> Part:
    """An element of an array, a component of a vector, or a member."""
    types, type_ = values.types, values.types[whole.type]
    if isinstance(step, int):
        if type_.kind == TypeKind.POINTER:
            raise NotFound(f"'{whole.name}' is a pointer, and is not one of the kernel's arguments")
        _check_index(whole, step, 0, type_.length)
        return element_of(types, whole, step)
    names = [name for name, _, _ in type_.members if name]
    if type_.kind == TypeKind.VECTOR:
        components = [element_of(types, whole, index) for index in range(type_.length)]
        names = [component.name.rpartition(".")[2] for component in components]
        for index, component in enumerate(components):
            if step.lower() in (
                f"s{index:x}",
                "xyzw"[index : index + 1],
                "rgba"[index : index + 1],
            ):
                return component
    if member := member_named(types, whole, step):
        return member
    raise NotFound(f"'{whole.name}' has no member '{step}'; it has {some_of(names)}")

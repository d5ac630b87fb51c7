"""Says where an unspecified value came from, and describes its use."""

from __future__ import annotations

from collections.abc import Sequence

from aiocl._core.bytecode import Alert, Cause
from aiocl._devices.interpreter import InterpretedLaunch
from aiocl._model import Finding, FindingKind, Site
from aiocl._scheduler import Command
from aiocl._tools.checks.contents import Clue, Origin
from aiocl._tools.checks.messages import about, indented

USES: dict[int, str] = {
    Alert.BRANCH: "decides a branch by",
    Alert.ADDRESS: "computes an address from",
    Alert.PRINT: "prints",
    Alert.CALL: "gives a barrier, a fence or a function of its whole group",
}
_CAUSES = {
    Cause.CONSTANT: "an expression that has no value",
    Cause.DIVISION: "an integer division by zero, or of the lowest value by -1",
    Cause.CONVERSION: "a float that its integer type cannot hold; convert_type_sat would clamp it",
    Cause.MUL24: "mul24 or mad24 of a factor that needs more than 24 bits",
    Cause.CLAMP: "clamp with a minimum above its maximum",
    Cause.SMOOTHSTEP: "smoothstep of a NaN, or with edges that are not in order",
    Cause.BITFIELD: "a bit field that does not lie within its integer",
    Cause.NO_SUCH_LANE: "a sub-group function that names a work-item outside its sub-group",
    Cause.INACTIVE_LANE: "a shuffle or a broadcast from a work-item that did not make the call",
    Cause.EMPTY_BALLOT: "the search for a bit in a ballot that has none",
    Cause.MIN_MAX: "min or max of a NaN; fmin and fmax would ignore it",
    Cause.MIX: "mix with a weight outside 0 to 1",
}


def origin_in_code(ran: InterpretedLaunch, number: int) -> Origin:
    """`number` is a position in the bytecode's origins."""
    listing, command = ran.listing, ran.command
    cause, name, frame = listing.code.origins[number]
    kind, words = FindingKind.UNSPECIFIED_VALUE, _CAUSES.get(Cause(cause), "")
    if cause == Cause.NO_RETURN:
        words = f"'{name}', which ends without returning a value"
    elif cause == Cause.UNSET:
        # In a binary of an unchecked build, a returned variable has the name of its destination.
        variable = (
            f"'{listing.as_written(name, frame)}'"
            if listing.mentions(name, frame)
            else "a variable"
        )
        kind, words = FindingKind.UNINITIALIZED_READ, f"{variable}, which is read before it is set"
    return Origin(kind, command.name, (listing.site(frame),), words, listing.quote(frame), command)


def origin_in_memory(
    ran: InterpretedLaunch, instruction: int, region: int, where: str, clue: Clue | None
) -> Origin:
    listing, quote, sites = ran.listing, ran.quote(instruction), [ran.location(instruction)]
    if region >= 0 and (declaration := listing.code.regions[region].declaration) >= 0:
        quote.append(f"declared at {listing.quote(declaration)[0]}")
        sites.append(listing.site(declaration))
    words = f"memory that nothing has written, such as {where}"
    kind, command = FindingKind.UNINITIALIZED_READ, ran.command
    return Origin(kind, command.name, tuple(sites), words, quote, command, clue)


def unknown_origin(command: Command) -> Origin:
    words = "one of more places than the checks can tell apart"
    return Origin(FindingKind.UNINITIALIZED_READ, command.name, (), words, (), command)


def describe_use(
    origin: Origin, use: Sequence[str], ending: str, sites: Sequence[Site], users: Sequence[Command]
) -> Finding:
    """`use` are the lines that say what was done with the value, by the first of `users`."""
    elsewhere = "" if origin.command is users[0] else f", in an earlier launch of '{origin.kernel}'"
    lines = [
        *use,
        f"the value comes from {origin.words}{elsewhere}",
        *indented(origin.quote),
        ending,
    ]
    commands = dict.fromkeys([*users, origin.command])
    return about(origin.kind, lines, [*sites, *origin.sites], commands)

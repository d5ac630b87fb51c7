"""A run, described by its departures from the default run, and the token that stores it."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

from aiocl._model import Checks, Error, ErrorCode, Semantics

Loop = Literal["trio", "asyncio"]
LOOPS = get_args(Loop)
MAX_BYTES = 1 << 24

# Every run leaves these orders open, so that the scheduler asks the director about them. If each
# answer is 0, the run is the same as under the default semantics.
_NEUTRAL = Semantics(
    build_order="any",
    callback_order_within_status="any",
    callback_order_across_events="any",
    ready_order="any",
    start_timing="any",
    work_group_order="any",
)


@dataclass(frozen=True)
class Plan:
    """Everything that a run does not do in the default way."""

    fields: Mapping[str, Any] = field(default_factory=dict)
    """The fields of `Semantics` that it changes."""
    decisions: Mapping[str, int] = field(default_factory=dict)
    """The answers, other than 0, to a `Director`'s questions."""
    pinned: Mapping[str, Any] = field(default_factory=dict)
    """Fields that the user has taken out of the search."""
    check: Checks | None = None
    loop: Loop = "trio"
    """The event loop that a scenario runs under. A whole program brings its own."""

    def semantics(self) -> Semantics:
        return _NEUTRAL.replace(**{**self.fields, **self.pinned})

    def with_fields(self, fields: Mapping[str, Any]) -> Plan:
        free = {name: value for name, value in fields.items() if name not in self.pinned}
        return replace(self, fields={**self.fields, **free})

    def with_decisions(self, decisions: Mapping[str, int]) -> Plan:
        return replace(self, decisions={**self.decisions, **decisions})

    def choices(self) -> list[str]:
        """The names of its fields and decisions, which never clash."""
        return [*self.fields, *self.decisions]

    def only(self, choices: Iterable[str]) -> Plan:
        kept = set(choices)
        fields = {name: value for name, value in self.fields.items() if name in kept}
        decisions = {key: value for key, value in self.decisions.items() if key in kept}
        return replace(self, fields=fields, decisions=decisions)

    def without(self, choices: Iterable[str]) -> Plan:
        return self.only(set(self.choices()).difference(choices))

    def token(self) -> str:
        """The plan as text. It has only letters, digits and a hyphen, so it needs no quoting."""
        check = _packed(self.check) if self.check else 0
        # Format 2 adds the loop. A run under trio keeps format 1, which every release can read.
        version, more = ("v1", []) if self.loop == "trio" else ("v2", [self.loop])
        parts = [self.fields, self.decisions, self.pinned, check, *more]
        packed = zlib.compress(json.dumps(parts, separators=(",", ":")).encode(), 9)
        return f"{version}-{base64.b32encode(packed).decode().rstrip('=').lower()}"

    @staticmethod
    def from_token(token: str) -> Plan:
        version, _, text = str(token).strip().lower().partition("-")
        if version not in ("v1", "v2"):
            raise _bad_token(token, "this aiocl reads those that start with v1- or v2-")
        try:
            packed = base64.b32decode(text + "=" * (-len(text) % 8), casefold=True)
            unpacker = zlib.decompressobj()
            parts = json.loads(unpacker.decompress(packed, MAX_BYTES))
            if version == "v1":
                parts.append("trio")
            fields, decisions, pinned, check, loop = parts
            answers = {key: int(answer) for key, answer in decisions.items()}
            checks = _unpacked(*check) if check else None
            plan = Plan(dict(fields), answers, dict(pinned), checks, loop)
        except (ValueError, TypeError, LookupError, AttributeError, zlib.error):
            plan = None
        if plan is None or not unpacker.eof or plan.loop not in LOOPS:
            raise _bad_token(token, "it is damaged or cut short")
        plan.semantics()  # This raises if the token has a field from a later release.
        return plan


def _packed(checks: Checks) -> list[object]:
    """`keep_going` is left out unless it is set, so that other plans keep their tokens."""
    return [checks.suppress, checks.strict, *([True] if checks.keep_going else [])]


def _unpacked(suppress: list[str], strict: bool, keep_going: bool = False) -> Checks:
    return Checks(suppress=suppress, strict=strict, keep_going=keep_going)


def _bad_token(token: object, reason: str) -> Error:
    return Error(f"{token!r:.60} is not a replay token: {reason}", ErrorCode.INVALID_VALUE)

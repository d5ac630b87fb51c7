"""The semantics that exploration chooses among, and how to say each choice in words."""

import enum
import random
from collections.abc import Mapping, Set
from typing import Any, NamedTuple

from aiocl._model import LIMIT_FIELDS
from aiocl._model.profiles import SHIPPED, changed_fields, load_semantics, violations


class Feature(enum.Enum):
    """Something that a program does, without which some fields cannot matter to it."""

    COMMANDS = enum.auto()
    OUT_OF_ORDER = enum.auto()
    CALLBACKS = enum.auto()
    EVENT_CALLBACKS = enum.auto()
    EARLY_CALLBACKS = enum.auto()
    BUILDS = enum.auto()
    BUILD_CALLBACKS = enum.auto()
    REFUSED_BUILDS = enum.auto()
    FAILED_BUILDS = enum.auto()
    FAILED_COMMANDS = enum.auto()
    DESTRUCTORS = enum.auto()
    SVM_FREE = enum.auto()
    SUB_GROUPS = enum.auto()


class Option(NamedTuple):
    """One legal value of a field, other than its default."""

    field: str
    value: object
    matters_with: Feature | None
    """The value can only matter to a program with this feature.

    None means that it is tried only where callbacks run on threads. An async callback may await a
    command, and so must not hold back commands or other callbacks.
    """
    words: str
    """What then happens. `{stage}` and `{call}` stand for those of the build concerned."""
    chance: float = 0.3
    """How likely a random run is to have it."""


_F = Feature
OPTIONS = (
    *(
        Option("sub_group_size", size, _F.SUB_GROUPS, f"sub-groups have {size} work-items", 0.2)
        for size in (32, 8, 64, 4, 128)
    ),
    Option("needs_flush", True, _F.COMMANDS, "commands start only once their queue is flushed"),
    Option(
        "build_callback",
        "before_return",
        _F.BUILD_CALLBACKS,
        "the {stage} callback runs before `{call}` returns",
    ),
    Option("builds_block", True, _F.BUILDS, "a compile, link or build blocks until it is done"),
    Option(
        "late_callback",
        "inside_call",
        _F.EVENT_CALLBACKS,
        "a callback that is added to a finished event runs inside the call that adds it",
    ),
    Option(
        "callback_thread",
        "trigger",
        _F.EVENT_CALLBACKS,
        "an event callback runs inside the call that set it off",
    ),
    Option(
        "callback_timing", "any", _F.CALLBACKS, "a wait returns before the callbacks have run", 0.75
    ),
    Option("callback_delay", 0.002, _F.CALLBACKS, "callbacks run late, after waits have returned"),
    Option(
        "callback_order_across_statuses",
        "any",
        _F.EARLY_CALLBACKS,
        "SUBMITTED and RUNNING callbacks run only once their command has ended",
        0.5,
    ),
    Option(
        "callbacks_overlap",
        "never",
        None,
        "no callback starts until the last one has returned",
        0.2,
    ),
    Option("callbacks_overlap", "freely", None, "callbacks run at once, on several threads", 0.2),
    Option(
        "waits_overtake_callbacks",
        False,
        _F.CALLBACKS,
        "a wait returns only after the event's callbacks have",
        0.2,
    ),
    Option(
        "dependents_overtake_callbacks",
        False,
        None,
        "a command starts only after the callbacks of those before it have returned",
        0.2,
    ),
    Option(
        "out_of_order_queues",
        "keep_order",
        _F.OUT_OF_ORDER,
        "an out-of-order queue runs its commands in order",
        0.15,
    ),
    Option(
        "failed_link_with_callback",
        "error",
        _F.FAILED_BUILDS,
        "the call that starts a link reports its failure at once",
        0.5,
    ),
    Option(
        "failed_build_with_callback",
        "error",
        _F.FAILED_BUILDS,
        "the call that starts a compile or build reports its failure at once",
        0.5,
    ),
    Option(
        "callback_when_build_cannot_begin",
        True,
        _F.REFUSED_BUILDS,
        "a build callback runs although its call was refused",
    ),
    Option(
        "dependent_status",
        "inherited",
        _F.FAILED_COMMANDS,
        "a command whose dependency failed takes that one's code",
    ),
    Option(
        "dependent_callback",
        "inherited",
        _F.FAILED_COMMANDS,
        "the callback of a command whose dependency failed gets that one's code",
    ),
    Option(
        "failure_spreads",
        "wait_list",
        _F.FAILED_COMMANDS,
        "the commands behind a failed one in its queue still run",
    ),
    Option(
        "failure_spreads", "context", _F.FAILED_COMMANDS, "one failure fails every pending command"
    ),
    Option(
        "failure_fires_early_callbacks",
        False,
        _F.FAILED_COMMANDS,
        "a command that fails before it starts gets no SUBMITTED or RUNNING callback",
    ),
    Option(
        "queue_after_failure",
        "usable",
        _F.FAILED_COMMANDS,
        "a queue runs new commands after one has failed",
    ),
    Option(
        "queue_after_failure",
        "unusable",
        _F.FAILED_COMMANDS,
        "a queue stays unusable after a command has failed",
    ),
    Option(
        "destructors_run",
        "inside_release",
        _F.DESTRUCTORS,
        "a destructor callback runs inside the release",
    ),
    Option(
        "svm_free_callback",
        "after_completion",
        _F.SVM_FREE,
        "an SVM free callback runs after its event has completed",
    ),
)

# The words for values that are not explored by themselves, but come with a driver's profile.
_OTHER_WORDS: dict[tuple[str, object], str] = {
    ("failed_link_returns", "null"): "a failed link returns no program",
    ("failed_link_callback_gets", "null"): "the callback of a failed link gets no program",
    ("failed_link_callback_gets", "dead_handle"): (
        "the callback of a failed link gets a handle that is not valid"
    ),
    ("null_link_devices", ("gpu",)): "a failed link returns no program in a context with a GPU",
    ("dependent_status", 0): "a command whose dependency failed has the status COMPLETE",
    ("dependent_status", -1): "a command whose dependency failed has the status -1",
    ("dependent_callback", "complete"): (
        "the callback of a command whose dependency failed is told COMPLETE"
    ),
    ("dependent_callback", "never"): "a command whose dependency failed gets no callback",
    ("svm_pointers_accept_empty_null", False): "an empty set of SVM pointers is refused",
    ("svm_pointers_accept_empty_pointer", True): "an SVM pointer set of size 0 is accepted",
    ("macros", ("cl_khr_icd",)): "the macro cl_khr_icd is defined",
    ("ready_order", "newest"): "of the commands that are ready, the newest starts first",
    ("callback_order_within_status", "reversed"): "the callback that was added last runs first",
    ("callback_order_across_statuses", "reversed"): "an event's COMPLETE callback runs first",
    ("callback_order_across_events", "reversed"): "the latest event's callbacks run first",
    ("out_of_order_queues", "unsupported"): "an out-of-order queue is refused",
}
_WORDS = {(option.field, option.value): option.words for option in OPTIONS} | _OTHER_WORDS

# A program may ask for these and refuse a device that lacks them, so they are not explored.
_CAPABILITIES = {"has_svm", "opencl_c_versions", "struct_pointer_versions", *LIMIT_FIELDS}
_CAPABILITIES |= {"sub_group_size"}  # It may be 0. OPTIONS has the sizes that are explored.


def field_words(name: str, value: object) -> str:
    return _WORDS.get((name, value), f"{name} is {value!r}")


def field_meaning(name: str, value: object) -> str:
    """The same for a profile's setting, with no build in mind. It is "" if there are no words."""
    if (name, value) == ("build_callback", "before_return"):
        return "the callback of a compile, link or build runs before its call returns"
    return _WORDS.get((name, value), "")


def random_fields(generator: random.Random, threads: bool, seen: Set[Feature]) -> dict[str, Any]:
    """The size of sub-groups changes the devices, so it is drawn only if a kernel has used them."""
    return {
        option.field: option.value
        for option in OPTIONS
        if option.matters_with is not Feature.SUB_GROUPS or Feature.SUB_GROUPS in seen
        if (threads or option.matters_with) and generator.random() < option.chance
    }


def quirky_drivers() -> dict[str, dict[str, Any]]:
    """The fields of each shipped profile that breaks the specification."""
    drivers = {}
    for name in SHIPPED:
        if violations(semantics := load_semantics(name)):
            drivers[name] = {
                field: value
                for field, value in changed_fields(semantics).items()
                if field not in _CAPABILITIES and value != "unsupported"
            }
    return drivers


def drivers_with(quirks: Mapping[str, object]) -> tuple[str, ...]:
    """The shipped profiles that have all of these values."""
    having = quirky_drivers().items() if quirks else ()
    return tuple(name for name, fields in having if quirks.items() <= fields.items())

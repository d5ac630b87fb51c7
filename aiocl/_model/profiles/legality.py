"""Which values of `Semantics` the OpenCL specification forbids."""

from collections.abc import Callable
from typing import Any

from aiocl._model.semantics import Semantics

_VALID_PROGRAM = "a link that can begin must return a valid program"
_UNPROMPTED = "a callback must run once its status is reached, whether or not the host waits"

# For each field: a test for its forbidden values, and the rule that they break.
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "failed_link_returns": (lambda value: value != "program", _VALID_PROGRAM),
    "null_link_devices": (bool, _VALID_PROGRAM),
    "failed_link_callback_gets": (
        lambda value: value != "program",
        "the link callback must get the program that the call returns",
    ),
    "callback_thread": (lambda value: value == "waiter", _UNPROMPTED),
    "late_callback": (lambda value: value == "at_next_wait", _UNPROMPTED),
    "callback_status": (
        lambda value: value != "registered",
        "a callback must get the status that it was registered for",
    ),
    "dependent_status": (
        lambda value: value == 0,
        "a command that was terminated must have a negative status",
    ),
    "dependent_callback": (
        lambda value: value in ("complete", "never"),
        "a terminated command's COMPLETE callback must be called, with an error code",
    ),
    "svm_pointers_accept_empty_null": (
        lambda value: not value,
        "size 0 with NULL must clear the set of SVM pointers",
    ),
    "macros": (
        lambda macros: any(macro.partition("=")[0] == "cl_khr_icd" for macro in macros),
        "an extension that does not affect the language has no macro",
    ),
}


def violations(semantics: Semantics) -> dict[str, str]:
    """The fields whose values break the specification, each with the rule that it breaks."""
    return {
        name: rule
        for name, (is_forbidden, rule) in _RULES.items()
        if is_forbidden(getattr(semantics, name))
    }

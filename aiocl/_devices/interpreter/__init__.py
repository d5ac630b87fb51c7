"""The built-in device."""

from aiocl._devices.interpreter.artifact import PREFERRED_MULTIPLE
from aiocl._devices.interpreter.backend import InterpreterBackend

__all__ = ["PREFERRED_MULTIPLE", "InterpreterBackend"]

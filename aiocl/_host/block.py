"""Entering and leaving the block of a context or a scope, with `async with` or a plain `with`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, ExitStack
from types import TracebackType
from typing import Generic, TypeVar

from aiocl._core.signals import uninterrupted
from aiocl._host.maker import Maker
from aiocl._model import Error
from aiocl._scheduler import BlockingBlock, Closing, async_block, waiter_type

Opened = TypeVar("Opened", bound=Maker)


class Block(ABC, Generic[Opened]):
    """It can be used once. `call` is the name of the call that returned it."""

    _async: AbstractAsyncContextManager[None]
    _sync: BlockingBlock

    def __init__(self, call: str) -> None:
        self._call = call
        self._is_used = False
        # Each wraps the exit from the block, and is given what the block's body has raised.
        self._conclusions: list[Callable[[BaseException | None], AbstractContextManager[None]]] = []

    @abstractmethod
    def _open(self) -> Opened: ...

    @abstractmethod
    def _closing(self, opened: Opened) -> Closing: ...

    async def _open_in_task(self) -> Opened:
        return self._open()

    def _concluding(self, error: BaseException | None) -> ExitStack:
        stack = ExitStack()
        for conclusion in reversed(self._conclusions):
            stack.enter_context(conclusion(error))
        return stack

    def _claim(self) -> None:
        if self._is_used:
            raise Error(f"the result of {self._call} can be entered only once; call it again")
        self._is_used = True

    @uninterrupted
    async def __aenter__(self) -> Opened:
        await waiter_type().checkpoint()
        self._claim()
        opened = await self._open_in_task()
        self._async = opened._block = async_block(self._closing(opened))
        await self._async.__aenter__()
        return opened

    @uninterrupted
    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool | None:
        with self._concluding(error):
            return await self._async.__aexit__(kind, error, traceback)

    def __enter__(self) -> Opened:
        # If this method held signal handlers back itself, Python 3.14 would run them as it
        # returns, when `__exit__` is not yet in force.
        entered: list[Opened] = []
        try:
            self._enter(entered)
        except BaseException as error:
            if entered:
                self.__exit__(type(error), error, error.__traceback__)
            raise
        return entered[0]

    @uninterrupted
    def _enter(self, entered: list[Opened]) -> None:
        self._claim()
        opened = self._open()
        self._sync = BlockingBlock(self._closing(opened))
        self._sync.__enter__()
        entered.append(opened)

    @uninterrupted
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if self._sync.is_inherited:  # It is for the parent of this fork to close it.
            return
        with self._concluding(error):
            self._sync.__exit__(kind, error, traceback)

"""Stops the commands that a piece of work has started."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from typing import Self, TypeVar

from farm.errors import CancelledError

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _Scope:
    event: threading.Event
    owner: str


_scopes: ContextVar[tuple[_Scope, ...]] = ContextVar("cancel_scopes", default=())


@contextmanager
def cancel_scope(event: threading.Event, owner: str) -> Iterator[None]:
    """Commands inside stop once `event` is set, and their containers are labelled with `owner`.

    Scopes nest. A new thread starts outside of any scope.
    """
    token = _scopes.set((*_scopes.get(), _Scope(event, owner)))
    try:
        yield
    finally:
        _scopes.reset(token)


def raise_if_cancelled() -> None:
    if any(scope.event.is_set() for scope in _scopes.get()):
        raise CancelledError("the work was cancelled")


def current_owner() -> str:
    """The owner of the innermost scope, or the empty string."""
    scopes = _scopes.get()
    return scopes[-1].owner if scopes else ""


@contextmanager
def threads(count: int) -> Iterator[Callable[..., Future[_Result]]]:
    """Gives a function that starts a call in a thread. Leaving cancels the calls, and waits."""
    unwanted = threading.Event()

    def guarded(work: Callable[..., _Result], *arguments: object) -> _Result:
        with cancel_scope(unwanted, current_owner()):
            raise_if_cancelled()
            return work(*arguments)

    with ThreadPoolExecutor(count) as pool:
        try:
            yield lambda *call: pool.submit(copy_context().run, guarded, *call)
        finally:
            unwanted.set()


class Budget:
    """A time limit for a block. Commands inside stop at it, and the block ends with no error."""

    def __init__(self, seconds: float | None) -> None:
        self.expired = False
        self._seconds = seconds
        self._over = threading.Event()
        self._stack = ExitStack()
        self._started = time.monotonic()

    def __enter__(self) -> Self:
        self._stack.enter_context(cancel_scope(self._over, current_owner()))
        if self._seconds is not None and self._seconds <= 0:
            self._over.set()
        elif self._seconds is not None:
            timer = threading.Timer(min(self._seconds, threading.TIMEOUT_MAX), self._over.set)
            timer.daemon = True
            timer.start()
            self._stack.callback(timer.cancel)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self._stack.close()
        if not (isinstance(error, CancelledError) and self._over.is_set()):
            return False
        # A cancellation from further out must go on.
        raise_if_cancelled()
        self.expired = True
        return True

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

"""The Python SDK, used from the test's own process."""

import asyncio
import contextlib
import inspect
import os
from typing import Any, Iterator
from unittest import mock

from .user import User


@contextlib.contextmanager
def acting_as(user: User) -> Iterator[None]:
    """Gives this process the user's environment and folder."""
    before = os.open(".", os.O_PATH) if os.access(".", os.X_OK) else os.open("/", os.O_PATH)
    os.chdir(user.project)
    try:
        with mock.patch.dict(os.environ, user.env, clear=True):
            yield
    finally:
        os.fchdir(before)
        os.close(before)


class Awaited:
    """An object of the asyncio API with each call awaited, so that one test serves both APIs."""

    def __init__(self, inner: Any, loop: asyncio.AbstractEventLoop) -> None:
        self._inner, self._loop = inner, loop

    def _wrap(self, value: Any) -> Any:
        if inspect.isawaitable(value):
            value = self._loop.run_until_complete(value)
        is_api = callable(value) or type(value).__name__.startswith("Async")
        return Awaited(value, self._loop) if is_api else value

    def __getattr__(self, name: str) -> Any:
        return self._wrap(getattr(self._inner, name))

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self._wrap(self._inner(*args, **options))

    def __enter__(self) -> Any:
        return self._wrap(self._inner.__aenter__())

    def __exit__(self, *exception: Any) -> None:
        self._wrap(self._inner.__aexit__(*exception))

    def __iter__(self) -> "Awaited":
        return self

    def __next__(self) -> Any:
        try:
            return self._wrap(self._inner.__anext__())
        except StopAsyncIteration:
            raise StopIteration from None

"""A command that is ready to run, and the ways to run it."""

from __future__ import annotations

import json
import shlex
from typing import Any

from ._call import Call, Target, flags
from ._errors import SandboxCommandError, SandboxError
from ._jobs import AsyncJob, Job
from ._options import Policy
from ._results import Chunk, Output
from ._steps import Steps, awaitable, blocking, run, run_async
from ._stream import AsyncStream, Stream, chunks, lines


class _Command:
    def __init__(self, target: Target, argv: list[str], policy: Policy, stdin: bytes | None,
                 session: str | None) -> None:
        self._target, self._argv, self._policy = target, argv, policy
        self._stdin, self._session = stdin, session

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {shlex.join(self._argv)}>"

    def _call(self, timeout: float | None, *words: str) -> Call:
        return self._target.call("exec" if self._target.id else "run", *words,
                                 *flags(session=self._session), operands=self._argv,
                                 policy=self._policy, stdin=self._stdin, timeout=timeout)

    def _output(self, timeout: float | None = None) -> Steps[Output]:
        """Runs the command, and returns its status and output, whatever the status."""
        return self._call(timeout).output()

    def _checked(self, timeout: float | None) -> Steps[Output]:
        done = yield from self._output(timeout)
        if done.code:
            raise SandboxCommandError(done.code, done.stdout, done.stderr, self._argv)
        return done

    def _text(self, timeout: float | None = None) -> Steps[str]:
        """Runs the command, and returns its stdout. Raises SandboxCommandError if it fails."""
        return (yield from self._checked(timeout)).stdout

    def _bytes(self, timeout: float | None = None) -> Steps[bytes]:
        """Like `text`, without decoding."""
        return (yield from self._checked(timeout)).stdout_bytes

    def _json(self, timeout: float | None = None) -> Steps[Any]:
        """Like `text`, parsed as JSON."""
        return json.loads((yield from self._text(timeout)))

    def _start_job(self) -> Steps[int]:
        if not self._target.id:
            raise SandboxError("a background job needs a lasting box; use Sandbox.open")
        if self._stdin is not None:
            raise ValueError("a background job takes no `input`; use the job's send()")
        return int((yield from self._call(None, "--background", "--json").json())["id"])


class Command(_Command):
    """Nothing runs until a method is called, and each call runs the command anew."""

    output = blocking(_Command._output)
    text = blocking(_Command._text)
    bytes = blocking(_Command._bytes)
    json = blocking(_Command._json)

    def stream(self, timeout: float | None = None, *, check: bool = True) -> Stream[Chunk]:
        """Both streams as they come. With `check`, a failure raises at their end."""
        return Stream(self._call(timeout), chunks(), check=check)

    def lines(self, timeout: float | None = None, *, check: bool = True) -> Stream[str]:
        """The lines of stdout as they come, without their newlines."""
        return Stream(self._call(timeout), lines(str), check=check)

    def background(self) -> Job:
        """Starts the command as a job of a lasting box, and returns at once."""
        return Job(self._target, run(self._start_job()))


class AsyncCommand(_Command):
    """Command, for asyncio."""

    output = awaitable(_Command._output)
    text = awaitable(_Command._text)
    bytes = awaitable(_Command._bytes)
    json = awaitable(_Command._json)

    def stream(self, timeout: float | None = None, *, check: bool = True) -> AsyncStream[Chunk]:
        return AsyncStream(self._call(timeout), chunks(), check=check)

    def lines(self, timeout: float | None = None, *, check: bool = True) -> AsyncStream[str]:
        return AsyncStream(self._call(timeout), lines(str), check=check)

    async def background(self) -> AsyncJob:
        return AsyncJob(self._target, await run_async(self._start_job()))

"""The background jobs of a lasting box."""

from __future__ import annotations

from ._call import Call, Target, flags, to_bytes
from ._errors import SandboxError
from ._results import Chunk, JobInfo
from ._steps import Steps, awaitable, blocking
from ._stream import AsyncStream, Stream, chunks


def list_jobs(target: Target) -> Steps[list[JobInfo]]:
    return [JobInfo(job["id"], job["kind"], job["state"], job["command"], job["exit_code"])
            for job in (yield from target.call("ps", "--json").json())]


class _Job:
    def __init__(self, target: Target, id: int) -> None:
        self._target, self.id = target, id

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id}>"

    def _call(self, verb: str, *words: str, timeout: float | None = None) -> Call:
        return self._target.call(verb, *words, operands=[str(self.id)], timeout=timeout)

    def _info(self) -> Steps[JobInfo]:
        """The job's state now."""
        for job in (yield from list_jobs(self._target)):
            if job.id == self.id:
                return job
        raise SandboxError(f"there is no job {self.id}; jobs() lists them")

    def _wait(self, timeout: float | None = None) -> Steps[int]:
        """Returns the job's exit status. After a time-out the job runs on."""
        return (yield from self._call("wait", timeout=timeout).output()).code

    def _kill(self, signal: int | str | None = None) -> Steps[None]:
        """Ends the job and all that it started: with `signal` or TERM, and then KILL."""
        name = int(signal) if isinstance(signal, int) else signal
        yield from self._call("kill", *flags(signal=name)).output()

    def _logs(self) -> Steps[str]:
        """What the job has printed so far, stdout and stderr together."""
        return (yield from self._call("logs").output()).stdout

    def _send(self, data: str | bytes = b"", *, eof: bool = False) -> Steps[None]:
        """Writes to the job's input, as it is. With `eof`, then closes that."""
        yield from self._target.call("send", *flags(job=self.id, no_enter=True, eof=eof),
                                     operands=["-"], stdin=to_bytes(data)).output()


class Job(_Job):
    """A background job. It runs until it ends, is killed, or its box stops."""

    info = blocking(_Job._info)
    wait = blocking(_Job._wait)
    kill = blocking(_Job._kill)
    logs = blocking(_Job._logs)
    send = blocking(_Job._send)

    def follow(self, timeout: float | None = None) -> Stream[Chunk]:
        """The job's output from its start until it ends. Closing the stream leaves it running."""
        return Stream(self._call("logs", "--follow", timeout=timeout), chunks())


class AsyncJob(_Job):
    """Job, for asyncio."""

    info = awaitable(_Job._info)
    wait = awaitable(_Job._wait)
    kill = awaitable(_Job._kill)
    logs = awaitable(_Job._logs)
    send = awaitable(_Job._send)

    def follow(self, timeout: float | None = None) -> AsyncStream[Chunk]:
        return AsyncStream(self._call("logs", "--follow", timeout=timeout), chunks())

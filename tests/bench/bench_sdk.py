"""What the Python SDK adds to a call, against starting the same `box` command directly."""

import asyncio
import os
import statistics
import sys
import time
from typing import Callable, Iterator

from harness import User
from harness.host import SOURCE
from harness.sdk import acting_as

from .measure import Row

sys.path.insert(0, str(SOURCE / "sdk/python"))
from box_sandbox import AsyncSandbox, Sandbox  # noqa: E402

RUNS = 400


def medians(*calls: Callable[[], object]) -> list[float]:
    """In ms. The calls take turns, so that noise hits all alike."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(RUNS):
        for call, mine in zip(calls, times):
            start = time.perf_counter()
            call()
            mine.append(time.perf_counter() - start)
    return [statistics.median(mine) * 1000 for mine in times]


def compare(user: User, verb: str, blocking: Sandbox, awaited: AsyncSandbox,
            loop: asyncio.AbstractEventLoop) -> Iterator[Row]:
    program, env = str(user.prefix / "bin/box"), dict(os.environb)
    null = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in range(3)]

    def directly() -> None:
        child = os.posix_spawn(program, [program, verb, "true"], env, file_actions=null)
        assert os.waitpid(child, 0)[1] == 0

    cli, *ours = medians(directly, lambda: blocking.exec("true").text(),
                         lambda: loop.run_until_complete(awaited.exec("true").text()))
    for name, mine in zip(("Sandbox", "AsyncSandbox"), ours):
        yield Row(f"{name}, added to box {verb} true", f"{mine:.2f} ms - {cli:.2f} ms", mine - cli,
                  2, unit="ms")


async def burst() -> Row:
    """How long a pass of the loop takes at worst, while 200 calls compete with it for the CPUs."""
    sb, longest, start = AsyncSandbox.create(), 0.0, time.perf_counter()
    calls = asyncio.gather(*(sb.sh(f"echo {n}").json() for n in range(200)))
    while not calls.done():
        before = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - before)
    assert calls.result() == list(range(200))
    return Row("AsyncSandbox, longest stall in 200 calls at once",
               f"all in {time.perf_counter() - start:.2f} s", longest * 1000, 100, unit="ms")


def rows(user: User) -> Iterator[Row]:
    loop = asyncio.new_event_loop()
    with acting_as(user):
        yield from compare(user, "run", Sandbox.create(), AsyncSandbox.create(), loop)
        yield loop.run_until_complete(burst())
        user.box("-d", "--agent", "shell")
        yield from compare(user, "exec", Sandbox.open("."),
                           loop.run_until_complete(AsyncSandbox.open(".")), loop)
    loop.close()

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


def rows(user: User) -> Iterator[Row]:
    loop = asyncio.new_event_loop()
    with acting_as(user):
        yield from compare(user, "run", Sandbox.create(), AsyncSandbox.create(), loop)
        user.box("-d", "--agent", "shell")
        yield from compare(user, "exec", Sandbox.open("."),
                           loop.run_until_complete(AsyncSandbox.open(".")), loop)
    loop.close()

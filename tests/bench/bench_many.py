"""200 boxes that run at once, each with an agent on a terminal."""

import time
from typing import Callable, Iterator

from harness import User
from harness.crowd import AT_ONCE, Crowd

from .bench_terminal import MB, own_sizes
from .measure import Row, medians

BOXES = 200


def timed(what: str, step: Callable[[], None]) -> Row:
    began = time.perf_counter()
    step()
    took = time.perf_counter() - began
    return Row(f"{BOXES} boxes {what}", f"{took * 1000 / BOXES:.1f} ms each, {AT_ONCE} at a time",
               took, None, unit="s")


def rows(user: User) -> Iterator[Row]:
    crowd = Crowd(user, BOXES)
    yield timed("start", crowd.start)
    yield timed("answer a command", crowd.ask)
    sizes = own_sizes(user)
    total = sum(size for _, size in sizes) * 1024 / MB
    yield Row(f"{BOXES} boxes, PSS of each one's own processes",
              f"{total:.0f} MB in {len(sizes)} processes", total / BOXES, 5, unit="MB")
    yield Row(f"box ls, {BOXES} running", "", medians(user, [["box", "ls"]], 20)[0], None,
              unit="ms")
    yield timed("stop, and leave nothing", crowd.stop)

"""The menu's first draw and `box ls`, with 1,000 registered boxes of which 50 run."""

import os
import select
import statistics
import termios
import time
from collections import Counter
from typing import Iterator

from harness import User, wait_for

from .measure import Row, medians

BOXES, RUNNING, RUNS, TARGET_MS = 1000, 50, 30, 50


def first_draw_ms(user: User) -> float:
    """From starting `box menu` until the terminal has the last line of a complete list."""
    master, slave = os.openpty()
    termios.tcsetwinsize(slave, (40, 120))
    seen = b""
    start = time.perf_counter()
    with user.spawn("box", "menu", stdin=slave, stdout=slave, stderr=slave,
                    env={"TERM": "xterm-256color"}) as menu:
        try:
            while b"leave" not in seen:
                assert select.select([master], [], [], 10)[0], f"the menu drew only {seen!r}"
                seen += os.read(master, 1 << 16)
            elapsed = time.perf_counter() - start
        finally:
            menu.kill()
            os.close(master)
            os.close(slave)
    assert f"{RUNNING} running".encode() in seen and f"{BOXES} boxes".encode() in seen, seen
    return elapsed * 1000


def states(user: User) -> list[str]:
    return [box["activity"] for box in user.boxes()]


def rows(user: User) -> Iterator[Row]:
    for number in range(BOXES):
        project = user.home / "src" / f"project{number}"
        project.mkdir(parents=True)
        user.box("create", "--agent", "shell", project)
        if number < RUNNING:
            user.box("-d", project, "--", "-c", "read -r line")
    wait_for(lambda: states(user).count("idle") == RUNNING, lambda: str(Counter(states(user))))
    scale = f"{BOXES} boxes, {RUNNING} running"
    draws = [first_draw_ms(user) for _ in range(RUNS)]
    yield Row(f"menu, first draw: {scale}", f"{min(draws):.1f} to {max(draws):.1f} ms",
              statistics.median(draws), TARGET_MS, unit="ms")
    yield Row(f"box ls: {scale}", "median", medians(user, [["box", "ls"]], runs=RUNS)[0],
              TARGET_MS, unit="ms")

"""How soon a commit on one side of a running box is on the other, and what carrying it costs."""

import statistics
import time
from pathlib import Path
from typing import Iterator

from harness import User, boxes
from harness.repos import host, repository

from .measure import Row, medians, ratio

FILES = 5000
COMMITS = 20
TARGET_MS = 500
COMMIT = "date +%N >file; git commit -qam more"
BRANCH = ".git/refs/heads/main"

# Commits when it is told to, and always shows where the box's branch is.
AGENT = f"""while :; do
    if test -e commit; then {COMMIT}; rm commit; fi
    cat {BRANCH} >seen.new; mv seen.new seen; sleep 0.005
done"""


def wait_until_equal(first: Path, second: Path, earlier: str) -> float:
    """Returns the milliseconds until both files have the same new text."""
    began = time.monotonic()
    while not earlier != first.read_text() == second.read_text():
        time.sleep(0.001)
    return (time.monotonic() - began) * 1000


def delay(user: User, from_box: bool) -> Row:
    on_host, in_box, order = (user.project / name for name in (BRANCH, "seen", "commit"))
    delays = []
    for _ in range(COMMITS):
        time.sleep(0.3)
        earlier = on_host.read_text()
        if from_box:
            order.touch()
            while order.exists():
                time.sleep(0.001)
        else:
            host(user, COMMIT)
        delays.append(wait_until_equal(on_host, in_box, earlier))

    what = "a commit from a running box" if from_box else "a commit to a running box"
    return Row(f"{what}, the slowest", f"median {statistics.median(delays):.0f} ms", max(delays),
               TARGET_MS, unit="ms")


def rows(user: User) -> Iterator[Row]:
    for n in range(FILES):
        user.write(f"project/{n // 100}/{n}", f"{n}\n")
    repository(user)
    host(user, "git gc -q; git update-ref refs/heads/main HEAD; " + COMMIT)

    inside, plain = medians(user, [["box", "run", "sh", "-c", COMMIT], ["sh", "-c", COMMIT]], 40)
    yield ratio("a commit under box run / on the host", inside, plain, None)

    boxes.start(user, AGENT)
    yield delay(user, from_box=True)
    yield delay(user, from_box=False)

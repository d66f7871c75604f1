"""`box run true` beside the start of other sandboxes, each with no network."""

import os
from typing import Any, Iterator

from harness import User

from .measure import Row, medians, ratio
from .peers import FIREJAIL, TRUE, sandbox_runtime, small_sandbox

NAMESPACE = "/proc/self/ns/net"


def compare(user: User, name: str, peer: list[Any], runs: int, target: "float | None") -> Row:
    """`peer` lacks only its command. firejail, for one, may run that without a sandbox."""
    inside = user.host(*peer, "/bin/sh", input=f"readlink {NAMESPACE}").stdout.strip()
    assert inside.startswith("net:") and inside != os.readlink(NAMESPACE), f"{name}: {inside}"
    ours, theirs = medians(user, [["box", "run", "true"], [*peer, TRUE]], runs)
    return ratio(f"box run true / {name}", ours, theirs, target)


def rows(user: User) -> Iterator[Row]:
    yield compare(user, "bwrap with the fewest mounts", ["bwrap", *small_sandbox(user)], 400,
                  None)
    yield compare(user, "firejail", FIREJAIL, 60, 1)
    with sandbox_runtime(user) as peer:
        yield compare(user, "sandbox-runtime", peer, 20, 1)

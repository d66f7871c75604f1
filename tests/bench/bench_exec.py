"""A job in a live box, against starting that box's namespaces and mounts with bubblewrap."""

from typing import Iterator

from harness import User

from .measure import Row, medians, ratio
from .peers import TRUE, bwrap_like


def rows(user: User) -> Iterator[Row]:
    user.box("-d", "--agent", "shell")
    ours, peer = medians(user, [["box", "exec", "true"], [*bwrap_like(user), TRUE]], 600)
    yield ratio("box exec true / bwrap", ours, peer, 0.5)
